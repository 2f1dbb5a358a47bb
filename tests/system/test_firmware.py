"""The Cortex-M0+ firmware, under QEMU, as a member of a real deployment."""

import json
import signal
import subprocess
import time

import pytest

from rig.board import FIRMWARE, READY, Board, image_sizes
from rig.datagrams import BadNetwork
from rig.process import until
from rig.stranger import Stranger

pytestmark = pytest.mark.skipif(not FIRMWARE.exists(), reason="run deploy/quickstart.sh firmware")

LARGEST = "x" * 256
METHODS = {"static": (), "update": (), "slotted": ("--slot", 1)}


def hear(subscriber, last):
    until(lambda: last in subscriber.lines, last)
    return subscriber.lines


def join(plant, protocol, *, signed=False, method="static", port=0, **settings):
    """A board that publishes in the group `line`, and obeys the group `orders`."""
    auth = ("--auth", "signed" if signed else "group")
    plant.group("line", *auth, "--method", method, *METHODS[method])
    plant.group("orders", *auth, "--method", method, "--max-age", 600)
    identity = plant.member("oven", "line", "p", *([] if signed else ["--shared-secret"]))
    plant.allow("oven", "orders", "s")
    scada = plant.member("scada", "line", "s")
    plant.allow("scada", "orders", "p")
    port = port or plant.port
    board = Board(plant, identity, protocol, port, "line/oven", orders="orders/oven", **settings)
    board.expect(READY)
    return board, scada


def is_clockless(frame):
    return frame[0] & 1


@pytest.mark.parametrize(
    ("protocol", "signed", "method"),
    [
        ("mqtt", False, "static"),
        ("mqtt-sn", False, "update"),
        ("mqtt-sn", False, "slotted"),
        ("mqtt", True, "slotted"),
        ("mqtt-sn", True, "static"),
    ],
)
def test_it_joins_publishes_and_obeys_within_its_memory(plant, outsider, protocol, signed, method):
    board, scada = join(plant, protocol, signed=signed, method=method)
    reader = plant.sub(scada, "line/#")
    board.publish("secret 21.5")
    board.publish(LARGEST)
    assert hear(reader, LARGEST) == ["secret 21.5", LARGEST]
    assert abs(int(board.command("t", "time: ")) - time.time()) < 60
    plant.pub(scada, "orders/oven", LARGEST)
    board.expect("message from ")

    for group in ("line", "orders"):
        plant.run("rotate", "group", group)
    plant.pub(scada, "orders/oven", "secret stop")
    assert board.expect("message from ", 2) == [f"scada: {LARGEST}", "scada: secret stop"]
    board.publish("after")
    assert hear(reader, "after") == ["secret 21.5", LARGEST, "after"]
    assert outsider.on("line/oven", 3)[-1][1:5] == plant.generation("line").to_bytes(4)
    assert not any(b"secret" in seen.payload for seen in outsider.seen)
    assert board.said("refused") == board.said("trouble") == []

    flash, data = image_sizes(board.build)
    stack = board.stack_used()
    print(f"{board.build}, {protocol}: flash {flash}, RAM {data} + {stack} = {data + stack}")
    assert flash <= (128 if signed else 48) * 1024
    assert data + stack <= (12 if signed else 8) * 1024


@pytest.mark.parametrize("protocol", ["mqtt", "mqtt-sn"])
def test_it_obeys_the_largest_payload_in_the_largest_burst(plant, protocol):
    board, scada = join(plant, protocol, signed=True)
    with Stranger(scada) as sender:
        sender.join()
        burst = sender.seal_burst([("orders/oven", LARGEST.encode())] * 64)
        sender.send("orders/oven", burst[63])
        assert board.expect("message from ") == [f"scada: {LARGEST}"]
        sender.send("orders/oven", burst[0][:-1] + b"\x41")
        assert board.expect("refused: ") == ["bad_signature"]
        sender.send("orders/oven", burst[0])
        assert board.expect("message from ", 2)[1] == f"scada: {LARGEST}"
    assert image_sizes(board.build)[1] + board.stack_used() <= 12 * 1024


@pytest.mark.parametrize("build", ["shared-secret", "signed"])
def test_it_has_no_heap(build):
    names = subprocess.check_output(["arm-none-eabi-nm", FIRMWARE / f"{build}.elf"], text=True)
    assert "ferrule_device_poll" in names
    assert not any(word in names for word in ("alloc", "sbrk"))


@pytest.mark.parametrize("protocol", ["mqtt", "mqtt-sn"])
def test_it_refuses_what_libferrule_refuses(plant, outsider, protocol):
    board, scada = join(plant, protocol)
    plant.pub(scada, "orders/oven", "open")
    board.expect("message from ")
    frame = outsider.on("orders/oven", 1)[0]
    plant.pub(scada, "orders/other", "moved")
    bad = [
        (frame, "replayed"),
        (frame[:-1] + bytes([frame[-1] ^ 1]), "forged"),
        (outsider.on("orders/other", 1)[0], "forged"),
        (frame + bytes(5000), "oversized"),
        (frame[:4] + b"\x63" + frame[5:], "key_not_held"),
    ]
    bad += [(b"open", "malformed")] * (protocol == "mqtt")  # a gateway withholds it
    for count, (payload, reason) in enumerate(bad, 1):
        outsider.publish("orders/oven", payload)
        assert board.expect("refused: ", count)[-1] == reason

    ready = len(board.said(READY))
    board.restart()
    board.expect(READY, ready + 1)
    outsider.publish("orders/oven", frame)
    assert board.expect("refused: ", len(bad) + 1)[-1] == "replayed"
    assert board.said("message from ") == ["scada: open"]
    assert "over 256 bytes" in board.try_to_publish(LARGEST + "x")

    plant.run("member", "revoke", "oven")
    board.expect("status: keyd has revoked")
    assert "revoked" in board.try_to_publish("no more")


