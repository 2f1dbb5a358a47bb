"""`ferrule attack`, as a user runs it."""

import random

import pytest
from scipy import stats

from rig.process import SHARED_DATA

PAPERS_TABLE = SHARED_DATA / "iot-cwe-capec/DS_V575.5.csv"
needs_data = pytest.mark.skipif(not PAPERS_TABLE.exists(), reason="the public data is absent")
CLASSES = ["Information Gathering", "Social Engineering", "State Attack", "Function Abuse"]
CLASSES += ["Brute Force", "Illegal Access", "Data Manipulation", "Injection"]
RULE = {"CWE-664": "00000100", "CWE-707": "00010011", "CWE-691": "00100000"}


def labelled(path, rows):
    lines = [",".join(["Brand", "Price", "CWE", *CLASSES])]
    lines += [",".join([brand, str(price), cwe, *labels]) for brand, price, cwe, labels in rows]
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture
def table(tmp_path):
    draw = random.Random(1)
    rows = [(f"make{n % 7}", draw.randrange(99), *list(RULE.items())[n % 3]) for n in range(90)]
    return labelled(tmp_path / "devices.csv", rows)


def named(row, source):
    return {entry["class"] for entry in row["classes"] if entry[source]}


def test_the_lookup_needs_no_model(site):
    [row] = site.query("attack", "predict", "-w", "CWE-664", "-w", "CWE-691")
    [entry] = row["classes"]
    assert (entry["class"], entry["stage"], entry["score"]) == (
        "Illegal Access",
        "installation",
        None,
    )
    assert row["not_covered"] == ["CWE-691"]
    assert "Undetermined" in site.run("attack", "predict", "-w", "691").stdout
    assert "ferrule data sync" in site.run("attack", "predict", "-w", "78", status=2).stderr


@needs_data
def test_a_weakness_is_followed_up_to_its_pillar(site):
    [row] = site.query("attack", "predict", "-w", "CWE-79", "--cwe", SHARED_DATA / "cwe/cwe.tsv")
    assert row["pillars"] == ["CWE-707"]
    assert named(row, "lookup") == {"Injection", "Function Abuse", "Data Manipulation"}


@pytest.mark.parametrize("kind", [[], ["--forest"]])
def test_a_model_learns_what_the_lookup_lacks_and_joins_weaknesses(site, table, kind):
    site.run("attack", "train", table, "--trees", 20, *kind)
    devices = site.work / "mine.csv"
    devices.write_text("vendor;weaknesses\nAcme;CWE-691\nAcme;CWE-664, CWE-707\nmake1;\n")
    beyond, pair, bare = site.query("attack", "predict", devices)
    assert (named(beyond, "model"), named(beyond, "lookup")) == ({"State Attack"}, set())
    assert named(pair, "model") == named(pair, "lookup")
    assert (pair["basis"], pair["undetermined"]) == ("weaknesses", False)
    assert (bare["basis"], bare["undetermined"]) == ("device", True)


def test_a_damaged_model_is_refused(site, table):
    model = site.work / "attack.model"
    site.run("attack", "train", table, "--trees", 2, "--out", model)
    whole = model.read_bytes()
    for content in (whole[:-9], whole[:-6] + b"\1" + whole[-5:], b"hello"):
        model.write_bytes(content)
        done = site.run("attack", "predict", "-w", "664", "--model", model, status=2)
        assert "ferrule attack train" in done.stderr


def test_bad_rows_are_named(site):
    path = labelled(
        site.work / "bad.csv", [("a", 1, "664", "00000100"), ("b", 2, "664", "00000200")]
    )
    assert "line 3: Illegal Access must be" in site.run("attack", "train", path, status=2).stderr
    path.write_text("brand,cwe\na,664\n")
    assert 'no column "Information Gathering"' in site.run("attack", "eval", path, status=2).stderr


