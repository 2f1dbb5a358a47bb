"""The limits of `ferrule sim`, `topics` and `traffic`, and hostile names in what they print."""

import csv
import json
import struct

import pytest

from rig import bert
from rig.limits import capped

MIB = 1 << 20
KNOWN = "".join(f"hall/{machine}/{part}\n" for machine in "abcd" for part in ("in", "out", "on"))
SIM = ["sim", "run", "--offline", "--no-capture", "--seconds", "1"]
CHECK = ["topics", "check", "-t", "hall/a/in", "--known"]
VECTORS = [*CHECK, "known.txt", "--word2vec"]


def ferrule(folder, *argv, **caps):
    return capped("ferrule", *argv, cwd=folder, **caps)


def row(**cells):
    cells = {"topic": "a"} | cells
    return f"{','.join(cells)}\n{','.join(map(str, cells.values()))}\n"


def put(path, content):
    """A number stands for that many zeros, which take no room."""
    with path.open("wb") as file:
        if isinstance(content, int):
            file.truncate(content)
        else:
            file.write(content.encode() if isinstance(content, str) else content)


# Each is a command, a file's name, its content for a size, the limit, and the complaint past it.
LIMITS = {
    "payload": (SIM, "s.csv", lambda n: row(size=n), 16 * MIB, "16777216"),
    "topic": (SIM, "s.csv", lambda n: row(topic="a" * n), 1024, "topic is"),
    "name": (SIM, "s.csv", lambda n: row(name="a" * n), 64, "up to 64"),
    "time": (SIM, "s.csv", lambda n: row(start=n), 7 * 86400, "up to 7d"),
    "message": (SIM, "s.csv", lambda n: row(role="covert", message="m" * n), 1024, "1024 bytes"),
    "known name": (CHECK, "k.txt", lambda n: KNOWN + "a" * n, 1024, "limit of 1024"),
    "vector": (VECTORS, "v.txt", lambda n: "word" + " 1" * n, 4096, "4096 numbers"),
}
PAST = {
    "scenario": (SIM, "s.csv", lambda: 16 * MIB + 1, "larger than the limit"),
    "nesting": (SIM, "s.yaml", lambda: "devices: " + "[" * 100_000, "s.yaml"),
    "clients": (SIM, "s.csv", lambda: row(count=100_001), "100000"),
    "bytes": (SIM, "s.csv", lambda: row(count=6000, size=16 * MIB), "at most 1e11"),
    "matching": (
        SIM,
        "s.csv",
        lambda: "role,topic,count,interval\nsubscriber,b,1001,\nsensor,a,10,0.001ms\n",
        "at most 1e10",
    ),
    "list": (CHECK, "k.txt", lambda: 128 * MIB + 1, "larger than the limit"),
    "line": (CHECK, "k.txt", lambda: "a" * 65536, "longer than any topic"),
    "names": (CHECK, "k.txt", lambda: "\n".join(map(str, range(1_000_001))), "over 1000000"),
    "vector count": (VECTORS, "v.txt", lambda: "4000000000 4096\n", "cut short"),
    "frame": (
        ["traffic", "scan"],
        "c.pcap",
        lambda: capture([]) + struct.pack("<4I", 0, 0, 1 << 31, 1 << 31),
        "damaged at frame 1",
    ),
}


@pytest.mark.parametrize(("argv", "name", "content", "most", "why"), LIMITS.values(), ids=LIMITS)
def test_the_limit_is_met_and_one_more_is_refused(tmp_path, argv, name, content, most, why):
    put(tmp_path / "known.txt", KNOWN)
    put(tmp_path / name, content(most))
    assert ferrule(tmp_path, *argv, name).returncode == 0
    put(tmp_path / name, content(most + 1))
    done = ferrule(tmp_path, *argv, name)
    assert (done.returncode, why in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(("argv", "name", "content", "why"), PAST.values(), ids=PAST)
def test_what_is_past_a_limit_is_refused(tmp_path, argv, name, content, why):
    put(tmp_path / "known.txt", KNOWN)
    put(tmp_path / name, content())
    done = ferrule(tmp_path, *argv, name, megabytes=768)
    assert (done.returncode, why in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        ("config.json", MIB + 1, "larger than the limit"),
        ("config.json", "[" * 100_000, "depth"),
        ("vocab.txt", 16 * MIB + 1, "larger than the limit"),
        ("model.safetensors", struct.pack("<Q", MIB + 1) + b"{}".ljust(MIB + 1), "up to 1 MiB"),
    ],
    ids=["settings", "nesting", "vocabulary", "header"],
)
def test_a_model_past_a_limit_is_refused(tmp_path, name, content, why):
    put(tmp_path / "known.txt", KNOWN)
    put(bert.write(tmp_path / "model", bert.random_weights()) / name, content)
    done = ferrule(tmp_path, "topics", "inspect", "known.txt", "--model", "model")
    assert (done.returncode, why in done.stderr) == (2, True), done.stderr


