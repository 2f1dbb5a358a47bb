"""Seal plus open, through libferrule, against bare OpenSSL AES-GCM and bare libsodium Ed25519."""

from pathlib import Path

from harness import Figures, drive, run, say
from rig.deployment import Deployment

TOPIC = "{}/line1/oven/temperature"
SIZES = (64, 1024, 65536)


def prepare(site: Deployment) -> Path:
    """The identity of a member of the groups `group` and `signed`, with its keys in its cache."""
    identity = site.member("bench")
    for auth in ("group", "signed"):
        site.group(auth, "--auth", auth)
        site.allow("bench", auth, "ps")
        site.pub(identity, TOPIC.format(auth), "fills the cache", "-r")
    site.run("sub", "--as", identity, "-t", "#", "-C", 2)
    return identity


def measure(site: Deployment) -> Figures:
    identity = prepare(site.up())
    site.down()

    cases = {}
    for auth in ("group", "signed"):
        for size in SIZES:
            case = drive("bench-seal", identity, TOPIC.format(auth), size, auth)
            case["times_peer"] = round(case["ours_ns"] / case["peer_ns"], 3)
            cases[f"{auth}_{size}"] = case
            say(f"{auth:6} {size:6} B: {case}")
    headline = cases["group_64"]
    return {
        "ours": headline["ours_ns"],
        "peer": headline["peer_ns"],
        "peer_name": "raw OpenSSL AES-128-GCM with a reused context",
        "unit": "ns",
        "speedup": round(headline["peer_ns"] / headline["ours_ns"], 3),
        "cases": cases,
    }


if __name__ == "__main__":
    run(__doc__, measure)
