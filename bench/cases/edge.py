"""CoAP, MQTT-SN and an adaptor. Groups are signed unless a row says otherwise."""

import contextlib
import itertools
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import coap
from aiocoap import Code
from coap import PATH, SIGNED_PATH

from cases import Case, Timer, seconds
from coap_peer import BODY
from rig.coap import CoapStranger, Wire, datagram, edge_port, edge_url, many_observers, serve
from rig.deployment import Deployment
from rig.process import PATIENCE, Argument, find_program, is_listening, until

NAP = 0.0005


def readings(count: int) -> bytes:
    return b"".join(os.urandom(32).hex().encode() + b"\n" for _ in range(count))


def command(*argv: Argument, stdin: bytes = b"") -> float:
    words = [find_program(str(argv[0])), *map(str, argv[1:])]
    return seconds(lambda: subprocess.run(words, input=stdin, capture_output=True, check=True))


def on_lines(*argv: Argument) -> Timer:
    return lambda count: command(*argv, stdin=readings(count))


def wait_for(is_done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(NAP)


def served(site: Deployment, member: CoapStranger, server: Path) -> Iterator[Case]:
    peer = coap.oscore(site)
    for name, path, usual in (("group key", PATH, 2000), ("signed", SIGNED_PATH, 300)):
        yield Case(
            f"serving CoAP requests, {name}",
            "library",
            "requests",
            16,
            usual,
            coap.sealed(site, member, server, path),
            "aiocoap with OSCORE",
            peer,
            other_up_to=usual,
        )


def requested(site: Deployment, server: Path, client: Path) -> Iterator[Case]:
    url = f"coap://127.0.0.1:{site.ports.take()}/{SIGNED_PATH}"
    serve(site, server, url)
    port, context = coap.start_oscore(site)
    yield Case(
        "CoAP requests, one at a time",
        "CLI",
        "requests",
        1,
        200,
        on_lines("ferrule", "coap", "post", url, "-l", "--as", client),
        "aiocoap with OSCORE",
        on_lines(sys.executable, coap.PEER, "post", port, PATH, context),
        other_up_to=200,
    )

    port, file = site.ports.take(), site.work / "body"
    site.spawn("coap-server-openssl", "-A", "127.0.0.1", "-p", port, "-d", 1)
    until(lambda: is_listening(port), "coap-server")
    site.ports.take()  # it listens on the next one too

    def upload(*argv: Argument) -> Timer:
        def timer(kilobytes: int) -> float:
            file.write_bytes(os.urandom(1000 * kilobytes))
            return command(*argv, "-f", file)

        return timer

    yield Case(
        "a CoAP request in blocks",
        "CLI",
        "kB",
        2,
        50,
        upload("ferrule", "coap", "put", url, "--as", client),
        "coap-client, unsealed",
        upload("coap-client-openssl", "-m", "put", "-b", 1024, f"coap://127.0.0.1:{port}/a"),
        is_limit=True,
    )


def stored(site: Deployment, member: CoapStranger) -> Case:
    publish, delivered = coap.publications(site, member), "ferrule_spool_delivered_total"

    def until_stored(count: int) -> float:
        goal = site.metric("coap-edge", delivered) + count
        confirming = publish(count)
        return confirming + seconds(
            lambda: wait_for(lambda: site.metric("coap-edge", delivered) >= goal)
        )

    return Case(
        "CoAP publications through coap-edge, group key",
        "bus",
        "frames",
        200,
        2000,
        until_stored,
        "libcoap, storing nothing",
        coap.plain_libcoap(site),
        is_limit=True,
    )


def fan_out(stack: contextlib.ExitStack, port: int, make_payload: Callable[[], bytes]) -> Timer:
    """The time from one PUT until every observer has it. The audience only grows."""
    observers: list[Wire] = []
    sender, serials = stack.enter_context(Wire(port)), itertools.count()

    def timer(count: int) -> float:
        observers.extend(stack.enter_context(many_observers(port, PATH, count - len(observers))))
        payload = make_payload()
        request = datagram(Code.PUT, PATH, payload, mid=next(serials))
        for each in observers:
            discard_waiting(each.socket)
        began = time.perf_counter()
        sender.socket.send(request)
        for each in observers:
            while not each.socket.recv(2048).endswith(payload):
                continue
        return time.perf_counter() - began

    return timer


def discard_waiting(source: socket.socket) -> None:
    source.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        while source.recv(2048):
            continue
    source.settimeout(PATIENCE)


def observed(site: Deployment, member: CoapStranger, stack: contextlib.ExitStack) -> Case:
    port = site.ports.take()
    coap.start(site, "bench-coap", "plain", f"coap://127.0.0.1:{port}/{PATH}")
    return Case(
        "a frame to coap-edge's observers",
        "library",
        "observers",
        10,
        200,
        fan_out(stack, edge_port(site), lambda: member.seal(PATH, BODY)),
        "libcoap's own observers",
        fan_out(stack, port, lambda: BODY),
        is_limit=True,
    )


def login(site: Deployment) -> list[Argument]:
    return ["-p", site.port, "-u", "member", "-P", site.password("broker-member")]


def published(site: Deployment, client: Path) -> Iterator[Case]:
    def unsealed(count: int) -> float:
        message = ("-t", "plain/oven", "-m", readings(1).decode(), "--repeat", count)
        return command("mosquitto_pub", *login(site), "-q", 1, "--nodelay", *message)

    gateway = f"mqtt-sn://127.0.0.1:{site.port}"
    for feature, argv in (
        ("publishing through coap-edge", ["coap", "post", SIGNED_PATH]),
        ("publishing through the MQTT-SN gateway", ["pub", "-t", SIGNED_PATH, "-L", gateway]),
    ):
        yield Case(
            f"{feature}, one at a time",
            "CLI",
            "messages",
            1,
            300,
            on_lines("ferrule", *argv, "-l", "--as", client),
            "mosquitto_pub, unsealed",
            unsealed,
            is_limit=True,
        )


def carried(site: Deployment, port: int, topic: str) -> Timer:
    """From a client of the broker at that port to one of the deployment's."""
    reader = site.spawn("mosquitto_sub", *login(site), "-t", topic, "-F", ".")
    writer = site.spawn("mosquitto_pub", "-p", port, "-t", topic, "-q", 1, "--nodelay", "-l")

    def heard() -> int:
        return reader.out_path.stat().st_size // len(".\n")

    def has_begun() -> bool:
        writer.send("hello")
        time.sleep(0.3)
        return heard() > 0

    def timer(count: int) -> float:
        goal, lines = heard() + count, readings(count).decode().split()
        began = time.perf_counter()
        writer.send(*lines)
        wait_for(lambda: heard() >= goal)
        return time.perf_counter() - began

    until(has_begun, topic)
    return timer


def adapted(site: Deployment) -> Case:
    local, bridged = site.ports.take(), site.ports.take()
    site.mosquitto(local, "set_tcp_nodelay true")
    site.mosquitto(
        bridged,
        *("set_tcp_nodelay true", "connection shared", f"address 127.0.0.1:{site.port}"),
        *("remote_username member", f"remote_password {site.password('broker-member')}"),
        "topic bridged/# out 1",
    )
    identity, url = site.member("cell", "signed", "p"), f"mqtt://127.0.0.1:{local}"
    adaptor = {"name": "cell", "identity": str(identity), "local": {"url": url}, "seal": "signed/#"}
    settings = {"state_folder": "cell", "spool_megabytes": 32, "adaptors": [adaptor]}
    (site.work / "cell.yaml").write_text(json.dumps(settings))
    site.spawn("smqtt-bridge", "--config", "cell.yaml").expect('"ready"')
    return Case(
        "sealing for unmodified clients, in an adaptor",
        "CLI",
        "messages",
        10,
        1000,
        carried(site, local, "signed/cell"),
        "Mosquitto's own bridge, unsealed",
        carried(site, bridged, "bridged/cell"),
        is_limit=True,
    )


def cases(site: Deployment) -> Iterator[Case]:
    server, client = coap.enrol(site)
    with CoapStranger(client, edge_url(site)) as member, contextlib.ExitStack() as stack:
        member.join()
        yield from served(site, member, server)
        yield from requested(site, server, client)
        yield stored(site, member)
        yield from published(site, client)
        yield adapted(site)
        yield observed(site, member, stack)
