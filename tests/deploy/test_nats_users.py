"""What the users of deploy/nats.conf can and cannot do, seen with the official Python client."""

import asyncio
import json
import re
import uuid

import nats
import pytest
import yaml
from host import DEPLOY, attempt, eventually, run
from main_job import Api
from servers import NATS, PASSWORD_VARIABLES, PASSWORDS, SHIPPED_NATS_CONFIG, Nats, Postgres, as_services, serve

INTAKE = "draftgate.intake.demo"
READ_EVENT = "DRAFTGATE.API.STREAM.MSG.GET.DRAFTGATE_EVENTS"
PULL = "DRAFTGATE.API.CONSUMER.MSG.NEXT.DRAFTGATE_SENDS.own"


class Deployment:
    def __init__(self, host, version, config=SHIPPED_NATS_CONFIG):
        self.nats = Nats(host, config, version)
        self.api = Api(serve(host, as_services(self.nats) | Postgres(host).settings))
        self.runner, self.clients = asyncio.Runner(), []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for client in self.clients:
            self.runner.run(client.close())
        self.runner.close()

    def connect(self, user):
        """The client's `errors` are what the server refused it."""
        errors = []

        async def note(error):
            errors.append(str(error))

        options = {"user": user, "password": PASSWORDS[user], "error_cb": note, "allow_reconnect": False}
        client = self.runner.run(nats.connect(self.nats.url, **options))
        client.errors = errors
        self.clients.append(client)
        return client

    def settle(self, client):
        # Twice, since the client may write its first ping ahead of what it has buffered.
        self.runner.run(client.flush())
        self.runner.run(client.flush())

    def publish(self, client, subject, body, reply=""):
        self.runner.run(client.publish(subject, json.dumps(body).encode(), reply))
        self.settle(client)

    def subscribe(self, client, subject):
        subscription = self.runner.run(client.subscribe(subject))
        self.settle(client)
        return subscription

    def next(self, subscription):
        return json.loads(self.runner.run(subscription.next_msg(10)).data)

    def stored(self, stream):
        return self.nats.streams()[f"DRAFTGATE_{stream}"]["state"]["messages"]

    def assert_only_the_main_job_gets_through(self):
        """The main job comes after whatever was tried, so nothing of that is still on its way."""
        self.api.main_job()
        eventually("the send", lambda: self.stored("SENDS"))
        assert (self.stored("SENDS"), self.stored("COMMANDS")) == (1, 2)


@pytest.fixture(params=NATS)
def version(request):
    return request.param


@pytest.fixture
def deployment(host, version):
    with Deployment(host, version) as deployment:
        yield deployment


def approval(draft):
    return {"id": uuid.uuid4().hex, "draft": draft, "revision": 1, "by": "tool"}


def test_the_services_need_no_more_than_they_are_given(deployment):
    deployment.assert_only_the_main_job_gets_through()
    assert "Violation" not in deployment.nats.process.log.read_text()
    settings = deployment.nats.report("/varz")
    assert settings["max_payload"] == 8 << 20
    assert settings["jetstream"]["config"]["sync_always"]

    services = deployment.connect("services")
    deployment.publish(services, "$JS.API.STREAM.DELETE.DRAFTGATE_EVENTS", {})
    assert "permissions violation" in services.errors[0]


def test_a_producer_proposes_and_a_reviewer_tool_decides(deployment):
    producer, reviewer = deployment.connect("producer"), deployment.connect("reviewer")
    events = deployment.subscribe(reviewer, "draftgate.events.created.>")
    proposal = json.dumps({"entity": "7", "kind": "reply", "version": 1, "body": "Hello"}).encode()
    acks = [
        deployment.runner.run(producer.jetstream().publish(INTAKE, proposal, headers={"Nats-Msg-Id": "once"}))
        for _ in range(2)
    ]
    assert [bool(ack.duplicate) for ack in acks] == [False, True]

    event = deployment.next(events)
    missed = deployment.runner.run(reviewer.jetstream(prefix="DRAFTGATE.API").get_msg("DRAFTGATE_EVENTS", 1))
    assert json.loads(missed.data) == event
    command = approval(event["data"]["draft"]["id"])
    result = deployment.subscribe(reviewer, f"draftgate.results.{command['id']}")
    deployment.runner.run(
        reviewer.jetstream().publish("draftgate.commands.approve.reply", json.dumps(command).encode())
    )
    assert deployment.next(result)["applied"]
    eventually("the send", lambda: deployment.stored("SENDS") == 1)
    assert producer.errors == reviewer.errors == []


