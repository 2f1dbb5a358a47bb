"""The ways that CoAP devices talk, with each key method, and with independent peers."""

import json
import os
import signal
import subprocess

import pytest
from aiocoap import CON, Code

from rig import coap
from rig.coap import CoapStranger, Link, edge_port, edge_url, lossy
from rig.process import PATIENCE, find_program, until

METHODS = {"static": [], "update": [], "slotted": ["--slot", "2"]}


def line(plant, *options):
    """A group, and two members with both rights in it."""
    plant.group("line", *options)
    return plant.member("device", "line", "ps"), plant.member("scada", "line", "ps")


@pytest.mark.parametrize("method", METHODS)
def test_the_five_patterns(plant, method):
    device, scada = line(plant, "--method", method, *METHODS[method])
    second = plant.member("second", "line", "ps")
    url = f"coap://127.0.0.1:{plant.ports.take()}"
    coap.configure_edge(plant, devices=[{"url": url, "topics": "line/cell/#"}])
    edge = edge_url(plant)

    # An MQTT sensor to two controllers; an MQTT controller to two actuators, one of them CoAP.
    controllers = [plant.sub(who, "line/oven", "-C", 1) for who in (scada, second)]
    plant.pub(device, "line/oven", "21.5")
    actuators = [
        plant.sub(second, "line/stop", "-C", 1),
        coap.observe(plant, device, "line/stop", "-C", 1),
    ]
    plant.pub(scada, "line/stop", "now")
    assert [(each.wait(), each.lines) for each in controllers] == [(0, ["21.5"])] * 2
    assert [(each.wait(), each.lines) for each in actuators] == [(0, ["now"])] * 2

    # A client and a server with nothing between them.
    server = coap.serve(plant, device, f"{url}/line/cell/level", "-l", "-v")
    server.send(1)
    until(lambda: coap.run(plant, scada, "get", f"{url}/line/cell/level", status=None) == "1\n")

    # A sensor that is a client of the edge, heard over CoAP and over MQTT.
    listeners = [
        coap.observe(plant, scada, "line/+/flow", "-C", 1),
        plant.sub(second, "line/+/flow", "-C", 1),
    ]
    coap.run(plant, device, "post", "line/pump/flow", "-m", "3.2")
    assert [(each.wait(), each.lines) for each in listeners] == [(0, ["3.2"])] * 2

    # A sensor that is a server behind the edge, across a change of key.
    watcher = coap.observe(plant, scada, f"{edge}/line/cell/level", "-C", 3)
    server.send(2)
    watcher.expect("2\n")
    plant.run("member", "revoke", "second")
    server.send(3)
    assert (watcher.wait(), watcher.lines) == (0, ["1", "2", "3"])

    # An actuator that is a server behind the edge.
    coap.run(plant, scada, "put", f"{edge}/line/cell/valve", "-m", "open", "--server", "device")
    assert server.lines == ["scada PUT line/cell/valve open"]


@pytest.mark.parametrize("method", METHODS)
def test_keys_over_coap_alone(plant, method):
    plant.group("line", "--auth", "group", "--method", method, *METHODS[method])
    sensor = plant.member("sensor", "line", "p", "--shared-secret")
    scada, leaver = plant.member("scada", "line", "s"), plant.member("leaver", "line", "s")
    plant.signal("mosquitto", signal.SIGSTOP)
    plant.signal("smqtt-bridge", signal.SIGSTOP)
    try:
        stays, leaves = (coap.observe(plant, who, "line/#", "--json") for who in (scada, leaver))
        sender = plant.spawn("ferrule", "coap", "post", "line/a", "-l", "--as", sensor)
        sender.send("before")
        stays.expect("before")
        leaves.expect("before")

        plant.run("member", "revoke", "leaver")
        assert leaves.wait() == 2
        assert "leaver has been revoked" in leaves.err
        generation = plant.generation("line")

        def has_moved():
            count = len(stays.lines)
            sender.send("after")
            stays.expect("after", count)
            return json.loads(stays.lines[-1])["generation"] == generation

        until(has_moved, "the new generation")
    finally:
        plant.signal("mosquitto", signal.SIGCONT)
        plant.signal("smqtt-bridge", signal.SIGCONT)


