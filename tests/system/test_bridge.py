"""smqtt-bridge in a plant that already has brokers, devices and clients."""

import json
import re
import signal
import subprocess
import time

import pytest

from rig.deployment import read_metrics
from rig.outsider import Outsider
from rig.plain import heard, mosquitto_pub, mosquitto_sub, outage
from rig.process import find_program, until

BULK = "x" * 105_000  # 80 of these overfill the smallest spool


def url(port):
    return f"mqtt://127.0.0.1:{port}"


class Broker:
    """A plant's own Mosquitto, which keeps its sessions over a restart."""

    def __init__(self, site):
        self.site, self.port = site, site.ports.take()
        self.url = url(self.port)
        self.start()

    def start(self):
        self.process = self.site.mosquitto(
            self.port, "persistence true", f"persistence_file {self.port}.db"
        )

    def stop(self):
        assert self.process.stop() == 0


class Bridge:
    """A further smqtt-bridge, with a configuration of the test's own."""

    def __init__(self, site, name, **settings):
        self.site, self.port = site, site.ports.take()
        self.state, self.config = site.work / name, site.work / f"{name}.yaml"
        shared = {"state_folder": name, "spool_megabytes": 8}
        if "brokers" in settings:
            login = {"username": "bridge", "password": site.password("bridge")}
            shared["bus"] = {"url": f"nats://127.0.0.1:{site.port + 1}", **login}
        http = {"listen": f"127.0.0.1:{self.port}"}
        self.config.write_text(json.dumps({**shared, "http": http, **settings}))
        self.start()

    def start(self, ready=True):
        self.process = self.site.spawn("smqtt-bridge", "--config", self.config)
        self.process.expect('"ready"' if ready else '"started"')

    def kill(self):
        self.process.stop(signal.SIGKILL)

    def metric(self, *parts):
        metrics = read_metrics(self.port).items()
        return sum(value for name, value in metrics if all(part in name for part in parts))

    def await_count(self, least, *parts):
        until(lambda: self.metric(*parts) >= least, f"{least} of {parts}")

    def stored(self):
        return contents(self.state)


