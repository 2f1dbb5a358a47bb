"""What a CoAP server, a client and coap-edge refuse, and what they survive."""

import contextlib
import json
import random
import signal
import socket

import aiocoap
import pytest
from aiocoap import Code, Message

from rig import coap
from rig.coap import CoapStranger, Link, Wire, await_metric, datagram, edge_port, edge_url
from rig.process import PATIENCE, until
from rig.stranger import wall_ms
from rig.stranger_wire import REQUEST


def dropped(reason):
    return f'ferrule_edge_dropped_total{{reason="{reason}"}}'


@pytest.fixture
def members(plant):
    plant.group("line", "--max-age", 600)
    return plant.member("device", "line", "ps"), plant.member("scada", "line", "ps")


@pytest.fixture
def stranger(plant, members):
    with CoapStranger(members[1], edge_url(plant)) as member:
        member.join()
        yield member


def test_a_server_acts_only_on_what_was_sealed_for_it(plant, members, stranger):
    device, scada = members
    port = plant.ports.take()
    url = f"coap://127.0.0.1:{port}"
    server = coap.serve(plant, device, url)
    request = stranger.seal_request(Code.PUT, "line/a", b"once")

    def refusal(path, frame, code=Code.POST):
        with Wire(port) as wire:
            answer = wire.prove().ask(code, path, frame)
        assert answer.code == Code.UNAUTHORIZED
        return answer.payload.decode()

    assert "another topic" in refusal("line/b", request)
    assert "forged" in refusal("line/a", request[:30] + bytes([request[30] ^ 1]) + request[31:])
    assert "not a sealed frame" in refusal("line/a", b"open", Code.PUT)
    assert "kind of frame" in refusal("line/a", stranger.seal("line/a", b"\3\0\0\0\0\0x"))
    old = stranger.seal_request(Code.PUT, "line/a", b"late", time=wall_ms() - 601_000)
    assert "stale" in refusal("line/a", old)

    with Wire(port) as wire:  # the method on the outside decides nothing
        answer = wire.prove().ask(Code.DELETE, "line/a", request)
    assert stranger.open_response("line/a", request, answer.payload).code == Code.CREATED
    assert "replay" in refusal("line/a", request)
    assert server.lines == ["once"]

    server.stop(signal.SIGKILL)
    server = coap.serve(plant, device, url)
    assert "replay" in refusal("line/a", request)
    argv = ["coap", "put", f"{url}/line/a", "-m", "x", "--as", scada, "--server", "other"]
    assert "another server" in plant.run(*argv, status=2).stderr
    assert server.lines == []


def test_a_client_takes_only_the_response_to_its_request(plant, members):
    device, scada = members
    port = plant.ports.take()
    coap.serve(plant, device, f"coap://127.0.0.1:{port}/line/a", "-m", "shut")
    recorded, change = [], lambda payload: payload

    def meddle(data, to_server):
        message = Message.decode(data)
        if not to_server and message.code == Code.CHANGED:
            recorded.append(message.payload)
            data = data[: -len(message.payload)] + change(message.payload)
        yield 0, data

    def failure(path):
        done = plant.run("coap", "get", f"{link.url}/{path}", "--as", scada, status=2)
        assert done.stdout == ""
        return done.stderr

    with Link(port, meddle) as link:
        assert coap.run(plant, scada, "get", f"{link.url}/line/a") == "shut\n"
        change = lambda _: recorded[0]  # noqa: E731
        assert "answers another request" in failure("line/a")
        assert "moved from another topic" in failure("line/b")
        change = lambda payload: payload[:25] + bytes([payload[25] ^ 1]) + payload[26:]  # noqa: E731
        assert "forged" in failure("line/a")
        change = lambda _: b"open"  # noqa: E731
        assert "not a sealed frame" in failure("line/a")


def test_an_observer_is_not_shown_an_older_state(plant, members):
    device, scada = members
    port = plant.ports.take()
    server = coap.serve(plant, device, f"coap://127.0.0.1:{port}/line/a", "-l")
    first = []

    def meddle(data, to_server):
        message = Message.decode(data)
        yield 0, data
        if not to_server and message.opt.observe:
            first.append(message.payload)
            again = Message(code=Code.CONTENT, payload=first[0], observe=message.opt.observe + 99)
            again.mtype, again.mid, again.token = aiocoap.NON, len(first), message.token
            yield 0, again.encode()

    server.send(1)
    until(lambda: coap.run(plant, scada, "get", f"coap://127.0.0.1:{port}/line/a", status=None))
    with Link(port, meddle) as link:
        watcher = coap.observe(plant, scada, f"{link.url}/line/a", "-C", 3)
        server.send(2)
        watcher.expect("2\n")
        server.send(3)
        assert (watcher.wait(), watcher.lines) == (0, ["1", "2", "3"])