def test_a_producer_can_neither_approve_nor_send_nor_read(deployment):
    draft = deployment.api.propose("7", 1, "Private")["draft"]
    producer = deployment.connect("producer")
    subjects = [
        "draftgate.commands.approve.reply",
        "draftgate.admin.resume",
        f"draftgate.sends.reply.{draft}",
        "draftgate.events.approved.reply.key",
        "draftgate.intake.other",
        READ_EVENT,
        "$JS.API.STREAM.MSG.GET.DRAFTGATE_EVENTS",
        "$JS.API.CONSUMER.CREATE.DRAFTGATE_EVENTS",
        "$JS.API.CONSUMER.MSG.NEXT.DRAFTGATE_INTAKE.projector",
    ]
    for subject in subjects:
        deployment.publish(producer, subject, approval(draft), "_INBOX.own")
    listeners = [deployment.subscribe(producer, subject) for subject in (">", "draftgate.>", INTAKE)]
    assert len(producer.errors) == len(subjects) + len(listeners), producer.errors
    listeners.append(deployment.subscribe(producer, "_INBOX.>"))

    deployment.assert_only_the_main_job_gets_through()
    deployment.settle(producer)
    assert [listener.pending_msgs for listener in listeners] == [0] * len(listeners)
    assert deployment.api.draft(draft)["status"] == "pending"


def test_a_reviewer_tool_can_do_nothing_but_review(deployment):
    reviewer = deployment.connect("reviewer")
    subjects = [
        INTAKE,
        "draftgate.sends.reply.id",
        "draftgate.commands.sent.reply",
        "draftgate.admin.pause",
        "$JS.API.STREAM.PURGE.DRAFTGATE_EVENTS",
        "$JS.API.CONSUMER.CREATE.DRAFTGATE_EVENTS",
    ]
    for subject in subjects:
        deployment.publish(reviewer, subject, {})
    assert len(reviewer.errors) == len(subjects), reviewer.errors
    inboxes = deployment.subscribe(reviewer, "_INBOX.>")
    deployment.assert_only_the_main_job_gets_through()
    deployment.settle(reviewer)
    assert inboxes.pending_msgs == 0


@pytest.fixture(params=["nats.conf", "chart"])
def with_consumer(request, host, version):
    """The user `consumer` is let in, and has the JetStream consumer `own` to pull from."""
    if request.param == "nats.conf":
        config = re.sub(r"(?m)^NATS_CONSUMER_PASSWORD.*", "", SHIPPED_NATS_CONFIG)
    else:
        flags = ["--set", "trial.enabled=true,trial.consumer=true", "--show-only", "templates/trial-nats.yaml"]
        config = next(yaml.safe_load_all(run("helm", "template", DEPLOY / "helm", *flags)))["data"]["nats.conf"]
        config = config.replace("$NATS_PASSWORD", "$NATS_SERVICES_PASSWORD")
    with Deployment(host, version, config) as deployment:
        services = deployment.connect("services").jetstream()
        deployment.runner.run(services.add_consumer("DRAFTGATE_SENDS", durable_name="own"))
        yield deployment


def test_a_consumer_pulls_reports_and_acks(with_consumer):
    api, wait = with_consumer.api, with_consumer.runner.run
    drafts = [api.main_job(), api.main_job()]
    eventually("the sends", lambda: with_consumer.stored("SENDS") == 2)
    consumer = with_consumer.connect("consumer")
    jetstream = consumer.jetstream(prefix="DRAFTGATE.API")
    sends = wait(wait(jetstream.pull_subscribe_bind("own", "DRAFTGATE_SENDS")).fetch(2))
    assert [json.loads(send.data)["id"] for send in sends] == drafts
    for send, draft, verb in zip(sends, drafts, ["sent", "failed"]):
        report = {"id": verb, "draft": draft, "by": "own", "reason": "bounced" if verb == "failed" else None}
        wait(jetstream.publish(f"draftgate.commands.{verb}.reply", json.dumps(report).encode()))
        wait(send.ack_sync())
        eventually(verb, lambda: api.draft(draft)["status"] == verb)
    assert wait(jetstream.consumer_info("DRAFTGATE_SENDS", "own")).ack_floor.stream_seq == 2
    assert consumer.errors == []


