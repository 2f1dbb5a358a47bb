"""docs/protocol.md against the product, through a member that was written from that page."""

import base64
import itertools
import json
import os
import re
import time
from contextlib import ExitStack
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from rig import stranger_wire as wire
from rig.deployment import Deployment
from rig.outsider import Outsider
from rig.process import ROOT, until
from rig.stranger import Stranger, new_key_id
from rig.stranger_wire import Head, Notice, Refused, Status, big

SECOND, MINUTE, DAY = 1000, 60_000, 86_400_000


def test_every_vector():
    vectors = json.loads((ROOT / "docs/protocol-vectors.json").read_text())
    given = vectors.pop

    def given_bytes(name):
        return bytes.fromhex(given(name))

    member, group, topic, now = map(given, ("member", "group", "topic", "time_ms"))
    deployment, secret, root = map(given_bytes, ("deployment", "member_secret", "generation_key"))
    nonce, challenge, salt = map(given_bytes, ("request_nonce", "request_challenge", "reply_salt"))
    keyd = X25519PrivateKey.from_private_bytes(given_bytes("keyd_secret")).public_key()
    issuer = Ed25519PrivateKey.from_private_bytes(given_bytes("issuer_seed"))
    head = Head(given("generation"), member, now, int(given("key_id"), 16), given("counter"))
    payload, slot = given("payload").encode(), now // (SECOND * given("slot_seconds"))

    def seal(head, group_key):
        return head.seal(wire.sender_key(group_key, deployment, group, member), topic, payload)

    def issue(label, content):
        return content + issuer.sign(wire.signed_bytes(deployment, label, content))

    def record(kind, value):
        return big(kind, 1) + big(len(value), 3) + value

    public = wire.public_keys(secret)
    pair = wire.pair_key(wire.agree(secret, keyd.public_bytes_raw()), deployment, member)
    to_sign = seal(replace(head, trailer=1), root)
    signature = wire.signing_key(secret).sign(wire.frame_to_sign(deployment, group, topic, to_sign))
    number, generation = big(2, 4), big(head.generation, 4)
    manifest = number + big(5, 4) + b"\5line1\1\1" + generation + big(now - SECOND, 6)
    manifest += b"".join(big(seconds, 4) for seconds in (0, 0, 600, 30 * 86400))
    manifest += big(8, 3) + b"line1/#\0" + big(4, 3) + big(4, 4)
    credential = number + big(member, 4) + b"\10sensor-7" + public[:32] + bytes(38)
    reply = bytes(2) + big(now, 6) + big(5 * MINUTE, 4) + challenge
    reply += record(1, issuer.public_key().public_bytes_raw())
    reply += record(2, issue("manifest", manifest)) + record(3, number + b"\3")
    reply += record(4, number + generation + bytes(12) + root)
    reply += record(5, issue("credential", credential))
    made = {
        "member_signing_public": public[:32],
        "member_agreement_public": public[32:],
        "keyd_public": keyd.public_bytes_raw(),
        "pair_key": pair,
        "pair_key_if_shared_secret": wire.pair_key(secret, deployment, member),
        "sender_key": wire.sender_key(root, deployment, group, member),
        "frame": seal(head, root),
        "frame_signed": to_sign + signature,
        "slot_key": wire.descend(root, wire.HEIGHT, slot),
        "frame_slotted": seal(head, wire.descend(root, wire.HEIGHT, slot)),
        "request": wire.seal_request(pair, member, nonce, b"\1" + challenge + wire.wish(0, 0, [9])),
        "reply": reply,
        "notice": issue("notice", b"\1\3" + number + generation + bytes(4) + big(now, 6)),
    }
    burst = [replace(head, trailer=1, counter=head.counter + index) for index in range(3)]
    burst = wire.sign_burst(deployment, secret, [(group, topic, seal(h, root)) for h in burst])
    for index in range(3):
        made[f"frame_burst_{index}"] = burst[index]
        start = b"\1\2" + nonce[:4] + salt + big(index, 2) + big(3, 2)
        part = reply[index * wire.PIECE_BYTES :][: wire.PIECE_BYTES]
        body = wire.reply_cipher(pair, nonce, salt).encrypt(big(index, 12), part, start)
        made[f"reply_piece_{index}"] = start + body
    assert {name: value.hex() for name, value in made.items()} == vectors


