"""The rows of `bench/run all`. Each module here has `cases(site)`, which yields them in turn."""

import os
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rig.process import Argument

# Does a job of the given size, and returns the seconds that it took. Making the input is not timed.
Timer = Callable[[int], float]


@dataclass(frozen=True)
class Case:
    feature: str
    interface: Literal["library", "CLI", "bus"]
    unit: str  # what a size counts
    small: int
    usual: int  # the third size is ten times this
    ours: Timer
    beside: str  # what `other` times
    other: Timer
    is_limit: bool = False  # `other` does only the part of the job that no program can avoid
    other_up_to: int | None = None  # a slow peer's time for a larger job is scaled from this size


def seconds(job: Callable[[], object]) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def timed(*argv: Argument, cwd: Path | None = None, env: Mapping[str, str] = {}) -> float:
    """The seconds that a command takes. It may report findings, and may not fail."""

    def run() -> None:
        done = subprocess.run(
            [str(word) for word in argv],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            cwd=cwd,
            env={**os.environ, **env},
        )
        assert done.returncode in (0, 1), done.stderr
        assert b"Traceback" not in done.stderr, done.stderr

    return seconds(run)
