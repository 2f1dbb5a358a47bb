"""Each stated limit on tables, scans and the lab, tried just past it under caps."""

import pytest

from rig.limits import capped

SCAN = ("scan", "--scores")
TRAIN = ("train", "--out", "model")
INJECT = ("inject", "--kind", "spike", "--row", "1")


def wide(columns, cell="1"):
    return ",".join(f"c{n}" for n in range(columns)) + f"\n1{f',{cell}' * (columns - 1)}\n"


def tags(count):
    return "tag,value\n" + "".join(f"t{n},1\n" for n in range(count))


def varied(count, scale=1):
    return "t\n" + "".join(f"{n * n % 101 / 100 * scale}\n" for n in range(count))


# The command; a table of a given size; the last size allowed; the step past it; the refusal.
LIMITS = {
    "row bytes": (SCAN, lambda n: f"a,b\n1,{'x' * (n - 3)}\n", 1 << 20, +1, "over 1 MiB"),
    "cells": (SCAN, lambda n: wide(n, "x"), 4096, +1, "4,096 cells"),
    "series of a device": (SCAN, wide, 1024, +1, "over 1024 columns"),
    "column name": (SCAN, lambda n: f"a,{'b' * n}\n1,2\n", 200, +1, "over 200 bytes"),
    "tag": (SCAN, lambda n: f"tag,v\n{'x' * n},1\n", 4096, +1, "over 4096 bytes"),
    "series": (SCAN, tags, 10_000, +1, "over 10000 series"),
    "readings to train on": ((*TRAIN, "--pairs", "100"), varied, 279, -1, "a longer recording"),
    "size of a reading": (
        (*TRAIN, "--pairs", "100"),
        lambda power: varied(300, 10.0**power),
        30,
        +1,
        "beyond the limit",
    ),
}


def anomaly(folder, command, text, **caps):
    (folder / "in.csv").write_text(text)
    return capped("ferrule-anomaly", command[0], "in.csv", *command[1:], cwd=folder, **caps)


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_is_where_it_is_stated(tmp_path, name):
    command, table, last, step, refusal = LIMITS[name]
    within = anomaly(tmp_path, command, table(last))
    assert within.returncode == 0, within.stderr
    past = anomaly(tmp_path, command, table(last + step))
    assert past.returncode == 2
    assert refusal in past.stderr


@pytest.mark.parametrize(
    ("command", "refusal"),
    [
        ((*SCAN, "--learn", "49"), "at least 50"),
        ((*TRAIN, "--pairs", "200001"), "to 200000"),
        ((*TRAIN, "--trials", "1001"), "to 1000"),
        ((*TRAIN, "--seconds", "86401"), "to 86400"),
        ((*INJECT, "--length", "5000001"), "to 5000000"),
        (("compare", *(f"--column=c{n}" for n in range(9))), "8"),
    ],
)
def test_an_option_past_its_limit_is_refused(tmp_path, command, refusal):
    done = anomaly(tmp_path, command, wide(9))
    assert done.returncode == 2
    assert refusal in done.stderr


def test_an_endless_row_is_refused():
    done = capped("ferrule-anomaly", "scan", "-", stdin=b'a,b\n1,"' + b"x\n" * 3_000_000)
    assert "unclosed quote" in done.stderr


def test_a_report_plots_200_series(tmp_path):
    done = anomaly(tmp_path, (*SCAN, "--report", "page.html"), tags(201))
    assert done.returncode == 0
    assert (tmp_path / "page.html").read_text().count("<svg") == 200


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "header", "row", "rows", "refusal"),
    [
        (("scan", "--report", "page.html"), wide(1000), "1,1\n", 20_000, "over 20 million"),
        (TRAIN, "t\n", "1\n", 5_000_001, "5000000 readings"),
        (INJECT, "t,note\n", f"1,{'x' * 1_000_000}\n", 537, "512 MiB"),
    ],
    ids=["report", "recording", "copy"],
)
def test_a_long_file_is_refused_at_its_limit(tmp_path, command, header, row, rows, refusal):
    done = anomaly(tmp_path, command, header + row * rows, megabytes=1536, cpu_seconds=60)
    (tmp_path / "in.csv").unlink()
    assert refusal in done.stderr


def test_hostile_names_stay_text(tmp_path):
    name = "=cmd|' /C x'!A0<script>\u202e\x1b[2J%s%n"
    path = tmp_path / "<img src=x>\x1b[2J\udcff.csv"
    rows = (f'"{name}\n",{n * n % 11 + 900 * (n == 330)},"{name}"\n' for n in range(400))
    path.write_text(f'tag,"{name}","@{name}"\n' + "".join(rows))
    pages = tmp_path / "scan.html", tmp_path / "eval.html"
    shown = [
        capped("ferrule-anomaly", *map(str, argv), cwd=tmp_path)
        for argv in (
            ("scan", path, "--report", pages[0]),
            ("train", path, "--out", "model", "--pairs", 100, "--faults", "spike:16"),
            ("eval", path, "--model", "model", "--report", pages[1]),
            ("inject", path, *INJECT[1:]),
        )
    ]
    assert [done.returncode for done in shown] == [1, 0, 0, 0]
    for text in *(done.stdout + done.stderr for done in shown), *(p.read_text() for p in pages):
        assert "\x1b" not in text
        assert "\u202e" not in text
    for page in pages:
        assert "<script>" not in page.read_text()
        assert "<img" not in page.read_text()
    assert shown[3].stdout.count("\"'=cmd") == 801