class Listener:
    """A running `ferrule sub`."""

    def __init__(self, plant, identity, topic_filter):
        self.process = plant.sub(identity, topic_filter, "--json")
        self.number = json.loads(identity.read_text())["member"]

    def opened(self, count):
        until(lambda: len(self.process.lines) >= count, f"{count} messages")
        return [json.loads(line) for line in self.process.lines]

    def await_refusals(self, count):
        self.process.expect("refused a frame", count)

    def outcome(self, opened, refused=0):
        """Stops it once it has said that much. Returns the payloads, and refusals by reason."""
        self.opened(opened)
        self.await_refusals(refused)
        self.process.child.terminate()
        assert self.process.wait() == 0
        reasons = re.findall(r"^refused as (\w+): (\d+)$", self.process.err, re.MULTILINE)
        payloads = [message["payload"] for message in self.opened(0)]
        return payloads, {reason: int(count) for reason, count in reasons}


class Line:
    """One test's group, in a deployment that the tests share."""

    def __init__(self, plant, stack):
        self.plant, self.stack = plant, stack
        self.name = f"line-{os.urandom(4).hex()}"
        self.topic = f"{self.name}/oven"

    def group(self, *options):
        self.plant.group(self.name, *options)

    def member(self, role, rights, *options):
        return self.plant.member(f"{self.name}-{role}", self.name, rights, *options)

    def connect(self, identity):
        return self.stack.enter_context(Stranger(identity))

    def stranger(self, role, rights, *options):
        stranger = self.connect(self.member(role, rights, *options))
        assert stranger.join().status == Status.DONE
        return stranger

    def listener(self, *options):
        listener = Listener(self.plant, self.member("listener", "s", *options), f"{self.name}/#")
        self.stack.callback(listener.process.stop)
        return listener

    def start(self, *options):
        """The usual cast: a stranger that may publish and read, and a listener."""
        self.group(*options)
        return self.stranger("stranger", "ps"), self.listener()

    def rotate(self):
        self.plant.run("rotate", "group", self.name)


@pytest.fixture(scope="module")
def shared_plant(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("protocol")) as deployment:
        yield deployment.up()


@pytest.fixture
def line(shared_plant):
    with ExitStack() as stack:
        yield Line(shared_plant, stack)


# Joining


@pytest.mark.parametrize("method", ["static", "update", "slotted"])
@pytest.mark.parametrize(
    ("auth", "kind"), [("signed", []), ("group", []), ("group", ["--shared-secret"])]
)
def test_frames_pass_both_ways(line, method, auth, kind):
    line.group("--method", method, "--auth", auth)
    sensor, stranger = line.member("sensor", "p", *kind), line.stranger("stranger", "ps", *kind)
    listener = line.listener(*kind)
    stranger.subscribe(line.topic)
    for turn in range(2):
        line.plant.pub(sensor, line.topic, f"from C {turn}")
        assert stranger.receive()[:2] == (f"from C {turn}".encode(), f"{line.name}-sensor")
        frame = stranger.publish(line.topic, f"from Python {turn}".encode())
        assert len(frame) - len("from Python 0") == (104 if auth == "signed" else 40)
        assert listener.opened(2 * turn + 2)[-1]["sender"] == f"{line.name}-stranger"
        assert stranger.receive().head.sender == stranger.number
        line.rotate()
    assert listener.outcome(4) == (["from C 0", "from Python 0", "from C 1", "from Python 1"], {})


