"""The MQTT-SN gateway on its own, with a client that is not Ferrule's."""

import json
import random
import signal
import subprocess

import pytest

from rig.datagrams import (
    ACCEPTED,
    CONGESTION,
    DUPLICATE,
    INVALID_TOPIC,
    NOT_SUPPORTED,
    PREDEFINED,
    QOS_1,
    QOS_2,
    QOS_MINUS_1,
    RETAIN,
    SHORT,
    Device,
    Type,
    encode,
)
from rig.deployment import read_metrics
from rig.outsider import Outsider
from rig.process import find_program, until
from rig.stranger_wire import IN_BURST, Head


class Gateway:
    def __init__(self, site, broker=(), mosquitto=(), **settings):
        self.site, self.port, self.http = site, site.port, site.ports.take()
        self.broker = site.mosquitto(self.port, *mosquitto)
        self.outsider = Outsider(self.port)
        gateway = {
            "name": "radio",
            "listen": f"127.0.0.1:{self.port}",
            "broker": {"url": f"mqtt://127.0.0.1:{self.port}", **dict(broker)},
            "plain": "#",
            "predefined": [{"id": 9, "topic": "hall/fan"}, {"id": 7, "topic": "hall/oven"}],
            **settings,
        }
        http = {"listen": f"127.0.0.1:{self.http}"}
        self.config = site.work / "gateway.yaml"
        self.config.write_text(
            json.dumps({"state_folder": "state", "http": http, "gateways": [gateway]})
        )
        self.start()

    def start(self):
        self.process = self.site.spawn("smqtt-bridge", "--config", self.config)
        self.process.expect('"ready"')

    def device(self):
        return Device(self.port)

    def metric(self, *parts):
        metrics = read_metrics(self.http).items()
        return sum(value for name, value in metrics if all(part in name for part in parts))

    def await_count(self, count, *parts):
        until(lambda: self.metric(*parts) == count, f"{count} of {parts}")


@pytest.fixture
def start(site):
    started = []
    yield lambda **settings: started.append(Gateway(site, **settings)) or started[-1]
    for gateway in started:
        gateway.outsider.close()
        assert gateway.process.stop() == 0


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_every_kind_of_topic_and_qos(start, protocol):
    gateway = start(broker={"protocol": protocol})
    outsider, device, passer = gateway.outsider, gateway.device(), gateway.device()
    assert device.ask(Type.SEARCHGW, b"\0", Type.GWINFO) == b"\1"
    passer.send(Type.PUBLISH, bytes([QOS_MINUS_1 | PREDEFINED]) + b"\0\7\0\0far")
    passer.send(Type.PUBLISH, bytes([QOS_MINUS_1 | SHORT]) + b"ab\0\0far")
    assert outsider.on("hall/oven", 1) == outsider.on("ab", 1) == [b"far"]

    named = device.connect("device").register("spBv1.0/Hall 2/a*b>")
    device.send(Type.PUBLISH, b"\0" + named + b"\0\0once")
    assert device.publish(named, b"x" * 300, QOS_1 | RETAIN) == ACCEPTED
    assert device.publish(b"\0\7", b"near", QOS_1 | PREDEFINED) == ACCEPTED
    assert device.publish(b"ab", b"near", QOS_1 | SHORT) == ACCEPTED
    assert device.publish(b"\0\x08", b"", QOS_1 | PREDEFINED) == INVALID_TOPIC
    assert device.publish(b"a#", b"", QOS_1 | SHORT) == INVALID_TOPIC
    assert device.publish(named, b"", QOS_2) == NOT_SUPPORTED
    assert outsider.on("spBv1.0/Hall 2/a*b>", 2) == [b"once", b"x" * 300]
    assert outsider.on("hall/oven", 2) == outsider.on("ab", 2) == [b"far", b"near"]

    reader = gateway.device().connect("reader")
    assert reader.subscribe(b"\0\x09", QOS_1 | PREDEFINED) == ACCEPTED
    assert reader.subscribe(b"cd", SHORT) == reader.subscribe(b"hall/door") == ACCEPTED
    assert reader.subscribe(b"spBv1.0/#") == ACCEPTED
    assert reader.take() == (b"spBv1.0/Hall 2/a*b>", b"x" * 300)
    for topic, name in [("hall/fan", 9), ("cd", b"cd"), ("hall/door", b"hall/door")]:
        outsider.publish(topic, b"on")
        assert reader.take() == (name, b"on")
    reader.ask(Type.UNSUBSCRIBE, b"\0" + reader.next_id() + b"hall/door", Type.UNSUBACK)
    outsider.publish("hall/door", b"unheard")
    outsider.publish("hall/fan", b"off")
    assert reader.take() == (9, b"off")


