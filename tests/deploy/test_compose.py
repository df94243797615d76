"""deploy/up and compose.yaml, with the containers as plain processes."""

import graphlib
import json
import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from containers import Container, Engine
from host import DEPLOY, DRAFTGATE, attempt, eventually, run
from main_job import Api, request

# Checks the flags, and writes down what would have been started.
DOCKER = """#!/bin/sh
set -e
shift
docker-compose "$@" --help >/dev/null
if [ "$1" = up ]; then docker-compose config --format json >../model.json; fi
"""


@pytest.fixture
def deploy(host):
    return shutil.copytree(DEPLOY, host.folder / "deploy", ignore=shutil.ignore_patterns("*.env"))


def up(host):
    docker = host.write("bin/docker", DOCKER)
    docker.chmod(0o755)
    run(host.folder / "deploy/up", env={"PATH": f"{docker.parent}:{os.environ['PATH']}", "HOME": host.folder})
    return json.loads((host.folder / "model.json").read_text())["services"]


def is_healthy(container, check):
    form, *command = check["test"]
    assert form == "CMD"
    assert container.process.poll() is None, container.process.log.read_text()
    if command[0] != "wget":
        return container.passes(command)
    url = urlsplit(command[-1])
    return request(container.url(url.port) + url.path)[0] == 200


def bound_files(service):
    files = {}
    for mount in (mount for mount in service["volumes"] if mount["type"] == "bind"):
        source, target = Path(mount["source"]), mount["target"]
        paths = {f"{target}/{path.name}": path for path in source.iterdir()} if source.is_dir() else {target: source}
        files |= {name: path.read_text() for name, path in paths.items()}
    return files


def start(engine, services):
    containers = {}
    needs = {name: service.get("depends_on", {}) for name, service in services.items()}
    for name in graphlib.TopologicalSorter(needs).static_order():
        service = services[name]
        mounts = service["volumes"]
        volumes = [m["target"] for m in mounts if m["type"] == "volume"]
        env = {variable: value for variable, value in service["environment"].items() if value is not None}
        container = Container(
            engine, name, service["image"], service.get("command") or [], env, bound_files(service), volumes
        )
        if name == "migrate":
            assert container.process.wait(60) == 0
        else:
            eventually(name, lambda: is_healthy(container, service["healthcheck"]))
            containers[name] = container
    return containers


def test_there_is_no_default_password(host, deploy):
    env = {"PATH": os.environ["PATH"], "HOME": host.folder}
    bare = attempt("docker-compose", "config", cwd=deploy, env=env)
    assert bare.returncode != 0 and "run deploy/up" in bare.stderr

    services, secrets = up(host), deploy / ".env"
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }
    assert secrets.stat().st_mode & 0o777 == 0o600
    first = secrets.read_text()
    assert up(host) == services
    secrets.unlink()
    up(host)
    values = [line.partition("=")[2] for line in (first + secrets.read_text()).splitlines()]
    assert len(set(values)) == len(values) and min(map(len, values)) >= 32

    # To NATS, an empty password is none.
    emptied = attempt("docker-compose", "config", cwd=deploy, env=env | {"NATS_PRODUCER_PASSWORD": ""})
    assert emptied.returncode != 0 and "NATS_PRODUCER_PASSWORD" in emptied.stderr


def test_secrets_from_before_the_consumer_still_start_and_are_added_to(host, deploy):
    up(host)
    secrets = deploy / ".env"
    older = "\n".join(line for line in secrets.read_text().splitlines() if "CONSUMER" not in line)
    secrets.write_text(older)
    env = {"PATH": os.environ["PATH"], "HOME": host.folder}
    model = json.loads(run("docker-compose", "config", "--format", "json", cwd=deploy, env=env))
    assert all(model["services"]["nats"]["environment"].values())

    passwords = up(host)["nats"]["environment"]
    assert secrets.read_text() == f"{older}\nNATS_CONSUMER_PASSWORD={passwords['NATS_CONSUMER_PASSWORD']}\n"
    assert len(set(passwords.values())) == 4


def test_a_changed_config_recreates_no_container_and_is_mounted_with_its_folder(host, deploy):
    before = up(host)
    with (deploy / "config/draftgate.toml").open("a") as config:
        config.write("[sources.other]\n")
    assert up(host) == before
    assert [Path(mount["source"]) for mount in before["web"]["volumes"]] == [deploy / "config"]


def test_the_main_job(host, deploy, receiver):
    with (deploy / "config/draftgate.toml").open("a") as config:
        config.write('[kinds.reply]\nnotify = { webhook = "env:CHAT_URL" }\n')
        config.write('destination = { webhook = "env:SEND_URL", secret = "env:SEND_SECRET" }\n')
    url = f"http://{receiver.address}"
    (deploy / "sender.env").write_text(f"SEND_URL={url}/send\nSEND_SECRET=whsec_{'A' * 32}\n")
    (deploy / "notifier.env").write_text(f"CHAT_URL={url}/chat\n")
    services = up(host)
    assert [name for name, service in services.items() if "SEND_SECRET" in service["environment"]] == [
        "sender"
    ]

    containers = start(Engine(host), services)
    web, tokens = containers["web"].url(services["web"]["ports"][0]["target"]), services["web"]["environment"]
    api = Api(web, source_token=tokens["DEMO_TOKEN"], admin_token=tokens["ADMIN_TOKEN"])
    api.main_job_with_delivery(receiver)
    api.propose_over_mcp()

    proposal = '{"entity": "ticket-7", "kind": "reply", "version": 1, "body": "Hello"}'
    client = {"DRAFTGATE_URL": web, "DRAFTGATE_TOKEN": tokens["DEMO_TOKEN"]}
    run(DRAFTGATE, "submit", "--source", "demo", input=proposal, env=client)
    assert "ticket-7" in run(DRAFTGATE, "list", env=client | {"DRAFTGATE_TOKEN": tokens["ADMIN_TOKEN"]})

    containers["nats"].process.terminate()
    eventually(
        "a failing health check", lambda: not is_healthy(containers["web"], services["web"]["healthcheck"])
    )
