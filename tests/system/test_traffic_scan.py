"""`ferrule traffic`: the reader against tshark, and the detector against the simulator's labels."""

import json
import random
import statistics
import string
import subprocess
from collections import Counter

import pytest

from rig.process import SHARED_DATA
from rig.traffic import DAY, EXAMPLES, honest_day, labels, scan, simulate, tshark

TYPES = [
    "-",
    "CONNECT",
    "CONNACK",
    "PUBLISH",
    "PUBACK",
    "PUBREC",
    "PUBREL",
    "PUBCOMP",
    "SUBSCRIBE",
    "SUBACK",
    "UNSUBSCRIBE",
    "UNSUBACK",
    "PINGREQ",
    "PINGRESP",
    "DISCONNECT",
    "AUTH",
]
RUNS = [4, pytest.param(100, marks=pytest.mark.slow)]
needs_data = pytest.mark.skipif(not SHARED_DATA.exists(), reason="the public data is not here")


def tshark_packets(capture):
    options = ["-d", "tcp.port==17501,mqtt", "-Y", "mqtt", "-T", "json", "--no-duplicate-keys"]
    for frame in json.loads("".join(tshark(capture, *options))):
        layers = frame["_source"]["layers"]
        for packet in layers["mqtt"] if isinstance(layers["mqtt"], list) else [layers["mqtt"]]:
            flags = packet["mqtt.hdrflags_tree"]
            found = {
                "frame": int(layers["frame"]["frame.number"]),
                "time_us": int(layers["frame"]["frame.time_epoch"].replace(".", "")) // 1000,
                "type": TYPES[int(flags["mqtt.msgtype"])],
                "id": int(packet.get("mqtt.msgid", 0)),
            }
            if found["type"] == "PUBLISH":
                found |= {
                    "topic": packet["mqtt.topic"],
                    "qos": int(flags["mqtt.qos"]),
                    "retain": flags["mqtt.retain"] in ("1", "True"),
                    "size": (len(packet["mqtt.msg"]) + 1) // 3,
                }
            yield found


@needs_data
def test_the_reader_agrees_with_tshark_on_every_public_capture(site):
    captures = sorted((SHARED_DATA / "pcap").glob("*.pcap"))
    assert len(captures) >= 10
    for capture in captures:
        expected, ours = list(tshark_packets(capture)), site.query("traffic", "list", capture)
        assert expected, capture
        assert len(ours) == len(expected), capture
        for our, their in zip(ours, expected, strict=True):
            assert {key: our[key] for key in their} == their, capture
        assert scan(site, capture) == []


def test_damaged_captures_give_their_readable_part_and_say_so(site):
    simulate(site, EXAMPLES / "covert.yaml", "--offline")
    whole = site.work / "sim-run/traffic.pcap"
    (site.work / "cut.pcap").write_bytes(whole.read_bytes()[:-5000])
    done = site.run("traffic", "scan", "cut.pcap", "--json", status=1)
    assert "truncated" in done.stderr
    assert json.loads(done.stdout.splitlines()[-1])["summary"]["truncated"]
    assert len(scan(site, "cut.pcap")) == 3

    # As pcapng, begun after the clients connected, and with only the start of each frame.
    edit = ["editcap", "-F", "pcapng", "-s", "90", whole, site.work / "late.pcapng", "1-200"]
    subprocess.run(edit, check=True)
    assert "not captured" in site.run("traffic", "scan", "late.pcapng", status=1).stderr
    assert [incident["kind"] for incident in scan(site, "late.pcapng")] == ["case-channel"] * 3

    # From beside a subscriber, only deliveries are seen.
    tshark(whole, "-Y", "tcp.srcport == 1883", "-w", str(site.work / "deliveries.pcap"))
    assert [incident["senders"] for incident in scan(site, "deliveries.pcap")] == [[]] * 3

    assert "not a pcap" in site.run("traffic", "scan", "sim-run/labels.csv", status=2).stderr


def test_what_cannot_be_read_is_never_called_clean(site):
    simulate(site, [{"topic": "a", "duration": 9}], "--offline")
    alias = "10 0e 00 04 4d 51 54 54 05 02 00 00 00 00 01 7a 30 06 00 00 03 23 00 01"
    for frame, options, complaint in (
        ("00 00 88 be", ["-i", "47"], "ERSPAN"),
        (alias, ["-T", "40000,1883"], "1 message(s) have only a topic alias"),
        ("00", ["-l", "101"], "a file of its own"),
    ):
        (site.work / "odd.txt").write_text(f"0000 {frame}\n")
        for argv in (
            ["text2pcap", "-q", *options, "odd.txt", "odd.pcap"],
            ["mergecap", "-I", "none", "-w", "both.pcapng", "sim-run/traffic.pcap", "odd.pcap"],
        ):
            subprocess.run(argv, cwd=site.work, check=True)
        done = site.run("traffic", "scan", "both.pcapng", "--json", status=None)
        assert complaint in done.stderr
        assert '"clean"' not in done.stdout