def test_the_edge_proxies_to_listed_devices_alone(plant, stranger):
    listed = f"coap://127.0.0.1:{plant.ports.take()}"
    coap.configure_edge(plant, devices=[{"url": listed, "topics": "line/cell/#"}])
    with socket.socket(type=socket.SOCK_DGRAM) as other, Wire(edge_port(plant)) as wire:
        other.bind(("127.0.0.1", 0))
        port = other.getsockname()[1]
        wire.prove()

        def code(path, **options):
            return wire.ask(Code.POST, path, stranger.seal_request(Code.GET, path), **options).code

        path, refused = "line/cell/a", Code.PROXYING_NOT_SUPPORTED
        assert code(path, proxy_uri=f"coap://127.0.0.1:{port}/{path}") == refused
        assert code(path, proxy_scheme="coap", uri_host="127.0.0.1", uri_port=port) == refused
        assert code("line/other", proxy_uri=f"{listed}/line/other") == refused
        assert wire.ask(Code.GET, path, proxy_uri=f"{listed}/{path}").code == refused
        assert code("line/other") == Code.NOT_FOUND
        assert code(path) == Code.GATEWAY_TIMEOUT
        with pytest.raises(BlockingIOError):
            other.recv(1, socket.MSG_DONTWAIT)


def test_an_unproved_address_gets_short_answers_and_holds_nothing(plant, stranger):
    stranger.publish("line/a", bytes(900))
    frame, port = stranger.seal("line/b", b"1"), edge_port(plant)
    with Wire(port) as wire, Wire(port) as other:
        answers = [
            wire.ask(Code.GET, "line/a"),
            wire.ask(Code.GET, "line/a", observe=0),
            wire.ask(Code.GET, "#", uri_query=["after=1"]),
            wire.ask(Code.POST, "gkd/request", stranger.request()),
            wire.ask(Code.POST, "line/b", frame[:64], block1=(0, True, 2)),
            wire.ask(Code.GET, "line/a", echo=other.ask(Code.GET, "line/a").opt.echo),
            wire.ask(Code.GET, "line/a", echo=bytes(12)),
        ]
        assert {(each.code, each.payload) for each in answers} == {(Code.UNAUTHORIZED, b"")}
        assert wire.largest == 19
        assert wire.ask(Code.POST, "line/b", frame).code == Code.CHANGED
        await_metric(plant, "ferrule_edge_challenges_total", 9)
        assert plant.metric("coap-edge", "ferrule_edge_observers") == 0
        assert len(wire.ask(Code.GET, "line/a", echo=answers[0].opt.echo).payload) > 900


def test_bad_datagrams_are_dropped_and_counted(plant, stranger, outsider):
    frame = stranger.seal("line/a", b"1")
    good = datagram(Code.POST, "line/a", frame, mid=7)
    garbage = [b"\x40", b"\x40\1\0", b"\x80\1\0\1", b"\x4f\1\0\1" + bytes(15), b"\x40\1\0\1\xbf"]
    with Wire(edge_port(plant)) as wire:
        wire.prove()
        for count, raw in enumerate(garbage, 1):
            wire.socket.send(raw)
            await_metric(plant, dropped("malformed"), count)
        assert [wire.exchange(good).code for _ in range(3)] == [Code.CHANGED] * 3
        await_metric(plant, dropped("duplicate"), 2)

        for size in (1420, 9000):
            answer = wire.ask(Code.POST, "line/a", frame + bytes(size))
            assert (answer.code, answer.opt.block1.size) == (Code.REQUEST_ENTITY_TOO_LARGE, 1024)
        answer = wire.ask(Code.POST, "line/a", bytes(1024), block1=(513, True, 6))
        assert (answer.code, answer.opt.size1) == (Code.REQUEST_ENTITY_TOO_LARGE, 524_396)
        await_metric(plant, dropped("oversized"), 3)
        answer = wire.ask(Code.POST, "line/a", bytes(1024), block1=(2, True, 6))
        assert answer.code == Code.REQUEST_ENTITY_INCOMPLETE

        assert wire.ask(Code.POST, "line/a", b"21.5").code == Code.UNSUPPORTED_CONTENT_FORMAT
        for path in ("line/#", "gkd/notice", "line/a\0b", "line/\n"):
            assert wire.ask(Code.POST, path, frame).code == Code.BAD_REQUEST
        assert wire.ask(Code.POST, "gkd/request", b"x" * 40).code == Code.BAD_REQUEST
        assert wire.ask(Code.DELETE, "line/a").code == Code.METHOD_NOT_ALLOWED
    last = stranger.publish("line/a", b"2")
    assert outsider.on("line/a", 2) == [frame, last]


