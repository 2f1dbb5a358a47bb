"""The limits of CoAP and MQTT-SN, each from both sides, and what libcoap would do unchecked."""

import contextlib
import json
import socket
from pathlib import Path

import pytest
from aiocoap import Code

from rig import coap
from rig.coap import CoapStranger, Link, Wire, datagram, edge_port, edge_url
from rig.datagrams import NOT_SUPPORTED, QOS_MINUS_1, SHORT, Device, Type
from rig.deployment import Deployment
from rig.limits import capped
from rig.process import PATIENCE, until
from rig.stranger_wire import Head

GREETING, PING = b"\0\xe1", b"\0\xe2"
LONGEST_TOPIC = "line/" + "/".join(["x" * 254] * 4)
MARKUP = "line/<b>=A1|%s\"'"


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("edge")) as site:
        site.up().group("line")
        site.device, site.scada = (site.member(name, "line", "ps") for name in ("device", "scada"))
        site.server_url = f"coap://127.0.0.1:{site.ports.take()}"
        site.server = coap.serve(site, site.device, site.server_url)
        yield site


def ferrule(plant, *argv, stdin=b""):
    return capped("ferrule", *argv, "--as", plant.scada, env=plant.env, stdin=stdin, megabytes=256)


def over_udp(plant):
    return "-L", f"mqtt-sn://127.0.0.1:{plant.port}"


# The limit; from a size, the command and its input; and words of the refusal.
COMMANDS = {
    "level": (255, lambda _, n: (["coap", "post", "line/" + "x" * n, "-m", 1], b""), "255 bytes"),
    "topic": (
        1024,
        lambda _, n: (["coap", "post", LONGEST_TOPIC.ljust(n, "x"), "-m", 1], b""),
        "1024",
    ),
    "query": (
        255,
        lambda plant, n: (["coap", "put", f"{plant.server_url}/line/q?{'x' * n}", "-m", 1], b""),
        "255 bytes",
    ),
    "window": (32, lambda _, n: (["coap", "post", "line/a", "-m", 1, "--window", n], b""), "32"),
    "file": (524_288, lambda _, n: (["coap", "post", "line/a", "-f", "-"], bytes(n)), "524288"),
    "line": (524_288, lambda _, n: (["coap", "post", "line/a", "-l"], b"x" * n), "524288"),
    "request": (
        523_963,
        lambda plant, n: (["coap", "put", f"{plant.server_url}/line/a", "-f", "-"], bytes(n)),
        "523963",
    ),
    "datagram": (
        65_394,  # a sender's later frames have up to four more bytes of counter
        lambda plant, n: (["pub", "-t", "line/a", "-l", *over_udp(plant)], b"x" * n),
        "one datagram",
    ),
}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_works_at_its_limit_and_is_refused_past_it(plant, name):
    limit, make, words = COMMANDS[name]
    for size, status in ((limit, 0), (limit + 1, 2)):
        argv, stdin = make(plant, size)
        done = ferrule(plant, *argv, stdin=stdin)
        assert done.returncode == status, done.stderr
    assert words in done.stderr.replace(",", "")


def edge_with(**settings):
    return "coap-edge", {"bus": {"url": "nats://127.0.0.1:1"}, **settings}


def gateway_with(**settings):
    gateway = {"name": "a", "listen": "127.0.0.1:1883", "broker": {"url": "mqtt://127.0.0.1"}}
    return "smqtt-bridge", {"gateways": [gateway | settings]}


