"""The default detector against river's HalfSpaceTrees, in samples per CPU second.

Both get the same JSON messages, parse them, and score and learn each reading, with one model a
series and the series taking turns. Timing starts once every model has finished its first learning.
"""

import json
import math
import random
import tempfile
import time
from collections.abc import Hashable
from pathlib import Path

from river import anomaly

from harness import Figures, drive, options, say

WARM_UP = 300
STAGGER = 13
PEER_SERIES = 10
PEER_ROUNDS = 1000
LOADS = {10: 100_000, 100_000: 30}  # series: timed readings of each


def make_readings(count: int, seed: int = 1) -> list[float]:
    """A daily cycle that wanders, with noise, and an outlier in every thousand readings."""
    generator = random.Random(seed)
    readings, wander = [], 0.0
    for index in range(count):
        wander = 0.999 * wander + generator.gauss(0, 0.02)
        outlier = 3 if generator.random() < 0.001 else 0
        cycle = 2 * math.sin(2 * math.pi * index / 1440)
        readings.append(round(20 + cycle + wander + generator.gauss(0, 0.05) + outlier, 2))
    return readings


def write_payloads(path: Path, readings: list[float]) -> list[str]:
    payloads = [json.dumps({"temperature": reading}) for reading in readings]
    path.write_text("\n".join(payloads))
    return payloads


def measure_ours(payloads: Path, series: int, rounds: int) -> Figures:
    return drive("bench-anomaly", payloads, series, rounds)


def peer_model(name: str, readings: list[float], seed: int) -> anomaly.HalfSpaceTrees:
    """With river's default trees, and the signal's range given so that it needs no scaler."""
    limits: dict[Hashable, tuple[float, float]] = {name: (min(readings), max(readings))}
    return anomaly.HalfSpaceTrees(limits=limits, seed=seed)


def measure_peer(payloads: list[str], readings: list[float], timed: int = PEER_ROUNDS) -> float:
    models = [peer_model("temperature", readings, seed) for seed in range(PEER_SERIES)]

    def feed(rounds: range) -> None:
        for index in rounds:
            for series, model in enumerate(models):
                sample = json.loads(payloads[series * STAGGER % (len(payloads) // 2) + index])
                model.score_one(sample)
                model.learn_one(sample)

    feed(range(WARM_UP))
    start = time.process_time()
    feed(range(WARM_UP, WARM_UP + timed))
    return PEER_SERIES * timed / (time.process_time() - start)


def main() -> None:
    arguments = options(__doc__).parse_args()

    readings = make_readings(2 * (WARM_UP + max(LOADS.values())) + 2)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "payloads"
        payloads = write_payloads(path, readings)
        say("Measuring Ferrule, then river")
        ours = {series: measure_ours(path, series, rounds) for series, rounds in LOADS.items()}
    # River's trees for 100,000 series would not fit in memory. Its rate at 10, where they are most
    # likely to be cached, stands for both.
    peer = measure_peer(payloads, readings)

    print(f"river, {PEER_SERIES} series: {peer:,.0f} samples per CPU second")
    for series, figures in ours.items():
        rate = figures["rate"]
        print(f"Ferrule, {series:,} series: {rate:,}, which is {rate / peer:.0f} times as many")
    largest = ours[max(LOADS)]
    print(
        f"Bytes a series: {largest['resident_bytes']:,} resident, {largest['saved_bytes']:,} saved"
    )
    if arguments.json:
        slowest = min(figures["rate"] for figures in ours.values())
        result = {
            "ours": slowest,
            "peer": round(peer),
            "peer_name": "river HalfSpaceTrees",
            "unit": "samples per CPU second",
            "speedup": round(slowest / peer, 1),
            "ours_by_series": {series: figures["rate"] for series, figures in ours.items()},
            "bytes_per_series": largest["resident_bytes"],
        }
        print(json.dumps(result))


if __name__ == "__main__":
    main()
