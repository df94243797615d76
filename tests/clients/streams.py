"""Reads what Draftgate has put on the broker."""

import asyncio

import nats
from harness import Draftgate


def read_stream(gate: Draftgate, subject: str, count: int) -> list[bytes]:
    """Waits for the first `count` messages on the subject."""

    async def read() -> list[bytes]:
        async with await nats.connect(gate.nats_url) as connection:
            stream = "_".join(subject.split(".")[:2]).upper()
            messages = await connection.jetstream().subscribe(subject, stream=stream, ordered_consumer=True)
            return [(await messages.next_msg(timeout=30)).data for _ in range(count)]

    return asyncio.run(read())
