"""Runs a program under caps on memory and processor time, in either build."""

import os
import resource
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from rig.deployment import SANITIZER_REPORT
from rig.process import BIN, PATIENCE, Argument, find_program


@cache
def is_sanitized() -> bool:
    return b"__sanitizer_" in (BIN / "ferrule").read_bytes()


def capped(
    *argv: Argument,
    megabytes: int = 512,
    cpu_seconds: int = 5,
    cwd: Path | None = None,
    env: Mapping[str, str] = {},
    stdin: bytes = b"",
) -> subprocess.CompletedProcess[str]:
    """Fails if the program passes a cap or is ended by a signal. A sanitizer reserves terabytes
    of addresses, so there it enforces the cap itself; and it gets twice the memory, and four times
    the time."""

    def apply_caps() -> None:
        seconds = cpu_seconds * (4 if is_sanitized() else 1)
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        if not is_sanitized():
            resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))

    done = subprocess.run(
        [find_program(str(argv[0])), *map(str, argv[1:])],
        input=stdin,
        capture_output=True,
        cwd=cwd,
        env={**os.environ, "ASAN_OPTIONS": f"hard_rss_limit_mb={2 * megabytes}", **env},
        preexec_fn=apply_caps,
        timeout=2 * PATIENCE,
    )
    out, err = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
    assert done.returncode >= 0, f"{argv}: signal {-done.returncode}: {err[-2000:]}"
    assert "hard rss limit" not in err, f"{argv}: {err[-2000:]}"
    assert not SANITIZER_REPORT.search(err), err
    return subprocess.CompletedProcess(done.args, done.returncode, out, err)
