"""A member written from docs/protocol.md, sharing no code with libferrule.

It asks keyd only when it is told to or lacks something, so a test decides what it knows. Every
field of what it seals or asks for can be chosen.
"""

import json
import os
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar
from urllib.parse import urlsplit

from cryptography.exceptions import InvalidTag
from paho.mqtt.client import Client, MQTTMessage, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion

from rig import stranger_wire as wire
from rig.process import PATIENCE
from rig.stranger_wire import Group, Head, Refused, Reply, Status

T = TypeVar("T")
WINDOW = 64
FUTURE_MS = 300_000


def wall_ms() -> int:
    return time.time_ns() // 1_000_000


def new_key_id() -> int:
    return secrets.randbits(64) | 1 << 56


class Opened(NamedTuple):
    payload: bytes
    sender: str
    head: Head


class Stranger:
    def __init__(self, identity: Path) -> None:
        self.path, self.identity = identity, json.loads(identity.read_text())
        self.number: int = self.identity["member"]
        self.deployment = bytes.fromhex(self.identity["deployment"])
        self.challenge, self.issuer, self.offset = wire.NO_CHALLENGE, b"", 0
        self.groups: dict[str, Group] = {}
        self.replies: list[bytes] = []
        self.notices: list[bytes] = []
        self.frames: list[tuple[str, bytes]] = []
        self._sending: dict[str, tuple[int, int]] = {}
        self._accepted: dict[tuple[int, int, str], set[int]] = {}
        self._subscribed: set[int] = set()
        self._news = threading.Condition()
        self._connect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.client.disconnect()
        self.client.loop_stop()

    # The broker

    def _connect(self) -> None:
        broker = self.identity["broker"]
        address = urlsplit(broker["url"])
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.username_pw_set(broker.get("username"), broker.get("password"))
        self.client.reconnect_delay_set(1, 1)
        self.client.on_connect = self._on_connect
        self.client.on_subscribe = self._on_subscribe
        self.client.on_message = self._on_message
        self.client.connect_async(address.hostname, address.port)
        self.client.loop_start()
        assert self._await(lambda: self._subscribed, PATIENCE)

    def _on_connect(self, *_: Any) -> None:
        self.client.subscribe([(f"gkd/reply/{self.number}", 0), ("gkd/notice", 0)])

    def _on_subscribe(self, _client: Client, _context: Any, ticket: int, *_: Any) -> None:
        with self._news:
            self._subscribed.add(ticket)
            self._news.notify_all()

    def _on_message(self, _client: Client, _context: Any, message: MQTTMessage) -> None:
        payload = bytes(message.payload)
        with self._news:
            if not message.topic.startswith("gkd/"):
                self.frames.append((message.topic, payload))
            else:
                is_notice = payload.startswith(b"\1\3")
                (self.notices if is_notice else self.replies).append(payload)
            self._news.notify_all()

    def _await(self, probe: Callable[[], T], seconds: float) -> T:
        with self._news:
            return self._news.wait_for(probe, seconds)

    def subscribe(self, topic_filter: str) -> None:
        _, ticket = self.client.subscribe(topic_filter, 1)
        assert self._await(lambda: ticket in self._subscribed, PATIENCE)

    def send(self, topic: str, message: bytes, retain: bool = False) -> None:
        self.client.publish(topic, message, 1, retain).wait_for_publish(PATIENCE)

    def next_frame(self) -> tuple[str, bytes]:
        assert self._await(lambda: self.frames, PATIENCE)
        return self.frames.pop(0)

    # keyd

    @property
    def secret(self) -> bytes:
        return bytes.fromhex(self.identity["secret"])

    @property
    def pair_key(self) -> bytes:
        common = self.secret
        if self.identity["kind"] == "key-pair":
            common = wire.agree(self.secret, bytes.fromhex(self.identity["keyd"]))
        return wire.pair_key(common, self.deployment, self.number)

    def now(self) -> int:
        return wall_ms() + self.offset

    def request(self, operation: int = wire.KEYS, rest: bytes = wire.wish()) -> bytes:
        body = bytes([operation]) + self.challenge + rest
        return wire.seal_request(self.pair_key, self.number, os.urandom(16), body)

    def attempt(self, request: bytes, seconds: float) -> Reply | None:
        """Sends a request once. None if no whole reply came in time."""
        pair, nonce, first, sent = self.pair_key, request[6:22], len(self.replies), wall_ms()
        self.client.publish("gkd/request", request)
        joined = self._await(lambda: wire.join_pieces(pair, nonce, self.replies[first:]), seconds)
        return self.take_reply(joined, sent)

    def take_reply(self, joined: bytes | None, sent: int) -> Reply | None:
        if not joined:
            return None
        reply = Reply.decode(self.deployment, joined)
        self.challenge, self.issuer = reply.challenge, reply.issuer or self.issuer
        self.offset = min(max(self.offset, reply.now - wall_ms()), reply.now - sent)
        return reply

    def ask(self, operation: int, rest: bytes) -> Reply:
        """Asks until the answer is final."""
        deadline, seconds = time.monotonic() + PATIENCE, 1
        while time.monotonic() < deadline:
            reply = self.attempt(self.request(operation, rest), seconds)
            if not reply:
                seconds = min(2 * seconds, 8)
            elif reply.status == Status.BUSY:
                time.sleep(reply.wait / 1000)
            elif reply.status != Status.CHALLENGED:
                return reply
        raise TimeoutError("keyd did not answer")

    def join(self, since: int = 0, until: int = 0, senders: Sequence[int] = ()) -> Reply:
        """Replaces all that it holds with what keyd grants now."""
        reply = self.ask(wire.KEYS, wire.wish(since, until, senders))
        self.groups = {group.name: group for group in reply.groups.values()}
        return reply

    def change_key(self) -> Status:
        secret, is_shared = os.urandom(32), self.identity["kind"] == "shared-secret"
        self.path.write_text(json.dumps({**self.identity, "next_secret": secret.hex()}))
        offer = bytes(32) + secret if is_shared else wire.public_keys(secret)
        status = self.ask(wire.CHANGE_KEY, offer).status
        if status == Status.DONE:
            kind = "shared-secret" if is_shared else "key-pair"
            self.identity.update(secret=secret.hex(), kind=kind)
        self.path.write_text(json.dumps(self.identity))
        return status

    # Frames

    def group_of(self, topic: str) -> Group:
        for group in self.groups.values():
            if any(topic_matches_sub(each, topic) for each in group.filters):
                return group
        raise Refused("no_group")

    def sender_key(self, group: Group, head: Head) -> bytes:
        node, key = group.find(head.generation, head.time)
        if node.sender_only:
            return key
        return wire.sender_key(key, self.deployment, group.name, head.sender)

    def seal(
        self, topic: str, payload: bytes, *, key: bytes = b"", signer: bytes = b"", **fields: Any
    ) -> bytes:
        """`fields` overrule the Head's; `key` is a sender key, and `signer` a member's secret."""
        group = self.group_of(topic)
        key_id, counter = self._sending.get(topic, (new_key_id(), 0))
        head = Head(group.generation, self.number, self.now(), key_id, counter)
        head = replace(head, **{"trailer": group.signed, **fields})
        if head.key_id == key_id:
            self._sending[topic] = key_id, counter + 1
        sealed = head.seal(key or self.sender_key(group, head), topic, payload)
        if not head.trailer:
            return sealed
        content = wire.frame_to_sign(self.deployment, group.name, topic, sealed)
        return sealed + wire.signing_key(signer or self.secret).sign(content)

    def seal_burst(
        self, messages: Sequence[tuple[str, bytes]], *, signer: bytes = b"", **fields: Any
    ) -> list[bytes]:
        frames = [
            (self.group_of(topic).name, topic, self.seal(topic, payload, trailer=1, **fields)[:-64])
            for topic, payload in messages
        ]
        return wire.sign_burst(self.deployment, signer or self.secret, frames)

    def publish(self, topic: str, payload: bytes, **choices: Any) -> bytes:
        frame = self.seal(topic, payload, **choices)
        self.send(topic, frame)
        return frame

    def open(
        self, topic: str, frame: bytes, kinds: Sequence[int] = (wire.PUBLICATION, wire.WILL)
    ) -> Opened:
        """With what it holds now."""
        head, group = Head.decode(frame, kinds), self.group_of(topic)
        if not group.rights & wire.SUBSCRIBE:
            raise Refused("no_group")
        parts = wire.Parts.of(frame)
        try:
            payload = head.open(self.sender_key(group, head), topic, parts.sealed)
        except InvalidTag:
            raise Refused("forged") from None
        if head.sender in group.revoked:
            raise Refused("revoked_sender")
        if head.sender not in group.credentials:
            raise Refused("unknown_sender")
        accepted = self._accepted.setdefault((head.sender, head.key_id, topic), set())
        if head.counter in accepted or head.counter <= max(accepted, default=0) - WINDOW:
            raise Refused("replayed")
        if bool(head.trailer) != group.signed or not self._is_signed(group, topic, head, parts):
            raise Refused("bad_signature")
        self._check_time(group, head)
        accepted.add(head.counter)
        return Opened(payload, group.credentials[head.sender].name, head)

    def _is_signed(self, group: Group, topic: str, head: Head, parts: wire.Parts) -> bool:
        credential = group.credentials[head.sender]
        keys = [credential.key]
        if head.time <= credential.previous_until:
            keys.append(credential.previous_key)
        content = parts.to_verify(self.deployment, group.name, topic)
        return not head.trailer or any(wire.holds(key, parts.signature, content) for key in keys)

    def _check_time(self, group: Group, head: Head) -> None:
        now = self.now()
        sealed = now if head.clockless else head.time
        retired = group.find(head.generation, head.time)[0].retired
        if sealed > now + FUTURE_MS:
            raise Refused("future")
        if retired and sealed > retired + 1000 * group.overlap:
            raise Refused("key_retired")
        is_old = head.clockless or now - sealed > 1000 * group.max_age
        if group.max_age and head.kind != wire.WILL and is_old:
            raise Refused("stale")

    def receive(self) -> Opened:
        """The next frame, after asking keyd once if that could help."""
        topic, frame = self.next_frame()
        try:
            return self.open(topic, frame)
        except Refused as refusal:
            if str(refusal) not in ("key_not_held", "unknown_sender", "bad_signature"):
                raise
        self.join(senders=[Head.decode(frame).sender])
        return self.open(topic, frame)
