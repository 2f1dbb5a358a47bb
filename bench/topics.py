"""A check of one topic against 100,000 known ones, against scikit-learn's cosine search."""

import random
import statistics
import time
from typing import Any

import numpy
from sklearn.neighbors import NearestNeighbors  # type: ignore[import-untyped]
from topics_peer import Search

from harness import Figures, drive, run, say
from rig.deployment import Deployment

KNOWN, QUERIES, PEER_QUERIES = 100_000, 2_000, 100
SITES = ["leeds", "porto", "gdansk", "lyon", "turin"]
AREAS = ["bottling", "packaging", "utilities", "mixing", "warehouse", "paint", "assembly"]
MACHINES = ["press", "oven", "filler", "conveyor", "robot", "pump", "chiller", "boiler", "meter"]
PARTS = ["motor", "drive", "tank", "inlet", "outlet", "bearing", "cabinet", "hydraulics"]
READINGS = ["temperature", "pressure", "current", "speed", "vibration", "state", "run_hours"]


def plant(draw: random.Random, count: int) -> list[str]:
    """Devices with numbers or hexadecimal ids, each with some twenty topics."""
    topics: set[str] = set()
    while len(topics) < count:
        tag = f"-{draw.getrandbits(24):06x}" if draw.random() < 0.5 else draw.randrange(1, 40)
        place = f"{draw.choice(SITES)}/{draw.choice(AREAS)}/line{draw.randrange(1, 13)}"
        device = f"{place}/{draw.choice(MACHINES)}{tag}"
        topics.update(f"{device}/{draw.choice(PARTS)}/{draw.choice(READINGS)}" for _ in range(24))
    return draw.sample(sorted(topics), count)


def strangers(draw: random.Random, known: list[str], count: int) -> list[str]:
    """Half are topics of other devices, and half are known ones with a letter changed."""
    others = plant(draw, 50 * count)[: count // 2]
    for topic in draw.sample(known, count // 2):
        at = draw.randrange(len(topic))
        others.append(topic[:at] + draw.choice("QXZ_") + topic[at + 1 :])
    return draw.sample(others, len(others))


def peer(known: list[str], queries: list[str]) -> tuple[dict[str, int], Any]:
    """Microseconds a query for each way of searching, and the cosines that they find."""
    sparse = Search(known, queries)
    trigrams, index = (
        sparse.trigrams,
        NearestNeighbors(n_neighbors=1, metric="cosine").fit(sparse.matrix),
    )
    ways = {
        "NearestNeighbors": lambda: [
            1 - index.kneighbors(trigrams.transform([query]))[0][0, 0] for query in queries
        ],
        "NearestNeighbors, in one batch": lambda: (
            1 - index.kneighbors(trigrams.transform(queries))[0][:, 0]
        ),
        "a sparse product, in one batch": lambda: sparse.by_product(queries),
    }
    times = {}
    for name, search in ways.items():
        start = time.process_time()
        cosines = search()  # type: ignore[no-untyped-call]
        times[name] = round((time.process_time() - start) * 1e6 / len(queries))
    return times, cosines


def measure(site: Deployment) -> Figures:
    draw = random.Random(1)
    known = plant(draw, KNOWN)
    queries = strangers(draw, known, QUERIES)
    for name, topics in (("known", known), ("queries", queries)):
        (site.work / name).write_text("\n".join(topics))
    ours = drive("bench-topics", site.work / "known", site.work / "queries")
    times, cosines = peer(known, queries[:PEER_QUERIES])
    say(f"scikit-learn, in µs a query: {times}")
    assert ours["known"] == KNOWN
    assert numpy.allclose(ours["cosines"][:PEER_QUERIES], cosines), "the searches disagree"

    best = min(times, key=times.__getitem__)
    mean = statistics.mean(ours["check_us"])
    return {
        "ours": round(mean, 1),
        "peer": times[best],
        "peer_name": f"scikit-learn's cosine search ({best})",
        "unit": "µs",
        "speedup": round(times[best] / mean, 1),
        "p99_us": round(statistics.quantiles(ours["check_us"], n=100)[-1], 1),
        "usage_alone_us": round(statistics.mean(ours["usage_us"]), 1),
        "learning_seconds": round(ours["learning_us"] / 1e6, 2),
        "peers": times,
    }


if __name__ == "__main__":
    run(__doc__, measure)