def test_a_token_becomes_a_key_pair_once(line):
    line.group()
    listener, name = line.listener(), f"{line.name}-device"
    token = line.plant.run("member", "add", name, "--token").stdout.strip()
    line.plant.allow(name, line.name, "p")
    paths = [line.plant.work / f"{name}.{role}" for role in ("owner", "thief")]
    for path in paths:
        path.write_bytes(base64.urlsafe_b64decode(token.removeprefix("ferrule1.") + "=="))
    device, thief = map(line.connect, paths)
    assert device.join().status == Status.SUPERSEDED
    assert device.change_key() == Status.DONE
    assert thief.change_key() == Status.SUPERSEDED
    assert device.join().status == Status.DONE
    device.publish(line.topic, b"enrolled")
    assert listener.outcome(1) == (["enrolled"], {})


@pytest.mark.parametrize(("auth", "kind"), [("signed", []), ("group", ["--shared-secret"])])
def test_a_member_changes_its_key_when_asked(line, auth, kind):
    line.group("--auth", auth)
    stranger, listener = line.stranger("stranger", "p", *kind), line.listener()
    former, former_secret = line.connect(stranger.path), stranger.secret
    stranger.publish(line.topic, b"before")
    listener.opened(1)
    in_flight = stranger.seal(line.topic, b"in flight")
    line.plant.run("rotate", "member", f"{line.name}-stranger")
    until(lambda: stranger.number in [notice.member for notice in notices(stranger)], "a notice")
    assert stranger.join().flags == 1
    assert stranger.change_key() == Status.DONE
    assert stranger.secret != former_secret
    assert stranger.join().flags == 0
    assert former.join().status == Status.SUPERSEDED
    stranger.publish(line.topic, b"after")
    listener.opened(2)
    stranger.send(line.topic, in_flight)
    assert listener.outcome(3) == (["before", "after", "in flight"], {})


def notices(stranger):
    return [Notice.decode(stranger.issuer, stranger.deployment, each) for each in stranger.notices]


def test_a_notice_names_the_new_generation(line):
    line.group()
    stranger = line.stranger("stranger", "s")
    line.rotate()
    expected = (stranger.groups[line.name].number, 2, 0)
    until(lambda: expected in [notice[:3] for notice in notices(stranger)], "a notice")


# Grants