SETTINGS = {
    "password": (
        64,
        lambda n: edge_with(
            listen="coaps://127.0.0.1", logins=[{"username": "a", "password": "x" * n}]
        ),
    ),
    "window": (
        32,
        lambda n: edge_with(devices=[{"url": "coap://127.0.0.1", "topics": "a", "window": n}]),
    ),
    "max_clients": (50_000, lambda n: gateway_with(max_clients=n)),
    "max_payload": (65_498, lambda n: gateway_with(max_payload=n)),
    "id": (65_534, lambda n: gateway_with(predefined=[{"id": n, "topic": "hall/säge"}])),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_setting_is_refused_past_its_limit(tmp_path, name):
    limit, make = SETTINGS[name]
    for size, status in ((limit, 0), (limit + 1, 2)):
        program, settings = make(size)
        (tmp_path / "a.yaml").write_text(json.dumps({"state_folder": "state", **settings}))
        done = capped(program, "--config", tmp_path / "a.yaml", "--check")
        assert done.returncode == status, done.stderr
    assert name in done.stderr


def connect(plant):
    return socket.create_connection(("127.0.0.1", edge_port(plant)), timeout=PATIENCE)


def await_end(connection):
    with contextlib.suppress(ConnectionError):
        while connection.recv(1 << 20):
            pass


def on_stream(code, body):
    """RFC 8323, section 3.2, with no token."""
    size = len(body)
    if size < 269:
        return bytes([size << 4, code] if size < 13 else [0xD0, size - 13, code]) + body
    return b"\xe0" + (size - 269).to_bytes(2) + bytes([code]) + body


def read_from_stream(source):
    """The code, and the size of the whole message."""
    size = source.read(1)[0] >> 4
    extra, base = {13: (1, 13), 14: (2, 269)}.get(size, (0, size))
    rest = source.read(1 + base + int.from_bytes(source.read(extra)))
    return rest[0], 1 + extra + len(rest)


def test_a_message_over_tcp_is_at_most_9_kib(plant):
    with connect(plant) as connection, connection.makefile("rb") as answers:
        connection.sendall(GREETING + on_stream(Code.POST, b"\xb1a\xff".ljust(9212)))
        read_from_stream(answers)
        assert read_from_stream(answers)[0] == Code.UNSUPPORTED_CONTENT_FORMAT
        connection.sendall(on_stream(Code.POST, b"\xb1a\xff".ljust(9213))[:8])
        await_end(connection)


def test_messages_over_tcp_are_padded_so_that_libcoap_never_reads_half_a_header(plant):
    head = Head(1, 7, 0, 1 << 56, 0).encode()
    with connect(plant) as connection, connection.makefile("rb") as answers:
        connection.sendall(GREETING)
        read_from_stream(answers)
        for size in range(255, 275):  # a header grows from three bytes to four
            connection.sendall(on_stream(Code.POST, b"\xb1a\xff" + head.ljust(size)))
            connection.sendall(on_stream(Code.GET, b"\xb1a"))
            codes, sizes = zip(read_from_stream(answers), read_from_stream(answers), strict=True)
            assert codes == (Code.CHANGED, Code.CONTENT)
            assert [each % 4 for each in sizes] == [0, 0]


@pytest.mark.parametrize("message", [PING, on_stream(Code.GET, b"\xb1a")], ids=["ping", "get"])
def test_no_answer_is_queued_for_a_connection_that_sends_no_csm(plant, message):
    malformed = 'ferrule_edge_dropped_total{reason="malformed"}'
    before = plant.metric("coap-edge", malformed)
    with connect(plant) as connection:
        connection.sendall(message * 5000)
        await_end(connection)
    coap.await_metric(plant, malformed, before + 1)


@pytest.mark.slow
def test_a_silent_connection_and_one_that_only_pings_are_closed(plant):
    with connect(plant) as silent, connect(plant) as deaf:
        with contextlib.suppress(ConnectionError):
            deaf.sendall(GREETING + PING * 4_000_000)
        coap.await_metric(plant, 'ferrule_edge_dropped_total{reason="overloaded"}', 1)
        await_end(deaf)
        await_end(silent)


def test_a_peer_may_have_1024_observations(plant):
    with Wire(edge_port(plant)) as wire:
        wire.prove()
        tokens = [b"%d" % number for number in range(1025)]
        codes = [wire.ask(Code.GET, "line/none", token=token, observe=0).code for token in tokens]
        assert codes == [Code.CONTENT] * 1024 + [Code.SERVICE_UNAVAILABLE]


def test_discovery_is_challenged_like_any_other_request(plant):
    with Wire(edge_port(plant)) as wire:
        assert wire.ask(Code.GET, ".well-known/core").opt.echo


def is_hello(data):
    return data[0] == 22 and data[3:5] == b"\0\0" and data[13] == 1


def test_a_dtls_session_outlasts_the_handshakes_of_others(plant):
    port, hellos, doubling = edge_port(plant, "coaps"), [], []

    def meddle(data, to_server):
        if to_server and is_hello(data):
            hellos.append(data)
        return [(0, data)] * (1 + len(doubling))

    with Link(port, meddle) as link, contextlib.ExitStack() as stack:
        dtls = ("--edge", f"coaps://127.0.0.1:{link.port}", "--as", plant.scada)
        reader = plant.sub(plant.device, "line/dtls")
        sensor = plant.spawn("ferrule", "coap", "post", "line/dtls", "-l", *dtls)
        sensor.send("before")
        reader.expect("before")
        first = hellos[0]

        for _ in range(150):  # each gets a cookie, and goes no further
            waiting = stack.enter_context(Wire(port)).socket
            waiting.send(first)
            assert waiting.recv(2048)[13] == 3
        wrong = ("--edge", edge_url(plant, "coaps"), "-u", "nobody", "--state", plant.work / "new")
        env = {"FERRULE_COAP_PASSWORD": "wrong"}
        plant.run("coap", "get", "line/a", "--as", plant.scada, *wrong, env=env, status=3)

        doubling.append(True)
        for text in ("after", "last"):
            sensor.send(text)
            reader.expect(text)
        assert sensor.wait() == 0
    assert {hello[27:59] for hello in hellos} == {first[27:59]}, "it made one handshake"


@pytest.mark.slow
def test_what_waits_for_a_device_and_what_a_server_stores_are_bounded(site):
    site.up().group("line", "--auth", "group")
    device, scada = site.member("device", "line", "ps"), site.member("scada", "line", "ps")
    url = f"coap://127.0.0.1:{site.ports.take()}"
    coap.serve(site, device, url)
    with CoapStranger(scada, edge_url(site)) as member, Link(1, lambda *_: []) as silent:
        member.join()
        codes = [member.demand(Code.PUT, f"line/{n}", bytes(500_000), url).code for n in range(135)]
        assert codes == [Code.CREATED] * 134 + [Code.REQUEST_ENTITY_TOO_LARGE]

        coap.configure_edge(site, devices=[{"url": silent.url, "topics": "line/#"}])
        request = member.seal_request(Code.PUT, "line/a", bytes(1000))
        with Wire(edge_port(site)) as wire, Wire(edge_port(site)) as pacer:
            wire.prove()
            for mid in range(10, 4200):
                wire.socket.send(datagram(Code.POST, "line/a", request, mid=mid, token=b"%d" % mid))
                if mid % 20 == 0:
                    pacer.ask(Code.GET, "none")
            answer = wire.receive()
        assert (answer.code, int(answer.token) > 3900) == (Code.SERVICE_UNAVAILABLE, True)


def test_a_client_id_is_at_most_64_bytes_at_the_gateway(plant):
    device = Device(plant.port).connect("x" * 64)
    assert device.ask(Type.CONNECT, device.login("y" * 65), Type.CONNACK)[0] == NOT_SUPPORTED


def test_a_sleeper_keeps_128_kib_of_unconfirmed_messages(plant):
    device = Device(plant.port).connect("sleeper")
    device.subscribe(b"line/sleeper", 0)
    device.sleep(600)
    lines = (b"x" * 50_000 + b"\n") * 4
    assert ferrule(plant, "pub", "-t", "line/sleeper", "-l", stdin=lines).returncode == 0
    overflowed = 'ferrule_gateway_deliveries_total{gateway="main",result="overflowed"}'
    until(lambda: plant.metric("smqtt-bridge", overflowed) == 1, "the fourth to be dropped")
    device.send(Type.PINGREQ, b"sleeper")
    assert len(list(iter(device.take, None))) == 3


def test_a_client_that_keeps_starting_again_cannot_use_up_the_descriptors(site):
    port = site.ports.take()
    gateway = gateway_with(
        listen=f"127.0.0.1:{port}", broker={"url": f"mqtt://127.0.0.1:{port}"}, max_clients=1
    )[1]
    (site.work / "a.yaml").write_text(json.dumps({"state_folder": "state", **gateway}))
    bridge = site.spawn("smqtt-bridge", "--config", "a.yaml")
    bridge.expect('"ready"')
    device, pacer, most = Device(port), Device(port), 0
    with socket.create_server(("127.0.0.1", port)):  # a broker that has hung
        for count in range(1000):
            device.send(Type.CONNECT, device.login("device"))
            device.send(Type.DISCONNECT)
            if count % 50 == 0:
                pacer.ask(Type.SEARCHGW, b"\0", Type.GWINFO)
                most = max(most, len(list(Path(f"/proc/{bridge.child.pid}/fd").iterdir())))
    assert most < 550


def test_refused_plaintext_reaches_the_traffic_detector_without_its_payload(site):
    settings = {"TRAFFIC_ENABLED": "true", "TRAFFIC_LEARN": "1s"}
    site.env |= {f"FERRULE_ANOMALYD_{key}": value for key, value in settings.items()}
    site.up()
    device = Device(site.port)

    def both_are_known():
        device.send(Type.PUBLISH, bytes([QOS_MINUS_1 | SHORT]) + b"ab\0\0secret-reading")
        wire.ask(Code.POST, "cd", b"secret-reading")
        return site.metric("anomalyd", "ferrule_anomalyd_traffic_baseline_topics") == 2

    with Wire(edge_port(site)) as wire:
        wire.prove()
        until(both_are_known, "the two topics")
    site.down()
    stored = [*site.folder.rglob("*.refused.spool"), *site.folder.rglob("*.blk")]
    assert len(stored) > 2
    assert not any(b"secret-reading" in path.read_bytes() for path in stored)


def test_hostile_names_stay_text(plant):
    url = f"{plant.server_url}/{MARKUP.replace('%', '%25')}"
    [answer] = plant.query("coap", "put", url, "-m", "1", "--as", plant.scada)
    assert answer["path"] == MARKUP
    for target in ("line/\x1b[2J", f"{plant.server_url}/line/%1b[2J%0a", "coap://\x1b[2J"):
        done = ferrule(plant, "coap", "put", target, "-m", "1")
        assert done.returncode
        assert done.stderr.removesuffix("\n").isprintable()
