"""The native solver against clingo on the exported program, in CPU milliseconds a query.

Seeded queries of four classes go to a model trained on ClaMP and to the official EMBER2024 model.
A query that clingo does not finish counts as the time that it had used, which favours clingo. The
speedup is the median of the queries' own ratios.
"""

import json
import subprocess
from itertools import groupby
from pathlib import Path
from statistics import median

from harness import Figures, run, say
from rig.debian_pe import CLAMP, OFFICIAL_MODEL, ROWS
from rig.deployment import Deployment
from rig.process import BIN

SECONDS = 10


def ratio(query: Figures) -> float:
    return float(query["peer"]["ms"] / query["ours"]["ms"])


def ask(name: str, model: Path, rows: Path, count: int) -> list[Figures]:
    argv = [BIN / "bench-explain", model, rows, count, SECONDS]
    lines = subprocess.check_output([str(word) for word in argv]).splitlines()
    queries = [json.loads(line) for line in lines]
    for query in queries:
        answers = query["ours"]["answer"], query["peer"]["answer"]
        assert None in answers or answers[0] == answers[1], f"the solvers disagree: {query}"
        query["class"] = f"{name}, {query['class']}"
    return queries


def summarise(queries: list[Figures]) -> Figures:
    return {
        "ours": round(median(query["ours"]["ms"] for query in queries), 2),
        "peer": round(median(query["peer"]["ms"] for query in queries), 1),
        "speedup": round(median(map(ratio, queries)), 1),
        "worst_speedup": round(min(map(ratio, queries)), 1),
        "our_longest": round(max(query["ours"]["ms"] for query in queries), 1),
        "our_unknown": sum(query["ours"]["answer"] is None for query in queries),
        "peer_unknown": sum(query["peer"]["answer"] is None for query in queries),
    }


def measure(site: Deployment) -> Figures:
    clamp = site.work / "clamp.json"
    site.run("malware", "train", CLAMP, "--out", clamp, "--rounds", 100, "--threads", 1)
    queries = ask("ClaMP", clamp, CLAMP, 10) + ask("EMBER2024", OFFICIAL_MODEL, ROWS, 4)
    classes = {
        name: summarise(list(members))
        for name, members in groupby(queries, lambda query: query["class"])
    }
    for name, figures in classes.items():
        say(f"{name}: {figures}")
    return {**summarise(queries), "peer_name": "clingo", "unit": "ms a query", "classes": classes}


if __name__ == "__main__":
    run(__doc__, measure)
