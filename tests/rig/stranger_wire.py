"""The bytes of docs/protocol.md, written from that page and sharing no code with libferrule."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

HEIGHT = 32
PIECE_BYTES = 162
NO_CHALLENGE = bytes(22)
PUBLICATION, WILL, REQUEST, RESPONSE = range(4)
UNSIGNED, SIGNED, IN_BURST = range(3)
STATIC, UPDATE, SLOTTED = 1, 2, 3
PUBLISH, SUBSCRIBE = 1, 2
KEYS, CREDENTIALS, CHANGE_KEY = 1, 2, 3


class Status(IntEnum):
    DONE = 0
    CHALLENGED = 1
    BUSY = 2
    REVOKED = 3
    SUPERSEDED = 4
    EXPIRED = 5
    UNTRUSTED = 6


class Refused(Exception):
    """Its text is the protocol's name for the reason."""


def big(value: int, size: int) -> bytes:
    return value.to_bytes(size, "big")


class Reader:
    def __init__(self, data: bytes) -> None:
        self.rest = data

    def take(self, size: int) -> bytes:
        if size > len(self.rest):
            raise Refused("malformed")
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "big")

    def counted(self, size: int) -> bytes:
        return self.take(self.number(size))


def hkdf(secret: bytes, salt: bytes, info: bytes, size: int) -> bytes:
    return HKDF(SHA256(), size, salt or None, info).derive(secret)


def signed_bytes(deployment: bytes, label: str, content: bytes) -> bytes:
    return f"ferrule v1 {label}".encode() + hashlib.sha256(deployment + content).digest()


