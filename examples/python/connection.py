"""Connects to the server in NATS_URL."""

import os
from urllib.parse import urlsplit

import nats


async def connect() -> nats.NATS:
    url = os.environ.get("NATS_URL", "nats://127.0.0.1:4222")
    login = urlsplit(url)
    # A user with least privilege may read only the replies under its own prefix.
    inbox_prefix = f"_INBOX_{login.username}" if login.password else "_INBOX"
    return await nats.connect(url, inbox_prefix=inbox_prefix, max_reconnect_attempts=3)
