"""Proposes one draft over NATS, and prints its receipt."""

import asyncio
import hashlib
import json
import os
import sys

import nats


async def propose(source: str, entity: str, kind: str, version: str, body: str) -> None:
    proposal = {"entity": entity, "kind": kind, "version": version, "body": body}
    payload = json.dumps(proposal, ensure_ascii=False, separators=(",", ":")).encode()
    receipt = hashlib.sha256(f"{source}\n".encode() + payload).hexdigest()

    async with await nats.connect(os.environ["NATS_URL"]) as connection:
        # This returns once the broker has stored it. After an error, publishing again is safe.
        ack = await connection.jetstream().publish(
            f"draftgate.intake.{source}", payload, headers={"Nats-Msg-Id": receipt}
        )
    print(json.dumps({"receipt": receipt, "duplicate": bool(ack.duplicate)}))


if __name__ == "__main__":
    if len(sys.argv) != 6:
        sys.exit("usage: producer.py SOURCE ENTITY KIND VERSION BODY")
    asyncio.run(propose(*sys.argv[1:]))
