"""`ferrule weakness`: its behaviour on made-up texts, and its figures on the public data."""

import csv
import gzip
import json

import pytest

from rig import cve_samples as samples
from rig import cve_tables as tables
from rig.process import SHARED_DATA

needs_data = pytest.mark.skipif(not SHARED_DATA.exists(), reason="the public data is absent")
IOT = SHARED_DATA / "iot-cwe-capec/OI_V1.1_DS.csv"


def write(site, name, rows):
    return tables.write(site.work / name, rows, "description cwe")


def train(site, *options, rows=None):
    (site.work / "cwe.xml").write_text(samples.cwe_xml())
    table = write(site, "train.tsv", rows or samples.labelled_texts(300))
    return site.query("weakness", "train", table, "--cwe=cwe.xml", "--out=model", *options)[0]


def predict(site, text, *options):
    done = site.run("weakness", "predict", "--model=model", "--json", *options, stdin=text)
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("kind", ["linear", "bilstm", "ensemble"])
def test_each_kind_learns_and_names_the_words(site, kind):
    assert train(site, "--kind", kind, "--epochs=3")["kind"] == kind
    table = write(site, "test.tsv", samples.labelled_texts(60, seed=2))
    assert site.query("weakness", "eval", table, "--model=model")[0]["top1"] > 0.95
    (result,) = predict(site, "The panel has a STACK overflow")
    best = result["cwes"][0]
    assert (best["id"], best["name"]) == ("CWE-787", "Out-of-bounds Write")  # CWE-121, in the view
    assert {"STACK", "overflow"} & set(best["words"])
    chances = [guess["p"] for guess in result["cwes"]]
    assert chances == sorted(chances, reverse=True)
    assert sum(chances) == pytest.approx(1, abs=0.001)


def test_it_falls_back_to_a_parent_and_then_abstains(site):
    rows = samples.labelled_texts(300)
    for index, row in enumerate(samples.labelled_texts(300, seed=3)):
        filler = " ".join(w for w in row["description"].split() if w in samples.FILLER)
        rows.append({"description": f"{filler} unescaped input", "cwe": f"CWE-{78 + index % 2}"})
    train(site, "--kind=linear", rows=rows)
    texts = "reflected script\r\nunescaped input\n\nzzz qqq"
    sure, torn, empty, foreign = predict(site, texts, "--confidence=0.85")
    assert (sure["verdict"], sure["answer"]["id"]) == ("class", "CWE-79")
    assert (torn["verdict"], torn["answer"]["id"]) == ("parent", "CWE-74")
    assert (empty["verdict"], empty["answer"], len(empty["cwes"])) == ("abstain", None, 3)
    assert foreign["verdict"] == "abstain"


@pytest.mark.parametrize("kind", ["linear", "bilstm"])
def test_several_labels(site, kind):
    rows = samples.labelled_texts(400, labels=2)
    train(site, "--multi-label", "--kind", kind, "--epochs=5", rows=rows)
    (result,) = predict(site, "the device request stack overflow remote user command injection")
    assert {label["id"] for label in result["labels"]} == {"CWE-787", "CWE-78"}
    table = write(site, "test.tsv", samples.labelled_texts(60, seed=2, labels=2))
    assert site.query("weakness", "eval", table, "--model=model")[0]["micro_f1"] > 0.9


def test_rare_classes_are_grouped_or_dropped(site):
    rows = [row for row in samples.labelled_texts(200) if row["cwe"] == "CWE-121"]
    rows += [{"description": "long name smashes it", "cwe": "CWE-119"}] * 10
    rows += [{"description": f"unescaped input {n}", "cwe": f"CWE-{78 + n % 2}"} for n in range(12)]
    options = ["--kind=linear", "--min-texts=10"]
    assert train(site, *options, rows=rows)["left_out"] == 0
    assert predict(site, "unescaped input")[0]["cwes"][0]["id"] == "CWE-74"
    assert train(site, *options, "--rare=drop", rows=rows)["left_out"] == 12
    train(site, *options, "--classes=all", rows=rows)
    assert predict(site, "stack overflow")[0]["cwes"][0]["id"] == "CWE-121"


