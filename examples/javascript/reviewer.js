// Shows each pending draft of a kind, and approves or rejects the revision that it showed.

import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { jetstream } from "@nats-io/jetstream";
import { connect } from "./connection.js";

// Reads the kind's whole history. A tool that stays up would go on reading instead.
async function pendingDrafts(connection, kind) {
  const filter = { filter_subjects: `draftgate.events.*.${kind}.*` };
  const events = await jetstream(connection).consumers.get("DRAFTGATE_EVENTS", filter);
  if ((await events.info()).num_pending === 0) return [];
  const latest = new Map();
  for await (const message of await events.consume()) {
    const event = message.json();
    // Events may repeat or come out of order. Each holds the whole draft, so the highest wins.
    if (event.sequence > (latest.get(event.subject)?.sequence ?? 0)) latest.set(event.subject, event);
    if (message.info.pending === 0) break;
  }
  const drafts = [...latest.values()].map((event) => event.data.draft);
  return drafts.filter((draft) => draft?.status === "pending" && draft.body);
}

async function decide(connection, verb, draft, by) {
  const command = { id: randomUUID(), draft: draft.id, revision: draft.revision, by };
  // A result is not stored on the broker, so subscribe first. After a timeout the command still
  // stands, and publishing it again under the same id repeats its result.
  const results = connection.subscribe(`draftgate.results.${command.id}`, { max: 1, timeout: 10_000 });
  await jetstream(connection).publish(`draftgate.commands.${verb}.${draft.kind}`, JSON.stringify(command));
  for await (const result of results) return result.json();
}

if (process.argv.length !== 4) {
  console.error("usage: reviewer.js KIND YOUR_NAME");
  process.exit(1);
}
const [kind, by] = process.argv.slice(2);
const terminal = createInterface({ input: process.stdin });
const answers = terminal[Symbol.asyncIterator]();
const connection = await connect();

for (const draft of await pendingDrafts(connection, kind)) {
  // As JSON, so that an escape sequence in a draft cannot redraw the terminal.
  const { entity, revision, to, subject, body, context } = draft;
  console.log(JSON.stringify({ entity, revision, to, subject, body, context }, null, 2));
  process.stdout.write("approve, reject or skip? ");
  const verb = (await answers.next()).value?.trim();
  if (verb === "approve" || verb === "reject") {
    const result = await decide(connection, verb, draft, by);
    console.log(result.applied ? result.draft.status : `refused: ${result.code}`);
  }
}
terminal.close();
await connection.close();
