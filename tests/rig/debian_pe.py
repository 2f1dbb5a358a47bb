"""The 961 clean Windows programs that Debian ships, and the reference extractor's results."""

import csv
import gzip
import hashlib
import json
import os
import subprocess
import tempfile
import zipfile
from pathlib import Path

from rig.process import BIN, SHARED_DATA

REFERENCE = SHARED_DATA / "debian-pe"
ROWS = REFERENCE / "v3.jsonl.gz"
OFFICIAL_MODEL = SHARED_DATA / "ember2024/EMBER2024_all.model"
CLAMP = SHARED_DATA / "clamp/ClaMP_Raw-5184.csv"


def reference_hashes() -> list[str]:
    with gzip.open(ROWS) as rows:
        return [json.loads(row)["sha256"] for row in rows]


def reference_scores() -> dict[str, float]:
    with (REFERENCE / "ember2024_all_scores.csv").open() as table:
        scores = [float(row["p"]) for row in csv.DictReader(table)]
    return dict(zip(reference_hashes(), scores, strict=True))


def unpack(work: Path) -> None:
    names = [line.split("_")[0] for line in (REFERENCE / "PACKAGES.txt").read_text().split()]
    subprocess.run(["apt-get", "-qq", "download", *names], cwd=work, check=True)
    for package in work.glob("*.deb"):
        subprocess.run(["dpkg-deb", "-x", package, package.stem], cwd=work, check=True)
    for wheel in list(work.rglob("*.whl")):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(wheel.with_suffix(""))


def programs() -> Path:
    """A folder of them, each named by its SHA-256. The first call downloads 170 MB."""
    folder = Path(os.environ.get("FERRULE_DEBIAN_PE", BIN.parent / "debian-pe"))
    if folder.exists():
        return folder
    wanted = set(reference_hashes())
    with tempfile.TemporaryDirectory(dir=folder.parent) as name:
        work = Path(name)
        unpack(work)
        files = [path for path in work.rglob("*") if path.is_file() and not path.is_symlink()]
        (work / "kept").mkdir()
        for path in files:
            digest = hashlib.sha256(path.read_bytes()).hexdigest()
            if digest in wanted:
                path.rename(work / "kept" / digest)
        (work / "kept").rename(folder)
    return folder
