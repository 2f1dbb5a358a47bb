"""What the benchmarks share: their command line, a deployment, and the last line."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rig.deployment import Deployment
from rig.process import BIN, Argument

Figures = dict[str, Any]


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def drive(program: str, *argv: Argument) -> Figures:
    """Runs one of the C drivers, which prints a JSON object."""
    figures: Figures = json.loads(subprocess.check_output([BIN / program, *map(str, argv)]))
    return figures


def processor_seconds(pid: int) -> float:
    """Its own, its ended children's, and its living children's."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for listed in lists for child in listed.read_text().split()]
    own = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return own + sum(map(processor_seconds, children))


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return round(int(status.split("VmHWM:")[1].split()[0]) / 1024, 1)


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    return parser


@contextmanager
def deployment() -> Iterator[Deployment]:
    """One that has not been started."""
    # Beside the build, since the temporary folder may be in memory, where a sync costs nothing.
    with (
        tempfile.TemporaryDirectory(prefix="bench-", dir=BIN.parent) as work,
        Deployment(Path(work)) as site,
    ):
        yield site


def conclude(figures: Figures, as_json: bool) -> None:
    summary = "{ours:,} against {peer:,} {unit} for {peer_name}: {speedup} times as fast"
    print(json.dumps(figures) if as_json else summary.format(**figures))


def run(description: str | None, measure: Callable[[Deployment], Figures]) -> None:
    as_json = options(description).parse_args().json
    with deployment() as site:
        figures = measure(site)
    conclude(figures, as_json)