def test_a_message_is_sent_until_it_is_acknowledged_and_taken_once(start):
    gateway = start()
    device = gateway.device().connect("device")
    body = device.register("up") + b"\0\x63" + b"21.5"
    for flags in (QOS_1, QOS_1 | DUPLICATE):
        assert device.ask(Type.PUBLISH, bytes([flags]) + body, Type.PUBACK)[4] == ACCEPTED
    assert device.publish(body[:2], b"21.5") == device.publish(body[:2], b"end") == ACCEPTED
    assert gateway.outsider.on("up", 3) == [b"21.5", b"21.5", b"end"]
    assert gateway.metric("datagrams", "duplicate") == 1

    device.subscribe(b"down")
    gateway.outsider.publish("down", b"stop")
    (_, first), (_, second) = device.receive(), device.receive()
    assert (first[0], second[0], first[1:]) == (QOS_1, QOS_1 | DUPLICATE, second[1:])
    device.answered.add((Type.PUBLISH, first[1:]))
    device.send(Type.PUBACK, first[1:5] + bytes([INVALID_TOPIC]))
    device.topics.clear()
    assert device.take() == (b"down", b"stop")


def test_a_sleeper_gets_its_messages_when_it_wakes_even_after_a_crash(start):
    gateway = start()
    device = gateway.device().connect("sleeper", flags=0)
    device.subscribe(b"orders/#")
    device.sleep(600)
    orders = [(b"orders/valve", b"%d " % number + b"x" * 20_000) for number in range(40)]
    for _, payload in orders:
        gateway.outsider.publish("orders/valve", payload)
    moved, heard = gateway.device(), []
    while len(heard) < len(orders):
        moved.send(Type.PINGREQ, b"sleeper")
        heard += iter(moved.take, None)
    assert heard == orders

    gateway.outsider.publish("orders/valve", b"last")
    gateway.process.stop(signal.SIGKILL)
    gateway.start()
    moved.ask(Type.PINGREQ, b"sleeper", Type.DISCONNECT)
    woken = gateway.device().connect("sleeper", flags=0)
    until(lambda: woken.take() == (b"orders/valve", b"last"))


def test_an_id_from_an_earlier_connection_is_invalid(start):
    device = start().device()
    old = [device.connect("device", flags=0).register("valve")]
    for _ in range(3):  # one id in 32,000 does come again
        device.ask(Type.DISCONNECT, b"", Type.DISCONNECT)
        old.append(device.connect("device", flags=0).register("heater"))
    assert len(set(old)) >= 3
    stale = next(number for number in old if number != old[-1])
    assert device.publish(stale, b"open") == INVALID_TOPIC


def test_a_will_fires_for_a_lost_client_alone(start):
    gateway = start()
    polite = gateway.device().connect_with_will("polite", "gone", b"polite")
    polite.ask(Type.DISCONNECT, b"", Type.DISCONNECT)
    sorry = gateway.device().connect_with_will("sorry", "gone", b"sorry")
    assert sorry.ask(Type.WILLTOPICUPD, b"", Type.WILLTOPICRESP) == b"\0"
    sorry.sleep(1)
    lost = gateway.device().connect_with_will("lost", "elsewhere", b"first")
    assert lost.ask(Type.WILLTOPICUPD, bytes([QOS_1]) + b"gone", Type.WILLTOPICRESP) == b"\0"
    assert lost.ask(Type.WILLMSGUPD, b"second", Type.WILLMSGRESP) == b"\0"
    lost.sleep(1)
    gateway.await_count(2, "clients_lost")
    assert gateway.outsider.on("gone", 1) == [b"second"]
    assert len(gateway.outsider.seen) == 1