def test_a_muddled_client_upsets_neither_the_edge_nor_a_server(plant, members, stranger):
    device, scada = members
    port, chance = plant.ports.take(), random.Random(5)
    url = f"coap://127.0.0.1:{port}"
    coap.configure_edge(plant, devices=[{"url": url, "topics": "line/a"}])
    server = coap.serve(plant, device, f"{url}/line/a", "-m", "x" * 3000)
    stranger.publish("line/b", bytes(3000))
    blocks = [(number, more, size) for number in (0, 1, 9) for more in (0, 1) for size in (0, 6, 7)]
    options = {
        "observe": [0, 0, 1, 7],
        "block1": blocks,
        "block2": blocks,
        "uri_query": [["after=0"], ["after=1"], [f"after={2**64 - 1}"], ["after=", "x"]],
        "proxy_uri": [f"{url}/line/a", "coap://[", "x"],
    }
    payloads = [
        lambda _: b"",
        lambda _: chance.randbytes(chance.choice([1, 16, 1024])),
        lambda path: stranger.seal(path, b"1"),
        lambda path: stranger.seal_request(Code.GET, path, observed=True),
        lambda path: stranger.seal(path, chance.randbytes(8), kind=REQUEST),
    ]
    for target in (edge_port(plant), port):
        with Wire(target) as muddled, Wire(target) as sober:
            muddled.prove()
            for mid in range(10, 1500):
                path = chance.choice(["line/a", "line/b", "line/#"])
                chosen = {k: chance.choice(v) for k, v in options.items() if chance.random() < 0.3}
                code = chance.choice([Code.GET, Code.POST, Code.PUT, Code.FETCH, Code.DELETE])
                payload, token = chance.choice(payloads)(path), b"%d" % chance.randrange(4)
                muddled.socket.send(datagram(code, path, payload, mid=mid, token=token, **chosen))
                if mid % 20 == 0:
                    assert sober.ask(Code.GET, "line/a").opt.echo
    assert coap.run(plant, scada, "get", f"{edge_url(plant)}/line/a") == "x" * 3000 + "\n"
    assert server.stop() == 0
    assert (plant.folder / "logs/coap-edge.log").read_text().count('"started"') == 2


def test_what_a_peer_can_make_the_edge_hold_is_bounded(plant, stranger):
    coap.configure_edge(plant, max_observers=3, max_peers=2)
    stranger.publish("line/a", bytes(900))
    address = "127.0.0.1", edge_port(plant)
    with Wire(edge_port(plant)) as wire:
        wire.prove()
        codes = [wire.ask(Code.GET, "line/b", token=b"%d" % n, observe=0).code for n in range(4)]
        assert codes == [Code.CONTENT] * 3 + [Code.SERVICE_UNAVAILABLE]
        wire.ask(Code.GET, "line/b", token=b"0", observe=1)
        assert wire.ask(Code.GET, "line/b", token=b"4", observe=0).code == Code.CONTENT

        def upload(name, block):
            return wire.ask(Code.POST, name, bytes(1024), block1=(block, True, 6)).code

        assert {upload(f"line/{name}", 0) for name in range(4200)} == {Code.CONTINUE}
        assert upload("line/0", 1) == Code.REQUEST_ENTITY_INCOMPLETE
        assert upload("line/4199", 1) == Code.CONTINUE

    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(socket.create_connection(address)) for _ in range(3)]
        for each in connections:
            each.settimeout(PATIENCE)
        while connections[2].recv(100):
            pass

        # One that asks and never reads is closed.
        with contextlib.suppress(ConnectionError):
            connections[0].sendall(b"\0\xe1" + b"\x70\x01\xb4line\x01a" * 50_000)
        await_metric(plant, dropped("overloaded"), 3)
        with contextlib.suppress(ConnectionError):
            while connections[0].recv(1 << 20):
                pass