def test_a_consumer_can_neither_approve_nor_propose(with_consumer):
    draft = with_consumer.api.propose("7", 1, "Private")["draft"]
    consumer = with_consumer.connect("consumer")
    listeners = [with_consumer.subscribe(consumer, subject) for subject in ("draftgate.events.>", "_INBOX.>")]
    proposed = with_consumer.stored("INTAKE")
    subjects = ["draftgate.commands.approve.reply", "draftgate.admin.pause", INTAKE, f"draftgate.sends.reply.{draft}"]
    for subject in subjects:
        with_consumer.publish(consumer, subject, approval(draft))
        with_consumer.publish(consumer, PULL, {"batch": 1}, subject)
    config = {"stream_name": "DRAFTGATE_SENDS", "config": {"durable_name": "other"}}
    for prefix in "DRAFTGATE.API", "$JS.API":
        with_consumer.publish(consumer, f"{prefix}.CONSUMER.CREATE.DRAFTGATE_SENDS.other", config, "elsewhere")

    with_consumer.assert_only_the_main_job_gets_through()
    with_consumer.settle(consumer)
    assert [listener.pending_msgs for listener in listeners] == [0, 0]
    # The main job hands in three different messages.
    assert with_consumer.stored("INTAKE") == proposed + 3
    assert with_consumer.nats.streams()["DRAFTGATE_SENDS"]["state"]["consumer_count"] == 1
    assert with_consumer.api.draft(draft)["status"] == "pending"


def test_the_consumer_is_locked_as_shipped_and_needs_no_variable(host, version):
    others = {name: value for name, value in PASSWORD_VARIABLES.items() if "CONSUMER" not in name}
    run(NATS[version], "-t", "-c", host.write("nats.conf", SHIPPED_NATS_CONFIG), env=others)
    url = Nats(host, version=version).url
    [in_the_file] = re.findall(r'(?m)^NATS_CONSUMER_PASSWORD: "(.+)"', SHIPPED_NATS_CONFIG)
    for password in PASSWORDS["consumer"], in_the_file, "":
        with pytest.raises(nats.errors.Error, match="Authorization Violation"):
            asyncio.run(nats.connect(url, user="consumer", password=password, allow_reconnect=False))


def test_a_reply_subject_reaches_no_stream(deployment):
    draft = deployment.api.propose("7", 1, "Hello")["draft"]
    eventually("the event", lambda: deployment.stored("EVENTS"))
    producer, reviewer = deployment.connect("producer"), deployment.connect("reviewer")
    replies = [
        f"draftgate.sends.reply.{draft}",
        "draftgate.admin.pause",
        "draftgate.commands.sent.reply",
        "$JS.API.STREAM.PURGE.DRAFTGATE_EVENTS",
    ]
    for reply in replies:
        deployment.publish(reviewer, READ_EVENT, {"seq": 1}, reply)
    for reply in [*replies, "draftgate.commands.approve.reply"]:
        deployment.publish(producer, INTAKE, {}, reply)

    deployment.assert_only_the_main_job_gets_through()
    assert producer.errors == reviewer.errors == []
    assert deployment.nats.streams()["DRAFTGATE_EVENTS"]["state"]["first_seq"] == 1


def test_permissions_without_accounts_would_not_do(host, version):
    """Shows that the test above can fail, and that the manual's warning is still true."""
    users = f"""[
        {{user: services, password: $NATS_SERVICES_PASSWORD}}
        {{user: producer, password: $NATS_PRODUCER_PASSWORD, permissions {{publish: "{INTAKE}"}}}}
    ]"""
    with Deployment(
        host, version, f'jetstream {{store_dir: "/data"}}\nauthorization {{users: {users}}}'
    ) as shared:
        shared.publish(shared.connect("producer"), INTAKE, {}, "draftgate.sends.reply.id")
        eventually("the server's answer among the sends", lambda: shared.stored("SENDS") == 1, 10)


def test_the_server_does_not_start_without_its_passwords(host, version):
    checked = attempt(NATS[version], "-t", "-c", host.write("nats.conf", SHIPPED_NATS_CONFIG), env={})
    assert checked.returncode != 0 and "NATS_SERVICES_PASSWORD" in checked.stderr
