"""Confirmable requests a second: a sealed server against plain libcoap, and aiocoap with OSCORE.

One load program sends each of them prepared 64-byte POSTs over loopback, sixteen at a time, and
each answers with 64 bytes. The rounds take turns, and each figure is the median of its rounds. It
also measures a signed group, publications at coap-edge, and coap-edge with 10,000 observers.
"""

import gc
import itertools
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import aiocoap
from aiocoap import Code, Message
from aiocoap.oscore import FilesystemSecurityContext
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from cases import Timer
from coap_peer import BODY, make_context
from harness import Figures, peak_megabytes, run, say
from rig import stranger_wire as wire
from rig.coap import CoapStranger, Wire, datagram, edge_port, edge_url, many_observers
from rig.deployment import Deployment
from rig.process import BIN, Argument
from rig.stranger import new_key_id

ROUNDS = 7
FAST, SLOW = 40_000, 1_500  # requests in a round
OBSERVERS = 10_000
PATH, SIGNED_PATH = "fast/oven/temperature", "signed/oven/temperature"
PEER = Path(__file__).resolve().with_name("coap_peer.py")
SEALED_POST = bytes([Code.POST, 0, 0, 0, 0, 0]) + BODY


def numbered(path: str, payloads: list[bytes], serials: Iterator[int]) -> list[bytes]:
    """POSTs that differ only in their message id, token and payload."""
    options = datagram(Code.POST, path, b"x", mid=0, token=b"")[4:-1]
    return [
        b"\x44\2" + wire.big(serial & 0xFFFF, 2) + wire.big(serial, 4) + options + payload
        for payload, serial in zip(payloads, serials, strict=False)
    ]


def load(site: Deployment, link: Wire, requests: list[bytes]) -> tuple[float, Message]:
    """The seconds, and the response to the last request. Every response must be a 2.04."""
    sent, received = site.work / "requests", site.work / "responses"
    sent.write_bytes(b"".join(wire.big(len(each), 2) + each for each in requests))
    received.unlink(missing_ok=True)
    descriptor = link.socket.fileno()
    os.set_blocking(descriptor, True)
    argv = [str(BIN / "bench-coap"), "load", str(descriptor), str(sent), str(received)]
    seconds = json.loads(subprocess.check_output(argv, pass_fds=[descriptor]))["seconds"]
    content, start, responses = received.read_bytes(), 0, []
    while start < len(content):
        end = start + 2 + int.from_bytes(content[start : start + 2], "big")
        responses.append(content[start + 2 : end])
        start = end
    failures = [each for each in responses if each[1] != Code.CHANGED]
    assert not failures, f"{len(failures)} failed, such as {failures[0]!r}"
    token = requests[-1][4:8]
    return seconds, Message.decode(next(each for each in responses if each[4:8] == token))


def seal_many(member: CoapStranger, path: str, kind: int, plain: bytes, count: int) -> list[bytes]:
    group, key_id, now = member.group_of(path), new_key_id(), member.now()
    if group.signed:
        return [member.seal(path, plain, kind=kind, key_id=key_id, counter=n) for n in range(count)]
    heads = [wire.Head(group.generation, member.number, now, key_id, n, kind) for n in range(count)]
    key, salt = heads[0].cipher_inputs(member.sender_key(group, heads[0]), path)
    cipher, prefix, base = AESGCM(key), heads[0].prefix(), int.from_bytes(salt, "big")
    return [
        prefix + header + cipher.encrypt(wire.big(base ^ n, 12), plain, header + prefix)
        for n, header in enumerate(head.header() for head in heads)
    ]


def start(site: Deployment, *argv: Argument) -> None:
    site.spawn(*argv).expect("serving")


def plain_libcoap(site: Deployment) -> Timer:
    port, serials = site.ports.take(), itertools.count()
    start(site, "bench-coap", "plain", f"coap://127.0.0.1:{port}/{PATH}")
    link = Wire(port)
    return lambda count: load(site, link, numbered(PATH, [BODY] * count, serials))[0]


