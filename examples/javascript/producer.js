// Proposes one draft over NATS, and prints its receipt.

import { createHash } from "node:crypto";
import process from "node:process";
import { jetstream } from "@nats-io/jetstream";
import { connect } from "./connection.js";

if (process.argv.length !== 7) {
  console.error("usage: producer.js SOURCE ENTITY KIND VERSION BODY");
  process.exit(1);
}
const [source, entity, kind, version, body] = process.argv.slice(2);
const payload = JSON.stringify({ entity, kind, version, body });
const receipt = createHash("sha256").update(`${source}\n${payload}`).digest("hex");

const connection = await connect();
// This returns once the broker has stored it. After an error, publishing again is safe.
const ack = await jetstream(connection).publish(`draftgate.intake.${source}`, payload, { msgID: receipt });
console.log(JSON.stringify({ receipt, duplicate: ack.duplicate }));
await connection.close();
