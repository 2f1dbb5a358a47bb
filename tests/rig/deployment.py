"""A deployment under `ferrule up`, and the programs that a test runs against it."""

import getpass
import json
import os
import re
import signal
import subprocess
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from rig.process import PATIENCE, Argument, Ports, Process, find_program, is_listening, until

USER = getpass.getuser()
HTTP_OFFSETS = {"keyd": 2, "smqtt-bridge": 3, "anomalyd": 4, "coap-edge": 7, "vulnd": 8, "malxd": 9}
SANITIZER_REPORT = re.compile(r"((ERROR|WARNING): \w+Sanitizer|runtime error:)")


def read_metrics(port: int) -> dict[str, float]:
    """Empty while the service is down."""
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics", timeout=10) as answer:
            lines = answer.read().decode().splitlines()
    except OSError:
        return {}
    pairs = (line.rpartition(" ") for line in lines if not line.startswith("#"))
    return {name: float(value) for name, _, value in pairs}


class Deployment:
    """Use it in a `with`. Leaving that stops everything, and fails on any sanitizer's report."""

    def __init__(self, work: Path) -> None:
        self.work, self.folder = work, work / "site"
        self.ports = Ports()
        self.port = self.ports.take(10)
        self.env = {"FERRULE_DIR": str(self.folder)}
        self.children: list[Process] = []
        self.supervisor: Process | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for child in reversed(self.children):
            child.stop()
        self.ports.release()
        for log in [*self.work.glob("*.err"), *self.work.glob("*/logs/*.log")]:
            text = log.read_text(errors="replace")
            report = SANITIZER_REPORT.search(text)
            assert not report, f"{log}: {text[report.start() :][:6000]}"

    def spawn(
        self, *argv: Argument, env: Mapping[str, str] = {}, stdin: Path | None = None
    ) -> Process:
        stem = self.work / f"{len(self.children)}-{Path(str(argv[0])).name}"
        self.children.append(Process(stem, *argv, env={**self.env, **env}, stdin=stdin))
        return self.children[-1]

    def up(self, *options: Argument, env: Mapping[str, str] = {}) -> Self:
        self.supervisor = self.spawn("ferrule", "up", "--port", self.port, *options, env=env)
        self.supervisor.expect("ready: ")
        return self

    def down(self) -> None:
        assert self.supervisor
        assert self.supervisor.stop() == 0

    def run(
        self, *argv: Argument, status: int | None = 0, env: Mapping[str, str] = {}, stdin: str = ""
    ) -> subprocess.CompletedProcess[str]:
        """Runs `ferrule`, and checks its exit status unless that is None."""
        done = subprocess.run(
            [find_program("ferrule"), *map(str, argv)],
            input=stdin,
            capture_output=True,
            text=True,
            errors="replace",
            cwd=self.work,
            env={**os.environ, **self.env, **env},
            timeout=2 * PATIENCE,
        )
        assert not SANITIZER_REPORT.search(done.stderr), done.stderr
        assert status in (None, done.returncode), f"{argv}: {done.returncode}: {done.stderr}"
        return done

    def query(self, *argv: Argument, status: int | None = 0) -> list[Any]:
        lines = self.run(*argv, "--json", status=status).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def group(self, name: str, *options: Argument) -> None:
        """A group that covers NAME/#."""
        self.run("group", "add", name, "--topics", f"{name}/#", *options)

    def member(self, name: str, group: str = "", rights: str = "", *options: Argument) -> Path:
        """Enrols a member; `rights` has p to publish and s to subscribe. Returns its identity."""
        path = self.work / f"{name}.identity"
        self.run("member", "add", name, "--out", path, *options)
        if group:
            self.allow(name, group, rights)
        return path

    def allow(self, name: str, group: str, rights: str, *options: Argument) -> None:
        flags = [{"p": "--publish", "s": "--subscribe"}[right] for right in rights]
        self.run("member", "allow", name, group, *flags, *options)

    def generation(self, group: str) -> int:
        return int(self.query("group", "show", group)[0]["generation"])

    def pub(self, identity: Path, topic: str, message: str, *options: Argument) -> None:
        self.run("pub", "--as", identity, "-t", topic, "-m", message, *options)

    def publisher(self, identity: Path, topic: str, *options: Argument) -> Process:
        """A running `ferrule pub -l`, to send() lines to."""
        return self.spawn("ferrule", "pub", "--as", identity, "-t", topic, "-l", *options)

    def sub(self, identity: Path, topic_filter: str, *options: Argument) -> Process:
        child = self.spawn("ferrule", "sub", "--as", identity, "-t", topic_filter, *options)
        child.expect("subscribed\n")
        return child

    def password(self, user: str) -> str:
        """Of a NATS user; or, as "broker-member", of the members' login at the broker."""
        settings = json.loads((self.folder / "secrets/site.json").read_text())
        return str(settings["passwords"][user])

    def pid(self, program: str) -> int:
        """0 while it is down."""
        try:
            return int((self.folder / f"run/{program}.pid").read_text())
        except (FileNotFoundError, ValueError):
            return 0

    def signal(self, program: str, how: signal.Signals) -> None:
        os.kill(until(lambda: self.pid(program), f"{program} to run"), how)

    def kill(self, program: str) -> None:
        """SIGKILL, and then waits for the supervisor to have started another."""
        old = until(lambda: self.pid(program), f"{program} to run")
        os.kill(old, signal.SIGKILL)
        until(lambda: self.pid(program) not in (0, old), f"{program} to restart")

    def await_ready(self) -> None:
        until(lambda: self.run("status", status=None).returncode == 0, "every service")

    def metric(self, service: str, prefix: str) -> float:
        """The sum of that service's metrics whose names, labels included, start with the prefix."""
        metrics = read_metrics(self.port + HTTP_OFFSETS[service])
        return sum(value for name, value in metrics.items() if name.startswith(prefix))

    def mosquitto(self, port: int, *settings: str) -> Process:
        """A further broker, which asks for no password unless the settings say so."""
        config = self.work / f"mosquitto-{port}.conf"
        lines = [f"listener {port} 127.0.0.1", "allow_anonymous true", f"user {USER}"]
        config.write_text("\n".join([*lines, "max_queued_messages 1000000", *settings, ""]))
        child = self.spawn("mosquitto", "-c", config)
        until(lambda: is_listening(port), "mosquitto")
        return child
