"""`ferrule sim`, against Mosquitto and offline, with tshark and mosquitto_sub as witnesses."""

import json
import signal
import statistics
import subprocess
from collections import Counter
from itertools import pairwise

import pytest

from rig.plain import heard, mosquitto_sub
from rig.process import until
from rig.traffic import EXAMPLES, labels, scan, simulate, tshark, write_scenario

CHECKSUMS = ["-o", "ip.check_checksum:TRUE", "-o", "tcp.check_checksum:TRUE"]
COMPLAINTS = "_ws.malformed || _ws.expert.severity >= warning || tcp.analysis.flags"


@pytest.fixture
def broker(site):
    port = site.ports.take()
    site.mosquitto(port)
    return port


def url(port):
    return f"mqtt://127.0.0.1:{port}"


def assert_tshark_agrees(site):
    """It has no complaint, and finds each labelled message in the frame that the label names."""
    capture = site.work / "sim-run/traffic.pcap"
    fields = ["-e", "frame.number", "-e", "mqtt.topic", "-e", "mqtt.qos", "-e", "_ws.expert"]
    wanted = f"(mqtt.msgtype == 3 && tcp.dstport == 1883) || {COMPLAINTS}"
    found = tshark(capture, *CHECKSUMS, "-Y", wanted, "-T", "fields", *fields)
    assert found == ["{frame}\t{topic}\t{qos}\t".format(**row) for row in labels(site)]


def gaps(rows, topic):
    return [b - a for a, b in pairwise(float(row["time"]) for row in rows if row["topic"] == topic)]


def test_a_real_broker_carries_what_the_labels_say(site, broker):
    witness = mosquitto_sub(site, broker, "a/#")
    rows = [
        {"topic": f"a/{qos}/{{n}}", "qos": qos, "count": 3, "interval": "50ms"} for qos in range(3)
    ]
    rows += [
        {"topic": "big", "size": "50000-90000", "qos": 1, "interval": 0.25},
        {"role": "subscriber", "topic": "#", "qos": 2},
        {
            "role": "covert",
            "channel": "case",
            "topic": "a/x/öl",
            "message": "hé",
            "interval": "20ms",
        },
        {
            "role": "covert",
            "channel": "suffix",
            "topic": "a/y",
            "message": "ok",
            "interval": "20ms",
        },
    ]
    outcome = simulate(site, rows, "--broker", url(broker), "--seconds", 1)
    sent = labels(site)
    assert outcome["published"] == len(sent) == 9 * 20 + 4 + 24 + 16
    assert outcome["acknowledged"] == 6 * 20 + 4
    assert outcome["delivered"] == len(sent) + 24 + 16
    assert [channel["decoded"] for channel in outcome["channels"]] == ["hé", "ok"]
    assert (
        0 < outcome["latency_ms"]["delivery"]["median"] <= outcome["latency_ms"]["delivery"]["most"]
    )
    expected = Counter(row["topic"] for row in sent if row["topic"] != "big")
    until(lambda: Counter(line.split()[0] for line in heard(witness)) == expected)
    assert_tshark_agrees(site)
    assert (site.work / "sim-run/report.html").read_text().count("<svg") == 4


def test_the_papers_covert_experiment(site):
    outcome = simulate(site, EXAMPLES / "covert.yaml", "--offline")
    assert outcome["clients"] == 10 + 3 + 3
    assert [channel["decoded"] for channel in outcome["channels"]] == ["key", "pin", "pwd"]
    assert_tshark_agrees(site)
    found = scan(site)
    assert sorted(incident["senders"] for incident in found) == [
        [f"sim-leak-qos{n}"] for n in range(3)
    ]
    assert [incident["bit_rate"] for incident in found] == pytest.approx([0.25] * 3)


@pytest.mark.slow
@pytest.mark.parametrize("example", ["flood.yaml", "covert.yaml"])
def test_the_papers_experiments_against_mosquitto(site, broker, example):
    outcome = simulate(site, EXAMPLES / example, "--broker", url(broker))
    print(outcome)
    assert_tshark_agrees(site)
    kinds = [incident["kind"] for incident in scan(site)]
    if example == "flood.yaml":
        assert Counter(row["label"] for row in labels(site)) == {"flood": 100_000, "normal": 8}
        assert (outcome["clients"], outcome["acknowledged"], kinds) == (502, 100_008, ["flood"])
    else:
        assert [channel["decoded"] for channel in outcome["channels"]] == ["key", "pin", "pwd"]
        assert kinds == ["case-channel"] * 3


def test_a_seed_repeats_a_run_exactly(site):
    def capture(*options):
        simulate(site, EXAMPLES / "line.csv", "--offline", "--seconds", 20, *options)
        return (site.work / "sim-run/traffic.pcap").read_bytes()

    assert capture() == capture("--seed", 1) != capture("--seed", 2)


def test_each_timing_has_its_distribution(site):
    deviations = {"periodic": 0, "uniform": 3**-0.5, "exponential": 1, "normal": 0.1}
    rows = [{"topic": timing, "timing": timing, "size": "10-20"} for timing in deviations]
    simulate(site, rows, "--offline", "--seconds", 3000)
    sent = labels(site)
    for timing, deviation in deviations.items():
        assert statistics.mean(gaps(sent, timing)) == pytest.approx(1, rel=0.06)
        assert statistics.stdev(gaps(sent, timing)) == pytest.approx(deviation, rel=0.08, abs=1e-5)
    assert {int(row["size"]) for row in sent} == set(range(10, 21))


