"""Installs and upgrades the chart under the restricted pod security level, and works through its pods."""

import random

import pytest
import yaml
from cluster import CORE, NAMESPACE, Cluster, Kubelet
from containers import Engine
from host import DEPLOY, eventually
from keys import Authority
from main_job import Api, request
from servers import PASSWORDS, SHIPPED_NATS_CONFIG, Postgres, nats_cluster, tls_block

CHART = DEPLOY / "helm"
TOKENS = {"demo-token": "demo-token", "admin-token": "admin-token"}


@pytest.fixture
def cluster(host):
    return Cluster(host)


def deploy(cluster, verb, values, *flags):
    return cluster.helm(verb, "draftgate", CHART, "--values", values, "--wait", "--timeout", "2m", *flags)


def succeed(done):
    assert done.returncode == 0, done.stderr
    assert "PodSecurity" not in done.stderr


def pod_ids(cluster):
    return {pod["metadata"]["uid"] for pod in cluster.list(f"{CORE}/pods")}


def components(pods):
    return [pod["metadata"]["labels"]["app.kubernetes.io/component"] for pod in pods]


def through_ingress(kubelet, name):
    [rule] = kubelet.cluster.get(f"/apis/networking.k8s.io/v1/namespaces/{NAMESPACE}/ingresses/{name}")[
        "spec"
    ]["rules"]

    def locate(path):
        for route in rule["http"]["paths"]:
            if path.startswith(route["path"]):
                service = route["backend"]["service"]
                return random.choice(kubelet.endpoints(service["name"], service["port"]["name"]))
        return None

    return locate


def test_production(host, cluster, receiver):
    unrestricted = {
        "metadata": {"name": "root"},
        "spec": {"containers": [{"name": "root", "image": "draftgate"}]},
    }
    status, answer = cluster.call("POST", f"{CORE}/pods", unrestricted)
    assert status == 403 and b"restricted" in answer

    authority = Authority(host)
    nodes = nats_cluster(host, SHIPPED_NATS_CONFIG + tls_block(authority))
    postgres = Postgres(host, tls=authority.issue("postgres"))
    trusted, url = {"ca.crt": authority.file.read_text()}, f"http://{receiver.address}"
    cluster.create_secret("nats", trusted | {"password": PASSWORDS["services"]})
    cluster.create_secret("postgres", trusted | {"password": postgres.password})
    others = {
        "send-url": f"{url}/send",
        "chat-url": f"{url}/chat",
        "send-secret": "whsec_" + "A" * 32,
        "model-key": "key",
    }
    cluster.create_secret("draftgate", TOKENS | others)
    for kind in ("ServiceMonitor", "PrometheusRule"):
        cluster.define("monitoring.coreos.com", kind)
    outside = {
        "nats.example.com:4222": f"127.0.0.1:{nodes[0].port}",
        "postgres.example.com:5432": f"127.0.0.1:{postgres.port}",
        "models.example.com": receiver.address,
        "collector.monitoring:4318": receiver.address,
    }
    values = CHART / "ci/production-values.yaml"
    config = yaml.safe_load(values.read_text())["config"]

    with Kubelet(cluster, Engine(host, outside)) as kubelet:
        succeed(deploy(cluster, "install", values))
        public, internal = (
            through_ingress(kubelet, "draftgate-intake"),
            through_ingress(kubelet, "draftgate-review"),
        )
        api = Api(public, internal)
        first = api.main_job_with_delivery(receiver)
        api.propose_over_mcp()
        assert [public(path) for path in ("/", "/v1/drafts", "/metrics")] == [None] * 3
        assert nodes[0].streams()["DRAFTGATE_SENDS"]["config"]["num_replicas"] == 3

        pods = pod_ids(cluster)
        succeed(deploy(cluster, "upgrade", values))
        eventually("the job to go", lambda: pod_ids(cluster) == pods)

        broken = deploy(
            cluster, "upgrade", values, "--set-file", f"config={host.write('bad.toml', 'typo = 1')}"
        )
        assert broken.returncode != 0 and "pre-upgrade" in broken.stderr
        assert pods < pod_ids(cluster)
        assert cluster.get(f"{CORE}/configmaps/draftgate-config")["data"]["draftgate.toml"] == config

        changed = host.write("new.toml", config + '[users.viewer]\ntoken = "viewer-token"\nrole = "viewer"\n')
        succeed(deploy(cluster, "upgrade", values, "--set-file", f"config={changed}"))
        kubelet.update_volumes()
        draft = f"{internal('/')}/v1/drafts/{first}"
        eventually("the new user to be let in", lambda: request(draft, "viewer-token")[0] == 200)
        assert pods <= kubelet.pods.keys()
        api.main_job_with_delivery(receiver)

        succeed(cluster.helm("uninstall", "draftgate"))
        eventually("every pod to end", lambda: not kubelet.pods)
    # Only the migration with the broken config has failed; all else stopped cleanly on SIGTERM.
    assert components(pod for pod, code in kubelet.ended if code != 0) == ["migrate"]


@pytest.mark.parametrize("has_consumer", [False, True])
def test_trial(host, cluster, has_consumer):
    cluster.create_secret("draftgate", TOKENS)
    consumer, changed = (f"--set=trial.consumer={value}".lower() for value in (has_consumer, not has_consumer))
    values = CHART / "ci/trial-values.yaml"
    with Kubelet(cluster, Engine(host)) as kubelet:

        def locate(path):
            service = "draftgate-intake" if path.startswith("/v1/intake/") else "draftgate-review"
            return eventually(service, lambda: kubelet.endpoints(service, "http"))[0]

        succeed(deploy(cluster, "install", values, consumer))
        first = Api(locate).main_job()
        assert "trial.consumer cannot change" in deploy(cluster, "upgrade", values, changed).stderr

        # New pods must still get into Postgres, which has kept its first password.
        pods = pod_ids(cluster)
        settings = "log.format=text,networkPolicy.enabled=true,networkPolicy.consumerFrom[0].podSelector.matchLabels.app=own"
        succeed(deploy(cluster, "upgrade", values, consumer, "--set", settings))
        kept = lambda: sorted(components(pod for uid, (pod, _) in list(kubelet.pods.items()) if uid in pods))
        eventually("the services to be replaced", lambda: kept() == ["nats", "postgres"])
        assert Api(locate).draft(first)["status"] == "approved"
        Api(locate).main_job()
