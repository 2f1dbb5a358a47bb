"""CoAP for the tests, all through aiocoap: a member written from docs/protocol.md, a socket for
single messages, and a link that does to datagrams what a test tells it to."""

import asyncio
import contextlib
import json
import queue
import random
import resource
import select
import socket
import threading
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import aiocoap
from aiocoap import Code, Message

from rig import stranger_wire as wire
from rig.deployment import Deployment
from rig.process import PATIENCE, Argument, Process, until
from rig.stranger import Stranger, new_key_id, wall_ms
from rig.stranger_wire import Head, Reader, Refused, Reply, big

T = TypeVar("T")
EDGE_OFFSETS = {"coap": 6, "coap+tcp": 6, "coaps": 5}


def edge_port(site: Deployment, scheme: str = "coap") -> int:
    return site.port + EDGE_OFFSETS[scheme]


def edge_url(site: Deployment, scheme: str = "coap") -> str:
    return f"{scheme}://127.0.0.1:{edge_port(site, scheme)}"


def run(site: Deployment, who: Path, *argv: Argument, **options: Any) -> str:
    """`ferrule coap ...`, and its output."""
    return site.run("coap", *argv, "--as", who, **options).stdout


def observe(site: Deployment, who: Path, target: str, *options: Argument) -> Process:
    child = site.spawn("ferrule", "coap", "observe", target, "--as", who, *options)
    child.expect("observing\n")
    return child


def serve(site: Deployment, who: Path, url: str, *options: Argument) -> Process:
    child = site.spawn("ferrule", "coap", "serve", url, "--as", who, *options)
    child.expect("serving at")
    return child


def configure_edge(site: Deployment, **settings: Any) -> None:
    """Adds top-level keys to coap-edge's configuration, and restarts it."""
    with (site.folder / "config/coap-edge.yaml").open("a") as config:
        config.writelines(f"{key}: {json.dumps(value)}\n" for key, value in settings.items())
    site.kill("coap-edge")
    site.await_ready()


def datagram(
    code: Code,
    path: str,
    payload: bytes = b"",
    *,
    mid: int,
    token: bytes = b"t",
    kind: aiocoap.Type = aiocoap.CON,
    **options: Any,
) -> bytes:
    message = Message(code=code, payload=payload, uri_path=path.split("/"), **options)
    message.mtype, message.mid, message.token = kind, mid & 0xFFFF, token
    return bytes(message.encode())


class Wire:
    """A UDP socket that sends exactly what it is given."""

    def __init__(self, port: int) -> None:
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.connect(("127.0.0.1", port))
        self.socket.settimeout(PATIENCE)
        self.mid = self.largest = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def receive(self) -> Message:
        raw = self.socket.recv(2048)
        self.largest = max(self.largest, len(raw))
        return Message.decode(raw)

    def exchange(self, raw: bytes) -> Message:
        self.socket.send(raw)
        while (answer := self.receive()).code == Code.EMPTY:
            pass
        return answer

    def ask(self, code: Code, path: str, payload: bytes = b"", **options: Any) -> Message:
        self.mid += 1
        return self.exchange(datagram(code, path, payload, mid=self.mid, **options))

    def prove(self) -> Self:
        """Returns an Echo option, after which the server trusts this address."""
        echo = self.ask(Code.GET, "none").opt.echo
        assert self.ask(Code.GET, "none", echo=echo).opt.echo is None
        return self