def test_a_frame_crosses_transports_unchanged(plant, outsider):
    plant.group("line", "--monitor")
    plant.group("orders", "--max-age", 60)
    device, scada = plant.member("device", "line", "p"), plant.member("scada", "line", "s")
    plant.allow("device", "orders", "s")
    plant.allow("scada", "orders", "p")
    topic = "line/Hall 2/a*b>é"
    listener = plant.sub(scada, "line/#", "-C", 1, "-v")
    with CoapStranger(device, edge_url(plant)) as stranger:
        stranger.join()
        frame = stranger.publish(topic, b"21.5")
        assert (listener.wait(), listener.lines) == (0, [f"{topic} 21.5"])
        assert outsider.on(topic, 1) == [frame]
        until(lambda: plant.metric("anomalyd", "ferrule_anomalyd_scored_total") == 1)

        commands = stranger.watch(Code.GET, "orders/valve")
        assert commands.get(timeout=PATIENCE) == b""
        plant.pub(scada, "orders/valve", "open")
        command = commands.get(timeout=PATIENCE)
        assert outsider.on("orders/valve", 1) == [command]
        assert stranger.open_publication("orders/valve", command) == b"open"


@pytest.mark.parametrize("scheme", ["coap", "coaps", "coap+tcp"])
def test_each_method_and_large_bodies_on_each_transport(plant, scheme):
    device, scada = line(plant)
    url, edge = f"{scheme}://127.0.0.1:{plant.ports.take()}", edge_url(plant, scheme)
    login = {"username": "member", "password": plant.password("broker-member")}
    listed = {"url": url, "topics": "line/#"} | (login if scheme == "coaps" else {})
    coap.configure_edge(plant, devices=[listed])
    server = coap.serve(plant, device, url, "--json", "--edge", edge)
    large = plant.work / "large"
    large.write_text(os.urandom(20_000).hex())

    def ask(*argv, status=0):
        return json.loads(coap.run(plant, scada, *argv, "--json", "--edge", edge, status=status))

    for base in (url, edge):
        target = f"{base}/line/recipe"
        assert ask("get", target, status=1)["code"] == "4.04"
        assert ask("put", target, "-m", "{}", "--format", 50)["code"] == "2.01"
        watcher = coap.observe(plant, scada, target, "--edge", edge)
        assert ask("post", f"{target}?batch=7", "-f", large)["code"] == "2.04"
        assert ask("get", target)["payload"] == large.read_text()
        watcher.expect(large.read_text())
        assert ask("delete", target)["code"] == "2.02"
        assert (watcher.wait(), watcher.lines) == (1, ["{}", large.read_text()])
    seen = [json.loads(text) for text in server.lines]
    assert [each["method"] for each in seen] == ["PUT", "POST", "DELETE"] * 2
    assert (seen[0]["format"], seen[1]["query"], seen[2]["sender"]) == (50, "batch=7", "scada")

    long_topic = "line/" + "/".join(["x" * 250] * 4)
    listener = coap.observe(plant, scada, "line/#", "-C", 2, "--edge", edge)
    for topic in ("line/blob", long_topic):
        coap.run(plant, device, "put", topic, "-f", large, "--edge", edge)
    assert (listener.wait(), listener.lines) == (0, [large.read_text()] * 2)
    assert ask("get", long_topic)["payload"] == large.read_text()
    late = coap.run(plant, scada, "observe", "line/blob", "-C", 1, "--edge", edge)
    assert late == large.read_text() + "\n"


def test_keys_over_mqtt_need_no_edge(plant):
    device, scada = line(plant)
    url = f"coap://127.0.0.1:{plant.ports.take()}/line/level"
    identity = json.loads(scada.read_text())
    del identity["broker"]["coap"]
    scada.write_text(json.dumps(identity))
    coap.serve(plant, device, url, "-m", "7", "--keys", "mqtt", "--read-only")
    assert coap.run(plant, scada, "get", url) == "7\n"
    assert "4.05" in plant.run("coap", "put", url, "-m", "8", "--as", scada, status=1).stderr
    assert (
        "--edge" in plant.run("coap", "post", "line/a", "-m", "8", "--as", scada, status=2).stderr
    )
    assert plant.metric("coap-edge", "ferrule_edge_requests_total") == 0