def test_after_a_sleep_it_takes_its_backlog_but_not_from_a_revoked_sender(plant):
    board, scada = join(plant, "mqtt-sn")
    leaver = plant.member("leaver", "orders", "p")
    plant.pub(leaver, "orders/oven", "first")
    board.expect("message from leaver")
    board.command("s", "status: asleep")
    plant.pub(leaver, "orders/oven", "second")
    backlog = [f"order {number}" for number in range(30)]
    plant.run("pub", "--as", scada, "-t", "orders/oven", "-l", stdin="\n".join(backlog))
    plant.run("member", "revoke", "leaver")
    woken = time.monotonic()
    board.command("w", READY)
    was_patient = time.monotonic() - woken < 3  # after that it goes on with the keys it has
    assert board.expect("message from scada: ", len(backlog)) == backlog
    if was_patient:
        assert board.said("message from leaver: ") == ["first"]
        assert board.said("refused: ") == ["unknown_sender"]


@pytest.mark.parametrize("entropy", [True, False])
def test_after_a_restart_without_keyd_it_sends_a_boot_counter(plant, outsider, entropy):
    board, scada = join(plant, "mqtt-sn", entropy=entropy)
    reader = plant.sub(scada, "line/#")
    board.publish("dated")
    hear(reader, "dated")
    plant.signal("keyd", signal.SIGSTOP)
    for text in ("first boot", "second boot"):
        board.restart()
        board.publish(text)
        hear(reader, text)
    assert board.command("t", "time: ") == "0"
    plant.signal("keyd", signal.SIGCONT)
    until(lambda: board.command("t", "time: ") != "0", "the time")
    board.publish("dated again")
    assert hear(reader, "dated again") == ["dated", "first boot", "second boot", "dated again"]

    frames = outsider.on("line/oven", 4)
    assert [is_clockless(frame) for frame in frames] == [0, 1, 1, 0]
    assert int.from_bytes(frames[2][9:15]) == int.from_bytes(frames[1][9:15]) + 1
    assert len({frame[16:24] for frame in frames}) == 3, "each boot has a key id of its own"


@pytest.mark.parametrize("signed", [False, True])
def test_its_own_new_key_outlasts_a_restart(plant, signed):
    board, scada = join(plant, "mqtt", signed=signed)
    reader = plant.sub(scada, "line/#")
    plant.run("rotate", "member", "oven")
    flashed = ("pub", "--as", plant.work / "oven.identity", "-t", "line/old", "-n")
    until(lambda: "member.rekey" in plant.run("audit", "list").stdout, "the new key")
    assert "newer key" in plant.run(*flashed, status=2).stderr
    board.restart()
    until(lambda: board.command("t", "time: ") != "0", "keyd's answer")
    board.publish("renewed")
    assert hear(reader, "renewed") == ["renewed"]


def test_it_gets_through_a_bad_network_and_a_long_reply(plant):
    port = plant.ports.take()
    with BadNetwork(port, plant.port):
        board, scada = join(plant, "mqtt-sn", port=port)
        filters = [word for number in range(60) for word in ("--topics", f"hall/{number}/#")]
        plant.run("group", "add", "hall", "--auth", "group", *filters)
        plant.allow("oven", "hall", "ps")
        reader = plant.sub(scada, "line/#")
        story = [str(number) for number in range(20)]
        for text in story:
            board.publish(text)
            plant.pub(scada, "orders/oven", text)
            board.expect("message from ", int(text) + 1)
        assert hear(reader, story[-1]) == board.said("message from scada: ") == story
        assert board.said("refused") == board.said("trouble") == []


def test_a_send_only_device_needs_no_connection(plant):
    plant.group("line")
    local, identity = plant.ports.take(), plant.work / "meter.identity"
    plant.mosquitto(local)
    url = f"mqtt://127.0.0.1:{local}"
    plant.run(
        "device", "add", "meter", "--topics", "line/meter", "--broker", url, "--out", identity
    )
    cell, scada = plant.member("cell", "line", "p"), plant.member("scada", "line", "s")
    adaptor = {"identity": str(cell), "local": {"url": url}, "devices": str(identity)}
    gateway = {"listen": f"127.0.0.1:{local}", "broker": {"url": url}}
    gateway["predefined"] = [{"id": 5, "topic": "line/meter"}]
    settings = {"adaptors": [{"name": "cell", **adaptor}], "gateways": [{"name": "a", **gateway}]}
    config = plant.work / "cell.yaml"
    config.write_text(json.dumps({"state_folder": "cell", "spool_megabytes": 8, **settings}))
    plant.spawn("smqtt-bridge", "--config", config).expect('"ready"')

    reader = plant.sub(scada, "line/#")
    board = Board(plant, identity, "mqtt-sn", local, "line/meter", predefined_id=5)
    board.publish("812.4")
    assert hear(reader, "812.4") == ["812.4"]


def test_the_small_build_says_that_it_cannot_sign(plant):
    board = Board(plant, plant.member("oven"), "mqtt", plant.port, "a", build="shared-secret")
    assert "needs the signed build" in board.expect("start: ")[0]
