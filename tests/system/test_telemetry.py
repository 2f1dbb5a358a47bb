"""Sealed messages from a publisher to a subscriber, through a real Mosquitto."""

import csv
import json
import signal
import subprocess

import pytest

from rig.deployment import Deployment
from rig.outsider import Outsider
from rig.process import BIN, ROOT, SHARED_DATA, until


@pytest.fixture
def line(plant):
    """A default group, a sensor that may publish, and a client that may read."""
    plant.group("line1")
    return plant.member("sensor", "line1", "p"), plant.member("scada", "line1", "s")


def messages(subscriber):
    return [json.loads(line) for line in subscriber.lines]


def test_the_demo_shows_readings_attacks_and_alerts(site):
    events = site.query("demo", "--seconds", 2)
    texts = {
        kind: [e["text"] for e in events if e["event"] == kind]
        for kind in {e["event"] for e in events}
    }
    assert '{"temperature":' in texts["reading"][0]
    assert ["forged" in text for text in texts["refusal"]] == [True, False]
    assert "replay" in texts["refusal"][1]
    assert sorted(text.split()[1] for text in texts["alert"]) == [
        "noise",
        "offset",
        "spike",
        "stuck",
    ]
    assert {text.split()[1] for text in texts["traffic"]} >= {"case-channel", "flood"}


def test_real_readings_arrive_intact_and_their_fault_raises_an_alert(plant):
    source = SHARED_DATA / "occupancy/datatest2.txt"
    if not source.exists():
        pytest.skip("the occupancy data is not here")
    header, *rows = csv.reader(source.read_text().splitlines())
    onset = 5000
    for row in rows[onset : onset + 60]:
        row[2] = f"{float(row[2]) + 3:.4f}"
    with (plant.work / "faulty.csv").open("w", newline="") as faulty:
        csv.writer(faulty).writerows([header, *rows])

    plant.group("office", "--monitor")
    scada = plant.sub(plant.member("scada", "office", "s"), "office/#", "-C", len(rows))
    plant.run(
        "pub", "--as", plant.member("node", "office", "p"), "-t", "office/1", "--csv", "faulty.csv"
    )
    assert scada.wait() == 0
    for row, got in zip(rows, messages(scada), strict=True):
        assert got.pop("time") == row[1].replace(" ", "T") + ".000Z"
        assert got == dict(zip(header[1:], map(float, row[2:]), strict=True))

    def closed_alerts_at_the_fault():
        alerts = plant.query("alerts", status=None)
        near = [
            a for a in alerts if a["field"] == "Temperature" and 0 <= a["reading"] - onset < 100
        ]
        return near if near and near[0]["closed_ms"] else None

    [alert] = until(closed_alerts_at_the_fault, "the alert")
    assert (alert["topic"], alert["kind"], alert["reading"]) == ("office/1", "offset", onset)


def test_each_version_and_qos_carries_any_bytes(plant, line):
    sensor, scada = line
    largest = plant.work / "largest"
    largest.write_bytes(b"x" * 512 * 1024)
    for version in ("5", "311"):
        reader = plant.sub(scada, "line1/#", "-V", version, "-q", 2, "--json")
        for qos in (0, 1, 2):
            plant.pub(sensor, "line1/a", f"qos {qos} ✓", "-V", version, "-q", qos)
        for payload in (["-n"], ["-f", largest]):
            plant.run("pub", "--as", sensor, "-t", "line1/a", "-V", version, *payload)
        until(lambda reader=reader: len(reader.lines) == 5)
        assert [m["payload"] for m in messages(reader)] == [
            "qos 0 ✓",
            "qos 1 ✓",
            "qos 2 ✓",
            "",
            largest.read_text(),
        ]
        assert {m["sender"] for m in messages(reader)} == {"sensor"}
        assert reader.stop() == 0
    largest.write_bytes(b"x" * (512 * 1024 + 1))
    assert (
        "limit" in plant.run("pub", "--as", sensor, "-t", "line1/a", "-f", largest, status=2).stderr
    )