def test_what_the_edge_confirmed_outlasts_it_and_nats(plant):
    plant.group("line", "--auth", "group")
    device, scada = plant.member("device", "line", "ps"), plant.member("scada", "line", "ps")
    over_mqtt = plant.sub(scada, "line/up", "-C", 3)
    over_coap = coap.observe(plant, scada, "line/#", "-v", "--edge", edge_url(plant, "coap+tcp"))
    sensor = plant.spawn("ferrule", "coap", "post", "line/up", "-l", "--as", device)
    commands = plant.publisher(scada, "line/down")
    sensor.send(1)
    commands.send("a")
    over_mqtt.expect("1\n")
    over_coap.expect("line/", 2)

    plant.signal("nats-server", signal.SIGSTOP)
    sensor.send(2)
    over_coap.expect("up 2\n")
    plant.signal("coap-edge", signal.SIGSTOP)
    commands.send("b")
    sensor.send(3)
    plant.kill("coap-edge")
    plant.signal("nats-server", signal.SIGCONT)
    assert (sensor.wait(), over_mqtt.wait()) == (0, 0)
    assert over_mqtt.lines == ["1", "2", "3"]
    over_coap.expect("line/down b")
    over_coap.expect("line/up 3")
    assert sorted(text[-1] for text in over_coap.lines) == list("123ab")

    # A new subscriber is not handed the commands that the edge has read again.
    assert coap.run(plant, device, "observe", "line/down", "-W", 0.3) == ""


def test_a_full_spool_is_answered_with_5_03(plant):
    plant.group("line", "--auth", "group")
    device = plant.member("device", "line", "p")
    config = plant.folder / "config/coap-edge.yaml"
    lines = config.read_text().splitlines()
    config.write_text("".join(f"{text}\n" for text in lines if "spool_megabytes" not in text))
    coap.configure_edge(plant, spool_megabytes=8)
    sensor = plant.spawn(
        "ferrule", "coap", "post", "line/a", "-l", "--as", device, "--timeout", 2 * PATIENCE
    )
    sensor.send("first")
    await_metric(plant, "ferrule_spool_delivered_total", 1)
    plant.signal("nats-server", signal.SIGSTOP)
    try:
        sent, deferred = 0, 'ferrule_edge_publications_total{result="deferred"}'

        def is_deferring():
            return plant.metric("coap-edge", deferred)

        while not is_deferring():
            sensor.send("x" * 500_000)
            sent += 1
            until(
                lambda sent=sent: (
                    is_deferring()
                    or plant.metric("coap-edge", "ferrule_spool_accepted_total") > sent
                )
            )
    finally:
        plant.signal("nats-server", signal.SIGCONT)
    assert sensor.wait() == 0
    await_metric(plant, "ferrule_spool_delivered_total", sent + 1)


def test_mistakes_are_named(plant, members):
    _, scada = members
    reader = plant.member("reader", "line", "s")
    nobody, edge = f"127.0.0.1:{plant.ports.take()}", edge_url(plant)

    def complaint(status, *argv, who=scada, **options):
        return plant.run("coap", *argv, "--as", who, status=status, **options).stderr

    for scheme in ("coap", "coaps", "coap+tcp"):
        assert "cannot reach" in complaint(3, "get", f"{scheme}://{nobody}/line/a")
    fresh = ["--state", plant.work / "fresh"]
    assert "cannot reach" in complaint(3, "get", "line/a", "--edge", f"coap://{nobody}", *fresh)
    wrong = {"env": {"FERRULE_COAP_PASSWORD": "wrong"}}
    dtls = ["--edge", edge_url(plant, "coaps"), "--timeout", 1, *fresh]
    assert "password" in complaint(3, "get", "line/a", *dtls, **wrong)
    assert "not a CoAP URL" in complaint(2, "get", f"http://{nobody}/line/a")
    assert "name a topic" in complaint(2, "put", f"{edge}/line/a", "-m", "1")
    assert "nothing has been published" in complaint(2, "get", "line/a")
    assert "--publish" in complaint(2, "get", f"{edge}/line/a", who=reader)
    assert "--publish" in complaint(2, "serve", f"coap://{nobody}/line/a", who=reader)
    assert "no group" in complaint(2, "post", "hall/a", "-m", "1")
    assert "255 bytes" in complaint(2, "post", "line/" + "x" * 256, "-m", "1")
    assert "in use" in complaint(2, "serve", edge)

    config = plant.work / "edge.yaml"
    base = {"bus": {"url": "nats://127.0.0.1:1"}, "state_folder": "state"}
    login = {"username": "a", "password": "b"}
    for settings, words in [
        ({"listen": "udp://127.0.0.1"}, "coap://HOST:PORT"),
        ({"listen": "coaps://127.0.0.1"}, "needs logins"),
        ({"devices": [{"url": "coaps://127.0.0.1", "topics": "a"}]}, "needs a login"),
        ({"devices": [{"url": "coap://127.0.0.1", "topics": "a", **login}]}, "only DTLS"),
        ({"listen": "coaps://127.0.0.1", "logins": [login, login]}, "used twice"),
    ]:
        config.write_text(json.dumps(base | settings))
        check = plant.spawn("coap-edge", "--config", config, "--check")
        assert check.wait() == 2
        assert words in check.err
