"""Scenarios for `ferrule sim`, and what it and `ferrule traffic` make of them."""

import csv
import random
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rig.deployment import Deployment
from rig.process import PATIENCE, ROOT, Argument

EXAMPLES = ROOT / "examples/scenarios"
DAY = 24 * 60 * 60
Row = dict[str, Any]


def write_scenario(path: Path, rows: Iterable[Row]) -> Path:
    rows = list(rows)
    with path.open("w", newline="") as file:
        table = csv.DictWriter(file, list({key: None for row in rows for key in row}))
        table.writeheader()
        table.writerows(rows)
    return path


def simulate(site: Deployment, scenario: Path | list[Row], *options: Argument) -> Row:
    """Leaves the run's files in sim-run/."""
    if isinstance(scenario, list):
        scenario = write_scenario(site.work / "scenario.csv", scenario)
    outcome: Row = site.query("sim", "run", scenario, *options)[0]
    return outcome


def labels(site: Deployment, folder: str = "sim-run") -> list[Row]:
    with (site.work / folder / "labels.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def scan(site: Deployment, capture: Argument = "sim-run/traffic.pcap") -> list[Row]:
    *incidents, last = site.query("traffic", "scan", capture, status=None)
    assert last["summary"]["incidents"] == len(incidents)
    return incidents


def tshark(capture: Path, *options: str) -> list[str]:
    argv = ["tshark", "-n", "-r", str(capture), *options]
    done = subprocess.run(argv, capture_output=True, text=True, check=True, timeout=2 * PATIENCE)
    return done.stdout.splitlines()


def _habit(topic: str, chance: random.Random) -> Row:
    """Numbered siblings report at random. Of the rest, some are heard only hours into the day."""
    if re.search(r"(/|/L|[a-z])\d(/|$)", topic) and chance.random() < 0.8:
        timing = chance.choice(["exponential", "exponential", "uniform", "normal"])
        return {"timing": timing, "interval": chance.choice([30, 60, 300])}
    if chance.random() < 0.2:
        return {"timing": "exponential", "interval": chance.choice([3600, 6 * 3600])}
    return {
        "timing": chance.choice(["periodic", "normal"]),
        "interval": chance.choice([10, 60, 300]),
    }


def honest_day(topics: list[str], seed: int) -> list[Row]:
    """A day of those topics. Eight more numbered siblings share a rate. Three devices are added,
    each with a new id. In the afternoon everything is off for ten minutes, and then every topic
    reports three times in two seconds."""
    chance = random.Random(seed)
    born = dict.fromkeys(topics, 0)
    born |= {f"{chance.choice(topics)}/{n}": 0 for n in range(8)}
    born |= {f"{topics[0]}/unit{n}": 0 for n in range(8)}
    for _ in range(3):
        start, serial = chance.randrange(3600, DAY - 3600), f"{chance.getrandbits(48):012x}"
        for topic in topics:
            renamed = re.sub(r"(?i)0123456789ab|a1b2c3", lambda old: serial[: len(old[0])], topic)  # noqa: B023
            if renamed != topic:
                born[renamed] = start
    stop = chance.randrange(DAY // 2, DAY * 3 // 4)
    rows = []
    for topic, start in born.items():
        row = {"topic": topic, "size": chance.randrange(8, 200), **_habit(topic, chance)}
        bursts = [start] if start else []
        if start < stop:
            rows.append(row | {"start": start, "duration": stop - start})
            bursts.append(stop + 600)
        rows.append(row | {"start": max(start, stop + 602), "duration": DAY})
        burst = {"timing": "periodic", "interval": 0.6, "duration": 2}
        rows += [row | burst | {"start": moment} for moment in bursts]
    return rows
