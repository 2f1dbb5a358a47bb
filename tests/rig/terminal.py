"""A reader's terminal: one shell, in a home folder, network and process table of its own.

The network has only loopback, so nothing leaves it, and the default ports are free. The plant's
addresses, 10.* and 192.168.*, lead to that loopback too."""

import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Self

from rig.deployment import SANITIZER_REPORT
from rig.process import BIN, Process, until

UNSHARE = ["unshare", "--map-user=65534", "--map-group=65534", "--keep-caps", "--net"]
UNSHARE += ["--pid", "--kill-child", "--mount-proc"]
NETWORK = """ip link set lo up &&
    ip route add local 10.0.0.0/8 dev lo && ip route add local 192.168.0.0/16 dev lo"""

# Commands that run until they are stopped, and what each prints once the next may follow.
STAYING = {
    r"ferrule up\b": "ready: ",
    r"ferrule alerts forward\b": '"forwarding"',
    r"ferrule alerts .*--follow\b": "",
    r"ferrule coap observe\b(?!.* -[CW] )": "observing",
    r"ferrule coap serve\b": "serving at",
    r"ferrule sub\b(?!.* -[CW] .*[^&]$)": "subscribed",
    r"mosquitto ": " running",
    r"(\S*/)?smqtt-bridge\b(?!.* --check)": '"ready"',
}


@cache
def is_available() -> bool:
    return subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0


def pattern_of(line: str) -> re.Pattern[str]:
    """An ellipsis stands for anything, and a space for any number of them."""
    parts = (r"\s+".join(map(re.escape, part.split())) for part in line.split("…"))
    return re.compile(".*".join(parts))


class Terminal:
    """Use it in a `with`. Leaving that stops every job, and fails on any sanitizer's report."""

    def __init__(self, work: Path, home: Path) -> None:
        self.work, self.home, self.count = work, home, 0
        folders = [BIN, Path(sys.executable).parent, "/usr/sbin", "/usr/bin"]
        bare = ["env", "-i", f"HOME={home}", f"PATH={':'.join(map(str, folders))}", "LANG=C.UTF-8"]
        self.shell = Process(work / "terminal", *UNSHARE, *bare, "bash", "-o", "pipefail")
        self.jobs: list[tuple[str, int]] = []
        assert self.enter(f'exec 2>&1 && cd "$HOME" && {NETWORK}') == 0, self.shell.out

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            for _text, pid in reversed(self.jobs):
                self.stop(pid)
        finally:
            self.shell.child.kill()
            self.shell.wait()
        for log in [self.shell.out_path, *self.home.glob("**/logs/*.log")]:
            text = log.read_text(errors="replace")
            report = SANITIZER_REPORT.search(text)
            assert not report, f"{log}: {text[report.start() :][:6000]}"

    def enter(self, text: str, answer: str = "$?") -> int:
        self.count += 1
        reply = self.work / f"reply-{self.count}"
        self.shell.send(f"{{ {text}\n}} </dev/null; echo {answer} >'{reply}'")

        def replied() -> str:
            assert self.shell.child.poll() is None, f"{text}: {self.shell.out}{self.shell.err}"
            return reply.read_text() if reply.exists() else ""

        return int(until(replied, text))

    def stop(self, pid: int) -> None:
        self.enter(f"kill {pid} 2>/dev/null; wait {pid} 2>/dev/null")

    def start(self, text: str, ready: str) -> None:
        """A second `ferrule up` takes the place of the first."""
        for earlier, pid in self.jobs:
            if earlier.startswith("ferrule up") and text.startswith("ferrule up"):
                self.stop(pid)
        mark = len(self.shell.out)
        pid = self.enter(f"{text.removesuffix('&')} &", "$!")
        self.jobs.append((text, pid))

        def is_ready() -> bool:
            ended = self.enter(f"kill -0 {pid} 2>/dev/null") != 0
            said = self.shell.out[mark:]
            assert ready in said or not ended, f"{text}: {said}"
            return ready in said

        until(is_ready, f"{text} to say {ready!r}")

    def type(self, text: str) -> None:
        """`ferrule` may exit with 1, and any command with the status that its comment gives."""
        bare = re.sub(r"\s+#\s.*\Z", "", text)
        ready = next((says for start, says in STAYING.items() if re.match(start, bare)), None)
        if ready is not None or bare.endswith("&"):
            self.start(bare, ready or "")
            return
        allowed = [0, *map(int, re.findall(r"# .*exits with (\d+)", text))]
        allowed += [1] if re.match(r"(\w+=\S+ )*ferrule ", text) else []
        mark = len(self.shell.out)
        status = self.enter(text)
        assert status in allowed, f"{text}: exited with {status}: {self.shell.out[mark:][-3000:]}"

    def expect(self, lines: list[str], mark: int) -> None:
        """Waits for each line, in any order, in what was printed from `mark` on."""

        def missing() -> list[str]:
            said = self.shell.out[mark:]
            return [line for line in lines if not pattern_of(line).search(said)]

        patience = {} if self.jobs else {"seconds": 0}
        try:
            until(lambda: not missing(), **patience)
        except TimeoutError:
            raise AssertionError(f"{missing()} is not in:\n{self.shell.out[mark:]}") from None
