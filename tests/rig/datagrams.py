"""An MQTT-SN client that is spelt out from the specification, and a network that misbehaves."""

import heapq
import random
import selectors
import socket
import struct
import threading
import time
from collections import Counter
from enum import IntEnum
from typing import Self

from rig.process import PATIENCE

DUPLICATE, QOS_1, QOS_2, QOS_MINUS_1, RETAIN, WILL, CLEAN = 0x80, 0x20, 0x40, 0x60, 0x10, 8, 4
PREDEFINED, SHORT = 1, 2
ACCEPTED, CONGESTION, INVALID_TOPIC, NOT_SUPPORTED = range(4)


class Type(IntEnum):
    SEARCHGW, GWINFO = 0x01, 0x02
    CONNECT, CONNACK, WILLTOPICREQ, WILLTOPIC, WILLMSGREQ, WILLMSG = range(0x04, 0x0A)
    REGISTER, REGACK, PUBLISH, PUBACK = range(0x0A, 0x0E)
    SUBSCRIBE, SUBACK, UNSUBSCRIBE, UNSUBACK, PINGREQ, PINGRESP, DISCONNECT = range(0x12, 0x19)
    WILLTOPICUPD, WILLTOPICRESP, WILLMSGUPD, WILLMSGRESP = range(0x1A, 0x1E)


def encode(kind: int, body: bytes = b"") -> bytes:
    size = len(body) + 2
    return (bytes([size]) if size < 256 else struct.pack("!BH", 1, size + 2)) + bytes([kind]) + body


def udp_socket(port: int = 0) -> socket.socket:
    opened = socket.socket(type=socket.SOCK_DGRAM)
    opened.bind(("127.0.0.1", port))
    return opened


class Device:
    """It sends nothing twice by itself. Loopback loses nothing at its pace."""

    def __init__(self, port: int) -> None:
        self.socket = udp_socket()
        self.socket.connect(("127.0.0.1", port))
        self.socket.settimeout(PATIENCE)
        self.last_id = 0
        self.topics: dict[int, bytes] = {}
        self.answered: set[tuple[int, bytes]] = set()

    def send(self, kind: Type, body: bytes = b"") -> None:
        self.socket.send(encode(kind, body))

    def receive(self) -> tuple[Type, bytes]:
        """Skips the gateway's repeats of what has been answered."""
        while True:
            data = self.socket.recv(65535)
            kind, body = (data[3], data[4:]) if data[0] == 1 else (data[1], data[2:])
            if (kind, body[1:] if kind == Type.PUBLISH else body) not in self.answered:
                return Type(kind), body

    def ask(self, kind: Type, body: bytes, expected: Type) -> bytes:
        self.send(kind, body)
        found, answer = self.receive()
        assert found == expected, (found, answer)
        return answer

    def next_id(self) -> bytes:
        self.last_id += 1
        return struct.pack("!H", self.last_id)

    def login(self, name: str, flags: int = CLEAN, seconds: int = 600) -> bytes:
        return struct.pack("!BBH", flags, 1, seconds) + name.encode()

    def connect(self, name: str, flags: int = CLEAN, seconds: int = 600) -> Self:
        assert self.ask(Type.CONNECT, self.login(name, flags, seconds), Type.CONNACK) == b"\0"
        return self

    def connect_with_will(self, name: str, topic: str, payload: bytes) -> Self:
        self.ask(Type.CONNECT, self.login(name, CLEAN | WILL), Type.WILLTOPICREQ)
        self.ask(Type.WILLTOPIC, bytes([QOS_1]) + topic.encode(), Type.WILLMSGREQ)
        assert self.ask(Type.WILLMSG, payload, Type.CONNACK) == b"\0"
        return self

    def register(self, topic: str) -> bytes:
        answer = self.ask(Type.REGISTER, b"\0\0" + self.next_id() + topic.encode(), Type.REGACK)
        assert answer[4] == ACCEPTED
        self.topics[int.from_bytes(answer[:2])] = topic.encode()
        return answer[:2]

    def publish(self, topic_id: bytes, payload: bytes, flags: int = QOS_1) -> int:
        """Returns the code in the PUBACK."""
        body = bytes([flags]) + topic_id + self.next_id() + payload
        return self.ask(Type.PUBLISH, body, Type.PUBACK)[4]

    def subscribe(self, topic: bytes, flags: int = QOS_1) -> int:
        answer = self.ask(Type.SUBSCRIBE, bytes([flags]) + self.next_id() + topic, Type.SUBACK)
        if flags & 3 == 0:
            self.topics[int.from_bytes(answer[1:3])] = topic
        return answer[5]

    def sleep(self, seconds: int) -> None:
        self.ask(Type.DISCONNECT, struct.pack("!H", seconds), Type.DISCONNECT)

    def take(self, acknowledge: bool = True) -> tuple[bytes | int, bytes] | None:
        """The next topic, or predefined id, and payload; None at a PINGRESP."""
        kind, body = self.receive()
        while kind == Type.REGISTER:
            self.topics[int.from_bytes(body[:2])] = body[4:]
            self.answered.add((kind, body))
            self.send(Type.REGACK, body[:4] + b"\0")
            kind, body = self.receive()
        if kind == Type.PINGRESP:
            return None
        assert kind == Type.PUBLISH, (kind, body)
        if body[0] & QOS_1 and acknowledge:
            self.answered.add((kind, body[1:]))
            self.send(Type.PUBACK, body[1:5] + b"\0")
        number = int.from_bytes(body[1:3])
        if body[0] & 3 == 0:
            return self.topics[number], body[5:]
        return number if body[0] & 3 == PREDEFINED else body[1:3], body[5:]


