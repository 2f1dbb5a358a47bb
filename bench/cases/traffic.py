"""The simulator, the traffic detector on a capture, and the check of topic names."""

import random
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import sim
import topics
import topics_peer

from cases import Case, seconds
from harness import drive
from rig.deployment import Deployment
from rig.traffic import simulate, tshark

FIELDS = ["frame.time_epoch", "mqtt.topic", "mqtt.len"]


def captures(site: Deployment, seed: int) -> Iterator[Case]:
    @cache
    def capture(messages: int) -> Path:
        row = {"topic": "hall/{n}/force", "count": 100, "timing": "exponential", "qos": 1}
        options = ["--offline", "--seed", str(seed), "--seconds", str(messages / 100)]
        simulate(site, [row], *options, "--out", messages)
        return site.work / f"{messages}/traffic.pcap"

    def ours(command: str, messages: int) -> float:
        path = capture(messages)
        return seconds(lambda: site.run("traffic", command, path))

    def peer(messages: int) -> float:
        path, fields = capture(messages), [f"-e{field}" for field in FIELDS]
        return seconds(lambda: tshark(path, "-Y", "mqtt", "-T", "fields", *fields))

    for command, beside in (("scan", "tshark, only reading it"), ("list", "tshark")):
        timer = partial(ours, command)
        yield Case(
            f"traffic {command}",
            "CLI",
            "messages",
            1000,
            20_000,
            timer,
            beside,
            peer,
            other_up_to=20_000,
        )


def names(site: Deployment, seed: int) -> Iterator[Case]:
    @cache
    def lists(count: int) -> tuple[Path, Path]:
        draw = random.Random(seed)
        known = topics.plant(draw, count)
        paths = site.work / f"known{count}", site.work / f"new{count}"
        paths[0].write_text("\n".join(known))
        paths[1].write_text("\n".join(topics.strangers(draw, known, 200)))
        return paths

    def driver(count: int) -> float:
        return float(drive("bench-topics", *lists(count))["searches_us"]) / 1e6

    def search(count: int) -> float:
        known, new = (path.read_text().splitlines() for path in lists(count))
        index, began = topics_peer.Search(known, new), time.process_time()
        index.by_product(new)
        return time.process_time() - began

    def command(count: int) -> float:
        known, new = lists(count)
        return seconds(
            lambda: site.run("topics", "check", new, "--known", known, "--json", status=1)
        )

    def script(count: int) -> float:
        argv = [sys.executable, topics_peer.__file__, *map(str, lists(count))]
        return seconds(lambda: subprocess.check_output(argv))

    feature, beside = "nearest known name to 200 topics", "scikit-learn's cosine search"
    yield Case(feature, "library", "known names", 500, 10_000, driver, beside, search)
    feature = "topics check of 200 names, by every test"
    yield Case(feature, "CLI", "known names", 500, 10_000, command, beside, script)


def simulator(site: Deployment) -> Iterator[Case]:
    """A run lasts as long as its scenario, so this is processor time, of the whole process. Each
    client sends 20 messages a second, with QoS 2, for a second."""
    port = site.ports.take()
    site.mosquitto(port, "connection_messages false")

    def ours(messages: int) -> float:
        return messages / sim.ours(site, port, (messages // 20, 0.05, 2), 1, "--no-capture")

    def peer(messages: int) -> float:
        before = sim.children_cpu()
        sim.peer(port, (messages // 20, 0.05, 2), 1)
        return sim.children_cpu() - before

    feature = "simulator, in processor time"
    yield Case(feature, "CLI", "messages", 100, 1000, ours, "paho-mqtt", peer)


def cases(site: Deployment) -> Iterator[Case]:
    seed = random.SystemRandom().getrandbits(32)
    yield from captures(site, seed)
    yield from names(site, seed)
    yield from simulator(site)
