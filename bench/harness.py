"""What the benchmarks share: their command line, a deployment, and the last line."""

import argparse
import json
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