def test_limits_get_the_protocols_own_errors(start):
    gateway = start(max_clients=1, max_payload=200)
    device, other = gateway.device().connect("device"), gateway.device()
    assert other.ask(Type.CONNECT, other.login("other"), Type.CONNACK)[0] == CONGESTION
    assert other.ask(Type.CONNECT, other.login(""), Type.CONNACK)[0] == NOT_SUPPORTED
    other.ask(Type.PINGREQ, b"", Type.DISCONNECT)
    assert device.publish(device.register("up"), b"x" * 201) == NOT_SUPPORTED
    assert device.ask(Type.REGISTER, b"\0\0\0\1" + b"t" * 1025, Type.REGACK)[4] == NOT_SUPPORTED
    device.subscribe(b"down")
    for size in (201, 3_000_000, 200):
        gateway.outsider.publish("down", b"x" * size)
    assert device.take() == (b"down", b"x" * 200)
    assert gateway.metric("datagrams", "oversized") == gateway.metric("deliv", "oversized") == 2
    head, path = Head(1, 7, 0, 1 << 56, 0, trailer=IN_BURST).encode(), bytes(192) + b"\x7f"
    for size in (201, 200):
        gateway.outsider.publish("down", head.ljust(size) + path)
    assert device.take() == (b"down", head.ljust(200) + path)

    first = device.register("first")
    for number in range(500):
        device.register(f"{number:01000}")
    assert device.publish(first, b"forgotten") == INVALID_TOPIC
    assert device.publish(device.register("first"), b"known again") == ACCEPTED


def test_malformed_datagrams_are_counted_and_do_no_harm(start):
    gateway = start()
    device, chance = gateway.device().connect("device"), random.Random(1)
    bad = [b"", b"\2", b"\3\x16", b"\1\0\2\x16", b"\2\xee", b"\4\x0c\0\0", b"\6\4\4\2\0\0"]
    for datagram in bad:
        device.socket.send(datagram)
    gateway.await_count(len(bad), "datagrams", "malformed")
    for _ in range(40):
        device.send(Type.CONNECT, device.login("device", chance.choice([0, 4, 8])))
        for _ in range(100):
            body = bytes(chance.choices(b"\0\0\1\1\2\7 `a/#", k=chance.randrange(9)))
            device.socket.send(encode(chance.choice(list(Type)), body))
        gateway.device().ask(Type.SEARCHGW, b"\0", Type.GWINFO)
    fresh = gateway.device().connect("fresh")
    assert fresh.publish(fresh.register("after"), b"fine") == ACCEPTED


def test_clients_hear_when_the_broker_is_away(start):
    gateway = start()
    device = gateway.device().connect("device")
    gateway.broker.stop()
    assert device.receive()[0] == Type.DISCONNECT
    assert device.ask(Type.CONNECT, device.login("device"), Type.CONNACK)[0] == CONGESTION
    gateway.process.expect("trouble with a gateway's broker")
    gateway.site.mosquitto(gateway.port)
    device.connect("device")


@pytest.mark.parametrize(("named", "code"), [("127.0.0.1", ACCEPTED), ("127.0.0.2", CONGESTION)])
def test_a_broker_over_tls_must_prove_its_name(site, start, named, code):
    key, certificate, port = site.work / "key.pem", site.work / "broker.pem", site.ports.take()
    make = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=broker"]
    make += ["-addext", f"subjectAltName=IP:{named}", "-keyout", key, "-out", certificate]
    subprocess.run(make, check=True, capture_output=True)
    gateway = start(
        broker={"url": f"mqtts://127.0.0.1:{port}", "ca_file": str(certificate)},
        mosquitto=[f"listener {port} 127.0.0.1", f"certfile {certificate}", f"keyfile {key}"],
    )
    device = gateway.device()
    assert device.ask(Type.CONNECT, device.login("device"), Type.CONNACK)[0] == code
    if code == ACCEPTED:
        assert device.publish(device.register("big"), b"x" * 60_000, QOS_1 | RETAIN) == ACCEPTED
        device.subscribe(b"big")
        assert device.take() == (b"big", b"x" * 60_000)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"listen": "1883"}, "an address and port"),
        ({"broker": {"url": "mqtt-sn://127.0.0.1"}}, "is a gateway"),
        ({"predefined": [{"id": 1, "topic": "a"}, {"id": 1, "topic": "b"}]}, "the id 1 twice"),
        ({"predefined": [{"id": 1, "topic": "a/#"}]}, "no wildcard"),
        ({"topics": "a/#", "predefined": [{"id": 1, "topic": "A/b"}]}, "nothing could pass"),
    ],
)
def test_a_bad_configuration_is_named(tmp_path, change, complaint):
    gateway = {"name": "a", "listen": "127.0.0.1:1883", "broker": {"url": "mqtt://127.0.0.1"}}
    config = tmp_path / "bridge.yaml"
    config.write_text(json.dumps({"state_folder": "state", "gateways": [gateway | change]}))
    argv = [find_program("smqtt-bridge"), "--config", config, "--check"]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == 2
    assert complaint in done.stderr
