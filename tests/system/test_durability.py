"""Nothing that was acknowledged is lost, or seen twice, whatever is killed."""

import random
import resource
import signal
import subprocess
import zlib
from pathlib import Path

from rig.bus import request
from rig.process import find_program, until

MESSAGES = "ferrule_anomalyd_messages"


def test_100000_messages_while_each_process_is_killed(plant):
    topics, each, victims = 4, 25_000, ["smqtt-bridge", "keyd", "anomalyd", "nats-server"] * 2
    plant.group("g", "--method", "update", "--monitor")
    sensor = plant.member("sensor", "g", "p")
    reader = plant.sub(plant.member("scada", "g", "s"), "g/#", "-v")
    sensors = [plant.publisher(sensor, f"g/{n}") for n in range(topics)]
    share = each // (len(victims) + 2)

    def send(part):
        for publisher in sensors:
            publisher.send(*range(part * share, (part + 1) * share))

    send(0)
    for part, victim in enumerate(victims, 1):
        if part == 5:  # so that the second round starts from a checkpoint, and a new key
            plant.await_ready()
            plant.run("rotate", "group", "g")
            plant.signal("anomalyd", signal.SIGTERM)
        send(part)
        until(lambda part=part: reader.out.count("\n") > topics * (part + 0.2) * share)
        plant.kill(victim)
    send(len(victims) + 1)
    assert [publisher.wait() for publisher in sensors] == [0] * topics

    reader.expect("\n", topics * each + 1)
    for topic in range(topics):
        assert [line for line in reader.lines if line.startswith(f"g/{topic} ")] == [
            f"g/{topic} {n}" for n in range(each)
        ]

    def settled():
        waiting = plant.metric("smqtt-bridge", "ferrule_spool_waiting_bytes")
        return plant.metric("anomalyd", MESSAGES) >= topics * each and waiting == 0

    until(settled, "anomalyd to have scored them all")
    plant.await_ready()
    until(lambda: plant.metric("anomalyd", "ferrule_anomalyd_backlog") == 0)
    assert plant.metric("anomalyd", MESSAGES) == topics * each
    assert plant.metric("anomalyd", "ferrule_anomalyd_missed_total") == 0


def test_a_frozen_bus_and_a_broker_that_forgets_everything_are_ridden_out(plant):
    plant.group("g", "--monitor")
    reader = plant.sub(plant.member("scada", "g", "s"), "g/#")
    sensor = plant.publisher(plant.member("sensor", "g", "p"), "g/a")
    sensor.send(0)
    reader.expect("0\n")

    plant.signal("nats-server", signal.SIGSTOP)
    sensor.send(*range(1, 2000))
    reader.expect("1999\n")
    until(lambda: "lost the connection" in (plant.folder / "logs/smqtt-bridge.log").read_text())
    plant.signal("nats-server", signal.SIGCONT)
    until(lambda: plant.metric("anomalyd", MESSAGES) == 2000)

    (plant.folder / "data/mosquitto/mosquitto.db").unlink(missing_ok=True)
    plant.kill("mosquitto")
    reader.expect("cannot connect")
    until(
        lambda: (
            (plant.folder / "logs/mosquitto.log").read_text().rpartition("starting")[2].count("u'")
            == 4
        )
    )
    plant.await_ready()
    plant.run("rotate", "group", "g")
    until(lambda: plant.query("group", "show", "g")[0]["behind"] == 0, "key messages to flow again")
    sensor.send("resumed")
    reader.expect("resumed\n")
    until(lambda: plant.metric("anomalyd", MESSAGES) == 2001)
    assert len(reader.lines) == 2001


def test_devices_exchange_data_throughout_an_outage_of_keyd(plant):
    plant.group("g", "--method", "slotted", "--slot", "1s", "--lease", "600s")
    sensor, scada = plant.member("sensor", "g", "p"), plant.member("scada", "g", "s")
    reader = plant.sub(scada, "g/#")
    running = plant.publisher(sensor, "g/a")
    running.send("before")
    reader.expect("before\n")
    plant.pub(sensor, "g/b", "cached")
    reader.expect("cached\n")
    reader.stop()

    plant.signal("keyd", signal.SIGSTOP)
    reader = plant.sub(scada, "g/#")  # even those that start during it; this takes several slots
    running.send("during")
    plant.pub(sensor, "g/a", "restarted")
    reader.expect("restarted\n")
    plant.signal("keyd", signal.SIGCONT)
    assert reader.lines == ["during", "restarted"]