@contextlib.contextmanager
def many_observers(port: int, topic: str, count: int) -> Iterator[list[Wire]]:
    """Each has a socket of its own, and has had the response to its registration."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with contextlib.ExitStack() as stack:
        observers = [stack.enter_context(Wire(port)) for _ in range(count)]
        for each in observers:
            answer = each.ask(Code.GET, topic, observe=0)
            if answer.opt.echo:
                answer = each.ask(Code.GET, topic, observe=0, echo=answer.opt.echo)
            assert answer.opt.observe
        yield observers


Meddling = Callable[[bytes, bool], Iterable[tuple[float, bytes]]]


def lossy(seed: int, share: float = 0.2) -> Meddling:
    """In each direction, that share is lost; of the rest, as many are doubled, and late."""
    chance = random.Random(seed)

    def meddle(data: bytes, _to_server: bool) -> Iterable[tuple[float, bytes]]:
        if chance.random() >= share:
            for _ in range(1 + (chance.random() < share)):
                yield (chance.uniform(0.001, 0.01) if chance.random() < share else 0), data

    return meddle


class Link:
    """Carries datagrams to a port. `meddle` says what to send in place of each, and how late."""

    def __init__(self, port: int, meddle: Meddling) -> None:
        self.front = socket.socket(type=socket.SOCK_DGRAM)
        self.front.bind(("127.0.0.1", 0))
        self.port: int = self.front.getsockname()[1]
        self.url = f"coap://127.0.0.1:{self.port}"
        self.meddle, self.carried = meddle, 0
        self._target, self._stopping = ("127.0.0.1", port), False
        self._backs: dict[Any, socket.socket] = {}
        self._thread = threading.Thread(target=self._carry)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self._thread.join()
        for each in [self.front, *self._backs.values()]:
            each.close()

    def _route(self, source: socket.socket, sender: Any) -> tuple[socket.socket, Any]:
        if source is not self.front:
            return self.front, next(key for key, back in self._backs.items() if back is source)
        if sender not in self._backs:
            self._backs[sender] = socket.socket(type=socket.SOCK_DGRAM)
            self._backs[sender].bind(("127.0.0.1", 0))
        return self._backs[sender], self._target

    def _carry(self) -> None:
        waiting: list[tuple[float, bytes, socket.socket, Any]] = []
        while not self._stopping:
            sockets = [self.front, *self._backs.values()]
            for source in select.select(sockets, [], [], 0.002 if waiting else 0.05)[0]:
                data, sender = source.recvfrom(2048)
                self.carried += 1
                for delay, copy in self.meddle(data, source is self.front):
                    waiting.append((time.monotonic() + delay, copy, *self._route(source, sender)))
            now = time.monotonic()
            for due, data, way, address in waiting:
                if due <= now:
                    way.sendto(data, address)
            waiting = [each for each in waiting if each[0] > now]


class Response(NamedTuple):
    code: Code
    body: bytes
    sender: str


class CoapStranger(Stranger):
    """It has no broker: keys and frames go through the edge at `url`."""

    def __init__(self, identity: Path, url: str) -> None:
        self.url = url
        super().__init__(identity)

    def _connect(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        self._observers: list[asyncio.Task[None]] = []
        self._context = self._wait(
            aiocoap.Context.create_client_context(transports=["simple6", "tcpclient"])
        )

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(PATIENCE)

    def close(self) -> None:
        for task in self._observers:
            self._loop.call_soon_threadsafe(task.cancel)
        self._wait(self._context.shutdown())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _request(self, message: Message) -> tuple[Message, Any]:
        """aiocoap leaves it to its user to return an Echo option, outside OSCORE."""
        request = self._context.request(message.copy())
        response = await request.response
        if response.code != Code.UNAUTHORIZED or not response.opt.echo:
            return response, request.observation
        return await self._request(message.copy(echo=response.opt.echo))

    def _message(self, code: Code, path: str, url: str, **fields: Any) -> Message:
        message = Message(code=code, uri=url or self.url, **fields)
        message.opt.uri_path = path.split("/")
        return message

    def call(self, code: Code, path: str, payload: bytes = b"", url: str = "") -> Message:
        return self._wait(self._request(self._message(code, path, url, payload=payload)))[0]

    def watch(self, code: Code, path: str, payload: bytes = b"") -> "queue.Queue[bytes]":
        """Observes. The queue gets the response's payload, and then each notification's."""
        payloads: queue.Queue[bytes] = queue.Queue()

        async def follow(observation: Any) -> None:
            async for notification in observation:
                payloads.put(notification.payload)

        async def begin() -> None:
            message = self._message(code, path, "", payload=payload, observe=0)
            message.opt.content_format = 42 if code == Code.FETCH else None
            response, observation = await self._request(message)
            payloads.put(response.payload)
            self._observers.append(asyncio.create_task(follow(observation)))

        self._wait(begin())
        return payloads

    def attempt(self, request: bytes, seconds: float) -> Reply | None:
        sent, answer = wall_ms(), self.call(Code.POST, "gkd/request", request)
        read, pieces = Reader(answer.payload if answer.code.is_successful() else b""), []
        while read.rest:
            pieces.append(read.counted(1))
        return self.take_reply(wire.join_pieces(self.pair_key, request[6:22], pieces), sent)

    def send(self, topic: str, message: bytes, retain: bool = False) -> None:
        assert self.call(Code.PUT if retain else Code.POST, topic, message).code == Code.CHANGED

    def open_publication(self, topic: str, frame: bytes) -> bytes:
        self.frames.append((topic, frame))
        return self.receive().payload

    def seal_request(
        self, method: Code, path: str, body: bytes = b"", *, observed: bool = False, **fields: Any
    ) -> bytes:
        head = bytes([method, observed]) + big(0, 2) + b"\0\0"  # text, any server, no query
        fields = {"key_id": new_key_id(), "counter": 0, **fields}
        return self.seal(path, head + body, kind=wire.REQUEST, **fields)

    def open_response(self, path: str, request: bytes, frame: bytes) -> Response:
        asked, head = Head.decode(request, [wire.REQUEST]), Head.decode(frame, [wire.RESPONSE])
        if head.sender not in self.group_of(path).credentials:
            self.join(senders=[head.sender])
        opened = self.open(path, frame, [wire.RESPONSE])
        read = Reader(opened.payload)
        code, *named, _sequence, _format = map(read.number, (1, 4, 8, 4, 4, 2))
        if named != [asked.sender, asked.key_id, asked.counter]:
            raise Refused("replayed")
        return Response(Code(code), read.rest, opened.sender)

    def demand(self, method: Code, path: str, body: bytes = b"", url: str = "") -> Response:
        request = self.seal_request(method, path, body)
        return self.open_response(path, request, self.call(Code.POST, path, request, url).payload)


def await_metric(site: Deployment, name: str, least: float) -> None:
    until(lambda: site.metric("coap-edge", name) >= least, f"{name} to reach {least}")