def test_deliveries_still_count_when_their_subscriber_comes_back_under_another_id(site):
    for name, shift in (("first", 0), ("second", 60)):
        rows = [{"topic": "a"}, {"name": name, "role": "subscriber", "topic": "a"}]
        simulate(site, rows, "--offline", "--seconds", 30)
        argv = ["editcap", "-t", str(shift), "sim-run/traffic.pcap", f"{name}.pcap"]
        subprocess.run(argv, cwd=site.work, check=True)
    argv = ["mergecap", "-F", "pcap", "-w", "both.pcap", "first.pcap", "second.pcap"]
    subprocess.run(argv, cwd=site.work, check=True)
    tshark(
        site.work / "both.pcap", "-Y", "ip.addr == 198.18.0.3", "-w", str(site.work / "own.pcap")
    )
    assert site.query("traffic", "scan", "own.pcap")[-1]["summary"]["messages"] == 60


def test_tls_is_named_as_unreadable(site):
    (site.work / "hello.txt").write_text("0000 16 03 01 00 04 01 00 00 00\n")
    subprocess.run(
        ["text2pcap", "-T", "40000,8884", "hello.txt", "tls.pcap"], cwd=site.work, check=True
    )
    assert "TLS is unreadable" in site.run("traffic", "scan", "tls.pcap", status=2).stderr


def test_a_counterfeit_topic_is_named_and_an_added_device_is_not(site):
    parts = ("temperature", "pressure", "state", "current")
    rows = [{"topic": f"hall/press/{{n}}/{part}", "count": 4} for part in parts]
    rows += [{"topic": f"hall/press/17/{part}", "start": 20} for part in parts]
    rows += [{"topic": "hall/press/2/Pressure", "name": "intruder", "start": 30, "duration": 1}]
    simulate(site, rows, "--offline", "--seconds", 40)
    [incident] = scan(site)
    assert (incident["kind"], incident["senders"]) == ("counterfeit-topic", ["sim-intruder"])
    assert "nearest known: hall/press/2/pressure; cosine" in incident["reason"]


def test_names_can_be_held_to_other_tests_and_synonyms_excused(site):
    places, parts = (
        ("press", "oven", "mixer", "tank"),
        ("temperature", "pressure", "state", "current"),
    )
    rows = [{"topic": f"hall/{place}/{part}"} for place in places for part in parts]
    rows += [{"topic": "hall/oven/tmprtr", "start": 20}, {"topic": "Werk7/Zuluft", "start": 30}]
    simulate(site, rows, "--offline", "--seconds", 40)
    (site.work / "words.txt").write_text("3 2\ntemperature 1 0\ntmprtr 0.9 0.1\npressure 0 1\n")

    def reported(*options):
        lines = site.query("traffic", "scan", "sim-run/traffic.pcap", *options, status=None)
        return [incident["topic"] for incident in lines[:-1]]

    assert reported("--names", "suspect") == ["hall/oven/tmprtr", "Werk7/Zuluft"]
    assert reported("--names", "suspect", "--word2vec", "words.txt") == ["Werk7/Zuluft"]
    assert reported("--names", "cosine") == ["Werk7/Zuluft"]
    assert reported("--names", "none") == []


def plant(chance):
    """Honest traffic, with siblings of the topics that the attacks use."""
    return [
        {"topic": "hall/press/{n}/force", "count": 20, "interval": chance.uniform(1, 5)},
        {"topic": "hall/tank/level_{n}0", "count": 6, "timing": "exponential", "interval": 3},
        {"topic": "hall/camera", "size": "5000-9000", "timing": "normal", "interval": 5},
    ]


@pytest.mark.parametrize("runs", RUNS)
@pytest.mark.parametrize(("channel", "most_bits"), [("case", 32), ("suffix", 32), ("timing", 160)])
def test_channels_are_caught_early_with_their_bit_rate(site, channel, most_bits, runs):
    needed = []
    for seed in range(runs):
        chance = random.Random(seed)
        interval = chance.choice([0.05, 0.25, 1, 4])
        jitter = chance.uniform(0, 0.04 if channel == "timing" else 0.2)
        covert = {
            "role": "covert",
            "channel": channel,
            "topic": "hall/tank/level",
            "message": "".join(chance.choices(string.ascii_letters + string.digits, k=24)),
            "timing": "normal",
            "interval": interval,
            "spread": f"{interval * jitter:.6f}",
            "qos": seed % 3,
            "start": 20,
        }
        options = ["--offline", "--seed", seed, "--seconds", 20 + 1.7 * most_bits * interval]
        simulate(site, [*plant(chance), covert], *options)
        sent = [float(row["time"]) for row in labels(site) if row["bit"]]
        found = [incident for incident in scan(site) if incident["kind"] != "counterfeit-topic"]
        assert [incident["kind"] for incident in found] in ([], [f"{channel}-channel"])
        for incident in found:
            needed.append(sum(time * 1000 < incident["opened_ms"] + 1 for time in sent))
            assert incident["senders"] == ["sim-covert4"]
            true_rate = (len(sent) - 1) / (sent[-1] - sent[0])
            assert incident["bit_rate"] == pytest.approx(true_rate, rel=0.2)
    in_time = sum(bits <= most_bits for bits in needed)
    print(f"{channel}: {in_time} of {runs}; median {statistics.median(needed)}, most {max(needed)}")
    assert in_time >= 0.99 * runs