def contents(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def adapt(plant, name, *groups, **settings):
    """An adaptor and its local broker. It seals and opens every topic of those groups."""
    local = Broker(plant)
    identity = plant.member(name)
    for group in groups:
        plant.allow(name, group, "ps")
    filters = [f"{group}/#" for group in groups]
    adaptor = {"name": name, "identity": str(identity), "local": {"url": local.url}}
    return local, Bridge(
        plant, name, adaptors=[{**adaptor, "seal": filters, "open": filters, **settings}]
    )


def hear(subscriber, last):
    until(lambda: last in heard(subscriber), last)
    return heard(subscriber)


def numbered(start, stop):
    return [f"secret-{number}" for number in range(start, stop)]


def without_repeats(messages):
    return list(dict.fromkeys(messages))


def test_unmodified_clients_talk_through_two_adaptors(plant, outsider):
    plant.group("line")
    (floor, near), (office, far) = adapt(plant, "floor", "line"), adapt(plant, "office", "line")
    device, scada = (mosquitto_sub(plant, broker.port, "#") for broker in (floor, office))
    story = []
    for turn, broker in enumerate([floor, office] * 2):
        mosquitto_pub(broker.port, "line/oven", numbered(50 * turn, 50 * turn + 50))
        story += [f"line/oven {text}" for text in numbered(50 * turn, 50 * turn + 50)]
        assert hear(device, story[-1]) == hear(scada, story[-1]) == story

    mosquitto_pub(floor.port, "private/door", ["secret-local"])
    mosquitto_pub(floor.port, "line/mode", ["secret-auto"], "-r")
    assert hear(scada, "line/mode secret-auto")[len(story) :] == ["line/mode secret-auto"]
    hear(mosquitto_sub(plant, office.port, "line/mode"), "line/mode secret-auto")
    late, _ = adapt(plant, "late", "line")
    hear(mosquitto_sub(plant, late.port, "line/mode"), "line/mode secret-auto")

    assert len(outsider.on("line/oven", len(story))) == len(story)
    assert len(outsider.on("line/mode", 1)) == 1
    assert not [seen for seen in outsider.seen if b"secret-" in seen.payload]
    assert b"secret-" not in near.stored() + far.stored() + contents(plant.folder)
    assert near.process.stop() == far.process.stop() == 0


def test_an_adaptor_may_sign_each_message_alone(plant, outsider):
    plant.group("line")
    floor, _ = adapt(plant, "floor", "line", sign_each=True)
    mosquitto_pub(floor.port, "line/oven", numbered(0, 200))
    assert {frame[0] for frame in outsider.on("line/oven", 200)} == {0x82}


def test_an_adaptor_on_an_old_broker_outlives_a_change_of_its_own_key(plant):
    plant.group("line", "--method", "update")
    local, identity = Broker(plant), plant.member("floor", "line", "ps")
    settings = {"name": "floor", "identity": str(identity), "seal": "line/up", "open": "line/down"}
    settings["local"] = {"url": local.url, "protocol": "3.1.1"}
    adaptor = Bridge(plant, "floor", adaptors=[settings])
    member = plant.member("member", "line", "ps")
    reader, device = plant.sub(member, "line/up"), mosquitto_sub(plant, local.port, "line/down")

    def exchange(word):
        mosquitto_pub(local.port, "line/up", [word])
        plant.pub(member, "line/down", word)
        reader.expect(word)
        hear(device, f"line/down {word}")

    def secrets():
        return {k: v for k, v in json.loads(identity.read_text()).items() if "secret" in k}

    old = secrets()
    plant.run("rotate", "member", "floor")
    plant.run("rotate", "group", "line")
    exchange("during")
    until(lambda: secrets() != old and secrets().keys() == old.keys(), "the new key")
    plant.run("rotate", "group", "line")
    exchange("after")
    assert adaptor.process.stop() == 0
    adaptor.start()
    exchange("restarted")
    assert reader.lines == ["during", "after", "restarted"]


def test_a_binary_payload_that_is_shaped_like_a_frame_is_plaintext(plant, outsider):
    packed = b"\x83\xa5speed\x01\xa4temp\xcd\x01\xf0\xa6recipe\xd9\x60" + b"secret-r" * 12
    plant.group("line")
    reader = plant.sub(plant.member("reader", "line", "s"), "line/#")
    local, _ = adapt(plant, "floor", "line")
    device = Outsider(local.port)
    device.publish("line/press", packed)
    device.close()
    reader.expect("secret-r")

    outsider.publish("old/press", packed)
    until(lambda: plant.metric("smqtt-bridge", "ferrule_bridge_messages_total") == 2)
    assert "old/press" in plant.run("status").stdout


def test_adaptors_lose_nothing_to_a_kill_or_an_outage(plant):
    plant.group("line")
    (floor, near), (office, far) = adapt(plant, "floor", "line"), adapt(plant, "office", "line")
    session = "-c", "-i", "scada"
    scada = mosquitto_sub(plant, office.port, "line/#", *session)

    device = plant.spawn("mosquitto_pub", "-p", floor.port, "-q", 1, "-t", "line/a", "-l")
    for batch, adaptor in enumerate([near, far]):
        device.send(*numbered(1000 * batch, 1000 * batch + 900))
        adaptor.await_count(1, "ferrule_spool_accepted")
        adaptor.kill()
        device.send(*numbered(1000 * batch + 900, 1000 * batch + 1000))
        adaptor.start()
    assert device.wait() == 0
    hear(scada, "line/a secret-1999")

    plant.signal("mosquitto", signal.SIGSTOP)
    accepted = near.metric("ferrule_spool_accepted", "seal")
    mosquitto_pub(floor.port, "line/a", numbered(2000, 2100))
    near.await_count(accepted + 100, "ferrule_spool_accepted", "seal")
    assert b"secret-" not in near.stored()
    near.kill()
    plant.signal("mosquitto", signal.SIGTERM)
    plant.signal("mosquitto", signal.SIGCONT)
    near.start()
    hear(scada, "line/a secret-2099")

    scada.stop()
    office.stop()
    accepted = far.metric("ferrule_spool_accepted", "open")
    mosquitto_pub(floor.port, "line/a", numbered(2100, 2200))
    far.await_count(accepted + 100, "ferrule_spool_accepted", "open")
    far.kill()
    assert b"secret-" not in far.stored()
    far.start(ready=False)
    office.start()
    rest = hear(mosquitto_sub(plant, office.port, "line/#", *session), "line/a secret-2199")
    assert without_repeats(heard(scada) + rest) == [f"line/a {text}" for text in numbered(0, 2200)]


def test_an_old_or_retained_command_is_not_passed_on(plant):
    plant.group("line")
    max_age = 5
    plant.group("orders", "--max-age", max_age)
    office, near = adapt(plant, "office", "line", "orders")
    floor, far = adapt(plant, "floor", "line", "orders")
    session = "-c", "-i", "valve"
    valve = mosquitto_sub(plant, floor.port, "#", *session)

    mosquitto_pub(office.port, "orders/valve", ["retained"], "-r")
    near.await_count(1, "ferrule_spool_dropped")
    near.kill()
    mosquitto_pub(office.port, "orders/valve", ["while the adaptor was away"])
    mosquitto_pub(office.port, "line/note", ["kept"])
    near.start()
    assert hear(valve, "line/note kept") == ["line/note kept"]

    valve.stop()
    floor.stop()
    until(lambda: "trouble" in far.process.err)
    mosquitto_pub(office.port, "orders/valve", ["while the floor was away"])
    far.await_count(2, "ferrule_spool_accepted", "open")
    near.process.child.send_signal(signal.SIGSTOP)
    mosquitto_pub(office.port, "orders/valve", ["while the adaptor was frozen"])
    too_old = time.time() + max_age
    until(lambda: time.time() > too_old)
    near.process.child.send_signal(signal.SIGCONT)
    for adaptor in near, far:
        adaptor.await_count(1, "ferrule_spool_dropped")
    floor.start()
    valve = mosquitto_sub(plant, floor.port, "#", *session)
    mosquitto_pub(office.port, "line/note", ["back"])
    hear(valve, "line/note back")
    until(lambda: mosquitto_pub(office.port, "orders/valve", ["fresh"]) or heard(valve)[1:])
    assert without_repeats(heard(valve)) == ["line/note back", "orders/valve fresh"]


def test_an_adaptor_that_joins_a_group_of_commands_later_stops_queueing_them(plant):
    plant.group("line")
    office, adaptor = adapt(plant, "office", "line", seal=["line/#", "orders/#"])
    plant.group("orders", "--max-age", 60)
    valve = plant.sub(plant.member("valve", "orders", "s"), "orders/#")
    plant.allow("office", "orders", "p")
    until(lambda: mosquitto_pub(office.port, "orders/valve", ["first"]) or valve.lines)
    adaptor.process.expect("commands")
    assert adaptor.process.stop() == 0
    mosquitto_pub(office.port, "orders/valve", ["stale"])
    adaptor.start()
    mosquitto_pub(office.port, "orders/valve", ["fresh"])
    valve.expect("fresh")
    assert "stale" not in valve.lines


def test_a_send_only_device_reaches_a_group_and_cannot_be_impersonated(plant):
    plant.group("line")
    reader = plant.sub(plant.member("reader", "line", "s"), "line/#")
    local = Broker(plant)
    for name in "meter", "stranger":
        options = "--topics", "line/meter/#", "--broker", local.url, "--out", f"{name}.identity"
        plant.run("device", "add", name, *options)
    settings = {"name": "gate", "identity": str(plant.member("gate", "line", "p"))}
    settings |= {"local": {"url": local.url}, "seal": "line/other", "devices": "meter.identity"}
    adaptor = Bridge(plant, "gate", adaptors=[settings])
    intruder = Outsider(local.port)
    meter = plant.work / "meter.identity"

    plant.pub(meter, "line/meter/kwh", "reading-1")
    reader.expect("reading-1")
    [frame] = intruder.on("line/meter/kwh", 1)
    assert b"reading" not in frame
    adaptor.kill()
    adaptor.start()
    intruder.publish("line/meter/kwh", frame)
    intruder.publish("line/meter/kwh", frame, retain=True)
    intruder.publish("line/meter/volts", frame)
    intruder.publish("line/meter/kwh", b"999")
    intruder.close()
    plant.pub(plant.work / "stranger.identity", "line/meter/kwh", "998")
    plant.run("pub", "--as", meter, "-t", "line/other", "-m", "997", status=2)
    plant.pub(meter, "line/meter/kwh", "reading-2")
    reader.expect("reading-2")
    assert reader.lines == ["reading-1", "reading-2"]
    for reason in "replayed", "forged", "malformed", "unknown_sender":
        assert adaptor.metric("ferrule_adaptor_refused", reason) >= 1, reason


def two_lines(plant, *cascades):
    east, west = Broker(plant), Broker(plant)
    brokers = [{"name": "east", "url": east.url}, {"name": "west", "url": west.url}]
    ends = [{"from": start, "to": end, "topics": topics} for start, end, topics in cascades]
    return east, west, Bridge(plant, "lines", brokers=brokers, cascades=ends)


def test_each_broker_serves_its_own_members(plant):
    plant.group("line", "--method", "update")
    east, west, bridge = two_lines(plant)
    pairs = {}
    for name, broker in ("east", east), ("west", west):
        identity = plant.member(name, "line", "ps", "--broker", broker.url)
        pairs[name] = identity, plant.sub(identity, "line/#")
    for step in "before", "after":
        for name, (identity, reader) in pairs.items():
            plant.pub(identity, "line/a", f"{name} {step}")
            reader.expect(f"{name} {step}")
        plant.run("rotate", "group", "line")
    for name, (_, reader) in pairs.items():
        assert reader.lines == [f"{name} before", f"{name} after"]
        bridge.await_count(2, "ferrule_spool_delivered", name)

    west.stop()
    plant.pub(pairs["east"][0], "line/a", "alone")
    bridge.await_count(3, "ferrule_spool_delivered", "east")
    assert "broker west" in plant.run("status", status=3).stdout


def test_a_cascade_passes_chosen_frames_both_ways_and_rides_out_an_outage(plant):
    plant.group("line")
    shared = "line/shared/#"
    east, west, bridge = two_lines(plant, ("east", "west", shared), ("west", "east", shared))
    one = plant.member("one", "line", "ps", "--broker", east.url)
    other = plant.member("other", "line", "ps", "--broker", west.url)
    eastern, western = plant.sub(one, "line/#"), plant.sub(other, "line/#", "-c", "-i", "west")
    taps = Outsider(east.port), Outsider(west.port)

    plant.pub(one, "line/private", "secret-private")
    taps[0].publish("line/shared/plain", b"plain")
    for turn, (sender, receiver) in enumerate([(one, western), (other, eastern)] * 2):
        plant.pub(sender, "line/shared/a", f"secret-{turn}")
        receiver.expect(f"secret-{turn}")
    frames = taps[0].on("line/shared/a", 4)
    assert taps[1].on("line/shared/a", 4) == frames
    assert len(frames) == 4
    assert b"secret-" not in b"".join(frames)
    assert taps[1].on("line/private") == taps[1].on("line/shared/plain") == []
    for tap in taps:
        tap.close()

    west.stop()
    plant.run("pub", "--as", one, "-t", "line/shared/a", "-l", stdin="\n".join(numbered(4, 300)))
    bridge.await_count(298, "ferrule_spool_accepted", "east.to.west")
    bridge.kill()
    bridge.start(ready=False)
    west.start()
    western.expect("secret-299")
    assert western.lines == numbered(0, 300)
    assert bridge.process.stop() == 0


def fill_both_spools(bridge, *directions):
    """The state after a long partition: each spool is so full that its source is disconnected."""
    saved = {}
    for name, cut, fill, mend in directions:
        cut()
        fill()
        bridge.process.expect("nearly full")
        bridge.kill()
        spool = bridge.state / f"{name}.spool"
        saved[spool] = spool.read_bytes()
        spool.unlink()
        mend()
        if len(saved) < len(directions):
            bridge.start()
    for spool, content in saved.items():
        spool.write_bytes(content)
    bridge.start(ready=False)


def bulk(label):
    """Enough to crowd a spool, yet so few that any order of arrival is within a replay window."""
    return [f"{label}-{number}-{BULK}" for number in range(62)]


def test_two_full_spools_of_an_adaptor_do_not_wait_for_each_other(plant):
    plant.group("line")
    local, adaptor = adapt(plant, "floor", "line", seal="line/up", open="line/down")
    member = plant.member("member", "line", "ps")
    reader = plant.sub(member, "line/up")
    publish = "pub", "--as", member, "-t", "line/down", "-l"
    fill_both_spools(
        adaptor,
        (
            "adaptor.floor.seal",
            lambda: plant.signal("mosquitto", signal.SIGSTOP),
            lambda: mosquitto_pub(local.port, "line/up", bulk("up")),
            lambda: plant.signal("mosquitto", signal.SIGCONT),
        ),
        (
            "adaptor.floor.open",
            local.stop,
            lambda: plant.run(*publish, stdin="\n".join(bulk("down"))),
            local.start,
        ),
    )
    adaptor.await_count(60, "ferrule_spool_delivered", "open")
    until(lambda: set(reader.lines) == set(bulk("up")))


def test_two_full_cascades_do_not_wait_for_each_other(plant):
    plant.group("line")
    east, west, bridge = two_lines(plant, ("east", "west", "line/#"), ("west", "east", "line/#"))
    member = plant.member("member", "line", "ps", "--broker", west.url)
    reader = plant.sub(member, "line/east", "-c", "-i", "reader")

    def direction(name, source, target):
        origin = name.partition(".")[0]
        publish = "pub", "--as", member, "--broker", source.url, "-t", f"line/{origin}", "-l"
        lines = "\n".join(bulk(origin))
        return name, target.stop, lambda: plant.run(*publish, stdin=lines), target.start

    fill_both_spools(
        bridge, direction("east.to.west", east, west), direction("west.to.east", west, east)
    )
    bridge.process.expect('"ready"')
    until(lambda: set(reader.lines) == set(bulk("east")))
    until(lambda: bridge.metric("ferrule_spool_waiting") == 0, "the frames to stop circling")


def test_an_observe_only_start_watches_named_topics_and_stores_no_others(site):
    broker = Broker(site)
    site.up("--broker", broker.url, "--observe", "hall/#")
    mosquitto_pub(broker.port, "payroll/march", ["unnamed-plaintext"])
    mosquitto_pub(broker.port, "hall/note", ["named-plaintext"])
    mosquitto_pub(broker.port, "hall/oven", outage())
    [alert] = until(lambda: site.query("alerts", status=None), "an alert")
    assert (alert["topic"], alert["kind"]) == ("hall/oven", "silent")

    site.group("hall")
    status = site.run("status").stdout
    assert [line.split()[0] for line in status.splitlines() if " on main, " in line] == [
        "hall/note",
        "hall/oven",
        "payroll/march",
    ]
    assert "though it is in group hall" in status
    site.pub(site.member("oven", "hall", "p"), "hall/oven", "21")
    until(lambda: "hall/oven" not in site.run("status").stdout, "the topic to count as protected")
    site.down()
    assert b"named-plaintext" in contents(site.folder / "data/nats")
    assert b"unnamed-plaintext" not in contents(site.folder)


def test_commands_from_the_bus_arrive_once_and_are_not_telemetry(plant, outsider):
    plant.group("orders", "--max-age", 600)
    panel = plant.member("panel", "orders", "p")
    valve = plant.sub(plant.member("valve", "orders", "s"), "orders/#")
    plant.pub(panel, "orders/valve", "secret-0", "--bus", "main")
    valve.expect("secret-0")
    until((plant.folder / "data/bridge/main.position").exists)
    plant.signal("smqtt-bridge", signal.SIGSTOP)
    plant.pub(panel, "orders/valve", "secret-1", "--bus", "main")
    plant.kill("smqtt-bridge")
    valve.expect("secret-1")

    plant.await_ready()
    plant.pub(panel, "orders/valve", "secret-2")
    valve.expect("secret-2")
    assert valve.lines == numbered(0, 3)
    assert len(outsider.on("orders/valve", 3)) == 3
    assert until(lambda: plant.metric("smqtt-bridge", "ferrule_spool_accepted_total")) == 1


@pytest.mark.parametrize("burst", [62, 150], ids=["in time", "overrun"])
def test_a_nearly_full_spool_leaves_messages_with_the_broker(site, burst):
    """A burst may fill the spool before the bridge can disconnect; then it ends, and restarts."""
    broker = Broker(site)
    small = {"FERRULE_BRIDGE_SPOOL_MEGABYTES": "8"}
    site.up("--broker", broker.url, "--observe", "hall/#", env=small)
    bridge = site.pid("smqtt-bridge")
    client_id = "ferrule" + (site.folder / "data/bridge/main.client-id").read_bytes().hex()
    lines = [f"mark-{number}-{BULK}" for number in range(160)]
    site.signal("nats-server", signal.SIGSTOP)
    mosquitto_pub(broker.port, "hall/a", lines[:burst])
    departure = re.compile(f"Client {client_id} |error on client {client_id}")
    until(lambda: departure.search(broker.process.err), "the bridge to leave the broker")
    mosquitto_pub(broker.port, "hall/a", lines[burst:])
    assert site.metric("smqtt-bridge", "ferrule_spool_accepted_total") < 80
    assert burst > 62 or site.pid("smqtt-bridge") == bridge
    site.signal("nats-server", signal.SIGCONT)

    def stored():
        everything = contents(site.folder / "data/nats/jetstream/$G/streams/FERRULE_TELEMETRY")
        return {part.partition(b"-")[0] for part in everything.split(b"mark-")[1:]}

    until(lambda: stored() >= {b"%d" % number for number in range(len(lines))})


A, B = ({"name": name, "url": url(1)} for name in "ab")
ADAPTOR = {"name": "x", "identity": "x.identity", "local": {"url": url(1)}, "seal": "a/#"}
OLD = {"url": url(1), "protocol": "3.1.1"}


@pytest.mark.parametrize(
    ("settings", "key", "advice"),
    [
        ({}, "nothing to bridge", "add brokers, adaptors or gateways"),
        ({"broker": [A]}, "broker", "brokers"),
        ({"brokers": [{"name": "a"}]}, "url", "missing"),
        ({"brokers": [A, A]}, "brokers[1].name", "choose another"),
        ({"brokers": [A | {"url": "127.0.0.1"}]}, "brokers[0]", "write mqtt://"),
        ({"brokers": [A | {"ca_file": "ca.pem"}]}, "brokers[0]", "write mqtts://"),
        ({"brokers": [A | {"topics": "a/#/b"}]}, "topics", "write"),
        ({"brokers": [A | {"topics": "a/#", "plain": "b/#"}]}, "brokers[0].plain", "widen"),
        ({"brokers": [A | {"topics": ["a/#", "a/b"]}]}, "brokers[0].topics", "keep one"),
        ({"brokers": [A], "spool_megabytes": 1}, "spool_megabytes", "from 8"),
        (
            {"brokers": [A, B], "cascades": [{"from": "a", "to": "c", "topics": "#"}]},
            "cascades[0]",
            "two of the brokers",
        ),
        ({"adaptors": [ADAPTOR | {"seal": []}]}, "adaptors[0]", "give it seal, open or devices"),
        ({"adaptors": [ADAPTOR | {"local": OLD, "open": "a/b"}]}, "adaptors[0]", "protocol 5"),
        ({"adaptors": [ADAPTOR | {"seal": ["a/#", "+/b"]}]}, "adaptors[0].seal", "keep one"),
        ({"adaptors": [ADAPTOR | {"local": {"url": "x"}}]}, "adaptors[0].local", "write mqtt://"),
    ],
)
def test_a_bad_configuration_names_the_key_and_the_fix(tmp_path, settings, key, advice):
    (tmp_path / "bridge.yaml").write_text(json.dumps({"state_folder": "state", **settings}))
    argv = find_program("smqtt-bridge"), "--check", "--config", tmp_path / "bridge.yaml"
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == 2
    assert key in done.stderr
    assert advice in done.stderr


def test_an_adaptor_will_not_put_plaintext_on_the_sealed_broker(plant):
    local = {"url": f"mqtt://localhost:{plant.port}"}  # the identity says 127.0.0.1
    adaptor = ADAPTOR | {"identity": str(plant.member("x")), "local": local}
    (plant.work / "x.yaml").write_text(json.dumps({"state_folder": "x", "adaptors": [adaptor]}))
    child = plant.spawn("smqtt-bridge", "--config", "x.yaml")
    child.expect("a broker of its own")
    assert child.wait() == 2
