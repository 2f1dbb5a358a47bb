"""The lab's commands, as a user runs them."""

import csv
import io
import json
import math
import random
import statistics
import subprocess

import pytest

from rig.process import BIN, SHARED_DATA

FAMILIES = ["xgboost", "cnn", "lstm", "tcn", "auto"]
QUICK = ["--pairs", "400", "--trials", "2"]
needs_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the public data is absent")


def anomaly(*arguments, status=0):
    program = BIN / "ferrule-anomaly"
    done = subprocess.run(
        [program, *map(str, arguments)], capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stderr
    return done


def results(*arguments):
    return [json.loads(line) for line in anomaly(*arguments, "--json").stdout.splitlines()]


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def write_sensor(path, seed, rows=900, name="level"):
    noise = random.Random(seed)
    lines = [f"time,{name},flow"]
    for row in range(rows):
        level = 20 + 2 * math.sin(row / 100) + noise.gauss(0, 0.03)
        lines.append(f"{1700000000 + 60 * row},{level:.2f},{noise.randrange(50)}")
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture(name="sensor")
def sensor_file(tmp_path):
    return write_sensor(tmp_path / "sensor.csv", 1)


@pytest.fixture(name="model")
def model_file(sensor, tmp_path):
    path = tmp_path / "level.model"
    anomaly("train", sensor, "--column", "level", "--out", path, *QUICK)
    return path


def test_inject_changes_the_labelled_cells_alone(sensor):
    options = ["--column", "level", "--kind", "offset", "--row", 101, "--length", 30, "--labels"]
    clean = rows_of(sensor.read_text())
    faulty = rows_of(anomaly("inject", sensor, *options, "--intensity", 2).stdout)
    spread = statistics.pstdev(float(row["level"]) for row in clean)
    for number, (before, after) in enumerate(zip(clean, faulty, strict=True), 1):
        inside = 101 <= number <= 130
        assert after.pop("fault") == str(int(inside))
        if inside:
            change = float(after.pop("level")) - float(before.pop("level"))
            assert abs(change) == pytest.approx(2 * spread, abs=0.01)
        assert after == before


def test_inject_writes_plain_csv_from_a_spreadsheet_export(tmp_path):
    path = tmp_path / "export.csv"
    path.write_text('note;level\r\n"a,""b""";1,5\r\n=1+1;n/a\r\nc;-2,25\r\nd;3\r\n')
    done = anomaly("inject", path, "--kind", "stuck", "--row", 2, "--length", 3, "--labels")
    assert done.stdout.splitlines() == [
        "note,level,fault",
        '"a,""b""",1.5,0',
        "'=1+1,n/a,0",
        "c,-2.25,1",
        "d,-2.25,1",
    ]


@pytest.mark.parametrize("family", FAMILIES)
def test_trained_model_scores_well_on_other_readings(family, sensor, tmp_path):
    model, page = tmp_path / "model", tmp_path / "page.html"
    options = ["--family", family, "--by-kind", "--faults", "offset:3,spike:16", *QUICK]
    anomaly("train", sensor, "--column", "level", "--out", model, *options)
    other = write_sensor(tmp_path / "other.csv", 2, rows=300)
    [score] = results("eval", other, "--model", model, "--report", page)
    assert score["family"] == family
    assert score["by_kind"]["accuracy"] > 0.9
    assert [cell["kind"] for cell in score["cells"]] == ["offset", "spike"]
    assert ("importance" in score) == (family in ("xgboost", "auto"))
    assert "Confusion matrix" in page.read_text()


def test_eval_finds_a_labelled_fault(model, tmp_path):
    other, faulty = write_sensor(tmp_path / "other.csv", 2), tmp_path / "faulty.csv"
    fault = ["--kind", "noise", "--row", 401, "--length", 20, "--labels", "--out", faulty]
    anomaly("inject", other, "--column", "level", *fault)
    [score] = results("eval", faulty, "--column", "level", "--model", model, "--labels", "fault")
    [clean, labelled] = score["confusion"]
    assert labelled == [0, 1]
    assert sum(clean) == (900 - 60) // 20 - 1
    assert clean[1] <= 2


def test_compare_covers_every_family_and_keeps_names_as_text(tmp_path):
    name, page = "<b>level", tmp_path / "page.html"
    home = write_sensor(tmp_path / "home.csv", 1, rows=500, name=name)
    away = write_sensor(tmp_path / "away.csv", 2, rows=600, name=name)
    options = ["--cross", away, "--report", page, "--pairs", 100, "--trials", 1]
    entries = results("compare", home, "--column", name, *options)
    assert [(entry["family"], entry["inputs"]) for entry in entries] == [
        ("xgboost", "window"),
        *((family, "context") for family in FAMILIES),
    ]
    assert len(entries[1]["each_cell"]["cells"]) == 22
    assert entries[1]["sensors"][0]["retrained"]["strong_cells"] > 0.9
    assert all("moved" in entry["sensors"][0] for entry in entries)
    html = page.read_text()
    assert "&lt;b&gt;level" in html
    assert not any(part in html for part in ("<b>", "<script", "://", "src="))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("inject --kind drift --row 5", "choose with --column from: level, flow"),
        ("inject --kind drift --row 5 --column lvl", 'no column of readings named "lvl"'),
        ("inject --kind wobble --row 5", "choose from: stuck, offset"),
        ("inject --kind drift --row 890 --column level", "has 900 rows"),
        ("inject --kind drift --row 5 --column level --intensity 0", "changes no reading"),
        ("inject --kind drift --row 5 --column level --out {file}", "is also an input"),
        ("train --column level", "give --out"),
        ("train --column level --out {file}.d/model", "folder is missing"),
        ("train --column level --out {file}.model --faults drift:x", '"x" is no intensity'),
        ("train --column level --out {file}.model --pairs 5", "from 100 to 200000"),
        ("eval --column level --model {file}", "not a sensor model"),
        ("compare --column level --family svm", "choose from: xgboost, cnn"),
    ],
)
def test_bad_usage_names_the_fix(arguments, words, sensor):
    before = sensor.read_bytes()
    command, *options = (word.format(file=sensor) for word in arguments.split())
    done = anomaly(command, sensor, *options, status=2)
    assert words in done.stderr
    assert not done.stdout
    assert sensor.read_bytes() == before


