"""What the benchmarks share: their command line, a deployment, and the last line."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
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


def run(description: str | None, measure: Callable[[Deployment], Figures]) -> None:
    """`measure` gets a deployment that has not been started."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    as_json = parser.parse_args().json
    # Beside the build, since the temporary folder may be in memory, where a sync costs nothing.
    with (
        tempfile.TemporaryDirectory(prefix="bench-", dir=BIN.parent) as work,
        Deployment(Path(work)) as site,
    ):
        figures = measure(site)
    summary = "{ours:,} against {peer:,} {unit} for {peer_name}: {speedup} times as fast"
    print(json.dumps(figures) if as_json else summary.format(**figures))
