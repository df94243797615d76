"""Runs a real n8n on loopback, with workflows imported and published."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from harness import ROOT, Json, free_port, running, wait_until_ready

N8N = ROOT / "target/tools/n8n/node_modules/.bin/n8n"

NO_OUTSIDE_CALLS = {
    "N8N_DIAGNOSTICS_ENABLED": "false",
    "N8N_DIAGNOSTICS_CONFIG_FRONTEND": "",
    "N8N_DIAGNOSTICS_CONFIG_BACKEND": "",
    "EXTERNAL_FRONTEND_HOOKS_URLS": "",
    "N8N_VERSION_NOTIFICATIONS_ENABLED": "false",
    "N8N_VERSION_NOTIFICATIONS_WHATS_NEW_ENABLED": "false",
    "N8N_TEMPLATES_ENABLED": "false",
    "N8N_DYNAMIC_BANNERS_ENABLED": "false",
    "N8N_LICENSE_AUTO_RENEW_ENABLED": "false",
    "N8N_COMMUNITY_PACKAGES_ENABLED": "false",
    "N8N_VERIFIED_PACKAGES_ENABLED": "false",
    "N8N_DISABLED_MODULES": (
        "community-packages,mcp-registry,instance-ai,chat-hub,workflow-builder,quick-connect,otel"
    ),
}


@contextmanager
def n8n(
    folder: Path, port: int, database_url: str, workflows: list[Json], credentials: list[Json]
) -> Iterator[None]:
    database = urlsplit(database_url)
    env = NO_OUTSIDE_CALLS | {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "N8N_LISTEN_ADDRESS": "127.0.0.1",
        "N8N_PORT": str(port),
        "N8N_RUNNERS_BROKER_LISTEN_ADDRESS": "127.0.0.1",
        "N8N_RUNNERS_BROKER_PORT": str(free_port()),
        # Its default, SQLite, would need a native build.
        "DB_TYPE": "postgresdb",
        "DB_POSTGRESDB_HOST": str(database.hostname),
        "DB_POSTGRESDB_PORT": str(database.port),
        "DB_POSTGRESDB_USER": str(database.username),
        "DB_POSTGRESDB_PASSWORD": str(database.password),
        "DB_POSTGRESDB_DATABASE": database.path[1:],
    }

    def run(*arguments: str) -> None:
        done = subprocess.run(
            [N8N, *arguments], env=env, capture_output=True, text=True, timeout=300, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr

    for what, items in [("credentials", credentials), ("workflow", workflows)]:
        (folder / f"{what}.json").write_text(json.dumps(items))
        run(f"import:{what}", f"--input={folder}/{what}.json")
    for workflow in workflows:
        run("publish:workflow", f"--id={workflow['id']}")

    log = folder / "n8n.log"
    with running([N8N, "start"], env, log) as process:
        wait_until_ready(process, f"http://127.0.0.1:{port}/healthz/readiness", log, 300)
        yield