def test_every_form_of_input_gives_the_same_model(site):
    rows = samples.labelled_texts(90)
    rows[0]["description"] = '"An unclosed quotation, then ' + rows[0]["description"]
    write(site, "plain.tsv", rows)
    with gzip.open(site.work / "saved.gz", "wt", encoding="utf-8-sig", newline="") as out:
        cells = [[row["cwe"].removeprefix("CWE-"), row["description"]] for row in rows]
        csv.writer(out, delimiter=";").writerows([["CWE ID", "Description"], *cells, ["n/a", "x"]])
    records = [samples.nvd_record(0, r["description"], r["cwe"], id="", published="") for r in rows]
    (site.work / "nvd.json").write_text(samples.nvd_page(*records))
    models = set()
    for name in ("plain.tsv", "saved.gz", "nvd.json"):
        site.run("weakness", "train", name, "--kind=linear", "--out=model")
        models.add((site.work / "model").read_bytes())
    assert len(models) == 1


def test_given_word_vectors_are_used(site):
    (site.work / "vectors").write_text("2 3\nstack 1 0 0\nscript 0 1 0\n")
    train(site, "--kind=bilstm", "--epochs=1")
    learnt = (site.work / "model").stat().st_size
    train(site, "--kind=bilstm", "--epochs=1", "--vectors=vectors")
    assert (site.work / "model").stat().st_size < 0.6 * learnt  # 3 wide instead of 64


def test_a_grouped_split_does_not_test_on_copies(site):
    """Labels that only memory can give: a random split remembers them, a grouped one cannot."""
    rows = [{"description": f"x{n}y", "cwe": f"CWE-{78 + n % 2}"} for n in range(60)] * 6
    command = ["weakness", "eval", write(site, "t.tsv", rows), "--folds=5", "--kind=linear"]
    assert site.query(*command, "--split=random")[0]["top1"] > 0.95
    assert site.query(*command, "--split=grouped")[0]["top1"] < 0.65


def test_bad_input(site):
    train(site, "--kind=linear")
    model = (site.work / "model").read_bytes()
    (site.work / "short").write_bytes(model[:-3])
    (site.work / "newer").write_bytes(model[:8] + b"\x09" + model[9:])
    write(site, "one.tsv", [{"description": "a flaw", "cwe": "CWE-79"}] * 9)
    for command, message in [
        ("predict --model short", "damaged or cut short"),
        ("predict --model newer", "is in format 9"),
        ("predict --model train.tsv", "is not a weakness model"),
        ("predict", "ferrule weakness train"),
        ("train", "ferrule data sync"),
        ("train one.tsv --out m", "a model needs 2"),
        ("train train.tsv --out train.tsv", "is an input"),
        ("train train.tsv --out m --cwe one.tsv", "holds no CWE catalogue"),
        ("train train.tsv --out m --kind forest", "ensemble"),
    ]:
        assert message in site.run("weakness", *command.split(), status=2).stderr


@needs_data
def test_the_linear_model_on_the_papers_table(site):
    (figures,) = site.query("weakness", "eval", IOT, "--folds=3", "--kind=linear", "--min-texts=1")
    assert figures["top1"] >= 0.61


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr("rig.deployment.PATIENCE", 1800)


@needs_data
@pytest.mark.slow
@pytest.mark.usefixtures("patient")
@pytest.mark.parametrize(("split", "least"), [("random", 0.67), ("grouped", 0.61)])
def test_figures_on_the_papers_table(site, split, least):
    options = ["--folds=10", "--split", split, "--min-texts=1"]
    (figures,) = site.query("weakness", "eval", IOT, *options)
    print(figures)
    assert figures["top1"] >= least


def train_and_score(site, taught, *tested):
    table = tables.write(site.work / "train.tsv", taught)
    print(site.query("weakness", "train", table, "--cwe", tables.CATALOGUE, "--out=model"))
    for rows in tested:
        table = tables.write(site.work / "test.tsv", rows)
        (figures,) = site.query("weakness", "eval", table, "--model=model")
        print(figures)
        yield figures


@needs_data
@pytest.mark.slow
@pytest.mark.usefixtures("patient")
def test_figures_on_nvd_2023(site):
    tested = tables.nvd_2023()
    hardware = [row for row in tested if tables.is_hardware(row)]
    whole, devices = train_and_score(site, tables.before_2023(), tested, hardware)
    assert whole["top1"] >= 0.72
    assert whole["top3"] >= 0.86
    assert whole["calibration_error"] <= 0.05
    assert devices["top1"] >= 0.54


@needs_data
@pytest.mark.slow
@pytest.mark.usefixtures("patient")
def test_figures_two_years_on(site):
    (figures,) = train_and_score(site, tables.ids_to_2023(), tables.cna_from_2025())
    assert figures["top1"] >= 0.67
