"""`ferrule anomaly scan`, as a user runs it."""

import csv
import io
import json
import math
import random
import subprocess
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from rig.process import BIN, SHARED_DATA

needs_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the public data is absent")


def anomaly(*arguments, text=None):
    program = BIN / "ferrule-anomaly"
    return subprocess.run(
        [program, *map(str, arguments)], input=text, capture_output=True, text=True, check=False
    )


def incidents(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def boiler(rows=900, outlier_at=None, name="temperature"):
    generator = random.Random(1)
    lines = [f"time,{name},pressure"]
    for row in range(rows):
        time = datetime(2024, 1, 1) + timedelta(minutes=row)
        temperature = 60 + math.sin(row / 30) + generator.gauss(0, 0.05) + 5 * (row == outlier_at)
        lines.append(f"{time},{temperature:.2f},{2 + generator.gauss(0, 0.01):.3f}")
    return "\n".join(lines) + "\n"


def test_a_healthy_file_exits_with_0():
    done = anomaly("scan", "-", text=boiler())
    assert (done.returncode, done.stdout) == (0, "")
    assert "0 incidents in 900 rows of 2 series" in done.stderr


def test_a_fault_is_reported_at_its_line():
    done = anomaly("scan", "-", "--json", text=boiler(outlier_at=600))
    assert done.returncode == 1
    [found] = incidents(done)
    assert (found["line"], found["field"], found["kind"]) == (602, "temperature", "outlier")
    assert found["opened_ms"] == 1704067200000 + 600 * 60000
    assert not found["open"]


def test_a_spreadsheet_export_gives_the_same_incidents():
    plain = boiler(outlier_at=600)
    exported = "\ufeff" + plain.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    assert anomaly("scan", "-", text=exported).stdout == anomaly("scan", "-", text=plain).stdout


def historian_export(tag_name, by_tag=False):
    """A row for each reading."""
    rows = []
    for line in boiler(outlier_at=600).splitlines()[1:]:
        time, temperature, pressure = line.split(",")
        rows += [(time, "TT-101", temperature, "Good"), (time, "PT-102", pressure, "Good")]
    rows.sort(key=lambda row: row[1] if by_tag else "")
    return "\n".join(map(",".join, [("Timestamp", tag_name, "Value", "Quality"), *rows]))


@pytest.mark.parametrize(("by_tag", "line"), [(False, 1202), (True, 1502)])
def test_a_row_for_each_reading_gives_a_series_for_each_tag(by_tag, line):
    done = anomaly("scan", "-", "--json", text=historian_export("TagName", by_tag))
    [found] = incidents(done)
    assert (found["line"], found["tag"], found["kind"]) == (line, "TT-101", "outlier")
    assert done.stderr.splitlines() == [
        "1 incident in 1800 rows of 2 series.",
        "Rows were sorted into series by TagName.",
        "Left out, as they hold no readings: Quality.",
    ]


def test_tags_under_an_unknown_name_are_pointed_out():
    text = historian_export("Messstelle")
    assert "with --by" in anomaly("scan", "-", text=text).stderr
    [found] = incidents(anomaly("scan", "-", "--json", "--by", "messstelle", text=text))
    assert found["tag"] == "TT-101"


def test_the_lab_does_not_mix_tags(tmp_path):
    done = anomaly("train", "-", "--out", tmp_path / "model", text=historian_export("Tag"))
    assert done.returncode == 2
    assert "line 3: column Tag names a second sensor" in done.stderr


def test_a_sensor_that_starts_late_is_judged_and_plotted(tmp_path):
    header, *rows = (line.split(",") for line in boiler(1800, outlier_at=1500).splitlines())
    for row in rows[:1100]:
        row[1] = "No Data"
    text = "\n".join(map(",".join, [header, *rows]))
    done = anomaly("scan", "-", "--json", "--report", tmp_path / "late.html", text=text)
    assert [(each["line"], each["field"]) for each in incidents(done)] == [(1502, "temperature")]
    assert (tmp_path / "late.html").read_text().count("<svg") == 2


def test_dates_that_the_file_does_not_settle_need_an_order():
    text = boiler(outlier_at=600).replace("2024-01-01", "02/01/2024")
    assert "or give --dates" in anomaly("scan", "-", text=text).stderr
    assert "2024-01-02 10:00:00" in anomaly("scan", "-", "--dates", "dmy", text=text).stdout
    assert "2024-02-01 10:00:00" in anomaly("scan", "-", "--dates", "mdy", text=text).stdout


def test_the_report_does_not_replace_its_input(tmp_path):
    path = tmp_path / "boiler.csv"
    path.write_text(boiler())
    assert anomaly("scan", path, "--report", path).returncode == 2
    assert path.read_text() == boiler()


def test_scores_cover_every_row_and_do_not_look_ahead():
    whole = anomaly("scan", "-", "--scores", text=boiler(outlier_at=600)).stdout
    start = anomaly("scan", "-", "--scores", text=boiler(603, outlier_at=600)).stdout
    assert whole.startswith(start)
    rows = list(csv.DictReader(io.StringIO(whole)))
    assert len(rows) == 900
    assert next(row for row in range(900) if float(rows[row]["score"]) > 0.8) == 600
    alarms = [row for row in range(900) if rows[row]["alarm"] == "1"]
    assert alarms == list(range(605, alarms[-1] + 1))
    assert 20 <= len(alarms) <= 30


def test_a_file_with_its_newest_row_first_is_refused_and_one_late_row_is_pointed_out():
    header, *rows = boiler().splitlines()
    done = anomaly("scan", "-", text="\n".join([header, *reversed(rows)]))
    assert (done.returncode, done.stdout) == (2, "")
    assert "sort the file oldest first" in done.stderr
    rows.insert(500, rows.pop(490))
    done = anomaly("scan", "-", text="\n".join([header, *rows]))
    assert done.returncode == 0
    assert "go back in time, first at line 502" in done.stderr


def test_an_ignored_column_is_not_judged():
    done = anomaly("scan", "-", "--ignore", "temperature", text=boiler(outlier_at=600))
    assert done.returncode == 0


def test_a_trained_model_adds_a_fault_too_weak_for_the_default(tmp_path):
    model = tmp_path / "pressure.model"
    options = ["--column", "pressure", "--by-kind", "--faults", "outlier:4", "--out", model]
    assert anomaly("train", "-", *options, text=boiler(3000)).returncode == 0
    lines = [line.split(",") for line in boiler().splitlines()]
    lines[601][2] = "2.052"
    text = "\n".join(f"{time},{pressure}" for time, _, pressure in lines)
    assert incidents(anomaly("scan", "-", "--json", text=text)) == []
    found = incidents(anomaly("scan", "-", "--json", "--model", model, text=text))
    assert "outlier" in [each["kind"] for each in found if 590 <= each["line"] <= 620]


def test_the_report_plots_each_series_and_keeps_names_as_text(tmp_path):
    page = tmp_path / "report.html"
    text = boiler(outlier_at=600, name="<script>\x1b[31m")
    done = anomaly("scan", "-", "--report", page, text=text)
    html = page.read_text()
    assert html.count("<svg") == 2
    assert "One reading lay far" in html
    assert "<script>" not in html
    assert "\x1b" not in done.stdout


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [
        ([], boiler(100), "none was judged"),
        ([], "name,site\npump,hall\n", "no column of numbers"),
        ([], boiler() + "2024-01-02 00:00:00,6o.1,2\n", "line 902, column temperature"),
        (["--learn", "many"], boiler(), "--learn takes a number"),
        (["--ignore", "flow"], boiler(), 'no column "flow"'),
        (["--dates", "dym"], boiler(), "choose from: mdy, dmy, ymd"),
        (["--model", __file__], boiler(), Path(__file__).name),
    ],
    ids=["short", "no numbers", "bad cell", "bad learn", "bad column", "bad order", "bad model"],
)
def test_bad_input_is_named(arguments, text, message):
    done = anomaly("scan", "-", *arguments, text=text)
    assert done.returncode == 2
    assert message in done.stderr


