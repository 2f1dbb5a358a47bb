"""Members over MQTT-SN, through the gateway that `ferrule up` runs."""

import signal
import time

import pytest

from rig.datagrams import INVALID_TOPIC, NOT_SUPPORTED, BadNetwork, Device
from rig.process import until


def over(port):
    return "-L", f"mqtt-sn://127.0.0.1:{port}"


def hear(subscriber, last):
    until(lambda: last in subscriber.lines, last)
    return subscriber.lines


@pytest.mark.parametrize(
    "method", [("static",), ("update",), ("slotted", "--slot", "1")], ids=lambda words: words[0]
)
def test_each_key_method_works_through_a_change_of_key(plant, outsider, method):
    plant.group("line", "--method", *method)
    sensor, scada = plant.member("sensor", "line", "p"), plant.member("scada", "line", "s")
    leaver = plant.member("leaver", "line", "ps")
    by_udp = plant.sub(scada, "line/#", *over(plant.port))
    by_tcp = plant.sub(scada, "line/#")
    writer = plant.publisher(sensor, "line/oven", *over(plant.port))
    writer.send("secret-1")
    hear(by_udp, "secret-1")
    plant.pub(leaver, "line/door", "secret-2")
    hear(by_udp, "secret-2")
    hear(by_tcp, "secret-2")

    plant.run("member", "revoke", "leaver")
    generation = plant.generation("line").to_bytes(4)

    def has_moved():
        count = len(outsider.on("line/oven"))
        writer.send(f"secret-after-{count}")
        return outsider.on("line/oven", count + 1)[-1][1:5] == generation

    until(has_moved, "the new generation")
    later = [f"secret-after-{count}" for count in range(1, len(outsider.on("line/oven")))]
    assert hear(by_udp, later[-1]) == hear(by_tcp, later[-1]) == ["secret-1", "secret-2", *later]
    assert not any(b"secret" in seen.payload for seen in outsider.seen)
    refused = plant.run("pub", "--as", leaver, "-t", "line/a", "-n", *over(plant.port), status=2)
    assert "revoked" in refused.stderr


@pytest.mark.parametrize("count", [300, pytest.param(10_000, marks=pytest.mark.slow)])
def test_each_message_arrives_once_over_a_bad_network(plant, outsider, count):
    plant.group("line", "--method", "slotted")
    sensor, scada = plant.member("sensor", "line", "p"), plant.member("scada", "line", "s")
    story = [f"reading {number}" for number in range(count)]
    port = plant.ports.take()
    with BadNetwork(port, plant.port) as network:
        reader = plant.sub(scada, "line/#", *over(port))
        writer = plant.publisher(sensor, "line/oven", *over(port))
        writer.send(*story)
        for done in range(100, count + 1, 100):
            until(lambda done=done: len(reader.lines) >= done, f"{done} messages")
        assert writer.wait() == 0
        plant.pub(sensor, "line/oven", "end")
        assert hear(reader, "end") == [*story, "end"]
    assert "replay" not in reader.err
    assert len(outsider.on("line/oven", count + 1)) == count + 1
    assert min(network.counts[what] for what in ("lost", "repeated", "delayed")) > count / 2
    assert plant.metric("smqtt-bridge", "ferrule_gateway_retries_total") > 0
    print(dict(network.counts))


def test_a_persistent_session_loses_nothing_when_the_gateway_is_killed(plant):
    plant.group("line", "--auth", "group")
    sensor, scada = plant.member("sensor", "line", "p"), plant.member("scada", "line", "s")
    reader = plant.sub(scada, "line/#", "-c", "-i", "scada", *over(plant.port))
    writer = plant.publisher(sensor, "line/oven", "--rate", 500, *over(plant.port))
    story = [str(number) for number in range(500)]
    writer.send(*story)
    hear(reader, "50")
    plant.kill("smqtt-bridge")
    assert hear(reader, story[-1]) == story
    assert writer.wait() == 0


def test_retained_large_and_unconfirmed_messages(plant):
    plant.group("line", "--auth", "group")
    sensor, scada = plant.member("sensor", "line", "p"), plant.member("scada", "line", "s")
    plant.pub(sensor, "line/state", "x" * 65_000, "-r", "-q", 2, *over(plant.port))
    assert hear(plant.sub(scada, "line/state", *over(plant.port)), "x" * 65_000)

    reader = plant.sub(scada, "line/fast")
    story = [str(number) for number in range(3000)]
    publish = ("pub", "--as", sensor, "-t", "line/fast", *over(plant.port))
    plant.run(*publish, "-l", "-q", 0, stdin="\n".join(story))
    assert hear(reader, story[-1]) == story
    assert "one datagram" in plant.run(*publish, "-m", "x" * 66_000, status=2).stderr


def test_a_will_is_sealed_again_and_fires_only_on_loss(plant, outsider):
    plant.group("line")
    sensor, scada = plant.member("sensor", "line", "p"), plant.member("scada", "line", "s")
    will = ("--will-topic", "line/gone", "--will-payload", "gone", "--will-qos", 1)
    reader = plant.sub(scada, "line/#")
    plant.pub(sensor, "line/oven", "polite", *will, *over(plant.port))
    writer = plant.publisher(sensor, "line/oven", "-i", "oven", *will, *over(plant.port))
    writer.send("before")
    hear(reader, "before")
    plant.run("rotate", "group", "line")
    generation = plant.generation("line").to_bytes(4)

    def has_moved():
        count = len(outsider.on("line/oven"))
        time.sleep(0.1)  # longer than the tick at which a will is sealed again
        writer.send("during")
        return outsider.on("line/oven", count + 1)[-1][1:5] == generation

    until(has_moved, "the new generation")
    until(has_moved, "the will that follows it")
    writer.stop(signal.SIGKILL)
    assert outsider.on("line/gone") == []
    # The same session, with a keep-alive that is short enough for a test.
    Device(plant.port).connect("oven", flags=0, seconds=1)
    assert hear(reader, "gone").count("gone") == 1
    assert outsider.on("line/gone", 1)[0][1:5] == generation


def test_by_default_only_sealed_messages_pass(plant, outsider):
    plant.group("line")
    sensor = plant.member("sensor", "line", "p")
    device = Device(plant.port).connect("stranger")
    assert device.publish(device.register("line/oven"), b"21.5") == NOT_SUPPORTED
    assert device.publish(device.register("gkd/notice"), b"\1\3") == NOT_SUPPORTED
    assert device.publish(b"\0\x63", b"21.5") == INVALID_TOPIC
    assert device.subscribe(b"$SYS/#") == NOT_SUPPORTED
    assert device.subscribe(b"line/#") == 0
    outsider.publish("line/plain", b"not for strangers")
    plant.pub(sensor, "line/oven", "21.5")
    assert device.take() == (b"line/oven", outsider.on("line/oven", 1)[0])
    assert len(outsider.on("line/oven")) == 1


def test_errors_name_the_cause(plant):
    sensor = plant.member("sensor")
    publish = ("pub", "--as", sensor, "-t", "line/oven", "-n")
    assert "not answering" in plant.run(*publish, *over(plant.ports.take()), status=3).stderr
    assert "23 bytes" in plant.run(*publish, "-i", "x" * 24, *over(plant.port), status=2).stderr