def test_grouping_stops_a_model_from_memorising_devices(site):
    draw = random.Random(2)
    devices = [(f"make{n}", 1, "", draw.choice(list(RULE.values()))) for n in range(30)]
    path = labelled(site.work / "repeated.csv", devices * 12)
    at_random, grouped = site.query("attack", "eval", path, "--folds", 3, "--trees", 30)
    assert at_random["models"]["device only"]["exact_accuracy"] > 0.9
    assert grouped["models"]["device only"]["exact_accuracy"] < 0.6


def test_weights_raise_the_recall_of_a_rare_class(site):
    rows = [("a", 1, "", "00000000")] * 120 + [("b", 1, "", "00000000")] * 60
    path = labelled(site.work / "rare.csv", rows + [("b", 1, "", "00001000")] * 15)
    command = ["attack", "eval", path, "--folds", 2, "--trees", 10, "--split", "random"]
    [weighted], [plain] = site.query(*command), site.query(*command, "--unweighted")
    assert weighted["models"]["boosting"]["micro_recall"] == 1
    assert plain["models"]["boosting"]["micro_recall"] == 0


@needs_data
@pytest.mark.parametrize(
    "options",
    [["--split=random", "--folds=3", "--trees=20"], pytest.param([], marks=pytest.mark.slow)],
)
def test_the_papers_accuracy_is_a_lookup(site, options):
    for split in site.query("attack", "eval", PAPERS_TABLE, *options):
        exact = {name: found["exact_accuracy"] for name, found in split["models"].items()}
        assert split["rows"] == 1055
        assert exact["lookup"] == 1
        assert exact["boosting"] >= 0.994
        assert exact["forest"] >= 0.95
        assert exact["device only"] < 0.45


@pytest.mark.parametrize(("sets", "models", "edge"), [(6, 4, 0), (3, 3, 0), (40, 7, 1), (12, 5, 3)])
def test_friedmans_test_agrees_with_scipy(site, sets, models, edge):
    draw = random.Random(sets)
    scores = [[draw.randrange(8) + edge * m for m in range(models)] for _ in range(sets)]
    lines = [["data", *(f"model {m}" for m in range(models))]]
    lines += [[f"set {n}", *map(str, row)] for n, row in enumerate(scores)]
    (site.work / "scores.csv").write_text("\n".join(map(",".join, lines)))
    [found] = site.query("attack", "rank", "scores.csv", "--lower")
    chi_square, p = stats.friedmanchisquare(*zip(*scores, strict=True))
    f = (sets - 1) * chi_square / (sets * (models - 1) - chi_square)
    f_p = stats.f.sf(f, models - 1, (models - 1) * (sets - 1))
    assert found["friedman"] == pytest.approx({"chi_square": chi_square, "p": p}, rel=1e-6, abs=0)
    assert found["iman_davenport"] == pytest.approx({"f": f, "p": f_p}, rel=1e-6, abs=0)
    ranks = stats.rankdata(scores, axis=1).mean(0)
    assert list(found["mean_ranks"].values()) == pytest.approx(ranks)


@pytest.mark.parametrize(("rows", "f", "p"), [("1,1\nb,2,2", 0, 1), ("1,2\nb,3,4", None, 0)])
def test_rankings_that_all_tie_or_all_agree(site, rows, f, p):
    (site.work / "scores.csv").write_text(f"set,x,y\na,{rows}\n")
    [found] = site.query("attack", "rank", "scores.csv")
    assert found["iman_davenport"] == {"f": f, "p": p}


def test_only_ids_are_taken_for_weaknesses(site):
    table = site.work / "t.csv"
    table.write_text("brand,cwe\nAcme,284.0\nAcme,CWE-284: in IPv6\n")
    assert [row["pillars"] for row in site.query("attack", "predict", table)] == [["CWE-284"]] * 2
    table.write_text("brand,cwe\nAcme,CWE-284\n", encoding="utf-16")
    assert "UTF-16" in site.run("attack", "predict", table, status=2).stderr
