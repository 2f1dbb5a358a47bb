"""The public CVE tables, read without Ferrule, and the splits that its figures are measured on."""

import gzip
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from rig.process import SHARED_DATA

Row = dict[str, str]
CATALOGUE = SHARED_DATA / "cwe/cwe.tsv"


@cache
def read(name: str) -> list[Row]:
    content = (SHARED_DATA / name).read_bytes()
    text = (gzip.decompress(content) if name.endswith(".gz") else content).decode()
    header, *lines = (line.split("\t") for line in text.split("\n") if line)
    return [dict(zip(header, cells, strict=True)) for cells in lines]


@cache
def simplified(label: str) -> str | None:
    """The nearest ancestor in view 1003."""
    queue = [label.removeprefix("CWE-")]
    for number in queue:
        if entry := _catalogue().get(number):
            if entry["in_1003"] == "1" and entry["abstraction"] not in ("Category", "View"):
                return f"CWE-{number}"
            queue += entry["parents_1000"].split(";")
    return None


@cache
def _catalogue() -> dict[str, Row]:
    return {row["id"]: row for row in read("cwe/cwe.tsv")}


def single_labelled(rows: Iterable[Row]) -> list[Row]:
    """Rows with one CWE, mapped to the view, and with no CWE named in their text."""
    return [
        row | {"cwe": label, "description": re.sub(r"CWE-\d+", "", row["description"])}
        for row in rows
        if (label := simplified(row["cwe"]))
    ]


def year(row: Row) -> int:
    return int(row["cve"][4:8])


def is_hardware(row: Row) -> bool:
    return ";h:" in f";{row['cpe_vulnerable']};{row['cpe_platform']}"


def _cna_only() -> list[Row]:
    known = {row["cve"] for row in read("cve/nvd.tsv.gz")}
    return [row for row in read("cve/cve-cna.tsv.gz") if row["cve"] not in known]


def before_2023() -> list[Row]:
    nvd = [row for row in read("cve/nvd.tsv.gz") if row["published"] < "2023"]
    return single_labelled(nvd + [row for row in _cna_only() if year(row) <= 2022])


def nvd_2023() -> list[Row]:
    return single_labelled(row for row in read("cve/nvd.tsv.gz") if row["published"][:4] == "2023")


def ids_to_2023() -> list[Row]:
    return single_labelled(row for row in read("cve/nvd.tsv.gz") + _cna_only() if year(row) <= 2023)


def cna_from_2025() -> list[Row]:
    return single_labelled(row for row in read("cve/cve-cna.tsv.gz") if year(row) >= 2025)


def write(path: Path, rows: list[Row], columns: str = "cve cwe description") -> Path:
    names = columns.split()
    lines = [names, *([row[name] for name in names] for row in rows)]
    path.write_text("".join("\t".join(cells) + "\n" for cells in lines))
    return path