@pytest.mark.parametrize("runs", RUNS)
@pytest.mark.parametrize("measure", ["rate", "size", "new-topics"])
def test_floods_are_caught_within_two_seconds(site, measure, runs):
    delays = []
    for seed in range(runs):
        chance = random.Random(seed)
        count = chance.choice([1, 10, 100, 500])
        rate, size, topics = {
            "rate": (
                chance.choice([500, 2000]),
                64,
                ["hall/x", "hall/x/{n}", "hall/press/1/force"],
            ),
            "size": (chance.choice([10, 20]), 100_000, ["hall/x", "hall/camera"]),
            "new-topics": (
                chance.choice([200, 1000]),
                20,
                ["hall/x/{n}/{i}", "hall/{n}-{i}/force"],
            ),
        }[measure]
        count, start = min(count, rate // 10), round(chance.uniform(10, 30), 2)
        flood = {"role": "flood", "topic": chance.choice(topics), "count": count, "size": size}
        flood |= {"interval": count / rate, "timing": chance.choice(["periodic", "exponential"])}
        flood |= {"start": start, "duration": 2.5, "qos": seed % 3}
        options = ["--offline", "--seed", seed, "--seconds", 35]
        outcome = simulate(site, [*plant(chance), flood], *options)
        [incident] = [found for found in scan(site) if found["kind"] != "counterfeit-topic"]
        delays.append((incident["opened_ms"] - outcome["started_ms"]) / 1000 - start)
        assert (incident["kind"], incident["measure"]) == ("flood", measure)
        attack = [row for row in labels(site) if row["label"] == "flood"]
        assert incident["topics"][0] in {row["topic"] for row in attack}
        assert incident["senders"][0] in {row["client"] for row in attack}
    print(f"{measure}: median {statistics.median(delays):.2f} s, most {max(delays):.2f} s")
    assert max(delays) <= 2


@needs_data
@pytest.mark.parametrize(
    ("name", "seeds"),
    [
        ("home-assistant", 1),
        *(
            pytest.param(name, 5, marks=pytest.mark.slow)
            for name in ("home-assistant", "shelly", "victron")
        ),
    ],
)
def test_an_honest_day_raises_at_most_one_incident(site, name, seeds):
    topics = (SHARED_DATA / f"mqtt-topics/{name}.txt").read_text().splitlines()
    for seed in range(seeds):
        options = ["--offline", "--seed", seed, "--seconds", DAY]
        outcome = simulate(site, honest_day(topics, seed), *options)
        found = [incident["reason"] for incident in scan(site)]
        print(f"{name}, seed {seed}: {outcome['published']} messages, {found}")
        assert len(found) <= 1


@needs_data
@pytest.mark.slow
@pytest.mark.parametrize("name", ["home-assistant", "shelly", "victron"])
def test_a_stream_of_counterfeit_names_is_reported(site, name):
    """Also counts the false incidents when a fifth of the real names come late."""
    path = SHARED_DATA / f"mqtt-topics/{name}.txt"
    real = sorted(path.read_text().splitlines())
    (site.work / "forged.txt").write_text(site.run("sim", "topics", path).stdout)
    forged = site.query("topics", "check", "forged.txt", "--known", path, status=1)

    def is_reported(known, new):
        rows = [{"topic": topic, "duration": 45, "interval": 15} for topic in known]
        rows += [{"topic": t, "start": 100 + 20 * n, "duration": 1} for n, t in enumerate(new)]
        simulate(site, rows, "--offline")
        return any(incident["kind"] == "counterfeit-topic" for incident in scan(site))

    reported, late = Counter(), len(real) // 5
    for seed in range(20):
        chance = random.Random(seed)
        mixed, start = chance.sample(real, len(real)), chance.randrange(len(real) - late)
        names = [row["topic"] for row in chance.sample(forged, len(forged))]
        subtle = {row["topic"] for row in forged if not row["certain"]}
        reported["any"] += is_reported(real, names[:20])
        reported["subtle"] += is_reported(real, [t for t in names if t in subtle][:20])
        reported["scattered"] += is_reported(mixed[late:], mixed[:late])
        reported["branches"] += is_reported(
            real[:start] + real[start + late :], real[start:][:late]
        )
    print(f"{name}, of 20: {dict(reported)}")
    assert reported["any"] >= 19
