"""From the broker to the detector: QoS 1, 1,000 series, 64-byte JSON readings.

One publisher floods the same Mosquitto for each reader in turn: Ferrule (bridge, spool, JetStream,
anomalyd), a bare socket that only acknowledges, and a Python pipeline. A rate is messages over the
time from the first being sent to the last being read; each is the median of its rounds.

A signed group is flooded twice: in bursts of the size that libferrule's client is seen to form, and
with a signature on every frame, as devices that each send lone messages would.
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

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

import pipeline_peer
from harness import Figures, drive, peak_megabytes, processor_seconds, run, say
from rig.deployment import HTTP_OFFSETS, Deployment, read_metrics
from rig.process import Argument

SERIES = 1000
LEARNING = 250 * SERIES
FLOOD = 200 * SERIES
SLOW_FLOOD = 60 * SERIES
CLIENT_FLOOD = 40 * SERIES
ROUNDS = 5
SIGNED_ROUNDS = 3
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

    def publish(
        self, source: Iterator[Reading], total: int, *rest: Argument, mode: str = "publish"
    ) -> float:
        """Returns when it began."""
        path = self.site.work / "messages"
        parts = (part for topic, data in islice(source, total) for part in (topic.encode(), data))
        path.write_bytes(b"".join(len(part).to_bytes(2) + part for part in parts))
        return float(drive("bench-pipeline", mode, *self.login, path, *rest)["began"])

    def ours(self, auth: str, total: int, rate: float = 0, burst: int = 1) -> float:
        began = self.publish(self.sources[auth], total, rate, self.identity, burst)
        return self.rate_of_scoring(total, began)

    def by_client(self, total: int, *options: str) -> float:
        began = self.publish(self.sources["signed"], total, self.identity, *options, mode="client")
        return self.rate_of_scoring(total, began)

    def rate_of_scoring(self, total: int, began: float) -> float:
        self.scored += total
        while self.site.metric("anomalyd", SCORED) < self.scored:
            assert time.monotonic() < began + 300, "messages were lost"
            time.sleep(min(0.025, (time.monotonic() - began) / 10))
        return total / (time.monotonic() - began)

    def other(self, prefix: str, total: int, *command: Argument) -> float:
        reader = self.site.spawn(*command, *self.login, f"{prefix}/#", total)
        reader.expect("subscribed")
        began = self.publish(sealed_for_peer(f"{prefix}/group"), total, 0)
        assert reader.wait() == 0, reader.err
        return float(total / (json.loads(reader.out)["ended"] - began))

    def bare(self, total: int) -> float:
        return self.other("bare", total, "bench-pipeline", "subscribe")

    def python(self, total: int) -> float:
        return self.other("peer", total, sys.executable, pipeline_peer.__file__)

    def client_bursts(self, total: int) -> tuple[float, float]:
        """The mean size of a flooding client's bursts, and of their frames."""
        reader = self.site.spawn("bench-pipeline", "subscribe", *self.login, "aside/#", total)
        reader.expect("subscribed")
        self.publish(readings("aside"), total, self.identity, mode="client")
        assert reader.wait() == 0, reader.err
        seen = json.loads(reader.out)
        return total / seen["signatures"], seen["bytes"] / total

    def lone_delays(self) -> dict[str, int]:
        delays = drive("bench-pipeline", "lone", *self.login, "aside/lone", self.identity)["delays"]
        return {
            name: round(1e6 * statistics.median(delays[turn::2]))
            for turn, name in enumerate(("lone_us", "lone_sign_each_us"))
        }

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

    def detector_alone(self, total: int, burst: int) -> float:
        """Signed frames for each second of anomalyd's processor time."""
        before = processor_seconds(self.site.pid("anomalyd"))
        self.ours("signed", total, burst=burst)
        return total / (processor_seconds(self.site.pid("anomalyd")) - before)


def take_turns(runs: dict[str, Callable[[], float]], count: int) -> dict[str, float]:
    rounds = []
    for _ in range(count):
        rounds.append({name: round(each()) for name, each in runs.items()})
        say(f"a second: {rounds[-1]}")
    return {name: statistics.median(each[name] for each in rounds) for name in runs}


def measure_signed(bench: Bench) -> Figures:
    bench.site.group("aside")  # which the bridge does not read
    bench.site.allow("plc", "aside", "p")
    burst, frame_bytes = bench.client_bursts(CLIENT_FLOOD)
    bench.ours("signed", LEARNING, burst=int(burst))
    runs: dict[str, Callable[[], float]] = {
        "rate": lambda: bench.ours("signed", 2 * SLOW_FLOOD, burst=int(burst)),
        "rate_sign_each": lambda: bench.ours("signed", SLOW_FLOOD // 2),
        "client": lambda: bench.by_client(CLIENT_FLOOD),
        "client_sign_each": lambda: bench.by_client(CLIENT_FLOOD // 2, "sign-each"),
        "detector_core": lambda: bench.detector_alone(2 * SLOW_FLOOD, int(burst)),
        "verifications": lambda: drive("bench-pipeline", "verify")["rate"],
    }
    rate = take_turns(runs, SIGNED_ROUNDS)
    return {
        **rate,
        "times_sign_each": round(rate["rate"] / rate["rate_sign_each"], 2),
        "times_verifications": round(rate["rate"] / rate["verifications"], 2),
        "detector_times_verifications": round(rate["detector_core"] / rate["verifications"], 2),
        "burst": round(burst, 1),
        "frame_bytes": round(frame_bytes),
        **bench.lone_delays(),
        **bench.latency("signed", rate["rate_sign_each"] / 2),
    }


def measure(site: Deployment) -> Figures:
    bench = Bench(site)
    bench.ours("group", LEARNING)
    readers: dict[str, Callable[[], float]] = {
        "ours": lambda: bench.ours("group", FLOOD),
        "bare": lambda: bench.bare(FLOOD),
        "peer": lambda: bench.python(SLOW_FLOOD),
    }
    rate = take_turns(readers, ROUNDS)
    latency = bench.latency("group", rate["ours"] / 2)
    memory = {service: peak_megabytes(site.pid(service)) for service in HTTP_OFFSETS}
    say(f"at half load: {latency}; peak resident MB: {memory}")

    signed = measure_signed(bench)
    say(f"signed: {signed}")
    say("devices that each send lone messages form no bursts: theirs is rate_sign_each")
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
