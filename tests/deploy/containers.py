"""Runs a container's arguments and environment as a plain process.

Only what a container engine would isolate is changed: paths move into the test's folder, and names
and ports to free ones on loopback.
"""

import collections
import re
from pathlib import Path

from host import DRAFTGATE, attempt, free_port
from servers import NATS, POSTGRES, Postgres

PROGRAMS = {"draftgate": DRAFTGATE, "pg_isready": POSTGRES / "pg_isready"}


class Engine:
    def __init__(self, host, outside=None):
        """`outside` gives the loopback address of each server that is not a container."""
        self.host, self.outside = host, outside or {}
        self.ports = collections.defaultdict(free_port)

    def resolve(self, text):
        def address(match):
            name = match[2]
            if name in self.outside:
                return match[1] + self.outside[name]
            container, _, port = name.partition(":")
            # Anything else is left to be a link, such as `public_url`.
            return (
                f"{match[1]}127.0.0.1:{self.ports[container, int(port)]}"
                if port and "." not in name
                else match[0]
            )

        return re.sub(r"(://(?:\w+@)?)([\w.:-]+)", address, text)


class Container:
    def __init__(self, engine, name, image, arguments, env, files, volumes):
        """`files` holds texts by path, and `volumes` the paths at which something lasting is mounted."""
        self.engine, self.name = engine, name
        self.root = engine.host.folder / "containers" / name
        self.mounts = {*volumes, *(str(Path(path).parent) for path in files)}
        self.mount(files)
        self.env = {variable: self.translate(value) for variable, value in env.items()}
        arguments = [self.translate(argument) for argument in arguments]

        match image.partition(":")[0]:
            case "draftgate":
                self.process = engine.host.start(name, [DRAFTGATE, *arguments], self.env)
            case "nats":
                assert "/data" in volumes
                self.process = engine.host.start(
                    name, [NATS["newest"], *arguments, "-a", "127.0.0.1"], self.env
                )
            case "postgres":
                assert "/var/lib/postgresql" in volumes
                user, password = env["POSTGRES_USER"], env["POSTGRES_PASSWORD"]
                self.process = Postgres(
                    engine.host, user, password, self.port(5432), arguments=arguments
                ).process
            case _:
                raise AssertionError(f"no program stands for {image}")

    def mount(self, files):
        for path, text in files.items():
            self.engine.host.write(self.root / path.lstrip("/"), self.translate(text))

    def port(self, port):
        return self.engine.ports[self.name, int(port)]

    def url(self, port):
        return f"http://127.0.0.1:{self.port(port)}"

    def translate(self, text):
        if text in ("4222", "8222", "5432"):
            return str(self.port(text))
        text = re.sub(r"^0\.0\.0\.0:(\d+)$", lambda match: f"127.0.0.1:{self.port(match[1])}", text)
        for mount in self.mounts:
            text = re.sub(rf'(?:^|(?<=[":=])){re.escape(mount)}\b', f"{self.root}{mount}", text)
        return self.engine.resolve(text)

    def passes(self, command):
        program, *arguments = command
        arguments = [self.translate(argument) for argument in arguments]
        return attempt(PROGRAMS[program], *arguments, env=self.env).returncode == 0
