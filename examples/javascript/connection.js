// Connects to the server in NATS_URL.

import process from "node:process";
import * as nats from "@nats-io/transport-node";

export function connect() {
  // The client takes no credentials from a URL.
  const url = new URL(process.env.NATS_URL);
  const [user, pass] = [url.username, url.password].map(decodeURIComponent);
  const login = pass ? { user, pass } : { token: user || undefined };
  return nats.connect({ servers: url.host, tls: url.protocol === "tls:" ? {} : undefined, ...login });
}
