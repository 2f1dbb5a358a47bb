"""From the broker to the detector: QoS 1, 1,000 series, 64-byte JSON readings.

One publisher floods the same Mosquitto for each reader in turn: Ferrule (bridge, spool, JetStream,
anomalyd), a bare socket that only acknowledges, and a Python pipeline. A rate is messages over the
time from the first being sent to the last being read; each is the median of its rounds.
"""

import json
import math
import random
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

import pipeline_peer
from harness import Figures, drive, run, say
from rig.deployment import HTTP_OFFSETS, Deployment, read_metrics
from rig.process import Argument

SERIES = 1000
LEARNING = 250 * SERIES
FLOOD = 200 * SERIES
SLOW_FLOOD = 60 * SERIES
ROUNDS = 5
PACED_SECONDS = 5
SCORED = "ferrule_anomalyd_scored_total"
BUCKET = re.compile(r'ferrule_anomalyd_delay_seconds_bucket\{le="(.*)"\}')

Reading = tuple[str, bytes]


def readings(prefix: str) -> Iterator[Reading]:
    noise = random.Random(1)
    for index in count():
        step, series = divmod(index, SERIES)
        value = 50 + 5 * math.sin(step / 30 + series) + noise.gauss(0, 0.2)
        payload = f'{{"temperature":{value:.2f},"unit":"C","status":"ok","tag":"TT-{series:04}-A"}}'
        yield f"{prefix}/line{series % 10}/sensor{series:04}", payload.ljust(64).encode()


def sealed_for_peer(prefix: str) -> Iterator[Reading]:
    cipher = AESGCM(pipeline_peer.KEY)
    for counter, (topic, payload) in enumerate(readings(prefix), 1):
        yield topic, pipeline_peer.seal(cipher, counter, topic, payload)


class Bench:
    def __init__(self, site: Deployment) -> None:
        self.site = site.up(env={"FERRULE_BRIDGE_BROKERS_0_TOPICS_0": "ours/#"})
        self.login: list[Argument] = [site.port, site.password("broker-member")]
        self.identity = site.member("plc")
        self.sources = {}
        for auth in ("group", "signed"):
            site.run(
                "group", "add", auth, "--topics", f"ours/{auth}/#", "--auth", auth, "--monitor"
            )
            site.allow("plc", auth, "p")
            site.pub(self.identity, f"ours/{auth}/hello", "fills the cache")
            self.sources[auth] = readings(f"ours/{auth}")
        self.scored = 2

    def publish(self, source: Iterator[Reading], total: int, rate: float, *identity: Path) -> float:
        path = self.site.work / "messages"
        parts = (part for topic, data in islice(source, total) for part in (topic.encode(), data))
        path.write_bytes(b"".join(len(part).to_bytes(2) + part for part in parts))
        return float(
            drive("bench-pipeline", "publish", *self.login, path, rate, *identity)["began"]
        )

    def ours(self, auth: str, total: int, rate: float = 0) -> float:
        began = self.publish(self.sources[auth], total, rate, self.identity)
        self.scored += total
        while self.site.metric("anomalyd", SCORED) < self.scored:
            assert time.monotonic() < began + 300, "messages were lost"
            time.sleep(0.025)
        return total / (time.monotonic() - began)

    def other(self, prefix: str, total: int, *command: Argument) -> float:
        reader = self.site.spawn(*command, *self.login, f"{prefix}/#", total)
        reader.expect("subscribed")
        began = self.publish(sealed_for_peer(f"{prefix}/group"), total, 0)
        assert reader.wait() == 0, reader.err
        return float(total / (json.loads(reader.out)["ended"] - began))

    def delays(self) -> dict[float, float]:
        metrics = read_metrics(self.site.port + HTTP_OFFSETS["anomalyd"])
        return {float(m[1]): n for name, n in metrics.items() if (m := BUCKET.fullmatch(name))}

    def latency(self, auth: str, rate: float) -> dict[str, float]:
        """Upper bounds, from anomalyd's histogram of the time since each frame was sealed."""
        before, total = self.delays(), int(rate * PACED_SECONDS)
        self.ours(auth, total, rate)
        within = {bound: seen - before[bound] for bound, seen in self.delays().items()}
        return {
            f"p{rank}_ms": 1000 * min(b for b, seen in within.items() if seen >= total * rank / 100)
            for rank in (50, 99)
        }

    def peak_megabytes(self, service: str) -> float:
        status = Path(f"/proc/{self.site.pid(service)}/status").read_text()
        return round(int(status.split("VmHWM:")[1].split()[0]) / 1024, 1)


def measure(site: Deployment) -> Figures:
    bench = Bench(site)
    bench.ours("group", LEARNING)
    readers: dict[str, Callable[[], float]] = {
        "ours": lambda: bench.ours("group", FLOOD),
        "bare": lambda: bench.other("bare", FLOOD, "bench-pipeline", "subscribe"),
        "peer": lambda: bench.other("peer", SLOW_FLOOD, sys.executable, pipeline_peer.__file__),
    }
    rounds = []
    for _ in range(ROUNDS):
        rounds.append({name: round(reader()) for name, reader in readers.items()})
        say(f"messages a second: {rounds[-1]}")
    rate = {name: statistics.median(each[name] for each in rounds) for name in readers}
    latency = bench.latency("group", rate["ours"] / 2)
    memory = {service: bench.peak_megabytes(service) for service in HTTP_OFFSETS}
    say(f"at half load: {latency}; peak resident MB: {memory}")

    bench.ours("signed", LEARNING)
    signed_rate = bench.ours("signed", SLOW_FLOOD)
    signed = {"rate": round(signed_rate), **bench.latency("signed", signed_rate / 2)}
    say(f"signed: {signed}")
    return {
        "ours": rate["ours"],
        "peer": rate["peer"],
        "peer_name": "Python with paho-mqtt, cryptography and river",
        "unit": "messages/s",
        "speedup": round(rate["ours"] / rate["peer"], 2),
        "bare_subscriber": rate["bare"],
        "share_of_bare": round(rate["ours"] / rate["bare"], 3),
        **latency,
        "resident_mb": memory,
        "signed": signed,
    }


if __name__ == "__main__":
    run(__doc__, measure)
