"""Runs the real binary, and talks to it over HTTP."""

import json
import os
import socket
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import psycopg
import requests

ROOT = Path(__file__).parents[2]
BINARY = ROOT / os.environ.get("DRAFTGATE_BIN", "target/debug/draftgate")
Json = dict[str, Any]
T = TypeVar("T")


def eventually(what: str, look: Callable[[], T | None], seconds: float = 30) -> T:
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.1)
    return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until_ready(process: subprocess.Popen[bytes], url: str, log: Path, seconds: float = 60) -> None:
    def is_ready() -> bool:
        assert process.poll() is None, log.read_text()
        try:
            return requests.get(url, timeout=10).ok
        except requests.RequestException:
            return False

    eventually(url, is_ready, seconds)


@contextmanager
def running(command: list[str | Path], env: dict[str, str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as output:
        process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


class Draftgate:
    """A running Draftgate, as its admin and as its sources."""

    def __init__(self, profile: Json) -> None:
        self.url: str = profile["url"]
        self.nats_url: str = profile["nats_url"]
        self.database_url: str = profile["database_url"]
        self.admin_token: str = profile["admin_token"]
        self.source_tokens: dict[str, str] = profile["source_tokens"]

    def new_database(self, name: str) -> str:
        """Gives the URL of another database on the same Postgres."""
        with psycopg.connect(self.database_url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return urlsplit(self.database_url)._replace(path=f"/{name}").geturl()

    def call(self, method: str, path: str, body: Any = None, token: str | None = None) -> Json:
        headers = {"Authorization": f"Bearer {token or self.admin_token}"}
        response = requests.request(method, self.url + path, json=body, headers=headers, timeout=40)
        assert response.status_code == 200, f"{method} {path}: {response.status_code} {response.text}"
        return response.json()

    def propose(self, **fields: Any) -> Json:
        """Gives the item's outcome, with its entity and receipt. The entity is new unless named."""
        proposal = {"entity": str(uuid.uuid4()), "kind": "reply", "version": 1, "body": "Hello"} | fields
        receipt = self.call("POST", "/v1/intake/demo", proposal, self.source_tokens["demo"])["receipt"]
        [item] = self.call("GET", f"/v1/receipts/{receipt}?wait=20s")["items"]
        return item | {"entity": proposal["entity"], "receipt": receipt}

    def command(self, verb: str, draft: str, **fields: Any) -> Json:
        return self.call("POST", f"/v1/drafts/{draft}/{verb}", fields)

    def draft(self, draft: str) -> Json:
        return self.call("GET", f"/v1/drafts/{draft}")

    def drafts_of(self, entity: str) -> list[Json]:
        return self.call("GET", f"/v1/drafts?entity={entity}")["items"]

    def history(self, draft: str) -> list[str]:
        events = self.call("GET", f"/v1/drafts/{draft}/events")["items"]
        return [event["type"].removeprefix("draftgate.") for event in events]

    def wait_for(self, draft: str, event: str) -> None:
        eventually(f"the event {event} of {draft}", lambda: event in self.history(draft))


@contextmanager
def draftgate_dev(folder: Path, config: str, **variables: str) -> Iterator[Draftgate]:
    config_file, data, log = folder / "draftgate.toml", folder / "data", folder / "draftgate.log"
    config_file.write_text(config)
    command = [BINARY, "dev", "--data-dir", data, "--config", config_file, "--listen", "127.0.0.1:0"]
    # `dev` records itself under the home folder, where it would displace the developer's own.
    env = os.environ | {"HOME": str(folder), "XDG_DATA_HOME": str(folder)} | variables
    with running(command, env, log) as process:
        eventually("draftgate dev", lambda: process.poll() is not None or "is ready" in log.read_text(), 120)
        assert process.poll() is None, log.read_text()
        yield Draftgate(json.loads((data / "dev.json").read_text()))