def holds(public: bytes, signature: bytes, message: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(public).verify(signature, message)
    except InvalidSignature:
        return False
    return True


def signed_content(issuer: bytes, deployment: bytes, label: str, value: bytes) -> bytes:
    """What comes before the signature that ends a manifest, a credential or a notice."""
    content, signature = value[:-64], value[-64:]
    if not holds(issuer, signature, signed_bytes(deployment, label, content)):
        raise Refused("bad_signature")
    return content


def signing_key(secret: bytes) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(hkdf(secret, b"", b"ferrule v1 signing", 32))


def agreement_key(secret: bytes) -> X25519PrivateKey:
    return X25519PrivateKey.from_private_bytes(hkdf(secret, b"", b"ferrule v1 agreement", 32))


def public_keys(secret: bytes) -> bytes:
    keys = signing_key(secret), agreement_key(secret)
    return b"".join(key.public_key().public_bytes_raw() for key in keys)


def agree(secret: bytes, keyd: bytes) -> bytes:
    return agreement_key(secret).exchange(X25519PublicKey.from_public_bytes(keyd))


def pair_key(common: bytes, deployment: bytes, member: int) -> bytes:
    return hkdf(common, deployment + big(member, 4), b"ferrule v1 pair", 32)


def sender_key(group_key: bytes, deployment: bytes, group: str, sender: int) -> bytes:
    info = b"ferrule v1 sender" + big(len(group), 1) + group.encode() + big(sender, 4)
    return hkdf(group_key, deployment, info, 16)


def descend(node: bytes, levels: int, path: int) -> bytes:
    """Goes down that many levels, by the low bits of the path."""
    for level in reversed(range(levels)):
        node = hashlib.sha256(node[:-1] + bytes([node[-1] ^ (path >> level & 1)])).digest()[:16]
    return node


@dataclass(frozen=True)
class Head:
    """A frame's prefix and SFrame header."""

    generation: int
    sender: int
    time: int
    key_id: int
    counter: int
    kind: int = PUBLICATION
    trailer: int = 0
    clockless: bool = False

    def prefix(self) -> bytes:
        flags = 0x80 | self.kind << 3 | self.trailer << 1 | self.clockless
        return big(flags, 1) + big(self.generation, 4) + big(self.sender, 4) + big(self.time, 6)

    def header(self) -> bytes:
        if self.counter < 8:
            return big(0xF0 | self.counter, 1) + big(self.key_id, 8)
        size = (self.counter.bit_length() + 7) // 8
        return big(0xF8 | size - 1, 1) + big(self.key_id, 8) + big(self.counter, size)

    def encode(self) -> bytes:
        return self.prefix() + self.header()

    @classmethod
    def decode(cls, frame: bytes, kinds: Sequence[int] = (PUBLICATION, WILL)) -> Self:
        read = Reader(frame)
        flags, generation, sender, time, config, key_id = map(read.number, (1, 4, 4, 6, 1, 8))
        counter = read.number((config & 7) + 1) if config & 8 else config & 7
        kind, trailer = flags >> 3 & 3, flags >> 1 & 3
        head = cls(generation, sender, time, key_id, counter, kind, trailer, bool(flags & 1))
        if not frame.startswith(head.encode()) or key_id < 1 << 56 or counter >> 32:
            raise Refused("malformed")
        if kind not in kinds or trailer > IN_BURST:
            raise Refused("unsupported")
        return head

    def cipher_inputs(self, sender_key: bytes, topic: str) -> tuple[bytes, bytes]:
        """The AES key and the nonce."""
        base = hkdf(sender_key, b"ferrule v1 topic", topic.encode(), 16)
        suffix = big(self.key_id, 8) + big(4, 2)
        key = hkdf(base, b"", b"SFrame 1.0 Secret key " + suffix, 16)
        salt = hkdf(base, b"", b"SFrame 1.0 Secret salt " + suffix, 12)
        return key, big(int.from_bytes(salt, "big") ^ self.counter, 12)

    def seal(self, sender_key: bytes, topic: str, plain: bytes) -> bytes:
        """The frame, without its trailer."""
        key, nonce = self.cipher_inputs(sender_key, topic)
        return self.encode() + AESGCM(key).encrypt(nonce, plain, self.header() + self.prefix())

    def open(self, sender_key: bytes, topic: str, sealed: bytes) -> bytes:
        key, nonce = self.cipher_inputs(sender_key, topic)
        body = sealed[len(self.encode()) :]
        return AESGCM(key).decrypt(nonce, body, self.header() + sealed[:15])


def frame_content(group: str, topic: str, sealed: bytes) -> bytes:
    lengths = big(len(group), 1) + big(len(topic.encode()), 2)
    return lengths + group.encode() + topic.encode() + sealed


def with_trailer_field(frame: bytes, trailer: int) -> bytes:
    return big(frame[0] & ~6 | trailer << 1, 1) + frame[1:]


def leaf(deployment: bytes, content: bytes) -> bytes:
    return hashlib.sha256(b"\0" + hashlib.sha256(deployment + content).digest()).digest()


def parent(left: bytes, right: bytes) -> bytes:
    return hashlib.sha256(b"\1" + left + right).digest()


def sign_burst(
    deployment: bytes, secret: bytes, frames: Sequence[tuple[str, str, bytes]]
) -> list[bytes]:
    """Each is a group, a topic, and a frame with trailer 1 that lacks its signature."""
    count = len(frames)
    nodes = [b""] * count + [leaf(deployment, frame_content(*each)) for each in frames]
    for k in range(count - 1, 0, -1):
        nodes[k] = parent(nodes[2 * k], nodes[2 * k + 1])
    signature = signing_key(secret).sign(signed_bytes(deployment, "burst", nodes[1]))

    def path(k: int) -> bytes:
        return b"".join(nodes[k >> level ^ 1] for level in range(k.bit_length() - 1)) + big(k, 1)

    return [
        with_trailer_field(sealed, IN_BURST) + signature + path(k)
        for k, (_, _, sealed) in enumerate(frames, count)
    ]


class Parts(NamedTuple):
    """A frame, cut up."""

    sealed: bytes
    signature: bytes = b""
    path: bytes = b""

    @classmethod
    def of(cls, frame: bytes) -> Self:
        trailer = frame[0] >> 1 & 3
        if trailer != IN_BURST:
            return cls(frame[:-64], frame[-64:]) if trailer else cls(frame)
        if not 2 <= frame[-1] <= 127:
            raise Refused("malformed")
        size = 32 * (frame[-1].bit_length() - 1) + 1
        rest = with_trailer_field(frame, SIGNED)[:-size]
        return cls(rest[:-64], rest[-64:], frame[-size:])

    def to_verify(self, deployment: bytes, group: str, topic: str) -> bytes:
        content = frame_content(group, topic, self.sealed)
        if not self.path:
            return signed_bytes(deployment, "frame", content)
        node, k = leaf(deployment, content), self.path[-1]
        for start in range(0, len(self.path) - 1, 32):
            sibling = self.path[start : start + 32]
            node, k = parent(sibling, node) if k % 2 else parent(node, sibling), k // 2
        return signed_bytes(deployment, "burst", node)


def frame_to_sign(deployment: bytes, group: str, topic: str, sealed: bytes) -> bytes:
    return Parts(sealed).to_verify(deployment, group, topic)


def wish(since: int = 0, until: int = 0, senders: Sequence[int] = ()) -> bytes:
    """The rest of the body of operations 1 and 2."""
    numbers = b"".join(big(sender, 4) for sender in senders)
    return big(since, 6) + big(until, 6) + big(len(senders), 1) + numbers


def seal_request(pair: bytes, member: int, nonce: bytes, body: bytes) -> bytes:
    head = b"\1\1" + big(member, 4) + nonce
    return head + AESGCM(hkdf(pair, nonce, b"ferrule v1 request", 16)).encrypt(
        bytes(12), body, head
    )


def reply_cipher(pair: bytes, nonce: bytes, salt: bytes) -> AESGCM:
    return AESGCM(hkdf(pair, nonce + salt, b"ferrule v1 reply", 16))


def join_pieces(pair: bytes, nonce: bytes, messages: Iterable[bytes]) -> bytes | None:
    """The first whole reply to the request with that nonce. Each salt marks a reply of its own."""
    replies: dict[bytes, dict[int, bytes]] = {}
    for piece in messages:
        if piece[:6] != b"\1\2" + nonce[:4]:
            continue
        head, read = piece[:22], Reader(piece[6:])
        salt, index, count = read.take(12), read.number(2), read.number(2)
        parts = replies.setdefault(salt, {})
        parts[index] = reply_cipher(pair, nonce, salt).decrypt(big(index, 12), read.rest, head)
        if len(parts) == count:
            return b"".join(parts[each] for each in range(count))
    return None


class Node(NamedTuple):
    generation: int
    retired: int
    sender_only: int
    depth: int
    position: int
    key: bytes

    @property
    def slots(self) -> range:
        levels = HEIGHT - self.depth
        return range(self.position << levels, self.position + 1 << levels)


class Credential(NamedTuple):
    name: str
    key: bytes
    previous_key: bytes
    previous_until: int


@dataclass
class Group:
    """A manifest, and the records that came with it."""

    number: int
    version: int
    name: str
    method: int
    signed: int
    generation: int
    began: int
    max_age: int
    slot_seconds: int
    overlap: int
    retention: int
    filters: list[str]
    revoked: list[int]
    rights: int = 0
    nodes: list[Node] = field(default_factory=list)
    credentials: dict[int, Credential] = field(default_factory=dict)

    @classmethod
    def decode(cls, manifest: bytes) -> Self:
        read = Reader(manifest)
        number, version, name = read.number(4), read.number(4), read.counted(1).decode()
        method, signed, generation, began = map(read.number, (1, 1, 4, 6))
        max_age, slot, overlap, retention = map(read.number, (4, 4, 4, 4))
        filters = read.counted(3).decode().split("\0")[:-1]
        listed = Reader(read.counted(3))
        revoked = [listed.number(4) for _ in range(len(listed.rest) // 4)]
        settings = method, signed, generation, began, max_age, slot, overlap, retention
        return cls(number, version, name, *settings, filters, revoked)

    def slot(self, time: int) -> int:
        return time // (1000 * self.slot_seconds)

    def find(self, generation: int, time: int) -> tuple[Node, bytes]:
        """The node that covers a frame, and its group key: or its sender key, if it says so."""
        for node in self.nodes:
            if node.generation == generation and self.method != SLOTTED:
                return node, node.key
            if node.generation == generation and self.slot(time) in node.slots:
                return node, descend(node.key, HEIGHT - node.depth, self.slot(time))
        raise Refused("key_not_held")


@dataclass
class Reply:
    status: Status
    flags: int
    now: int
    wait: int
    challenge: bytes
    issuer: bytes = b""
    groups: dict[int, Group] = field(default_factory=dict)

    @classmethod
    def decode(cls, deployment: bytes, joined: bytes) -> Self:
        read = Reader(joined)
        status, flags, now, wait = map(read.number, (1, 1, 6, 4))
        reply = cls(Status(status), flags, now, wait, read.take(22))
        while read.rest:
            reply._add(deployment, read.number(1), read.counted(3))
        return reply

    def _add(self, deployment: bytes, kind: int, value: bytes) -> None:
        read = Reader(value)
        if kind == 1:
            self.issuer = value
        elif kind == 2:
            group = Group.decode(signed_content(self.issuer, deployment, "manifest", value))
            self.groups[group.number] = group
        elif kind == 3:
            group = self.groups[read.number(4)]
            group.rights = read.number(1)
        elif kind == 4:
            group = self.groups[read.number(4)]
            generation, retired, sender_only, depth, index = map(read.number, (4, 6, 1, 1, 4))
            group.nodes.append(Node(generation, retired, sender_only, depth, index, read.take(16)))
        elif kind == 5:
            signed_content(self.issuer, deployment, "credential", value)
            group, sender = self.groups[read.number(4)], read.number(4)
            group.credentials[sender] = Credential(
                read.counted(1).decode(), read.take(32), read.take(32), read.number(6)
            )


class Notice(NamedTuple):
    group: int
    generation: int
    member: int
    time: int

    @classmethod
    def decode(cls, issuer: bytes, deployment: bytes, message: bytes) -> Self:
        read = Reader(signed_content(issuer, deployment, "notice", message))
        if read.take(2) != b"\1\3":
            raise Refused("malformed")
        return cls(*map(read.number, (4, 4, 4, 6)))
