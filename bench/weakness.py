"""The linear weakness model against scikit-learn's TF-IDF and linear SVM, and assessments.

Ferrule's times are of whole commands: start-up, reading, calibration, explanations and output.
scikit-learn's are of `fit` and `decision_function` on texts that are already in memory."""

import json
import os
import random
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer  # type: ignore[import-untyped]
from sklearn.pipeline import make_pipeline  # type: ignore[import-untyped]
from sklearn.svm import LinearSVC  # type: ignore[import-untyped]

from harness import Figures, run, say
from rig import cve_tables
from rig.deployment import Deployment
from rig.process import BIN, SHARED_DATA, Argument

DEVICES = 1000


def timed(action: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


def ferrule(site: Deployment, *argv: Argument) -> float:
    """Seconds for one command, whose output is left in the file `out`."""
    command = [str(BIN / "ferrule"), *map(str, argv)]
    with (site.work / "out").open("wb") as out:
        seconds, done = timed(
            lambda: subprocess.run(
                command, stdout=out, stderr=subprocess.PIPE, env={**os.environ, **site.env}
            )
        )
    assert done.returncode in (0, 1), done.stderr
    return seconds


def compare_models(site: Deployment, model: Path) -> Figures:
    taught, tested = cve_tables.before_2023(), cve_tables.nvd_2023()
    newer = [row for row in cve_tables.read("cve/cve-cna.tsv.gz") if cve_tables.year(row) > 2022]
    texts = [row["description"] for row in tested + newer]
    table, lines = cve_tables.write(site.work / "train.tsv", taught), site.work / "texts"
    lines.write_text("".join(f"{text}\n" for text in texts))

    def accuracy(labels: list[str]) -> float:
        right = sum(row["cwe"] == label for row, label in zip(tested, labels, strict=False))
        return round(right / len(tested), 4)

    options: list[Argument] = ["--kind", "linear", "--cwe", cve_tables.CATALOGUE, "--out", model]
    training = ferrule(site, "weakness", "train", table, *options)
    predict: list[Argument] = ["weakness", "predict", lines, "--model", model, "--json"]
    predicting = min(ferrule(site, *predict) for _ in range(2))
    answers = (site.work / "out").read_text().splitlines()
    assert len(answers) == len(texts)

    vectoriser = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    peer = make_pipeline(vectoriser, LinearSVC(C=0.5))
    columns = [[row[name] for row in taught] for name in ("description", "cwe")]
    peer_training, _ = timed(lambda: peer.fit(*columns))
    runs = [timed(lambda: peer.decision_function(texts)) for _ in range(2)]
    peer_predicting = min(seconds for seconds, _ in runs)
    say(f"training on {len(taught):,} texts: {training:.1f} s against {peer_training:.1f} s")
    return {
        "ours": round(len(texts) / predicting),
        "peer": round(len(texts) / peer_predicting),
        "peer_name": "scikit-learn",
        "unit": "predictions/s",
        "speedup": round(peer_predicting / predicting, 1),
        "training_seconds": round(training, 2),
        "peer_training_seconds": round(peer_training, 2),
        "training_speedup": round(peer_training / training, 1),
        "top1": accuracy([json.loads(line)["cwes"][0]["id"] for line in answers[: len(tested)]]),
        "peer_top1": accuracy(list(peer.classes_[runs[0][1].argmax(axis=1)])),
    }


def write_inventory(path: Path) -> Path:
    """Different devices, each of which the data knows."""
    rows = cve_tables.read("cve/nvd.tsv.gz")
    names = {cpe for row in rows for cpe in row["cpe_platform"].split(";") if cpe[:2] == "h:"}
    chosen = random.Random(1).sample(sorted(name for name in names if "\\" not in name), DEVICES)
    devices = [dict(zip(("part", "vendor", "model"), n.split(":"), strict=True)) for n in chosen]
    return cve_tables.write(path, [d | {"version": "1.0"} for d in devices], "vendor model version")


def evict(path: Path) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def time_assessments(site: Deployment, model: Path) -> Figures:
    folders = [SHARED_DATA / name for name in ("cve", "cwe", "capec", "kev", "nvd-api-samples")]
    importing = ferrule(site, "data", "import", *folders)
    assess: list[Argument] = ["assess", "--weakness-model", model, "--json"]
    device = ["--vendor", "Siemens", "--model", "SIMATIC S7-1500", "--firmware", "2.0"]
    for path in [model, *site.work.rglob("vulnerabilities.db")]:
        evict(path)
    from_disk, one = (ferrule(site, *assess, *device) for _ in range(2))
    many = ferrule(site, *assess, write_inventory(site.work / "inventory.tsv"))
    assert len(json.loads((site.work / "out").read_text())["devices"]) == DEVICES
    say(f"one assessment: {one * 1000:.0f} ms, or {from_disk * 1000:.0f} ms with nothing cached")
    say(f"{DEVICES:,} devices: {many:.1f} s")
    return {
        "import_seconds": round(importing, 1),
        "assessment_ms": round(one * 1000),
        "assessment_from_disk_ms": round(from_disk * 1000),
        "thousand_devices_seconds": round(many, 2),
    }


def measure(site: Deployment) -> Figures:
    if not SHARED_DATA.exists():
        raise SystemExit(f"this benchmark needs the public data in {SHARED_DATA}")
    model = site.work / "weakness.model"
    return compare_models(site, model) | time_assessments(site, model)


if __name__ == "__main__":
    run(__doc__, measure)
