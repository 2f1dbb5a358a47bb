"""`ferrule topics` and `ferrule sim topics`, as a user runs them."""

import collections
import itertools
import json
import math
import re
import zlib

import numpy as np
import pytest

from rig import bert
from rig.process import SHARED_DATA
from rig.web import Reply, WebServer

TOPICS = [
    f"works/line1/{machine}/{reading}"
    for machine in ("press", "oven", "oven-b")
    for reading in ("state", "motor/current", "motor/speed", "tank/level", "tank/state")
]
WEIGHTS = bert.random_weights()
REAL_LISTS = sorted((SHARED_DATA / "mqtt-topics").glob("*.txt"))
needs_data = pytest.mark.skipif(not REAL_LISTS, reason="the public data is absent")


def listing(path, topics):
    path.write_text("\n".join(topics) + "\n")
    return path


@pytest.fixture
def known(tmp_path):
    return listing(tmp_path / "known.txt", TOPICS)


@pytest.fixture
def model(tmp_path):
    return bert.write(tmp_path / "model", WEIGHTS)


def test_check_names_the_suspects_and_passes_the_rest(site, known):
    honest = [TOPICS[0], "works/line2/press7/state", "works/line1/mixer/state"]
    covert = ["works/line1/press/State", "works/line1/press/motor/currpeed\x1b[2J"]
    new = listing(site.work / "new.txt", honest + covert)
    rows = site.query("topics", "check", new, "--known", known, status=1)
    assert [row["topic"] for row in rows if row["suspect"]] == covert
    assert [row["verdict"] for row in rows[:4]] == ["known", "sibling", "sibling", "case-twin"]
    assert rows[3]["nearest"] == TOPICS[0]
    assert not rows[3]["cosine"]["beyond"], "the paper's test misses a case twin"
    text = site.run("topics", "check", new, "--known", known, status=1).stdout
    assert "Suspect: 2 of 5" in text
    assert "\x1b" not in text
    site.run("topics", "check", "-", "--known", known, stdin="\n".join(honest))


def test_a_list_alone_is_checked_against_itself(site):
    path = listing(site.work / "all.txt", [*TOPICS, "works/line1/oven/State"])
    rows = site.query("topics", "check", path, "--tests", "certain", status=1)
    suspects = {row["topic"]: row["nearest"] for row in rows if row["suspect"]}
    assert set(suspects) == {"works/line1/oven/State", "works/line1/oven/state"}
    assert all(row["nearest"] != row["topic"] for row in rows)


def test_lists_from_windows_can_be_joined_end_to_end(site, known):
    text = "".join(f"\ufeff{topic} \r\n\r\n" for topic in [*TOPICS[:3], TOPICS[0]])
    rows = site.run("topics", "check", "-", "--known", known, "--all", stdin=text).stdout
    assert rows.split()[:6] == [word for topic in TOPICS[:3] for word in ("known", topic)]


def test_too_few_known_topics_pass_nothing(site):
    few = listing(site.work / "few.txt", TOPICS[:3])
    done = site.run("topics", "check", "-t", "works/qzx", "--known", few, status=2)
    assert "undetermined" in done.stdout
    assert "at least 10 known topics" in done.stderr


def cosine(one, other):
    first, second = ({text[at : at + 3] for at in range(len(text) - 2)} for text in (one, other))
    return len(first & second) / math.sqrt(len(first) * len(second))


def levenshtein(one, other):
    row = list(range(len(other) + 1))
    for line, letter in enumerate(one, 1):
        above, row = row, [line]
        for at, against in enumerate(other):
            row.append(min(above[at] + (letter != against), above[at + 1] + 1, row[at] + 1))
    return row[-1]


def entropy(text):
    return -sum(
        n / len(text) * math.log2(n / len(text)) for n in collections.Counter(text).values()
    )


def compressibility(text):
    return len(zlib.compress(text.encode(), 9, -15)) / len(text)