def test_a_capture_is_replayed_and_imitated(site, broker):
    rows = [
        {"topic": "steady", "interval": 1, "qos": 1, "retain": "true"},
        {"topic": "random", "timing": "exponential", "interval": 0.5, "size": "50-52"},
        {"role": "subscriber", "topic": "steady"},
    ]
    simulate(site, rows, "--offline", "--seconds", 200, "--out", "first")
    original = labels(site, "first")

    live = ["--broker", url(broker), "--speed", 400]
    outcome = site.query("sim", "replay", "first/traffic.pcap", *live)[0]
    assert outcome["delivered"] == 200
    assert sorted((row["topic"], row["size"], row["qos"]) for row in labels(site)) == sorted(
        (row["topic"], row["size"], row["qos"]) for row in original
    )
    assert not any(p.get("retain") for p in site.query("traffic", "list", "sim-run/traffic.pcap"))
    site.run("sim", "replay", "first/traffic.pcap", "--offline")
    assert gaps(labels(site), "random") == pytest.approx(gaps(original, "random"), abs=1e-5)

    site.run("sim", "empirical", "first/traffic.pcap", "--offline", "--seconds", 1000)
    imitation = labels(site)
    assert statistics.median(gaps(imitation, "steady")) == pytest.approx(1)
    for measure in (statistics.mean, statistics.stdev):
        drawn, seen = gaps(imitation, "random"), gaps(original, "random")
        assert measure(drawn) == pytest.approx(measure(seen), rel=0.1)
    assert {row["size"] for row in imitation} == {row["size"] for row in original}


def test_sealed_messages_open_at_a_member_and_the_default_is_the_deployment(plant):
    plant.group("g")
    identity = plant.member("sensor", "g", "p")
    reader = plant.sub(plant.member("reader", "g", "s"), "g/#", "-C", 20)
    row = {"topic": "g/{n}", "count": 2, "interval": 0.1, "qos": 1, "identity": identity.name}
    assert simulate(plant, [row], "--seconds", 1)["broker"] == url(plant.port)
    assert reader.wait() == 0
    assert len({json.loads(line)["id"] for line in reader.lines}) == 20
    capture = (plant.work / "sim-run/traffic.pcap").read_bytes()
    assert b'"value"' not in capture
    assert plant.password("broker-member").encode() not in capture

    path = write_scenario(plant.work / "other.csv", [row | {"topic": "elsewhere"}])
    assert "elsewhere" in plant.run("sim", path, status=2).stderr
    assert "--username" in plant.run("sim", path, "--username", "nobody", status=2).stderr


def test_tls_is_verified(site):
    port, key, certificate = site.ports.take(), site.work / "key.pem", site.work / "cert.pem"
    request = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True)
    site.mosquitto(port, f"certfile {certificate}", f"keyfile {key}")
    rows = [
        {"topic": "t", "qos": 2, "size": 40000, "interval": 0.1},
        {"role": "subscriber", "topic": "t"},
    ]
    options = ["--broker", f"mqtts://127.0.0.1:{port}", "--seconds", 0.5]
    assert simulate(site, rows, *options, "--cafile", certificate)["acknowledged"] == 5
    assert "certificate" in site.run("sim", "scenario.csv", *options, status=3).stderr


def test_a_run_that_is_cut_short_still_has_its_files(site):
    port = site.ports.take()
    broker = site.mosquitto(port)
    witness = mosquitto_sub(site, port, "#")
    for topic, status in (("stopped", 0), ("abandoned", 3)):
        path = write_scenario(site.work / "long.csv", [{"topic": topic, "interval": 0.05}])
        run = site.spawn("ferrule", "sim", path, "--broker", url(port), "--seconds", "1h", "--json")
        witness.expect(f"> {topic}")
        (broker.child if status else run.child).send_signal(signal.SIGTERM)
        assert run.wait() == status
        outcome = json.loads(run.out)
        assert (outcome["complete"], outcome["published"]) == (False, len(labels(site)))


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("s.csv", "topic,qos\na,1\n\nb,3\n", 's.csv, row 4: qos is "3"'),
        ("s.csv", "topic,interval\na,1\nb,0\n", "row 3: interval"),
        ("s.csv", 'topic,interval\na,"1,500"\n', "row 2: interval"),
        ("s.csv", "topic,intreval\na,1\n", '"intreval"'),
        ("s.csv", "topic,count\na/#,1\n", "row 2: topic"),
        ("s.csv", "topic,role\na/b,covert\n", "row 2: message is missing"),
        ("s.csv", "topic,count\na,60000\nb,60000\n", "row 3: count"),
        ("s.csv", "topic,interval\na,0.001ms\nb,0.001ms\n", "at most 1e8"),
        ("s.yaml", "devices:\n- topic: a\n- {topic: b, role: pump}\n", "row 2 of devices: role"),
        ("s.yaml", "broker: mqtt://127.0.0.1\ndevices:\n- topic: a\n", "s.yaml:1: broker"),
        ("s.yaml", "duration: 8d\ndevices:\n- topic: a\n", "up to 7d"),
    ],
)
def test_a_bad_scenario_names_its_row(site, name, text, complaint):
    (site.work / name).write_text(text)
    assert complaint in site.run("sim", "run", name, "--offline", status=2).stderr


def test_a_scenario_from_a_spreadsheet_and_text_that_stays_text(site):
    text = "\ufeffName;Topic;Interval;QoS\r\n<b>;=A1;0,5;1,0\r\n;;;\r\n"
    (site.work / "s.csv").write_text(text, newline="")
    assert simulate(site, site.work / "s.csv", "--offline")["acknowledged"] == 120
    assert labels(site)[0]["topic"] == "'=A1"
