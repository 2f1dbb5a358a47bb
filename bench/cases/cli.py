"""The `ferrule` command itself: starting, publishing and subscribing, and asking for the status."""

import random
import subprocess
from collections.abc import Iterator
from functools import partial

from cases import Case, seconds
from rig.deployment import HTTP_OFFSETS, Deployment
from rig.process import Argument, find_program, until


def repeat(argv: list[Argument], times: int) -> float:
    words = [find_program(str(argv[0])), *map(str, argv[1:])]
    return sum(
        seconds(lambda: subprocess.run(words, stdout=subprocess.DEVNULL, check=True))
        for _ in range(times)
    )


def carry(site: Deployment, pub: list[Argument], sub: list[Argument], count: int) -> float:
    """From the publisher's start to the subscriber's end. A retained greeting shows that the
    subscriber is there."""
    lines = [f"{random.uniform(0, 500):.3f}" for _ in range(count)]
    (site.work / "lines").write_text("".join(f"{line}\n" for line in lines))
    assert site.spawn(*pub, "-m", "hello", "-r").wait() == 0
    subscriber = site.spawn(*sub, "-C", count + 1)
    until(lambda: subscriber.lines, "the greeting")

    def publish() -> None:
        site.spawn(*pub, *(["-l"] if count > 1 else ["-m", lines[0]]), stdin=site.work / "lines")
        subscriber.child.wait()

    took = seconds(publish)
    assert subscriber.lines[1:] == lines
    return took


def cases(site: Deployment) -> Iterator[Case]:
    start = partial(repeat, ["ferrule", "pub", "--help"])
    load = partial(repeat, ["openssl", "version"])
    yield Case("starting", "CLI", "starts", 1, 5, start, "loading OpenSSL", load, is_limit=True)

    site.up(env={"FERRULE_ANOMALYD_TRAFFIC_ENABLED": "false"})
    status = partial(repeat, ["ferrule", "status", "--dir", site.folder])
    probes = [f"http://127.0.0.1:{site.port + offset}/readyz" for offset in HTTP_OFFSETS.values()]
    curl = partial(repeat, ["curl", "--silent", "--fail", "--noproxy", "*", *probes])
    yield Case("status", "CLI", "calls", 1, 3, status, "curl, of six probes", curl, is_limit=True)

    site.group("g")
    sealed: list[Argument] = ["--as", site.member("m", "g", "ps"), "-t", "g/a"]
    login = ["-u", "member", "-P", site.password("broker-member")]
    plain: list[Argument] = ["-p", site.port, *login, "-q", 1, "-t", "plain/a"]
    ours = partial(carry, site, ["ferrule", "pub", *sealed], ["ferrule", "sub", *sealed])
    other = partial(carry, site, ["mosquitto_pub", *plain], ["mosquitto_sub", *plain])
    beside = "mosquitto_pub to mosquitto_sub, in plaintext"
    yield Case("pub to sub, signed", "CLI", "lines", 1, 2000, ours, beside, other, is_limit=True)
