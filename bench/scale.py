"""Two replicas against one, for vulnd, malxd and anomalyd, and what a unit of work costs.

Each service gets the same kind of work with one replica and with two, in turns. Processor time
counts the replicas and all their children. A cost is the median of its rounds.
"""

import asyncio
import random
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice
from pathlib import Path

from ferrule.v1.job_pb2 import JobFile, JobRequest
from ferrule_bus import Bus

from harness import Figures, processor_seconds, run, say
from pipeline import LEARNING, SCORED, Bench
from rig import pe
from rig.deployment import HTTP_OFFSETS, Deployment, read_metrics
from rig.process import BIN, ROOT, SHARED_DATA, until

ROUNDS = 3
SCANS, PROGRAMS, READINGS, RATE = 24, 100, 100_000, 20_000
JOBS = "ferrule_jobs_total"
PATH = ("mosquitto", "smqtt-bridge", "nats-server")


def counted(port: int, prefix: str) -> float:
    return sum(value for name, value in read_metrics(port).items() if name.startswith(prefix))


def scans() -> Iterator[JobRequest]:
    paths = sorted(ROOT.glob("services/keyd/*.[ch]"))
    files = [JobFile(name=path.name, content=path.read_bytes()) for path in paths]
    say(f"a scan is {sum(file.content.count(10) for file in files):,} lines")
    while True:
        yield JobRequest(kind="code", files=files)


def programs() -> Iterator[JobRequest]:
    """Of 1 MB, each with another time stamp so that none is in the cache."""
    text = random.Random(1).randbytes(1 << 20)
    for number in count():
        content = bytes(pe.program({"kernel32.dll": ["Sleep"]}, text=text, timestamp=number))
        yield JobRequest(kind="malware", files=[JobFile(name="setup.exe", content=content)])


def submit(login: Path, service: str, requests: Iterable[JobRequest]) -> None:
    async def see_through() -> None:
        async with Bus(login) as bus:
            for job in [await bus.submit(service, request) for request in requests]:
                result = await bus.result(service, job)
                assert not result.status, result.message

    asyncio.run(see_through())


def compare(
    site: Deployment, service: str, metric: str, units: int, work: Callable[[], object]
) -> Figures:
    first = site.port + HTTP_OFFSETS[service]
    second = site.ports.take()

    def turn(replicas: dict[int, int]) -> tuple[float, list[float]]:
        """Takes each replica's port and process; gives the cost of a unit, and the shares."""
        until(lambda: all(counted(port, "ferrule_ready") for port in replicas), "the replicas")
        time.sleep(3)  # for anomalyd to share its partitions out
        if replicas.keys() != {first} or not alone:
            work()  # so that each has loaded what it needs
        time.sleep(1)
        before = [counted(port, metric) for port in replicas]
        spent = -sum(map(processor_seconds, replicas.values()))
        work()
        until(lambda: sum(counted(port, metric) for port in replicas) - sum(before) >= units)
        done = [counted(port, metric) - was for port, was in zip(replicas, before, strict=True)]
        spent += sum(map(processor_seconds, replicas.values()))
        return spent / units * 1e6, [round(each / sum(done), 3) for each in done]

    alone, together, shares = [], [], []
    for _ in range(ROUNDS):
        alone.append(turn({first: site.pid(service)})[0])
        listen = {f"FERRULE_{service.upper()}_HTTP_LISTEN": f"127.0.0.1:{second}"}
        config = site.folder / f"config/{service}.yaml"
        other = site.spawn("nice", "-n5", "chrt", "-b", 0, BIN / service, "-c", config, env=listen)
        cost, share = turn({first: site.pid(service), second: other.child.pid})
        other.stop()
        together.append(cost)
        shares += share
    one, two = statistics.median(alone), statistics.median(together)
    figures = {"one_us": round(one, 1), "two_us": round(two, 1), "ratio": round(two / one, 2)}
    figures |= {"least_share": min(shares), "most_share": max(shares)}
    say(f"{service}: {figures}")
    return figures


def measure(site: Deployment) -> Figures:
    bench, login = Bench(site), site.work / "login"
    site.run("client", "add", "bench", "--vulnd", "--malxd", "--out", login)
    site.run("malware", "model", "import", SHARED_DATA / "ember2024/EMBER2024_all.model")
    code, files = scans(), programs()
    found = {
        "vulnd": compare(
            site, "vulnd", JOBS, SCANS, lambda: submit(login, "vulnd", islice(code, SCANS))
        ),
        "malxd": compare(
            site, "malxd", JOBS, PROGRAMS, lambda: submit(login, "malxd", islice(files, PROGRAMS))
        ),
    }

    def cost_of_path(auth: str, total: int, rate: int) -> Figures:
        bench.ours(auth, LEARNING)
        before = {name: processor_seconds(site.pid(name)) for name in (*PATH, "anomalyd")}
        bench.ours(auth, total, rate)
        spent = {name: processor_seconds(site.pid(name)) - was for name, was in before.items()}
        return {name: round(seconds / total * 1e6, 1) for name, seconds in spent.items()}

    path = {
        "group": cost_of_path("group", READINGS, RATE),
        "signed": cost_of_path("signed", READINGS // 4, RATE // 4),
    }
    say(f"microseconds for a reading: {path}")
    source = bench.sources["group"]
    found["anomalyd"] = compare(
        site,
        "anomalyd",
        SCORED,
        READINGS,
        lambda: bench.publish(source, READINGS, RATE, bench.identity),
    )
    worst = max(found.values(), key=lambda figures: figures["ratio"])
    return {
        "ours": worst["two_us"],
        "peer": worst["one_us"],
        "peer_name": "one replica, of the service that fares worst",
        "unit": "processor µs a unit of work",
        "speedup": round(1 / worst["ratio"], 2),
        **found,
        "reading_us": path,
    }


if __name__ == "__main__":
    run(__doc__, measure)
