// Connects to the server in NATS_URL.

import * as nats from "@nats-io/transport-node";

export function connect() {
  // The client takes no credentials from a URL.
  const url = new URL(process.env.NATS_URL ?? "nats://127.0.0.1:4222");
  const [user, pass] = [url.username, url.password].map(decodeURIComponent);
  // A user with least privilege may read only the replies under its own prefix.
  const login = pass ? { user, pass, inboxPrefix: `_INBOX_${user}` } : { token: user || undefined };
  return nats.connect({ servers: url.host, tls: url.protocol === "tls:" ? {} : undefined, ...login });
}