def test_the_papers_measures_and_thresholds_follow_their_definitions(site, known):
    topic, pairs = "works/x9/Qz81-kkWmp/tank", list(itertools.combinations(TOPICS, 2))
    command = ["topics", "check", "-t", topic, "--known", known, "--percentile", 20]
    [row] = site.query(*command, "--tests", "cosine,entropy", status=1)
    expected = {
        "cosine": (max(cosine(topic, t) for t in TOPICS), [cosine(*p) for p in pairs], 20),
        "levenshtein": (levenshtein(topic, row["nearest"]), [levenshtein(*p) for p in pairs], 80),
        "entropy": (entropy(topic), list(map(entropy, TOPICS)), 80),
        "compressibility": (compressibility(topic), list(map(compressibility, TOPICS)), 80),
    }
    for name, (value, population, percentile) in expected.items():
        threshold = np.percentile(population, percentile)
        beyond = value < threshold if name == "cosine" else value > threshold
        found = (row[name]["value"], row[name]["threshold"], row[name]["beyond"])
        assert found == pytest.approx((value, threshold, beyond), abs=1e-6), name


def test_word_vectors_excuse_a_synonym(site, known):
    vectors = listing(site.work / "words.txt", ["2 2", "current 1 0.1", "amps 1 0"])
    command = ["topics", "check", "-t", "works/line1/oven/motor/amps", "--known", known]
    [row] = site.query(*command, "--word2vec", vectors)
    assert (row["verdict"], row["cosine"]["value"]) == ("synonym", 1)


@pytest.mark.parametrize("dtype", ["F32", "F16", "BF16"])
def test_the_forward_pass_agrees_with_numpy(site, dtype):
    folder = bert.write(site.work / "model", WEIGHTS, dtype)
    path = listing(site.work / "texts.txt", ["Works/Línes2/€", "a/" * bert.POSITIONS])
    rows = site.query(
        "topics", "inspect", path, "--model", folder, "--logits", "--embedding", "--mask", 2
    )
    assert " ".join(rows[0]["tokens"]) == "[CLS] works [MASK] line ##s ##2 / [UNK] [SEP]"
    assert (len(rows[1]["ids"]), rows[1]["tokens"][-1]) == (bert.POSITIONS, "[SEP]")
    for row in rows:
        states, logits = bert.forward(WEIGHTS, row["ids"])
        mean = states.mean(0)
        assert np.abs(logits - row["logits"]).max() < 1e-4
        assert np.abs(mean / np.linalg.norm(mean) - row["embedding"]).max() < 1e-5


def test_counterfeits_are_seeded_new_and_adapted(site, known, model):
    command = ["sim", "topics", known, "--model", model, "--epochs", 40, "--variants", 2]
    done = site.run(*command, "--json")
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    forged = [row["topic"] for row in rows]
    assert [row["original"] for row in rows] == [t for t in TOPICS for _ in range(2)]
    assert not set(forged) & set(TOPICS)
    assert not re.search(r"[#+\[]", "".join(forged))
    before, after = map(float, re.search(r"from (\S+) to (\S+)", done.stderr).groups())
    assert after < before / 2
    assert site.run(*command).stdout.splitlines() == forged
    assert site.run(*command, "--seed", 2).stdout.splitlines() != forged


def errors_of(rows):
    return {row["method"]: row["error"] for row in rows}


def papers_best(errors):
    return min(errors[f"cosine, {percentile}th"] for percentile in (50, 25, 20, 10))


@needs_data
def test_the_experiment_runs_on_a_real_list(site, model):
    rows = site.query("topics", "eval", SHARED_DATA / "mqtt-topics/shelly.txt", "--model", model)
    assert {row["cases"] for row in rows} == {2 * 76}
    assert errors_of(rows)["usage"] <= papers_best(errors_of(rows)) / 2