@pytest.mark.parametrize("scheme", ["coap", "coap+tcp"])
def test_aiocoap_through_the_edge(plant, scheme):
    device, scada = line(plant)
    url = f"coap://127.0.0.1:{plant.ports.take()}"
    coap.configure_edge(plant, devices=[{"url": url, "topics": "line/cell/#"}])
    server = coap.serve(plant, device, f"{url}/line/cell/valve", "-m", "shut")
    large = os.urandom(3000).hex()
    with CoapStranger(scada, edge_url(plant, scheme)) as stranger:
        stranger.join()
        listener = coap.observe(plant, device, "line/a", "-C", 2)
        stranger.publish("line/a", b"small")
        stranger.publish("line/a", large.encode())
        assert (listener.wait(), listener.lines) == (0, ["small", large])

        frames = stranger.watch(Code.GET, "line/b")
        assert frames.get(timeout=PATIENCE) == b""
        coap.run(plant, device, "post", "line/b", "-m", large)
        assert stranger.open_publication("line/b", frames.get(timeout=PATIENCE)) == large.encode()

        path = "line/cell/valve"
        request = stranger.seal_request(Code.GET, path, observed=True)
        states = stranger.watch(Code.FETCH, path, request)
        assert stranger.open_response(path, request, states.get(timeout=PATIENCE)).body == b"shut"
        assert stranger.demand(Code.PUT, path, b"open") == (Code.CHANGED, b"", "device")
        assert stranger.open_response(path, request, states.get(timeout=PATIENCE)).body == b"open"
        assert stranger.demand(Code.PUT, "line/cell/x", large.encode()).code == Code.CREATED
        assert stranger.demand(Code.GET, "line/cell/x", url=url).body == large.encode()
        assert server.lines == ["open", large]


@pytest.mark.parametrize("scheme", ["coap", "coaps", "coap+tcp"])
def test_coap_client_through_the_edge(plant, scheme):
    device, scada = line(plant)
    url, edge = f"coap://127.0.0.1:{plant.ports.take()}", edge_url(plant, scheme)
    coap.configure_edge(plant, devices=[{"url": url, "topics": "line/cell/#"}])
    coap.serve(plant, device, f"{url}/line/cell/valve", "-m", "shut")
    sent, got, large = plant.work / "sent", plant.work / "got", os.urandom(3000).hex()
    program = [find_program("coap-client-openssl"), "-o", str(got)]
    if scheme == "coaps":
        program += ["-u", "member", "-k", plant.password("broker-member")]

    def coap_client(*argv, frame=b""):
        sent.write_bytes(frame)
        got.write_bytes(b"")
        body = ["-f", str(sent)] if frame else []
        subprocess.run([*program, *body, *argv], check=True, timeout=PATIENCE)
        return got.read_bytes()

    with CoapStranger(scada, edge_url(plant)) as stranger:
        stranger.join()
        listener = plant.sub(device, "line/a", "-C", 2)
        for text in ("small", large):
            coap_client(
                "-m", "post", f"{edge}/line/a", frame=stranger.seal("line/a", text.encode())
            )
        assert (listener.wait(), listener.lines) == (0, ["small", large])

        coap.run(plant, device, "post", "line/b", "-m", large)
        assert stranger.open_publication("line/b", coap_client(f"{edge}/line/b")) == large.encode()

        path = "line/cell/valve"
        for route in ([f"{edge}/{path}"], ["-P", edge, f"{url}/{path}"]):
            request = stranger.seal_request(Code.GET, path)
            response = coap_client("-m", "post", *route, frame=request)
            assert stranger.open_response(path, request, response).body == b"shut"

        got.write_bytes(b"")
        before = plant.metric("coap-edge", "ferrule_edge_observers")
        plant.spawn(*program, "-s", int(PATIENCE), f"{edge}/line/c")
        coap.await_metric(plant, "ferrule_edge_observers", before + 1)
        plant.pub(device, "line/c", "from mqtt")
        heard = until(got.read_bytes, "a notification")
        frame = heard[:20] + heard.split(heard[:20])[1]  # the last one is repeated, to be confirmed
        assert stranger.open_publication("line/c", frame) == b"from mqtt"


