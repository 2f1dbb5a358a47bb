"""Vulnerability data, assessments, and the weakness, attack and malware models.

Every time is of a whole command, the peers' too: start-up, reading, the work and the output."""

import json
import shutil
import sqlite3
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import cache
from itertools import count, cycle, islice
from pathlib import Path

import assets_inputs as inputs

from cases import Case, Timer, seconds, timed
from rig.deployment import Deployment
from rig.process import BIN, ROOT, Argument

Maker = Callable[[Path, int], None]
STORED_RECORDS = 10000


class Desk:
    def __init__(self, site: Deployment) -> None:
        self.site, self.numbers = site, count()
        self.kept = cache(self.fresh)

    def fresh(self, make: Maker, size: int) -> Path:
        make(path := self.site.work / f"input-{next(self.numbers)}", size)
        return path

    def time(self, *argv: Argument) -> float:
        return timed(*argv, cwd=self.site.work, env=self.site.env)

    def ours(self, command: str, make: Maker, afresh: bool = False) -> Timer:
        source = self.fresh if afresh else self.kept
        return lambda size: self.time(BIN / "ferrule", *command.split(), source(make, size))

    def peer(self, job: str, make: Maker, model: Argument) -> Timer:
        script = ROOT / "bench/assets_peer.py"
        return lambda size: self.time(sys.executable, script, job, self.kept(make, size), model)


def data_cases(desk: Desk) -> Iterator[Case]:
    def ours(size: int) -> float:
        shutil.rmtree(desk.site.work / "empty", ignore_errors=True)
        return desk.ours("data import --dir empty", inputs.nvd_pages)(size)

    def parse(size: int) -> float:
        pages = desk.kept(inputs.nvd_pages, size).iterdir()
        return seconds(lambda: [len(json.loads(page.read_bytes())) for page in pages])

    beside = "parsing the JSON, in Python"
    yield Case("data import", "CLI", "CVEs", 10, STORED_RECORDS // 10, ours, beside, parse, True)


def assess_cases(desk: Desk) -> Iterator[Case]:
    def look_up(size: int) -> float:
        lines = desk.kept(inputs.inventory, size).read_text().replace("-", "").splitlines()[1:]
        query = "SELECT * FROM claim JOIN entry ON id = entry WHERE vendor = ? AND key = ?"

        def run() -> None:
            with closing(sqlite3.connect(next(desk.site.folder.glob("*/*.db")))) as base:
                json.dumps([base.execute(query, line.split(",")[:2]).fetchall() for line in lines])

        return seconds(run)

    here = desk.ours("assess --json", inputs.inventory)
    beside = "SQLite giving each device's rows"
    yield Case("assess", "CLI", "devices", 1, 100, here, beside, look_up, True)
    remote = desk.ours("assess --json --remote", inputs.inventory)
    remote(1)  # vulnd opens the data for its first job
    yield Case("assess", "bus", "devices", 1, 100, remote, "the local command", here, True)


def model_cases(desk: Desk) -> Iterator[Case]:
    """Each `predict` uses the largest model that its `train` made."""
    texts, devices, rows = inputs.labelled_texts, inputs.attacked_devices, inputs.feature_rows
    for command, make, unit, small, usual, beside in [
        ("weakness train --kind linear --out weakness", texts, "texts", 400, 1000, "scikit-learn"),
        (
            "weakness predict --json --model weakness",
            inputs.texts,
            "texts",
            1,
            2000,
            "scikit-learn",
        ),
        ("attack train --out attack", devices, "rows", 100, 500, "LightGBM"),
        ("attack predict --json --model attack", devices, "devices", 1, 1000, "LightGBM"),
        ("malware train --rounds 50 --threads 1 --out m", rows, "rows", 200, 2000, "LightGBM"),
    ]:
        area, verb = command.split()[:2]
        peer = desk.peer(f"{area}_{verb}", make, f"{area}.peer")
        feature = f"{area} {verb}"
        yield Case(feature, "CLI", unit, small, usual, desk.ours(command, make), beside, peer)


def scan_cases(desk: Desk, model: Path) -> Iterator[Case]:
    here = desk.ours("malware scan --json", inputs.programs)
    peer = desk.peer("malware_scan", inputs.programs, model)
    yield Case("malware scan", "CLI", "files", 1, 20, here, "pefile and LightGBM", peer)
    remote = desk.ours("malware scan --json --remote", inputs.programs, afresh=True)  # no cache
    remote(1)  # malxd loads the model for its first job
    yield Case("malware scan", "bus", "files", 1, 20, remote, "the local command", here, True)


def explain_cases(desk: Desk) -> Iterator[Case]:
    """A question that clingo does not finish counts as the time allowed, which favours it."""

    def ask(files: Callable[[int], Iterable[Path]], *options: str) -> Timer:
        command = BIN / "ferrule", "malware", "counterfactual", "--seconds=2"
        return lambda size: sum(desk.time(*command, path, *options) for path in files(size))

    def same(size: int) -> Iterable[Path]:
        """Two in turn, since one question may take thirty times as long as another."""
        return islice(cycle(desk.kept(inputs.programs, 2).iterdir()), size)

    def new(size: int) -> Iterable[Path]:
        """malxd remembers its answers."""
        return desk.fresh(inputs.programs, size).iterdir()

    feature, clingo = "malware counterfactual", ask(same, "--solver=clingo")
    yield Case(feature, "CLI", "files", 1, 2, ask(same), "clingo", clingo, other_up_to=2)
    remote = ask(new, "--remote")
    yield Case(feature, "bus", "files", 1, 2, remote, "the local command", ask(new), True, 2)


def cases(site: Deployment) -> Iterator[Case]:
    desk = Desk(site)
    yield from data_cases(desk)
    yield from model_cases(desk)
    model = desk.kept(inputs.scoring_model, 500)
    site.run("malware", "model", "import", model)
    site.run("data", "import", desk.kept(inputs.nvd_pages, STORED_RECORDS))
    site.up()
    yield from assess_cases(desk)
    yield from scan_cases(desk, model)
    yield from explain_cases(desk)
