"""Real NATS, Postgres and Draftgate processes on loopback."""

import os
import pwd
import shutil
from pathlib import Path

from host import DEPLOY, DRAFTGATE, attempt, eventually, free_port, is_listening, run
from main_job import request

NATS = {"2.10": os.environ["OLDEST_NATS"], "newest": os.environ["NEWEST_NATS"]}
POSTGRES = Path(os.environ["POSTGRES_BIN"])
PASSWORDS = {user: f"{user}-password" for user in ("services", "producer", "reviewer", "consumer")}
PASSWORD_VARIABLES = {f"NATS_{user.upper()}_PASSWORD": password for user, password in PASSWORDS.items()}
SHIPPED_NATS_CONFIG = (DEPLOY / "nats.conf").read_text()
CONFIG = """
[sources.demo]
token = "demo-token"

[users.admin]
token = "admin-token"
role = "admin"
"""


class Nats:
    def __init__(self, host, config=SHIPPED_NATS_CONFIG, version="newest"):
        self.port, self.monitor_port = free_port(), free_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        file = host.write(f"nats-{self.port}.conf", config.replace('"/data"', f'"{host.folder}/{self.port}"'))
        flags = ["-c", file, "-a", "127.0.0.1", "-p", str(self.port), "-m", str(self.monitor_port)]
        self.process = host.start("nats", [NATS[version], *flags], PASSWORD_VARIABLES)
        eventually("NATS", lambda: is_listening(self.port), 20)

    def report(self, path):
        return request(f"http://127.0.0.1:{self.monitor_port}{path}")[1]

    def streams(self):
        accounts = self.report("/jsz?accounts=true&streams=true&config=true")["account_details"]
        return {stream["name"]: stream for account in accounts for stream in account.get("stream_detail", [])}


def tls_block(authority, verify_clients=False):
    certificate, key = authority.issue("nats")
    return f"""
        tls {{cert_file: "{certificate}", key_file: "{key}", ca_file: "{authority.file}", verify: {verify_clients}}}
    """


def nats_cluster(host, config=SHIPPED_NATS_CONFIG, version="newest"):
    ports = [free_port() for _ in range(3)]
    routes = ", ".join(f'"nats://127.0.0.1:{port}"' for port in ports)
    cluster = 'server_name: n{0}\ncluster {{name: test, listen: "127.0.0.1:{0}", routes: [{1}]}}\n'
    nodes = [Nats(host, cluster.format(port, routes) + config, version) for port in ports]
    for node in nodes:
        eventually("a leader", lambda: node.report("/jsz").get("meta_cluster", {}).get("leader"))
    return nodes


class Postgres:
    """A superuser and a database of the same name, as the image makes them. With `tls`, TLS only."""

    def __init__(self, host, user="draftgate", password="postgres-password", port=None, tls=None, arguments=()):
        self.port, self.password = port or free_port(), password
        self.url = f"postgres://{user}@127.0.0.1:{self.port}/{user}"
        data, nobody = host.folder / f"postgres-{self.port}", pwd.getpwnam("nobody")
        owner = {"user": nobody.pw_uid, "group": nobody.pw_gid} if os.geteuid() == 0 else {}

        def hand_over(path):
            path.chmod(0o700 if path.is_dir() else 0o600)
            if owner:
                shutil.chown(path, **owner)
            return path

        if not data.exists():
            data.mkdir()
            secret = hand_over(host.write(f"postgres-{self.port}.password", password))
            options = {"cwd": host.folder, "env": {}, **owner}
            flags = ["--no-sync", "-E", "UTF8", "-A", "scram-sha-256", "-U", user, "--pwfile", secret]
            run(POSTGRES / "initdb", *flags, hand_over(data), **options)
            create = f"CREATE DATABASE {user}"
            run(POSTGRES / "postgres", "--single", "-F", "-D", data, "postgres", input=create, **options)
        # Of two flags the later counts, so it listens on loopback whatever the arguments say.
        flags = [*arguments, "-D", data, "-F", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        if tls:
            certificate, key = tls
            (data / "pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 scram-sha-256\n")
            flags += ["-l", f"--ssl_cert_file={certificate}", f"--ssl_key_file={hand_over(key)}"]
        self.process = host.start("postgres", [POSTGRES / "postgres", *flags], **owner)
        ready = [POSTGRES / "pg_isready", "-h", "127.0.0.1", "-p", str(self.port)]
        eventually("Postgres", lambda: attempt(*ready).returncode == 0)

    @property
    def settings(self):
        return {"DATABASE_URL": self.url, "PGPASSWORD": self.password}


def as_services(*nodes):
    url = ",".join(node.url for node in nodes)
    return {"NATS_URL": url, "NATS_USER": "services", "NATS_PASSWORD": PASSWORDS["services"]}


def serve(host, settings):
    """Starts every service in one process, and gives its URL."""
    address = f"127.0.0.1:{free_port()}"
    own = {"DRAFTGATE_LISTEN": address, "DRAFTGATE_CONFIG": host.write("draftgate.toml", CONFIG)}
    process = host.start("draftgate", [DRAFTGATE, "serve"], settings | own)

    def is_ready():
        assert process.poll() is None, process.log.read_text()
        return request(f"http://{address}/readyz")[0] == 200

    eventually("Draftgate", is_ready)
    return f"http://{address}"


def refusal(settings):
    """What `migrate` says as it fails."""
    done = attempt(DRAFTGATE, "migrate", env=settings | {"DRAFTGATE_WAIT_FOR_SERVERS": "1s"})
    assert done.returncode != 0, "it was let in"
    return done.stderr.lower()