@pytest.mark.parametrize(
    ("scheme", "count"),
    [
        ("coap", 200),
        pytest.param("coap", 10_000, marks=pytest.mark.slow),
        pytest.param("coaps", 500, marks=pytest.mark.slow),
    ],
)
def test_each_arrives_once_despite_loss_duplication_and_reordering(plant, outsider, scheme, count):
    device, scada = line(plant, "--auth", "group")
    numbers = plant.work / "numbers"
    numbers.write_text("".join(f"{number}\n" for number in range(count)))
    with Link(edge_port(plant, scheme), lossy(1)) as link:
        route = ["--edge", f"{scheme}://127.0.0.1:{link.port}", "--timeout", PATIENCE]
        listener = coap.observe(plant, scada, "line/#", "-C", count, *route)
        argv = ["post", "line/a", "-l", "--window", 32, "--as", device, *route]
        sender = plant.spawn("ferrule", "coap", *argv, stdin=numbers)
        assert sender.child.wait(10 * PATIENCE) == 0, sender.err
        assert listener.wait() == 0
    assert sorted(map(int, listener.lines)) == list(range(count))
    assert "refused" not in listener.err  # no repeat came even that far
    at_broker = outsider.on("line/a", count)
    assert len(set(at_broker)) == len(at_broker) == count
    assert plant.metric("coap-edge", 'ferrule_edge_dropped_total{reason="duplicate"}') > count / 10


@pytest.mark.parametrize("count", [25, pytest.param(1250, marks=pytest.mark.slow)])
def test_a_server_acts_once_on_each_request_over_a_lossy_link(plant, count):
    device, scada = line(plant, "--auth", "group")
    port, clients = plant.ports.take(), 8 if count > 100 else 2
    server = coap.serve(plant, device, f"coap://127.0.0.1:{port}")
    with Link(port, lossy(2)) as link:
        argv = ["coap", "post", f"{link.url}/line/a", "-l", "--as", scada]
        senders = [plant.spawn("ferrule", *argv) for _ in range(clients)]
        for index, sender in enumerate(senders):
            sender.send(*range(index * count, (index + 1) * count))
            sender.child.stdin.close()
        assert [sender.child.wait(10 * PATIENCE) for sender in senders] == [0] * clients
    assert sorted(map(int, server.lines)) == list(range(clients * count))
    assert "refused" not in server.err


def test_many_observers_each_get_a_frame_and_then_a_confirmable_copy(plant):
    device, _ = line(plant)
    with coap.many_observers(edge_port(plant), "line/a", 300) as observers:
        coap.run(plant, device, "post", "line/a", "-m", "1", "--edge", edge_url(plant, "coap+tcp"))
        first = [each.receive() for each in observers]
        assert len({(each.mtype, each.payload) for each in first}) == 1
        for each in observers:  # a reset ends the observation
            again = each.receive()
            assert (again.mtype, again.payload) == (CON, first[0].payload)
            each.socket.send(b"\x70\0" + again.mid.to_bytes(2, "big"))
        until(lambda: plant.metric("coap-edge", "ferrule_edge_observers") == 0)


def test_other_hosts_are_sent_to_dtls_and_can_change_their_keys_there(site):
    plant = site.up("--listen", "127.0.0.1")
    device, scada = line(plant)
    before = json.loads(device.read_text())
    assert before["broker"]["coap"] == edge_url(plant, "coaps")
    listener = coap.observe(plant, scada, "line/a", "-C", 2)
    plant.run("rotate", "member", "device")
    coap.run(plant, device, "post", "line/a", "-m", "1")
    assert json.loads(device.read_text())["secret"] != before["secret"]
    listener.expect("1\n")

    plant.signal("coap-edge", signal.SIGTERM)
    coap.await_metric(plant, "ferrule_edge_observers", 3)
    coap.run(plant, device, "post", "line/a", "-m", "2")
    assert (listener.wait(), listener.lines) == (0, ["1", "2"])


def test_the_example_actuator(plant):
    plant.group("line1", "--max-age", 600)
    valve, scada, other = (plant.member(name, "line1", "ps") for name in ("v", "scada", "other"))
    url = f"coap://127.0.0.1:{plant.ports.take()}"
    server = plant.spawn("example-valve", valve, url)
    server.expect("serving")
    target = f"{url}/line1/valve"
    moves = plant.sub(other, "line1/valve/moved", "-C", 1)
    states = coap.observe(plant, other, target, "-C", 2)
    assert "4.03" in plant.run("coap", "put", target, "-m", "open", "--as", other, status=1).stderr
    coap.run(plant, scada, "put", target, "-m", "open")
    assert (moves.wait(), moves.lines) == (0, ["open"])
    assert (states.wait(), states.lines) == (0, ["shut", "open"])
    plant.run("member", "revoke", "v")
    assert server.wait() == 1
    assert "v has been revoked" in server.err