def test_members_join_through_a_broker_that_offers_only_qos_0(site):
    port = site.ports.take()
    site.mosquitto(port, "max_qos 0")
    site.up("--broker", f"mqtt://127.0.0.1:{port}").group("line1")
    reader = site.sub(site.member("scada", "line1", "s"), "line1/#")
    site.pub(site.member("sensor", "line1", "p"), "line1/a", "21.5", "-q", 0)
    reader.expect("21.5")


def test_what_a_broker_will_not_take_fails_and_holds_up_nothing(site):
    port = site.ports.take()
    site.mosquitto(port, "max_packet_size 1000", "max_qos 1", "retain_available false")
    site.up("--broker", f"mqtt://127.0.0.1:{port}")
    site.group("line1")
    reader = site.sub(site.member("scada", "line1", "s"), "line1/#")
    publish = "pub", "--as", site.member("sensor", "line1", "p"), "-t", "line1/a"
    assert "does not retain" in site.run(*publish, "-r", "-n", status=2).stderr

    tight = ["x" * 870] * 100  # each fits only if it is signed alone
    lines = "\n".join(["x" * 1000, *tight, "last"])
    refused = site.run(*publish, "-l", "-q", 2, stdin=lines, status=2)
    assert "maximum packet size" in refused.stderr
    reader.expect("last")
    assert reader.lines == [*tight, "last"]


def test_a_wildcard_spans_groups_and_shows_nothing_internal(plant, line):
    sensor, scada = line
    odd = "spBv1.0/Hall 2/DDATA/a*b>"
    plant.run(
        "group", "add", "sparkplug", "--topics", "spBv1.0/#", "--method", "update", "--monitor"
    )
    plant.allow("sensor", "sparkplug", "p")
    reader = plant.sub(scada, "#", "-v")
    plant.allow("scada", "sparkplug", "s")  # while it is running
    plant.pub(sensor, odd, "7")
    plant.pub(sensor, "line1", "8")
    reader.expect("line1 8\n")
    reader.expect(f"{odd} 7\n")
    assert len(reader.lines) == 2
    assert "gkd" not in reader.err
    until(lambda: plant.metric("anomalyd", "ferrule_anomalyd_scored_total") == 1)


def test_rights_are_separate_and_errors_give_the_fix(plant, line):
    sensor, scada = line
    refusal = plant.run("pub", "--as", scada, "-t", "line1/a", "-m", "1", status=2).stderr
    assert (
        "scada may not publish to group line1; run: ferrule member allow scada line1 --publish"
        in refusal
    )
    refusal = plant.run("sub", "--as", sensor, "-t", "line1/#", status=2).stderr
    assert "ferrule member allow sensor line1 --subscribe" in refusal
    assert (
        "no group" in plant.run("pub", "--as", sensor, "-t", "line2/a", "-m", "1", status=2).stderr
    )
    assert (
        "wildcard" in plant.run("pub", "--as", sensor, "-t", "line1/#", "-m", "1", status=2).stderr
    )
    assert "overlaps" in plant.run("group", "add", "all", "--topics", "+/a", status=2).stderr
    plant.member("small", "", "", "--shared-secret")
    assert (
        "cannot sign"
        in plant.run("member", "allow", "small", "line1", "--publish", status=2).stderr
    )
    assert "exists" in plant.run("member", "add", "other", "--out", sensor, status=2).stderr


def test_what_the_broker_alters_is_refused_with_its_reason(plant, line, outsider):
    sensor, scada = line
    reader = plant.sub(scada, "line1/#")
    plant.pub(sensor, "line1/a", "true")
    [frame] = outsider.on("line1/a", 1)
    reader.expect("true\n")
    outsider.publish("line1/a", frame)
    outsider.publish("line1/b", frame)
    outsider.publish("line1/a", frame[:25] + bytes([frame[25] ^ 1]) + frame[26:])
    outsider.publish("line1/a", frame[:30])
    outsider.publish("line1/a", b"21.5")
    outsider.publish("line1/a", frame + bytes(550_000))
    plant.pub(sensor, "line1/a", "still working")
    reader.expect("still working\n")
    assert reader.stop() == 0
    assert reader.lines == ["true", "still working"]
    for reason, count in {"replayed": 1, "forged": 2, "malformed": 2, "oversized": 1}.items():
        assert f"refused as {reason}: {count}\n" in reader.err

    again = plant.sub(scada, "line1/#")  # a restart forgets nothing
    outsider.publish("line1/a", frame)
    again.expect("a replay")
    assert again.lines == []