@needs_data
@pytest.mark.parametrize(
    ("name", "summary"),
    [
        ("occupancy/datatest.txt", "2665 rows of 6 series"),
        ("occupancy/datatest2.txt", "9752 rows of 6 series"),
        ("intel/raw/Node01.txt", "43047 rows of 6 series"),
        ("intel/clean/Node01_clean.csv", "13139 rows of 3 series"),
        ("skab/data/anomaly-free/anomaly-free.csv", "9405 rows of 8 series"),
        ("nab/data/realTraffic/speed_7578.csv", "1127 rows of 1 series"),
    ],
)
def test_public_tables_are_read(name, summary):
    assert summary in anomaly("scan", SHARED_DATA / name).stderr


@needs_data
def test_an_offset_in_a_fast_replay_of_real_data_is_found():
    header, *rows = csv.reader((SHARED_DATA / "occupancy/datatest2.txt").read_text().splitlines())
    lines = [",".join(["ts ms", *header[1:]])]
    for index, row in enumerate(rows):
        temperature = float(row[2]) + 3 * (5000 <= index < 5060)
        lines.append(",".join([str(1704067200000 + index // 5), str(temperature), *row[3:]]))
    found = incidents(anomaly("scan", "-", "--json", text="\n".join(lines)))
    assert [(each["field"], each["kind"]) for each in found if 5000 <= each["line"] < 5200] == [
        ("Temperature", "offset")
    ]
