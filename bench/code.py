"""Scans Debian's sources of libuv, Mosquitto and libcoap, beside cppcheck on as many threads.

Ferrule runs with its defaults, and so tries two configurations of each file. cppcheck is held to
one, since with its default of twelve it takes over ten minutes. flawfinder only matches names, on
one thread: it is timed too, and is not the peer.
"""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

from harness import Figures, run, say
from rig.deployment import Deployment
from rig.process import BIN, Argument

PACKAGES = ["libuv1", "mosquitto", "libcoap3"]
THREADS = len(os.sched_getaffinity(0))


def fetch_sources() -> list[Path]:
    """From the mirror that apt already uses, with lists of their own."""
    folder = BIN.parent / "code-sources"
    trees = folder / "trees"
    if len(list(trees.glob("*/debian"))) < len(PACKAGES):
        (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
        trees.mkdir(exist_ok=True)
        targets = ["apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)", "Label: Debian"]
        mirror = subprocess.check_output(targets, text=True).splitlines()[0]
        keyring = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
        (folder / "sources.list").write_text(f"deb-src {keyring} {mirror} main\n")
        settings = {
            "Etc::SourceList": folder / "sources.list",
            "Etc::SourceParts": "-",
            "State::Lists": folder / "lists",
            "Cache::pkgcache": "",
            "Cache::srcpkgcache": "",
        }
        apt = ["apt-get", "-qq", *(f"-oDir::{key}={value}" for key, value in settings.items())]
        subprocess.run([*apt, "update"], check=True, stdout=2)
        subprocess.run([*apt, "source", *PACKAGES], check=True, cwd=trees, stdout=2)
    return sorted(path.parent for path in trees.glob("*/debian"))


def timed(*argv: Argument) -> tuple[float, float]:
    """Seconds, and the most memory in MB."""
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    child = subprocess.Popen(list(map(str, argv)), stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode not in (0, 1):
        raise SystemExit(f"{argv[0]} exited {child.returncode}")
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def scan(report: Path, *paths: Path) -> tuple[float, float, Figures]:
    argv: list[Argument] = ["scan", *paths, f"-j{THREADS}", "--json", "-o", report]
    seconds, memory = timed(BIN / "ferrule-code", *argv)
    return seconds, memory, json.loads(report.read_text())["summary"]


def is_utf8(path: Path) -> bool:
    """flawfinder stops at a file that is not."""
    return "\ufffd" not in path.read_text(errors="replace")


def copy_sources(trees: list[Path], to: Path) -> None:
    for tree in trees:
        shutil.copytree(tree, to / tree.name, symlinks=True, copy_function=os.link)


def measure(site: Deployment) -> Figures:
    trees = fetch_sources()
    report = site.work / "report.json"
    ours = peer = matcher = lines = 0.0
    for tree in trees:
        seconds, memory, summary = scan(report, tree)
        theirs, _ = timed("cppcheck", "--quiet", "--max-configs=1", f"-j{THREADS}", tree)
        matching, _ = timed("flawfinder", *filter(is_utf8, tree.rglob("*.[ch]")))
        say(
            f"{tree.name}: {summary['lines']:,} lines, {summary['open']} findings, "
            f"{seconds:.2f} s, {memory:.0f} MB; "
            f"cppcheck {theirs:.1f} s; flawfinder {matching:.2f} s"
        )
        ours, peer, lines = ours + seconds, peer + theirs, lines + summary["lines"]
        matcher += matching
    once, memory, _ = scan(report, *trees)
    for copy in range(10):
        copy_sources(trees, site.work / "copies" / str(copy))
    tenfold, tenfold_memory, _ = scan(report, site.work / "copies")
    say(f"together: {once:.2f} s, {memory:.0f} MB")
    say(f"ten copies: {tenfold:.1f} s, {tenfold_memory:.0f} MB")
    return {
        "ours": round(lines / ours),
        "peer": round(lines / peer),
        "peer_name": "cppcheck --max-configs=1",
        "unit": "lines/s",
        "speedup": round(peer / ours, 1),
        "flawfinder_speedup": round(matcher / ours, 1),
        "threads": THREADS,
        "memory_mb": round(memory),
        "tenfold_time": round(tenfold / once, 1),
        "tenfold_memory_mb": round(tenfold_memory),
    }


if __name__ == "__main__":
    run(__doc__, measure)