@pytest.mark.parametrize("method", ["static", "update", "slotted"])
def test_a_retained_message_outlives_a_rotation_but_not_for_a_later_member(plant, method):
    plant.group("g", "--method", method)
    sensor, early = plant.member("sensor", "g", "p"), plant.member("early", "g", "s")
    plant.pub(sensor, "g/state", "open", "-r")
    plant.run("rotate", "group", "g")
    late = plant.sub(plant.member("late", "g", "s"), "g/#")
    late.expect("key not held")

    first, second = (plant.query("sub", "--as", early, "-t", "g/#", "-C", 1)[0] for _ in range(2))
    assert (first["payload"], first["last_known"]) == ("open", False)
    assert (second["payload"], second["last_known"], second["id"]) == ("open", True, first["id"])
    assert late.lines == []


def test_an_update_member_opens_nothing_from_before_it_joined_or_after_it_left(plant, outsider):
    plant.group("g", "--method", "update")
    sensor = plant.publisher(plant.member("sensor", "g", "p"), "g/a")
    sensor.send("before")
    [before] = outsider.on("g/a", 1)
    visitor = plant.member("visitor", "g", "s")
    reader = plant.sub(visitor, "g/#")
    outsider.publish("g/a", before)
    reader.expect("key not held")
    until(lambda: plant.query("group", "show", "g")[0]["behind"] == 0)
    sensor.send("during")
    reader.expect("during\n")

    # It keeps every key it had, and never hears that it has left.
    reader.stop()
    plant.run("member", "deny", "visitor", "g", "--wait", 60)
    sensor.send("after")
    during, after = outsider.on("g/a", 4)[2:]
    port = plant.ports.take()
    plant.mosquitto(port)
    island = Outsider(port)
    reader = plant.sub(visitor, "g/#", "-p", port, "-i", "fresh")
    island.publish("g/a", after)
    island.publish("g/a", during)
    island.close()
    reader.expect("during\n")
    reader.stop()
    assert reader.lines == ["during"]
    assert "still waiting for keyd" in reader.err


def test_a_will_is_renewed_at_each_rotation_and_opens_once(plant, line, outsider):
    sensor, scada = line
    reader = plant.sub(scada, "line1/#", "--json")
    device = plant.publisher(
        sensor, "line1/a", "--will-topic", "line1/NDEATH", "--will-payload", "gone", "--will-qos", 1
    )
    for round_number in range(3):
        device.send(round_number)
        reader.expect('"topic"', round_number + 1)
        plant.run("rotate", "group", "line1")
        until(lambda: plant.query("group", "show", "line1")[0]["behind"] == 0)

    def lodgings():
        return (plant.folder / "logs/mosquitto.log").read_text().count("c0, k30, u'member'")

    until(lambda: lodgings() == 4, "the will to be lodged, and then renewed three times")
    device.stop(signal.SIGKILL)
    reader.expect("gone")
    [frame] = outsider.on("line1/NDEATH", 1)
    outsider.publish("line1/NDEATH", frame)
    reader.expect("a replay")
    assert [(m["payload"], m["will"]) for m in messages(reader)][3:] == [("gone", True)]
    assert messages(reader)[3]["generation"] == plant.generation("line1")