def test_row_of_totals_is_not_taken_for_a_reading(sensor, tmp_path):
    inject = "inject", sensor, "--column", "level", "--kind", "drift", "--row", 5
    clean, copy = sensor.read_text(), anomaly(*inject).stdout
    sensor.write_text(clean + "Total,18000,22000\n")
    assert anomaly(*inject).stdout == copy
    sensor.write_text(clean + "Yhteensä,18000,22000\n")
    done = anomaly("train", sensor, "--column", "level", "--out", tmp_path / "model", status=2)
    assert "line 902" in done.stderr


def test_damaged_model_is_refused(model, sensor):
    model.write_bytes(model.read_bytes()[:-100])
    done = anomaly("eval", sensor, "--column", "level", "--model", model, status=2)
    assert "damaged or cut short" in done.stderr


@needs_data
def test_context_halves_the_error_on_the_occupancy_data():
    folder = SHARED_DATA / "occupancy"
    baseline, ours = results(
        "compare",
        folder / "datatraining.txt",
        *(f"--test={folder / name}" for name in ("datatest.txt", "datatest2.txt")),
        *(f"--column={name}" for name in ("Temperature", "Humidity", "CO2")),
        "--family=xgboost",
    )
    baseline_error = 1 - baseline["strong_cells"]["accuracy"]
    assert baseline_error == pytest.approx(0.04, abs=0.01)
    assert 1 - ours["strong_cells"]["accuracy"] <= baseline_error / 2
    assert ours["whole_grid"]["accuracy"] >= 0.9
