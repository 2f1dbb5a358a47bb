"""Confirmable requests a second: a sealed server against plain libcoap, and aiocoap with OSCORE.

One load program sends each of them prepared 64-byte POSTs over loopback, sixteen at a time, and
each answers with 64 bytes. The rounds take turns, and each figure is the median of its rounds. It
also measures a signed group, publications at coap-edge, and coap-edge with 10,000 observers.
"""

import itertools
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import aiocoap
from aiocoap import Code, Message
from aiocoap.oscore import FilesystemSecurityContext
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from coap_peer import BODY, make_context
from harness import Figures, run, say
from rig import stranger_wire as wire
from rig.coap import CoapStranger, Wire, datagram, edge_port, edge_url, many_observers
from rig.deployment import Deployment
from rig.process import BIN, Argument
from rig.stranger import new_key_id

ROUNDS = 7
FAST, SLOW = 40_000, 1_500  # requests in a round
OBSERVERS = 10_000
PATH, SIGNED_PATH = "fast/oven/temperature", "signed/oven/temperature"
SEALED_POST = bytes([Code.POST, 0, 0, 0, 0, 0]) + BODY

Round = Callable[[], float]


def numbered(path: str, payloads: list[bytes], serials: Iterator[int]) -> list[bytes]:
    """POSTs that differ only in their message id, token and payload."""
    options = datagram(Code.POST, path, b"x", mid=0, token=b"")[4:-1]
    return [
        b"\x44\2" + wire.big(serial & 0xFFFF, 2) + wire.big(serial, 4) + options + payload
        for payload, serial in zip(payloads, serials, strict=False)
    ]


def load(site: Deployment, link: Wire, requests: list[bytes]) -> tuple[float, Message]:
    """The rate, and the last response. Every response must be a 2.04."""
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
    return len(requests) / seconds, Message.decode(responses[-1])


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


def plain_libcoap(site: Deployment) -> Round:
    port, serials = site.ports.take(), itertools.count()
    start(site, "bench-coap", "plain", f"coap://127.0.0.1:{port}/{PATH}")
    link = Wire(port)
    return lambda: load(site, link, numbered(PATH, [BODY] * FAST, serials))[0]


def sealed(site: Deployment, member: CoapStranger, server: Path, path: str, count: int) -> Round:
    port, serials = site.ports.take(), itertools.count(100)
    start(site, "bench-coap", "sealed", server, f"coap://127.0.0.1:{port}")
    member.demand(Code.POST, path, url=f"coap://127.0.0.1:{port}")  # each learns the other
    link = Wire(port).prove()

    def one_round() -> float:
        frames = seal_many(member, path, wire.REQUEST, SEALED_POST, count)
        rate, last = load(site, link, numbered(path, frames, serials))
        assert member.open_response(path, frames[-1], last.payload).body == BODY
        return rate

    return one_round


def oscore(site: Deployment) -> Round:
    port, serials, secret = site.ports.take(), itertools.count(), os.urandom(16)
    make_context(site.work / "server", "s", "c", secret)
    make_context(site.work / "client", "c", "s", secret)
    peer = Path(__file__).resolve().with_name("coap_peer.py")
    start(site, sys.executable, peer, port, PATH, site.work / "server")
    context, link = FilesystemSecurityContext(str(site.work / "client")), Wire(port)

    def one_round() -> float:
        requests = []
        for serial in itertools.islice(serials, SLOW):
            request = Message(code=Code.POST, uri_path=PATH.split("/"), payload=BODY)
            outer, binding = context.protect(request)
            outer.mtype, outer.mid, outer.token = aiocoap.CON, serial, wire.big(serial, 4)
            requests.append(outer.encode())
        rate, last = load(site, link, requests)
        assert context.unprotect(last, binding)[0].payload == BODY
        return rate

    return one_round


def publications(site: Deployment, member: CoapStranger) -> Round:
    link, serials = Wire(edge_port(site)), itertools.count()

    def one_round() -> float:
        frames = seal_many(member, PATH, wire.PUBLICATION, BODY, FAST // 4)
        return load(site, link, numbered(PATH, frames, serials))[0]

    return one_round


def peak_megabytes(pid: int) -> float:
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return round(int(status["VmHWM"].split()[0]) * 1024 / 1e6, 1)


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


def medians(rounds: dict[str, Round]) -> dict[str, int]:
    rates = [{name: one_round() for name, one_round in rounds.items()} for _ in range(ROUNDS)]
    return {name: round(statistics.median(each[name] for each in rates)) for name in rounds}


def measure(site: Deployment) -> Figures:
    site.up()
    site.group("fast", "--auth", "group")
    site.group("signed")
    server, client = site.member("server", "fast", "ps"), site.member("client", "fast", "ps")
    for name in ("server", "client"):
        site.allow(name, "signed", "ps")
    with CoapStranger(client, edge_url(site)) as member:
        member.join()
        rates = medians(
            {
                "libcoap": plain_libcoap(site),
                "sealed": sealed(site, member, server, PATH, FAST),
                "signed": sealed(site, member, server, SIGNED_PATH, SLOW),
                "oscore": oscore(site),
            }
        )
        rates |= medians({"edge_publications": publications(site, member)})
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