def capture(segments):
    """Raw IP, from each segment's second, client, broker, sequence number and data."""
    parts = [struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101)]
    for second, client, broker, sequence, data in segments:
        size = 40 + len(data)
        parts.append(struct.pack("<4I", second, 0, size, size))
        parts.append(struct.pack(">HHIBBHII", 0x4500, size, 0, 64, 6, 0, client, broker))
        parts.append(struct.pack(">HHIIHHI", 40000, 1883, sequence, 0, 0x5008, 9, 0) + data)
    return b"".join(parts)


def packet(kind, body):
    assert len(body) < 128
    return bytes([kind << 4, len(body)]) + body


def sized(text):
    return struct.pack(">H", len(text)) + text


def publish(topic):
    return packet(3, sized(topic))


def test_brokers_past_the_limit_leave_the_verdict_undetermined(tmp_path):
    for count, verdict in ((64, "clean"), (65, "undetermined")):
        segments = [(9 * n, 1, 2 + b, 5 * n, publish(b"a")) for n in (0, 1) for b in range(count)]
        put(tmp_path / "c.pcap", capture(segments))
        done = ferrule(tmp_path, "traffic", "scan", "c.pcap", "--json")
        assert json.loads(done.stdout)["summary"]["verdict"] == verdict


@pytest.mark.slow
def test_connections_past_the_limit_are_dropped_and_counted(tmp_path):
    put(tmp_path / "c.pcap", capture((0, 2 + n, 1, 0, publish(b"a")) for n in range(200_001)))
    assert "1 idle connection(s)" in ferrule(tmp_path, "traffic", "scan", "c.pcap").stderr


def test_a_hole_that_never_fills_is_given_up(tmp_path):
    segments = [(0, 2, 1, 5 * n, publish(b"a")) for n in [0, *range(5000, 1, -1)]]
    put(tmp_path / "c.pcap", capture(segments))
    done = ferrule(tmp_path, "traffic", "scan", "c.pcap", "--json")
    assert json.loads(done.stdout)["summary"]["verdict"] == "undetermined"
    assert "were not captured" in done.stderr


def test_hostile_topics_and_ids_in_a_capture_stay_text(tmp_path):
    hostile = "\x1b[2J\n\u202e<b>%n|=".encode() + b"\xff"
    data = [packet(1, sized(b"MQTT") + b"\4\2\0\0" + sized(hostile))]
    data += [publish(hostile + (b"/a", b"/A")[n % 2]) for n in range(20)]
    segments = [(n, 2, 1, len(b"".join(data[:n])), one) for n, one in enumerate(data)]
    name = "c\x1b[2J.pcap"
    put(tmp_path / name, capture(segments) + b"cut")
    for command, status in (("scan", 1), ("list", 0)):
        done = ferrule(tmp_path, "traffic", command, name)
        assert (done.returncode, "<b>%n|=" in done.stdout) == (status, True)
        assert not set(done.stdout + done.stderr) & set("\x1b\u202e")
        assert "\n<b>" not in done.stdout
        lines = ferrule(tmp_path, "traffic", command, name, "--json").stdout.splitlines()
        assert hostile.decode(errors="replace") + "/a" in [
            topic
            for line in map(json.loads, lines)
            for topic in line.get("topics", [line.get("topic")])
        ]


def test_hostile_names_in_a_scenario_stay_text(tmp_path):
    name = "<img src=x>\x1b[2J.csv"
    cells = {"name": "<script>%n", "topic": '"=a,""<i>\u202e/b"', "message": "<u>\x1b"}
    put(tmp_path / name, row(**cells, role="covert", interval=0.1))
    done = ferrule(tmp_path, "sim", "run", name, "--offline")
    assert (done.returncode, "<script>%n" in done.stdout) == (0, True), done.stderr
    page = (tmp_path / "sim-run/report.html").read_text()
    for raw in ("<img", "<script", "<i>", "<u>", "\x1b", "\u202e"):
        assert raw not in page
    assert "\x1b" not in done.stdout + done.stderr
    with (tmp_path / "sim-run/labels.csv").open(newline="") as file:
        assert all(line["topic"].startswith("'=a,\"<i>") for line in csv.DictReader(file))
