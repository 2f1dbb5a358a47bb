"""Three NATS servers, three keyd replicas, and two brokers with a bridge each."""

import json
import shutil
import signal
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from rig.deployment import USER, Deployment
from rig.process import ROOT, Argument, Process, is_listening, until

NATS_SERVER = ROOT / "build/nats-cluster/usr/sbin/nats-server"  # 2.9 cannot sync each write
EXTENT = "first_seq", "last_seq", "messages", "bytes"
# libnats 3.4 never frees a connection that found another server before the ping timer which gave
# up on a frozen one had returned.
KNOWN_LEAK = "leak:libnats.so\n"


class Node:
    """A program that can be killed, frozen, and brought back."""

    def __init__(self, site: Deployment, name: str, *argv: Argument) -> None:
        self.site, self.name, self.argv = site, name, argv
        self.process = self._start()

    def _start(self) -> Process:
        return self.site.spawn(*self.argv)

    def kill(self) -> None:
        self.assert_running()
        self.process.stop(signal.SIGKILL)

    def freeze(self) -> None:
        self.assert_running()
        self.process.child.send_signal(signal.SIGSTOP)

    def heal(self) -> None:
        if self.process.child.returncode == -signal.SIGKILL:
            self.process = self._start()
        self.process.child.send_signal(signal.SIGCONT)

    def assert_running(self) -> None:
        assert self.process.child.poll() is None, f"{self.name} ended: {self.process.err[-2000:]}"


def fetch(port: int, path: str) -> bytes:
    """Empty unless the answer is prompt and good."""
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}", timeout=2) as answer:
            return bytes(answer.read())
    except OSError:
        return b""


class Cluster:
    """It takes over the keyring and the NATS permissions that `ferrule up` makes.

    `detour` gives the port through which keyd reaches a NATS server's port.
    """

    def __init__(self, site: Deployment, detour: Callable[[int], int] = lambda port: port) -> None:
        self.site, self.config = site, site.folder / "config"
        site.up().down()
        site.env["LSAN_OPTIONS"] = f"suppressions={self._write('leaks.txt', KNOWN_LEAK)}"
        self.nats_ports, self.route_ports = self._ports(3), self._ports(3)
        self.monitor_ports, self.keyd_ports = self._ports(3), self._ports(3)
        self.broker_ports, self.bridge_ports = self._ports(2), self._ports(2)
        self.servers = self._form()
        self.brokers = [self._broker(port) for port in self.broker_ports]
        detours = [detour(port) for port in self.nats_ports]
        self.replicas = [self._replica(index, detours) for index in range(3)]
        self.bridges = [self._bridge(index) for index in range(2)]
        client = {"bus": self._bus("admin", self.nats_ports), "broker": {"url": self.broker_url(0)}}
        self._write("client.yaml", json.dumps({**client, "administrator": "../secrets/admin.json"}))
        self.await_ready()

    def _ports(self, count: int) -> list[int]:
        return [self.site.ports.take() for _ in range(count)]

    def _write(self, name: str, text: str) -> Path:
        (self.config / name).write_text(text)
        return self.config / name

    def _bus(self, user: str, ports: list[int]) -> dict[str, object]:
        urls = [f"nats://127.0.0.1:{port}" for port in ports]
        return {"url": urls, "username": user, "password": self.site.password(user), "replicas": 3}

    def _server(self, index: int) -> Node:
        name, single = f"nats-{index}", (self.config / "nats.conf").read_text()
        own = self.route_ports[index]
        routes = ", ".join(f"nats://127.0.0.1:{port}" for port in self.route_ports if port != own)
        settings = f"""
            server_name: {name}
            listen: 127.0.0.1:{self.nats_ports[index]}
            http: 127.0.0.1:{self.monitor_ports[index]}
            max_payload: 8MB
            jetstream {{store_dir: "{self.site.work / name}", sync_interval: always}}
            cluster {{name: test, listen: 127.0.0.1:{own}, routes: [{routes}]}}
            {single[single.index("authorization {") :]}"""
        return Node(self.site, name, NATS_SERVER, "-c", self._write(f"{name}.conf", settings))

    def _form(self) -> list[Node]:
        """About one new cluster in twenty never counts its third server, and is made again."""

        def is_whole() -> bool:
            reports = [json.loads(fetch(port, "/jsz") or "{}") for port in self.monitor_ports]
            return all(each.get("meta_cluster", {}).get("cluster_size") == 3 for each in reports)

        for seconds in (10, 20, 40):
            servers = [self._server(index) for index in range(3)]
            with suppress(TimeoutError):
                until(is_whole, seconds=seconds)
                return servers
            for server in servers:
                server.kill()
                shutil.rmtree(self.site.work / server.name)
        raise TimeoutError("the NATS servers did not form a cluster")

    def _broker(self, port: int) -> Node:
        settings = f"listener {port} 127.0.0.1\nallow_anonymous true\nuser {USER}\n"
        name = f"broker-{port}"
        node = Node(self.site, name, "mosquitto", "-c", self._write(f"{name}.conf", settings))
        until(lambda: is_listening(port), name)
        return node

    def _service(self, program: str, index: int, port: int, **settings: object) -> Node:
        name = f"{program}-{index}"
        text = json.dumps({"http": {"listen": f"127.0.0.1:{port}"}, **settings})
        return Node(self.site, name, program, "--config", self._write(f"{name}.yaml", text))

    def _replica(self, index: int, nats_ports: list[int]) -> Node:
        return self._service(
            "keyd",
            index,
            self.keyd_ports[index],
            bus=self._bus("keyd", nats_ports),
            keyring="../secrets/keyring.json",
            manage_keyring=True,
            journal=f"../keyd-{index}.journal",
            store_megabytes=32,
        )

    def _bridge(self, index: int) -> Node:
        return self._service(
            "smqtt-bridge",
            index,
            self.bridge_ports[index],
            bus=self._bus("bridge", self.nats_ports),
            state_folder=f"../data/bridge-{index}",
            spool_megabytes=16,
            telemetry={"max_megabytes": 32},
            brokers=[{"name": f"line{index}", "url": self.broker_url(index)}],
        )

    def broker_url(self, index: int) -> str:
        return f"mqtt://127.0.0.1:{self.broker_ports[index]}"

    def await_ready(self) -> None:
        for port in self.keyd_ports + self.bridge_ports:
            until(partial(fetch, port, "/readyz"), f"the service at {port} to be ready")

    def _key_store(self, server: Node) -> dict[str, Any]:
        """That server's own view of the stream."""
        port = self.monitor_ports[self.servers.index(server)]
        accounts = json.loads(fetch(port, "/jsz?streams=1") or "{}").get("account_details", [])
        streams = [stream for each in accounts for stream in each.get("stream_detail", [])]
        return next((stream for stream in streams if stream["name"] == "FERRULE_KEYS"), {})

    def leader(self, without: Node | None = None) -> Node | None:
        """The server that says that it leads the key store's stream."""
        for server in self.servers:
            view = {} if server is without else self._key_store(server)
            if view.get("cluster", {}).get("leader") == server.name:
                return server
        return None

    def await_agreement(self) -> None:
        """A server whose copy differs has lost nothing yet, but would if it were elected."""

        def extents() -> list[tuple[int, ...]]:
            states = [self._key_store(server).get("state", {}) for server in self.servers]
            return [tuple(state.get(key) for key in EXTENT) for state in states]

        with suppress(TimeoutError):
            until(lambda: len(set(extents())) == 1)
            return
        raise AssertionError(
            f"the servers' copies of the key store differ in {EXTENT}: {extents()}"
        )
