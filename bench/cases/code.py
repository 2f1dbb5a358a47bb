"""`ferrule code`, on source that is drawn anew for each run. A function has about 25 lines."""

import json
import os
import random
import sys
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from code_inputs import functions, write_tree

from cases import Case, Timer, timed
from rig.deployment import Deployment
from rig.models import model
from rig.process import BIN, ROOT, Argument
from rig.web import WebServer

CPPCHECK = ["cppcheck", "--quiet", f"-j{len(os.sched_getaffinity(0))}"]
CLEAN = {"vulnerable": False, "cwe": 0, "line": 0, "reason": "Every access is bounded."}


def code(*argv: Argument) -> float:
    return timed(BIN / "ferrule", "code", *argv)


def cases(site: Deployment) -> Iterator[Case]:
    drawn = list(islice(functions(random.Random()), 5000))

    @cache
    def tree(size: int) -> Path:
        return write_tree(site.work / f"tree-{size}", drawn[:size])

    @cache
    def pairs(size: int) -> Path:
        check = "    if (frame->size > ROOM)\n        return -1;\n    char text"
        entries = ({"code": one, "fixed": one.replace("    char text", check)} for one in drawn)
        path = site.work / f"pairs-{size}.jsonl"
        path.write_text("".join(f"{json.dumps(entry)}\n" for entry in islice(entries, size)))
        return path

    @cache
    def known(size: int) -> Path:
        path = site.work / f"known-{size}"
        code("index", pairs(size), "--out", path)
        return path

    def scan(*options: Argument) -> Timer:
        return lambda size: code("scan", tree(size), *options)

    def cppcheck(*options: Argument) -> Timer:
        return lambda size: timed(*CPPCHECK, *options, tree(size))

    unit = "functions"
    yield Case("code scan", "CLI", unit, 12, 240, scan(), "cppcheck", cppcheck(), other_up_to=240)
    yield Case(
        "code graph",
        "CLI",
        unit,
        12,
        240,
        lambda size: code("graph", tree(size), "--json"),
        "cppcheck --dump",
        cppcheck("--dump"),
        other_up_to=240,
    )
    yield Case(
        "code index",
        "CLI",
        "pairs",
        20,
        500,
        lambda size: code("index", pairs(size), "--out", site.work / "index"),
        "scikit-learn's hashing, in a script",
        lambda size: timed(sys.executable, ROOT / "bench/code_peer.py", pairs(size)),
    )
    yield Case(
        "code scan --index, where each function is a copy",
        "CLI",
        unit,
        12,
        240,
        lambda size: scan("--index", known(size))(size),
        "the scan without it",
        scan(),
        is_limit=True,
    )
    with WebServer(model(lambda _: CLEAN)) as server:

        def round_trips(size: int) -> float:
            body = site.work / "request"
            body.write_text(json.dumps(server.requests[-1].body))
            server.requests.clear()
            options = ["-sS", "--parallel", "--parallel-immediate", "--parallel-max", "4"]
            urls = f"{server.url}/api/chat?[1-{size}]"
            return timed("curl", *options, "--data-binary", f"@{body}", urls)

        asked = scan("--no-cache", "--model", f"ollama:m,url={server.url}")
        beside = "curl, with as many requests"
        feature = "code scan --model, with a stand-in that answers at once"
        yield Case(feature, "CLI", unit, 12, 120, asked, beside, round_trips, is_limit=True)

    # On as many threads as the others get.
    site.up(env={"FERRULE_VULND_CODE_THREADS": str(len(os.sched_getaffinity(0)))})
    remote = scan("--remote", "--dir", site.folder)
    yield Case("code scan", "bus", unit, 12, 240, remote, "cppcheck", cppcheck(), other_up_to=240)