def sealed(site: Deployment, member: CoapStranger, server: Path, path: str) -> Timer:
    port, serials = site.ports.take(), itertools.count(100)
    start(site, "bench-coap", "sealed", server, f"coap://127.0.0.1:{port}")
    member.demand(Code.POST, path, url=f"coap://127.0.0.1:{port}")  # each learns the other
    link = Wire(port).prove()

    def one_round(count: int) -> float:
        frames = seal_many(member, path, wire.REQUEST, SEALED_POST, count)
        seconds, last = load(site, link, numbered(path, frames, serials))
        assert member.open_response(path, frames[-1], last.payload).body == BODY
        return seconds

    return one_round


def start_oscore(site: Deployment) -> tuple[int, Path]:
    """The server's port, and the folder of its client's security context."""
    port, secret = site.ports.take(), os.urandom(16)
    server, client = site.work / f"server-{port}", site.work / f"client-{port}"
    make_context(server, "s", "c", secret)
    make_context(client, "c", "s", secret)
    start(site, sys.executable, PEER, "serve", port, PATH, server)
    return port, client


def oscore(site: Deployment) -> Timer:
    port, folder = start_oscore(site)
    link, serials = Wire(port), itertools.count()

    def one_round(count: int) -> float:
        context, requests = FilesystemSecurityContext(str(folder)), []
        for serial in itertools.islice(serials, count):
            request = Message(code=Code.POST, uri_path=PATH.split("/"), payload=BODY)
            outer, binding = context.protect(request)
            outer.mtype, outer.mid, outer.token = aiocoap.CON, serial, wire.big(serial, 4)
            requests.append(outer.encode())
        seconds, last = load(site, link, requests)
        assert context.unprotect(last, binding)[0].payload == BODY
        del context
        gc.collect()  # aiocoap has no other way to save a context and unlock it
        return seconds

    return one_round


def publications(site: Deployment, member: CoapStranger) -> Timer:
    link, serials = Wire(edge_port(site)), itertools.count()

    def one_round(count: int) -> float:
        frames = seal_many(member, PATH, wire.PUBLICATION, BODY, count)
        return load(site, link, numbered(PATH, frames, serials))[0]

    return one_round


def observed(site: Deployment, member: CoapStranger) -> Figures:
    """Each observer has a socket of its own. The memory is the whole process's, at its peak."""
    with many_observers(edge_port(site), PATH, OBSERVERS) as observers:
        began = time.monotonic()
        frame = member.publish(PATH, BODY)
        assert all(each.socket.recv(2048).endswith(frame) for each in observers)
        notified_ms = round(1000 * (time.monotonic() - began))
        assert site.metric("coap-edge", "ferrule_edge_observers") >= OBSERVERS
        megabytes = peak_megabytes(site.pid("coap-edge"))
    return {"observers": OBSERVERS, "observers_megabytes": megabytes, "notified_ms": notified_ms}


def medians(rounds: dict[str, tuple[Timer, int]]) -> dict[str, int]:
    rates = [
        {name: count / timer(count) for name, (timer, count) in rounds.items()}
        for _ in range(ROUNDS)
    ]
    return {name: round(statistics.median(each[name] for each in rates)) for name in rounds}


def enrol(site: Deployment) -> tuple[Path, Path]:
    """Starts the deployment. The identities of a server and a client, each in both groups."""
    site.up()
    site.group("fast", "--auth", "group")
    site.group("signed")
    server, client = site.member("server", "fast", "ps"), site.member("client", "fast", "ps")
    for name in ("server", "client"):
        site.allow(name, "signed", "ps")
    return server, client


def measure(site: Deployment) -> Figures:
    server, client = enrol(site)
    with CoapStranger(client, edge_url(site)) as member:
        member.join()
        rates = medians(
            {
                "libcoap": (plain_libcoap(site), FAST),
                "sealed": (sealed(site, member, server, PATH), FAST),
                "signed": (sealed(site, member, server, SIGNED_PATH), SLOW),
                "oscore": (oscore(site), SLOW),
            }
        )
        rates |= medians({"edge_publications": (publications(site, member), FAST // 4)})
        say(f"requests a second: {rates}")
        audience = observed(site, member)
        say(f"{audience}")
    return {
        "ours": rates["sealed"],
        "peer": rates["oscore"],
        "peer_name": "aiocoap with OSCORE",
        "unit": "requests/s",
        "speedup": round(rates["sealed"] / rates["oscore"], 1),
        "share_of_libcoap": round(rates["sealed"] / rates["libcoap"], 3),
        "rates": rates,
        **audience,
    }


if __name__ == "__main__":
    run(__doc__, measure)