def test_a_named_model_is_downloaded_once(site, known, model):
    def answer(request):
        path = model / request.path.removeprefix("/acme/tiny/resolve/main/")
        found = path.parent == model and path.is_file()
        return Reply(path.read_bytes()) if found else Reply(status=404)

    with WebServer(answer) as hub:
        env = {"HF_ENDPOINT": hub.url, "XDG_CACHE_HOME": str(site.work / "cache"), "HF_TOKEN": "t"}
        command = ["topics", "inspect", known, "--model"]
        for _ in range(2):
            assert site.run(*command, "acme/tiny", env=env).stdout.startswith("[CLS] works /")
        assert [r.headers["Authorization"] for r in hub.requests] == ["Bearer t"] * 4
        assert "acme/none" in site.run(*command, "acme/none", env=env, status=2).stderr
        assert "not a folder" in site.run(*command, "../acme/tiny", env=env, status=2).stderr


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.safetensors", lambda data: data[:-1], "is cut short"),
        ("model.safetensors", lambda data: b"version https://git-lfs", "not a safetensors file"),
        ("model.safetensors", lambda data: data.replace(b"cls.", b"xxx."), "has no head"),
        ("config.json", lambda data: data.replace(b"24", b"32"), "has not the shape"),
        ("config.json", lambda data: b'{"model_type": "roberta"}', '"roberta"'),
        ("vocab.txt", lambda data: data + b"more\n", "more pieces than the model"),
    ],
)
def test_a_wrong_model_is_named(site, known, model, name, change, message):
    (model / name).write_bytes(change((model / name).read_bytes()))
    assert message in site.run("sim", "topics", known, "--model", model, status=2).stderr


SMALL_MODEL = "google/bert_uncased_L-2_H-128_A-2"
SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
AWKWARD = [
    "Küche/Straße/İstanbul/ΟΔΟΣ/señal №5",
    "工場/温度センサー/온도/датчик/درجة",
    "a\u200bb\u00adc\u00a0d\u2028e\x7ff\x0bg\ufffdh/e\u0301/😀/«x»—y",
    "x" * 101 + "/" + "ab" * 50,
    "$SYS/[MASK]/a^b`c~d|e",
]


@pytest.mark.slow
@pytest.mark.parametrize("name", [SMALL_MODEL, "google-bert/bert-base-cased", SENTENCE_MODEL])
def test_tokens_and_outputs_agree_with_transformers(site, name):
    torch, library = pytest.importorskip("torch"), pytest.importorskip("transformers")
    tokeniser = library.AutoTokenizer.from_pretrained(name, split_special_tokens=True)
    real = [topic for path in REAL_LISTS for topic in path.read_text().splitlines()]
    path = listing(site.work / "texts.txt", AWKWARD + TOPICS + real)
    for row in site.query("topics", "inspect", path, "--model", name):
        assert row["ids"] == tokeniser(row["topic"])["input_ids"], row["topic"]

    output = "embedding" if name == SENTENCE_MODEL else "logits"
    kind = library.AutoModel if name == SENTENCE_MODEL else library.AutoModelForMaskedLM
    reference = kind.from_pretrained(name).eval()
    listing(path, AWKWARD[:2] + TOPICS[:1] + real[::250])
    worst = 0
    for row in site.query("topics", "inspect", path, "--model", name, "--mask", 3, f"--{output}"):
        with torch.no_grad():
            expected = reference(torch.tensor([row["ids"]]))[0][0].numpy()
        if output == "embedding":
            expected = expected.mean(0) / np.linalg.norm(expected.mean(0))
        worst = max(worst, np.abs(expected - row[output]).max())
    print(f"{name}: the largest difference in the {output} is {worst:.1e}")
    assert worst < 1e-3


@pytest.mark.slow
@needs_data
@pytest.mark.parametrize("tuning", [[], ["--adapt-to-others"], ["--epochs=0"]])
def test_ours_has_at_most_half_the_papers_error(site, tuning):
    errors = errors_of(site.query("topics", "eval", *REAL_LISTS, "--model", SMALL_MODEL, *tuning))
    assert errors["usage"] <= papers_best(errors) / 2


@pytest.mark.slow
def test_a_sentence_model_excuses_a_synonym_but_not_a_garbled_word(site, known):
    topics = [f"--topic=works/line1/oven/motor/{word}" for word in ("velocity", "speedeed")]
    command = ["topics", "check", "--known", known, "--sentence-model", SENTENCE_MODEL, *topics]
    assert [row["verdict"] for row in site.query(*command, status=1)] == ["synonym", "counterfeit"]