def test_a_persistent_reader_gets_each_message_once_across_runs(plant, line):
    sensor, scada = line
    session = ["sub", "--as", scada, "-t", "line1/#", "-c", "-i", "historian"]
    assert plant.run(*session, "-W", 0.1).stdout == ""
    plant.run(
        "pub", "--as", sensor, "-t", "line1/a", "-l", stdin="".join(f"{n}\n" for n in range(300))
    )
    read = "".join(plant.run(*session, "-C", 100).stdout for _ in range(3))
    assert read.split() == [str(n) for n in range(300)]


def test_frames_that_the_broker_drops_are_counted(site):
    port = site.ports.take()
    site.mosquitto(port, "max_queued_messages 10", "max_inflight_messages 1")
    site.up("--broker", f"mqtt://127.0.0.1:{port}")
    site.group("g")
    scada = site.member("scada", "g", "s")
    sensor = site.publisher(site.member("sensor", "g", "p"), "g/a")
    watcher = Outsider(port)
    session = ["--as", scada, "-t", "g/#", "-c", "-i", "scada", "--json"]
    reader = site.spawn("ferrule", "sub", *session, "-C", 1)
    reader.expect("subscribed")
    sensor.send(0)
    assert reader.wait() == 0
    for number in range(1, 41):
        sensor.send(number)
        watcher.on("g/a", number + 1)
    watcher.close()
    reader = site.spawn("ferrule", "sub", *session)
    reader.expect('"payload":"10"')
    sensor.send("last")
    reader.expect('"payload":"last"')
    reader.stop()
    *queued, last = messages(reader)
    assert 0 < last["missed"] == 40 - len(queued)
    assert f"missed: {last['missed']}\n" in reader.err


def test_other_hosts_are_served_over_tls_with_a_password(site):
    site.up("--listen", "127.0.0.2")
    site.group("g")
    member = site.member("both", "g", "ps")
    assert json.loads(member.read_text())["broker"]["url"] == f"mqtts://127.0.0.2:{site.port + 5}"
    site.pub(member, "g/a", "private", "-r")
    assert site.run("sub", "--as", member, "-t", "g/a", "-C", 1).stdout == "private\n"

    attempt = ["pub", "--as", member, "-t", "g/a", "-m", "x"]
    assert "credentials" in site.run(*attempt, "-P", "wrong", status=2).stderr
    (site.work / "other").mkdir()
    with Deployment(site.work / "other") as other:
        other.up("--listen", "127.0.0.1")
        authority = other.folder / "secrets/broker-ca.pem"
        assert "certificate" in site.run(*attempt, "--cafile", authority, status=3).stderr
        wrong_name = ["--cafile", authority, "-h", "localhost", "-p", other.port + 5]
        assert "certificate" in site.run(*attempt, *wrong_name, status=3).stderr

        # The first deployment's broker can be the second's "own broker".
        other.down()
        (other.work / "password").write_text(site.password("broker-member") + "\n")
        login = ["--username", "member", "--password-file", "password"]
        own = [
            "--broker",
            f"mqtts://127.0.0.2:{site.port + 5}",
            "--cafile",
            site.folder / "secrets/broker-ca.pem",
        ]
        other.up("--listen", "", *own, *login)
        other.group("h")
        assert site.password("broker-member") not in other.member("bare").read_text()
        other.pub(other.member("guest", "h", "p", *login), "h/a", "through another's broker")


def test_the_documented_program_builds_against_the_library_and_publishes(plant, line):
    source = (ROOT / "docs/library.md").read_text().split("```c\n")[1].split("```")[0]
    (plant.work / "sensor.c").write_text(source)
    library = BIN.parent / "lib"
    flags = [f"-I{ROOT}/common/sdk/include", f"-L{library}", f"-Wl,-rpath,{library}", "-lferrule"]
    build = [
        "clang",
        "-Wall",
        "-Werror",
        "-fsanitize=address,undefined",
        "sensor.c",
        "-o",
        "sensor",
        *flags,
    ]
    subprocess.run(build, cwd=plant.work, check=True)
    reader = plant.sub(line[1], "line1/#", "-C", 1)
    assert plant.spawn(plant.work / "sensor").wait() == 0
    assert reader.wait() == 0
    assert reader.lines == ["21.5"]
