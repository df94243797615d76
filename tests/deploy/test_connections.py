"""Each way to reach NATS and Postgres carries the main job, and its wrong twin is turned away."""

import pytest
from host import eventually
from keys import Authority, Nkey
from main_job import Api
from servers import (
    NATS,
    SHIPPED_NATS_CONFIG,
    Nats,
    Postgres,
    as_services,
    nats_cluster,
    refusal,
    serve,
    tls_block,
)


@pytest.fixture
def postgres(host):
    return Postgres(host).settings


def test_user_and_password(host, postgres):
    settings = postgres | as_services(Nats(host))
    assert "authorization" in refusal(settings | {"NATS_PASSWORD": "wrong"})
    Api(serve(host, settings)).main_job()


def test_nkey(host, postgres):
    key = Nkey("U")
    config = SHIPPED_NATS_CONFIG.replace("user: services", f"nkey: {key.public}")
    nats = Nats(host, config.replace("password: $NATS_SERVICES_PASSWORD", ""))
    settings = postgres | {"NATS_URL": nats.url}
    assert "authorization" in refusal(settings | {"NATS_NKEY": host.write("wrong.nk", Nkey("U").seed)})
    Api(serve(host, settings | {"NATS_NKEY": host.write("user.nk", key.seed + "\n")})).main_job()


def test_credentials_file(host, postgres):
    operator, system, account, user = (Nkey(role) for role in "OAAU")
    unlimited = {"subs": -1, "data": -1, "payload": -1}
    limits = unlimited | {"conn": -1, "mem_storage": -1, "disk_storage": -1, "streams": -1, "consumer": -1}
    config = f"""
        jetstream {{store_dir: "/data"}}
        operator: "{operator.vouch_for(operator, type="operator")}"
        system_account: {system.public}
        resolver: MEMORY
        resolver_preload {{
            {system.public}: "{operator.vouch_for(system, type="account")}"
            {account.public}: "{operator.vouch_for(account, type="account", limits=limits)}"
        }}
    """
    settings = postgres | {"NATS_URL": Nats(host, config).url}

    def issued_by(issuer):
        jwt = issuer.vouch_for(user, type="user", **unlimited)
        return settings | {"NATS_CREDS": host.write("user.creds", user.credentials(jwt))}

    assert "authorization" in refusal(issued_by(Nkey("A")))
    Api(serve(host, issued_by(account))).main_job()


def test_nats_tls_with_a_client_certificate(host, postgres):
    authority = Authority(host)
    nats = Nats(host, SHIPPED_NATS_CONFIG + tls_block(authority, verify_clients=True))
    settings = postgres | as_services(nats) | {"NATS_CA": authority.file}
    client = dict(zip(("NATS_CERT", "NATS_KEY"), authority.issue("client")))

    refusal(settings)
    assert "provide a certificate" in nats.process.log.read_text()
    assert "certificate" in refusal(settings | client | {"NATS_CA": Authority(host, "stranger").file})
    Api(serve(host, settings | client)).main_job()


def test_an_authority_rules_out_plain_nats(host, postgres):
    settings = postgres | as_services(Nats(host))
    assert "nats" in refusal(settings | {"NATS_CA": Authority(host).file})
    serve(host, settings)


def test_postgres_verify_full(host):
    authority = Authority(host)
    postgres = Postgres(host, tls=authority.issue("postgres"))
    misnamed = Postgres(host, tls=authority.issue("misnamed", "127.0.0.2"))
    settings = postgres.settings | as_services(Nats(host))

    def verifying(server, trusted):
        return settings | {"DATABASE_URL": f"{server.url}?sslmode=verify-full&sslrootcert={trusted.file}"}

    assert "certificate" in refusal(verifying(postgres, Authority(host, "stranger")))
    assert "not valid for name" in refusal(verifying(misnamed, authority))
    # As the chart sets it.
    by_variables = {"DATABASE_URL": misnamed.url, "PGSSLMODE": "verify-full", "PGSSLROOTCERT": authority.file}
    assert "not valid for name" in refusal(settings | by_variables)
    assert "tls" in refusal(verifying(Postgres(host), authority))
    Api(serve(host, verifying(postgres, authority))).main_job()


@pytest.mark.parametrize("version", NATS)
def test_three_replicas_outlive_a_node(host, postgres, version):
    nodes = nats_cluster(host, version=version)
    api = Api(serve(host, postgres | as_services(*nodes) | {"DRAFTGATE_STREAM_REPLICAS": "3"}))
    api.main_job()
    streams = nodes[0].streams()
    assert [stream["config"]["num_replicas"] for stream in streams.values()] == [3] * 6

    leader = streams["DRAFTGATE_INTAKE"]["cluster"]["leader"]
    [lost] = [node for node in nodes if node.report("/varz")["server_name"] == leader]
    lost.process.kill()
    nodes.remove(lost)
    api.main_job()
    eventually("both sends", lambda: nodes[0].streams()["DRAFTGATE_SENDS"]["state"]["messages"] == 2)