class BadNetwork:
    """A UDP relay. In each direction it loses a share of the datagrams; of those that are left it
    repeats that share, and holds that share back so that later ones overtake them."""

    def __init__(self, port: int, target: int, share: float = 0.2, delay: float = 0.01) -> None:
        self.target, self.share, self.delay = ("127.0.0.1", target), share, delay
        self.counts: Counter[str] = Counter()
        self.random = random.Random(1)
        self.front = udp_socket(port)
        self.backs: dict[tuple[str, int], socket.socket] = {}
        self.held: list[tuple[float, int, socket.socket, bytes, tuple[str, int]]] = []
        self.selector = selectors.DefaultSelector()
        self.selector.register(self.front, selectors.EVENT_READ)
        self.running = True
        self.thread = threading.Thread(target=self._run)

    def __enter__(self) -> Self:
        self.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.running = False
        self.thread.join()
        for opened in (self.front, *self.backs.values(), self.selector):
            opened.close()

    def _happens(self, what: str) -> bool:
        happens = self.random.random() < self.share
        self.counts[what] += happens
        return happens

    def _carry(self, via: socket.socket, data: bytes, to: tuple[str, int]) -> None:
        self.counts["all"] += 1
        if self._happens("lost"):
            return
        for _ in range(1 + self._happens("repeated")):
            if self._happens("delayed"):
                due = time.monotonic() + self.random.uniform(0, self.delay)
                heapq.heappush(self.held, (due, self.counts["delayed"], via, data, to))
            else:
                via.sendto(data, to)

    def _run(self) -> None:
        while self.running:
            wait = self.held[0][0] - time.monotonic() if self.held else 0.1
            for key, _ in self.selector.select(wait):
                if key.data:
                    self._carry(self.front, self.backs[key.data].recv(65535), key.data)
                    continue
                data, client = self.front.recvfrom(65535)
                if client not in self.backs:
                    self.backs[client] = udp_socket()
                    self.selector.register(self.backs[client], selectors.EVENT_READ, client)
                self._carry(self.backs[client], data, self.target)
            while self.held and self.held[0][0] <= time.monotonic():
                _, _, via, data, to = heapq.heappop(self.held)
                via.sendto(data, to)
