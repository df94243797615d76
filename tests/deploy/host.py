"""Processes, ports and files that end with a test."""

import itertools
import os
import random
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"
DRAFTGATE = os.environ["DRAFTGATE_BIN"]

# Below the range from which outgoing connections take their ports.
_ports = itertools.count(random.randrange(20_000, 30_000))


def free_port():
    for port in _ports:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
                return port
            except OSError:
                continue


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def eventually(what, check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.2)
    return result


def attempt(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def run(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode == 0, f"{command[0]} failed:\n{done.stdout}{done.stderr}"
    return done.stdout


class Host:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="draftgate-deploy-"))
        # Postgres may run as another user.
        self.folder.chmod(0o755)
        self.processes = []

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def start(self, name, command, env=None, **options):
        """The process gets no environment but `env`."""
        log = self.folder / f"{len(self.processes)}-{name}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                command, env=env or {}, cwd=self.folder, stdout=output, stderr=output, **options
            )
        process.log = log
        self.processes.append(process)
        return process

    def log_ends(self):
        return [(p.log.name, "\n".join(p.log.read_text().splitlines()[-6:])) for p in self.processes]

    def close(self):
        for process in reversed(self.processes):
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        shutil.rmtree(self.folder)
