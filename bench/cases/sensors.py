"""Sensor faults in files and messages, the lab's training, and alerts."""

import asyncio
import csv
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path

import anomaly
import nats
from ferrule.v1.incident_pb2 import Incident

from cases import Case, seconds
from harness import deployment
from rig.deployment import Deployment
from rig.process import PATIENCE, ROOT, Argument

COLUMNS = ("temperature", "pressure")
RIVER = "river HalfSpaceTrees"


def peer(*argv: Argument) -> list[str]:
    return [sys.executable, str(ROOT / "bench/sensors_peer.py"), *map(str, argv)]


def time_peer(*argv: Argument) -> float:
    one_thread = {**os.environ, "OMP_NUM_THREADS": "1"}  # as Ferrule trains
    return seconds(lambda: subprocess.check_output(peer(*argv), env=one_thread))


@cache
def signal(name: str, count: int) -> list[float]:
    return anomaly.make_readings(count, secrets.randbits(32))


@cache
def history(work: Path, rows: int) -> Path:
    path, start = work / f"history-{rows}.csv", datetime(2024, 1, 1)
    times = (start + timedelta(minutes=row) for row in range(rows))
    with path.open("w") as file:
        values = (signal(name, rows) for name in COLUMNS)
        csv.writer(file).writerows([("time", *COLUMNS), *zip(times, *values, strict=True)])
    return path


def scan_cases(site: Deployment) -> Iterator[Case]:
    def ours(rows: int, options: tuple[str, ...]) -> float:
        path = history(site.work, rows)
        took = time.perf_counter()
        done = site.run("anomaly", "scan", path, *options, status=None)
        assert f"in {rows} rows" in done.stderr
        return time.perf_counter() - took

    def river(rows: int) -> float:
        """Its start and its imports are not counted, and it writes nothing."""
        models = {name: anomaly.peer_model(name, signal(name, rows), 1) for name in COLUMNS}
        with history(site.work, rows).open() as file:
            began = time.perf_counter()
            for row in csv.DictReader(file):
                for name, model in models.items():
                    sample = {name: float(row[name])}
                    model.score_one(sample)
                    model.learn_one(sample)
            return time.perf_counter() - began

    for options in (), ("--report", "scan.html"):
        feature, timer = " ".join(["anomaly scan", *options[:1]]), partial(ours, options=options)
        yield Case(feature, "CLI", "rows", 1000, 20_000, timer, RIVER, river, other_up_to=20_000)


def detector_case(site: Deployment) -> Case:
    usual, series, path = 20_000, anomaly.PEER_SERIES, site.work / "payloads"
    readings = signal("messages", 2 * (anomaly.WARM_UP + 10 * usual // series) + 2)
    payloads = anomaly.write_payloads(path, readings)
    return Case(
        "sensor detector",
        "library",
        "messages",
        2000,
        usual,
        lambda count: count / float(anomaly.measure_ours(path, series, count // series)["rate"]),
        RIVER,
        lambda count: count / anomaly.measure_peer(payloads, readings, count // series),
        other_up_to=usual,
    )


def training_case(site: Deployment) -> Case:
    path = history(site.work, 20_000)
    train = partial(site.run, "anomaly", "train", path, "--column", COLUMNS[0], "--out", "model")
    return Case(
        "anomaly train",
        "CLI",
        "pairs of windows",
        500,
        2000,
        lambda pairs: seconds(lambda: train("--pairs", pairs)),
        "NumPy and scikit-learn",
        lambda pairs: time_peer("train", path, pairs, site.work / "peer.model"),
    )


class Alerts:
    """A deployment whose stored alerts grow to each size that is asked for."""

    def __init__(self, site: Deployment) -> None:
        self.site, self.stored = site.up(), 0
        self.url = f"nats://127.0.0.1:{site.port + 1}"
        self.login = self.url, site.password("forwarder")

    async def store(self, count: int) -> None:
        password = self.site.password("anomalyd")
        link = await nats.connect(
            self.url, user="anomalyd", password=password, inbox_prefix="_INBOX.anomalyd"
        )
        for number in range(self.stored, count):
            incident = Incident(
                id=secrets.token_hex(8),
                topic=f"plant/line{number % 50}/sensor{number}",
                field="temperature",
                kind="offset",
                reason="The reading jumped to a new level and stayed there.",
                opened_ms=time.time_ns() // 1000000,
            )
            send = link.request if number % 500 == 0 or number == count - 1 else link.publish
            await send(f"ferrule.incidents.{incident.id}.open", incident.SerializeToString())
        await link.close()
        self.stored = count

    def list_ours(self, count: int) -> float:
        asyncio.run(self.store(count))
        began = time.perf_counter()
        assert self.site.run("alerts", "--json", status=1).stdout.count("\n") == count
        return time.perf_counter() - began

    def list_peer(self, count: int) -> float:
        return time_peer("list", *self.login, count)

    def forward(self, count: int, ours: bool) -> float:
        """From the start of the program until a webhook, which does no work, has had them all."""
        asyncio.run(self.store(count))
        with socket.create_server(("127.0.0.1", 0)) as hook:
            port = hook.getsockname()[1]
            hook.settimeout(PATIENCE)
            command = ["ferrule", "alerts", "forward", "--webhook", f"http://127.0.0.1:{port}"]
            began = time.perf_counter()
            child = self.site.spawn(
                *(command if ours else peer("forward", *self.login, count, port)),
                env={"PYTHONPATH": str(ROOT / "build/python")},
            )
            with hook.accept()[0] as connection:
                for _ in range(count):
                    while not (part := connection.recv(65536)).endswith(b"}"):
                        assert part
                    connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
                took = time.perf_counter() - began
                child.stop()
        return took


def cases(site: Deployment) -> Iterator[Case]:
    yield from scan_cases(site)
    yield detector_case(site)
    yield training_case(site)
    alerts = Alerts(site)
    yield Case("alerts", "CLI", "alerts", 100, 3000, alerts.list_ours, "nats-py", alerts.list_peer)
    site.down()
    with deployment() as fresh:
        forward = Alerts(fresh).forward
        ours, other = partial(forward, ours=True), partial(forward, ours=False)
        beside = "nats-py and http.client"
        yield Case("alerts forward", "CLI", "alerts", 100, 1500, ours, beside, other)