def assert_minimal_cover(nodes, first, last):
    """They tile the slots, and no two are siblings, so no fewer could."""
    spans = sorted((node.slots.start, node.slots.stop) for node in nodes)
    assert [start for start, _ in spans] + [last + 1] == [first] + [stop for _, stop in spans]
    assert len({(node.depth, node.position // 2) for node in nodes}) == len(nodes)


def test_a_slotted_grant_is_the_minimal_cover_of_its_interval(line):
    line.group("--method", "slotted", "--slot", "1s", "--lease", "1000s")
    stranger, witness = line.stranger("stranger", "s"), line.stranger("witness", "s")
    whole, start = witness.groups[line.name], stranger.now() // SECOND + 200
    for first, last in [(start, start), (start + 1, start + 2), (start + 3, start + 700)]:
        stranger.join(first * SECOND + 999, last * SECOND + 1)
        group = stranger.groups[line.name]
        assert_minimal_cover(group.nodes, first, last)
        for slot in (first, last):
            assert group.find(1, slot * SECOND)[1] == whole.find(1, slot * SECOND)[1]
        for slot in (first - 1, last + 1):
            # Not even by taking a granted node for an ancestor of that slot.
            guesses = {wire.descend(node.key, n, slot) for node in group.nodes for n in range(33)}
            assert whole.find(1, slot * SECOND)[1] not in guesses


def test_a_slotted_grant_ends_with_the_lease_and_the_membership(line):
    line.group("--method", "slotted", "--slot", "1s", "--lease", "1000s")
    regular, name = line.stranger("regular", "s"), f"{line.name}-vendor"
    vendor = line.connect(line.plant.member(name))
    before = regular.now()
    line.plant.allow(name, line.name, "s", "--for", "10m")
    (rights,) = next(m for m in line.plant.query("member", "list") if m["name"] == name)["rights"]
    for member in (regular, vendor):
        asked = member.now()
        reply = member.join(1, asked + 365 * DAY)
        nodes = member.groups[line.name].nodes
        first = min(node.slots.start for node in nodes)
        last = max(node.slots.stop for node in nodes) - 1
        assert_minimal_cover(nodes, first, last)
        if member is regular:
            assert asked // SECOND + 1000 <= last <= reply.now // SECOND + 1000
    assert last == (rights["until_ms"] - 1) // SECOND
    assert before // SECOND <= first <= reply.now // SECOND


@pytest.mark.parametrize("method", ["static", "slotted"])
def test_a_publish_only_member_gets_only_its_sender_key(line, method):
    line.group("--method", method, "--auth", "group")
    reader, listener = line.stranger("reader", "ps"), line.listener()
    line.rotate()
    sensor = line.stranger("sensor", "p")
    sensor.join(senders=[reader.number])
    reader.join()
    own, whole = sensor.groups[line.name], reader.groups[line.name]
    assert own.nodes
    assert not own.credentials
    for node in own.nodes:
        assert (node.generation, node.sender_only) == (2, 1)
        assert node.depth == (32 if method == "slotted" else 0)
        group_key = whole.find(2, node.position * whole.slot_seconds * SECOND)[1]
        assert node.key == wire.sender_key(group_key, sensor.deployment, line.name, sensor.number)
    sensor.publish(line.topic, b"as another", sender=reader.number)
    sensor.publish(line.topic, b"as itself")
    assert listener.outcome(1, 1) == (["as itself"], {"forged": 1})


def test_an_update_member_reads_nothing_from_before_or_after_its_time(line):
    line.group("--method", "update")
    sensor = line.stranger("sensor", "p")
    before = sensor.seal(line.topic, b"before")
    visitor = line.stranger("visitor", "s")
    sensor.join()
    visitor.join(senders=[sensor.number])
    assert visitor.open(line.topic, sensor.seal(line.topic, b"during")).payload == b"during"
    line.plant.run("member", "deny", f"{line.name}-visitor", line.name)
    sensor.join()
    for frame in (before, sensor.seal(line.topic, b"after")):
        with pytest.raises(Refused, match="key_not_held"):
            visitor.open(line.topic, frame)
    assert not visitor.join().groups


# Crafted frames


def test_a_burst_opens_in_part_and_out_of_order_but_only_as_its_signers(line):
    publisher, listener = line.start()
    reader = line.stranger("reader", "ps")
    messages = [(f"{line.name}/{number % 2}", b"%d" % number) for number in range(13)]
    burst = publisher.seal_burst(messages)
    for number in (12, 3, 0, 3):
        publisher.send(messages[number][0], burst[number])
    listener.await_refusals(1)
    reader.send(line.topic, reader.seal_burst([(line.topic, b"x")] * 2, sender=publisher.number)[0])
    assert listener.outcome(3, 2) == (["12", "3", "0"], {"replayed": 1, "bad_signature": 1})


def test_a_subscribe_only_member_cannot_publish(line):
    publisher, listener = line.start()
    reader = line.stranger("reader", "s")
    reader.publish(line.topic, b"as itself")
    reader.publish(line.topic, b"signed as another", sender=publisher.number)
    reader.publish(line.topic, b"unsigned as another", sender=publisher.number, trailer=0)
    publisher.publish(line.topic, b"true")
    assert listener.outcome(1, 3) == (["true"], {"unknown_sender": 1, "bad_signature": 2})


@pytest.mark.parametrize("method", [["static"], ["slotted", "--slot", "60s"]])
def test_clocks_61_seconds_apart(line, method):
    """61 s ahead is also at least one slot early."""
    stranger, listener = line.start("--method", *method)
    ahead = stranger.publish(line.topic, b"ahead", time=stranger.now() + 61 * SECOND)
    stranger.publish(line.topic, b"set back")
    stranger.send(line.topic, ahead)
    stranger.publish(line.topic, b"far ahead", time=stranger.now() + 10 * MINUTE)
    assert listener.outcome(2, 2) == (["ahead", "set back"], {"replayed": 1, "future": 1})


def test_a_sender_61_seconds_behind(line):
    stranger, listener = line.start()
    stranger.publish(line.topic, b"behind", time=stranger.now() - 61 * SECOND)
    assert listener.outcome(1) == (["behind"], {})


def test_forged_frames_change_nothing_and_cause_few_requests(line):
    stranger, listener = line.start()
    key_id, wrong = new_key_id(), os.urandom(16)
    stranger.publish(line.topic, b"first", key_id=key_id, counter=0)
    listener.opened(1)
    started = time.monotonic()
    watcher = Outsider(line.plant.port, line.plant.password("broker-member"), "gkd/request")
    line.stack.callback(watcher.close)

    def requests():
        return sum(each[2:6] == big(listener.number, 4) for each in watcher.on("gkd/request"))

    stranger.publish(line.topic, b"huge", key=wrong, key_id=key_id, counter=2**32 - 1)
    generations = itertools.count(2)
    while requests() < 4:
        stranger.publish(
            line.topic, b"next", key=wrong, key_id=key_id, generation=next(generations)
        )
        time.sleep(0.02)
    assert requests() <= time.monotonic() - started + 2  # one at the start, and one challenged
    stranger.publish(line.topic, b"second", key_id=key_id, counter=1)
    assert listener.opened(2)[1]["missed"] == 0
    payloads, reasons = listener.outcome(2, 2)
    assert (payloads, set(reasons)) == (["first", "second"], {"forged", "key_not_held"})


def test_counters_out_of_order(line):
    stranger, listener = line.start()
    key_id = new_key_id()
    for counter in (3, 5, 4, 5, 100, 37, 36):
        stranger.publish(line.topic, b"%d" % counter, key_id=key_id, counter=counter)
    assert listener.outcome(5, 2) == (["3", "5", "4", "100", "37"], {"replayed": 2})


@pytest.mark.parametrize("options", [[], ["--max-age", "30"]])
def test_a_will_from_days_and_rotations_ago_opens_once(line, options):
    line.group(*options)
    stranger, scada = line.stranger("stranger", "p"), line.member("scada", "s")
    will = stranger.seal(line.topic, b"NDEATH", kind=wire.WILL, time=stranger.now() - 3 * DAY)
    for _ in range(3):
        line.rotate()
    listener = Listener(line.plant, scada, line.topic)
    stranger.send(line.topic, will)
    stranger.send(line.topic, will)
    assert listener.outcome(1, 1) == (["NDEATH"], {"replayed": 1})
    assert listener.opened(1)[0]["will"]


def test_a_late_or_clockless_command_is_stale(line):
    stranger, listener = line.start("--max-age", "300")
    stranger.publish(line.topic, b"late", time=stranger.now() - 10 * MINUTE)
    stranger.publish(line.topic, b"clockless", time=1, clockless=True)
    stranger.publish(line.topic, b"prompt")
    assert listener.outcome(1, 2) == (["prompt"], {"stale": 2})


def test_a_revoked_signer_is_refused(line):
    stranger, listener = line.start()
    witness = line.stranger("witness", "p")
    stranger.publish(line.topic, b"trusted")
    listener.opened(1)
    backdated = stranger.seal(line.topic, b"backdated")
    line.plant.run("member", "revoke", f"{line.name}-stranger", "--wait", 0)
    witness.join()
    assert witness.groups[line.name].revoked == [stranger.number]
    witness.publish(line.topic, b"new key")
    listener.opened(2)
    stranger.send(line.topic, backdated)
    stranger.publish(line.topic, b"fresh")
    assert listener.outcome(2, 2) == (["trusted", "new key"], {"revoked_sender": 2})
    reply = stranger.join()
    assert (reply.status, reply.groups) == (Status.REVOKED, {})


def test_a_retired_key_lasts_for_the_overlap(line):
    stranger, listener = line.start("--overlap", "60s")
    line.rotate()
    stranger.join()
    last = stranger.groups[line.name].find(1, 0)[0].retired + MINUTE
    stranger.publish(line.topic, b"new key")
    listener.opened(1)
    stranger.publish(line.topic, b"same session", generation=1)
    stranger.publish(line.topic, b"within", generation=1, time=last, key_id=new_key_id())
    stranger.publish(line.topic, b"after", generation=1, time=last + 1, key_id=new_key_id())
    assert listener.outcome(2, 2) == (["new key", "within"], {"replayed": 1, "key_retired": 1})


def test_clockless_frames(line):
    stranger, listener = line.start()
    first = stranger.publish(line.topic, b"boot 1", time=1, clockless=True)
    stranger.publish(line.topic, b"boot 2", time=2, clockless=True, key_id=new_key_id(), counter=0)
    stranger.send(line.topic, first)
    assert listener.outcome(2, 1) == (["boot 1", "boot 2"], {"replayed": 1})


def test_a_slotted_group_refuses_clockless_frames(line):
    stranger, listener = line.start("--method", "slotted")
    stranger.publish(line.topic, b"dated as if it had a clock", clockless=True)
    assert listener.outcome(0, 1) == ([], {"unsupported": 1})


def test_frames_of_the_wrong_shape_or_place(line):
    stranger, listener = line.start("--auth", "group")
    good = stranger.seal(line.topic, b"good")
    stranger.send(line.topic, good[:39])
    stranger.publish(line.topic, b"short key id", key_id=2**56 - 1)
    stranger.publish(line.topic, b"long counter", counter=2**32)
    stranger.publish(line.topic, b"reserved kind", kind=wire.REQUEST)
    stranger.publish(line.topic, b"reserved trailer", trailer=3)
    stranger.publish(line.topic, bytes(512 * 1024 + 1))
    stranger.publish(line.topic, b"signed for no reason", trailer=1)
    stranger.send(f"{line.name}/elsewhere", good)
    stranger.send(line.topic, good)
    reasons = {"malformed": 3, "unsupported": 2, "oversized": 1, "bad_signature": 1, "forged": 1}
    assert listener.outcome(1, 8) == (["good"], reasons)


# Crafted requests


def test_bad_requests_are_counted_and_stall_nothing(line):
    line.group()
    stranger = line.stranger("stranger", "s")
    answered = stranger.request()
    assert stranger.attempt(answered, 90).status == Status.DONE
    good = stranger.request()
    bad = {
        "malformed": [
            *(good[:size] for size in range(6)),
            b"\2" + good[1:],
            b"\1\11" + good[2:],
            b"\1\4" + good[2:],
            good + bytes(200),
            b"\1\4" + bytes(8191),
            good + bytes(100_000),
        ],
        "forged": [
            *(good[:size] for size in range(6, len(good))),
            stranger.request(9),
            stranger.request(wire.KEYS, wire.wish(senders=[1, 2])[:-1]),
            stranger.request(wire.CHANGE_KEY, bytes(63)),
            good[:-1] + bytes([good[-1] ^ 1]),
            good[:6] + os.urandom(16) + good[22:],
            wire.seal_request(os.urandom(32), stranger.number, os.urandom(16), bytes(36)),
        ],
        "unknown_member": [good[:2] + big(2**31, 4) + good[6:]],
        "replayed": [answered] * 3,
    }

    def counted(verdict):
        at_bridge = f'ferrule_bridge_key_requests_total{{broker="main",result="{verdict}"}}'
        at_keyd = f'ferrule_keyd_requests_total{{verdict="{verdict}"}}'
        return line.plant.metric("smqtt-bridge", at_bridge) + line.plant.metric("keyd", at_keyd)

    expected = {verdict: counted(verdict) + len(requests) for verdict, requests in bad.items()}
    stranger.replies.clear()
    for requests in bad.values():
        for request in requests:
            stranger.send("gkd/request", request)
    assert stranger.attempt(good, 90).status == Status.DONE
    assert {piece[2:6] for piece in stranger.replies} == {good[6:10]}
    assert {verdict: counted(verdict) for verdict in bad} == expected
