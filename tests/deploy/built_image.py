"""Runs the image that scripts/build-image has made, locked down as compose.yaml and the chart run it.

`make test-image` names this file. Its name keeps it out of `make test-deploy`, which has no container engine.
"""

import json
import shutil
import uuid
from pathlib import Path

import pytest
from host import DEPLOY, attempt, eventually, free_port, run
from main_job import Api, request
from servers import Nats, Postgres, as_services

IMAGE = "localhost/draftgate"
# Unlike Docker and Kubernetes, Podman would give a read-only root a /tmp to write to.
LOCKED_DOWN = ["--read-only", "--read-only-tmpfs=false", "--cap-drop=ALL", "--security-opt=no-new-privileges"]
# On the host's network, the servers need listen only on loopback. Not every host allows Podman's high limits.
ON_THE_HOST = ["--network=host", "--http-proxy=false", "--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024"]
RUN = ["podman", "--runtime=runc", "run", "--pull=never", *ON_THE_HOST, *LOCKED_DOWN]
KIND = """
[kinds.reply]
notify = {{ webhook = "http://{0}/chat" }}
destination = {{ webhook = "http://{0}/send", secret = "whsec_c2VjcmV0" }}
"""


@pytest.fixture
def container():
    name = f"draftgate-{uuid.uuid4().hex}"
    yield name
    logs = attempt("podman", "logs", name)
    print(logs.stdout, logs.stderr)
    run("podman", "rm", "--force", "--ignore", name)


def inspect(name):
    return json.loads(run("podman", "inspect", name))[0]


def test_a_proposal_is_sent_and_the_container_stops_in_good_order(host, receiver, container):
    config = shutil.copytree(DEPLOY / "config", host.folder / "config")
    with (config / "draftgate.toml").open("a") as file:
        file.write(KIND.format(receiver.address))
    address, nats = f"127.0.0.1:{free_port()}", Nats(host)
    settings = as_services(nats) | Postgres(host).settings
    settings |= {"DRAFTGATE_CONFIG": "/etc/draftgate/draftgate.toml", "DRAFTGATE_LISTEN": address}
    settings |= {"DEMO_TOKEN": "demo-token", "ADMIN_TOKEN": "admin-token"}
    flags = [f"--volume={config}:/etc/draftgate:ro", *(f"--env={name}={value}" for name, value in settings.items())]

    run(*RUN, "--rm", *flags, IMAGE, "migrate")
    run(*RUN, "--detach", "--name", container, *flags, IMAGE)
    inside = lambda *command: attempt("podman", "exec", container, *command)
    eventually("the health check", lambda: inside("draftgate", "ready").returncode == 0)

    status = Path(f"/proc/{inspect(container)['State']['Pid']}/status").read_text()
    assert "Uid:\t65532\t65532" in status and f"CapEff:\t{0:016}" in status
    assert "Read-only file system" in inside("touch", "/tmp/file").stderr

    api = Api(f"http://{address}")
    api.main_job_with_delivery(receiver)
    api.propose_over_mcp()
    # An upload and the inbox's pages need no file besides the binary.
    assert api.ok(api.source, "/v1/files", "x" * 5_000_000, (200, 201))["size"] > 5_000_000
    assert b"Draftgate" in request(f"http://{address}/")[1]
    assert nats.streams()["DRAFTGATE_SENDS"]["state"]["messages"] == 1
    assert "Violation" not in nats.process.log.read_text()
    for command in "doctor", "verify":
        run("podman", "exec", container, "draftgate", command)

    # The first process of a container ignores a signal that it does not handle, and would then be killed.
    run("podman", "stop", "--time=30", container)
    assert inspect(container)["State"]["ExitCode"] == 0


def test_the_image_has_root_certificates_and_no_compiler_or_source():
    listed = run(*RUN, "--rm", "--entrypoint=sh", IMAGE, "-c", "ls / /usr/bin /usr/local/bin").split()
    assert "draftgate" in listed and not {"src", "gcc", "cargo"} & set(listed)
    bundle = run(*RUN, "--rm", "--entrypoint=cat", IMAGE, "/etc/ssl/certs/ca-certificates.crt")
    assert "BEGIN CERTIFICATE" in bundle
