"""Child processes, ports, and waiting."""

import ctypes
import fcntl
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("FERRULE_BIN", ROOT / "build/bin")).resolve()
SHARED_DATA = ROOT.parent / "shared/data"
PATIENCE = 90.0  # seconds; nothing is timed, and a busy machine must not fail a test

T = TypeVar("T")
Argument = str | int | float | Path
_prctl = ctypes.CDLL(None).prctl


def until(probe: Callable[[], T | None], what: str = "", seconds: float = PATIENCE) -> T:
    """Polls until the probe returns something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what or probe}")
        time.sleep(0.05)
    return found


def find_program(name: str) -> str:
    return shutil.which(name, path=f"{BIN}:{os.environ['PATH']}:/usr/sbin") or name


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Ports:
    """A block of ports that no other test has, below those the kernel gives to clients."""

    SIZE = 50

    def __init__(self) -> None:
        while True:
            self.first = random.SystemRandom().randrange(20000, 30000, self.SIZE)
            path = Path(tempfile.gettempdir(), f"ferrule-{os.getuid()}-{self.first}")
            self._lock = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(self._lock)
                continue
            if not any(map(is_listening, range(self.first, self.first + self.SIZE))):
                break
            os.close(self._lock)
        self._taken = 0

    def take(self, count: int = 1) -> int:
        self._taken += count
        assert self._taken <= self.SIZE
        return self.first + self._taken - count

    def release(self) -> None:
        os.close(self._lock)


class Process:
    """A child whose output goes to files beside `stem`. It dies with this process."""

    def __init__(
        self, stem: Path, *argv: Argument, env: Mapping[str, str] = {}, stdin: Path | None = None
    ) -> None:
        self.out_path, self.err_path = Path(f"{stem}.out"), Path(f"{stem}.err")
        with self.out_path.open("ab") as out, self.err_path.open("ab") as err:
            source = stdin.open("rb") if stdin else subprocess.PIPE
            self.child = subprocess.Popen(
                [find_program(str(argv[0])), *map(str, argv[1:])],
                stdin=source,
                stdout=out,
                stderr=err,
                cwd=stem.parent,
                env={**os.environ, **env},
                preexec_fn=lambda: _prctl(1, signal.SIGTERM),
            )
            if not isinstance(source, int):
                source.close()

    @property
    def out(self) -> str:
        return self.out_path.read_text(errors="replace")

    @property
    def err(self) -> str:
        return self.err_path.read_text(errors="replace")

    @property
    def lines(self) -> list[str]:
        return self.out.split("\n")[:-1]

    def send(self, *lines: object) -> None:
        assert self.child.stdin
        self.child.stdin.write("".join(f"{line}\n" for line in lines).encode())
        self.child.stdin.flush()

    def expect(self, text: str, count: int = 1) -> None:
        """Waits until its output, on either stream, has held the text that often."""

        def seen() -> bool:
            ended = self.child.poll() is not None
            found = (self.out + self.err).count(text) >= count
            assert found or not ended, f"it ended without {text!r}: {self.err[-2000:]}"
            return found

        try:
            until(seen, repr(text))
        except TimeoutError as failure:
            raise TimeoutError(f"{failure}: {self.out[-500:]} {self.err[-2000:]}") from None

    def wait(self) -> int:
        """Ends its input, and waits for it to end by itself."""
        if self.child.stdin:
            self.child.stdin.close()
        return self.child.wait(PATIENCE)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        if how != signal.SIGKILL:  # first, or it could undo LeakSanitizer's stop at exit
            self.child.send_signal(signal.SIGCONT)
        self.child.send_signal(how)
        return self.wait()