def test_what_keyd_acknowledged_survives_a_kill_and_a_compaction(plant):
    plant.group("g")
    roster = plant.work / "roster.csv"
    roster.write_text("name,group,subscribe\n" + "".join(f"m{n},g,yes\n" for n in range(3000)))
    plant.run("member", "import", roster, "--out", "identities")
    plant.run("member", "revoke", "m7")
    before = plant.query("member", "list")
    for step in ("kill", "compact"):
        if step == "compact":
            plant.run("rotate", "master")
        plant.kill("nats-server")
        plant.kill("keyd")
        plant.await_ready()
        assert plant.query("member", "list") == before
    assert len(before) == 3001
    assert plant.query("audit", "verify")[0]["records"] > 6000


def test_a_change_is_synced_before_it_is_acknowledged(plant):
    plant.member("leaver")
    calls = ["-e", "trace=syncfs,sendto,write", "-s", 80, "-o", plant.work / "trace"]
    tracer = plant.spawn("strace", "-f", *calls, "-p", plant.pid("keyd"))
    tracer.expect("attached")
    plant.run("member", "revoke", "leaver")
    tracer.stop()
    trace = (plant.work / "trace").read_text()
    reply = trace.index("PUB _INBOX.admin")
    assert 0 <= trace.rfind("PUB ferrule.keys", 0, reply) < trace.rfind("syncfs(", 0, reply)


def test_an_enrolment_that_cannot_be_saved_fails(plant):
    def no_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    command = [
        find_program("ferrule"),
        "--dir",
        plant.folder,
        "member",
        "add",
        "a",
        "--out",
        "a.identity",
    ]
    done = subprocess.run(
        command, cwd=plant.work, preexec_fn=no_room, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert "cannot write a.identity" in done.stderr
    assert not (plant.work / "a.identity").exists()
    plant.member("a")  # nothing was left half done

    # Now the key store's disk: NATS can write no more.
    resource.prlimit(plant.pid("nats-server"), resource.RLIMIT_FSIZE, (10, resource.RLIM_INFINITY))
    failed = plant.run("member", "add", "b", "--out", "b.identity", status=3)
    assert failed.stdout == ""
    assert not (plant.work / "b.identity").exists()
    plant.kill("nats-server")
    plant.await_ready()
    assert "b" not in [member["name"] for member in plant.query("member", "list")]
    plant.member("b")


def test_telemetry_cannot_crowd_out_the_key_store(site):
    site.up(env={"FERRULE_BRIDGE_TELEMETRY_MAX_MEGABYTES": "16"})
    site.group("g", "--auth", "group")
    lines = "".join(f"{random.Random(n).randbytes(100_000).hex()}\n" for n in range(200))
    site.run("pub", "--as", site.member("camera", "g", "p"), "-t", "g/a", "-l", stdin=lines)
    until(lambda: site.metric("smqtt-bridge", "ferrule_spool_delivered_total") == 200)
    stored = (site.folder / "data/nats").rglob("FERRULE_TELEMETRY/msgs/*.blk")
    assert (
        sum(block.stat().st_size for block in stored) < 26 << 20
    )  # of 40 MB; it drops whole blocks
    site.member("still-room")


def test_a_message_larger_than_a_pull_holds_no_partition_up(plant):
    plant.group("g", "--monitor")
    sensor = plant.member("sensor", "g", "p")
    partition = zlib.crc32(b"g/a") % 8
    assert "seq" in request(plant, "admin", f"ferrule.telemetry.{partition}", bytes(3 << 20))
    plant.pub(sensor, "g/a", "1")
    until(lambda: plant.metric("anomalyd", MESSAGES) == 1)


def test_a_stray_message_in_a_lease_costs_no_checkpoint(plant):
    def sequence(partition):
        latest = b'{"last_by_subj": "ferrule.leases.%d"}' % partition
        answer = request(plant, "anomalyd", "$JS.API.STREAM.MSG.GET.FERRULE_LEASES", latest)
        return answer["message"]["seq"]

    for partition, stray in enumerate([b"", b'{"type": "an answer"}']):
        stored = request(plant, "anomalyd", f"ferrule.leases.{partition}", stray)["seq"]
        until(lambda partition=partition, stored=stored: sequence(partition) > stored)
    assert "another replica" not in (plant.folder / "logs/anomalyd.log").read_text()


def test_sigterm_drains_and_a_restart_resumes(plant):
    plant.group("g", "--monitor")
    sensor = plant.member("sensor", "g", "p")
    plant.run("pub", "--as", sensor, "-t", "g/a", "-l", stdin="1\n" * 500)
    until(lambda: plant.metric("anomalyd", MESSAGES) == 500)
    children = [
        plant.pid(name) for name in ("mosquitto", "nats-server", "keyd", "smqtt-bridge", "anomalyd")
    ]
    plant.down()
    assert not any(Path(f"/proc/{pid}").exists() for pid in children)
    plant.up()
    assert plant.metric("anomalyd", MESSAGES) == 500
    assert plant.metric("anomalyd", "ferrule_anomalyd_scored_total") == 0
    plant.pub(sensor, "g/a", "2")
    until(lambda: plant.metric("anomalyd", MESSAGES) == 501)
