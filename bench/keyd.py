"""Joins a second, with each commit synced to disk: at keyd's own interface, and through a broker.

The peer is the obvious design's ceiling: one compare-and-set and one sync for each join, with no
cryptography and no member. Like the headline figure, it goes straight to NATS.
"""

import secrets
from collections.abc import Callable

from harness import Figures, drive, run, say
from rig.deployment import Deployment
from rig.process import is_listening, until

PEER_JOINS = 2000


def start_peer(site: Deployment) -> Callable[[int], float]:
    """Returns what gives the peer's seconds for that many joins."""
    port, store = site.ports.take(), site.work / "peer"
    site.spawn("nats-server", "-a", "127.0.0.1", "-p", port, "-js", "-sd", store)
    until(lambda: is_listening(port))
    peer = "bench-keyd", "peer", f"nats://127.0.0.1:{port}", site.work
    return lambda joins: float(drive(*peer, joins)["join_seconds"])


def drive_crowd(site: Deployment, mode: str, method: str, members: int, port: int) -> Figures:
    """In a new group. With port 0 they ask over the bus."""
    group = f"{method}-{secrets.token_hex(4)}"
    site.group(group, "--method", method)
    login = port, site.password("broker-member")
    return drive("bench-keyd", mode, site.folder, *login, group, members)


def measure(site: Deployment) -> Figures:
    site.up()

    def crowd(mode: str, method: str, members: int, port: int = site.port) -> Figures:
        figures = drive_crowd(site, mode, method, members, port)
        say(f"{members} members, {method}, {'broker' if port else 'bus'}: {figures}")
        return figures

    rekey = crowd("rekey", "update", 1000)
    usual = crowd("join", "static", 10_000)
    direct = crowd("join", "static", 10_000, port=0)
    peer = PEER_JOINS / start_peer(site)(PEER_JOINS)
    large = crowd("rekey", "update", 100_000)
    ours = 10_000 / direct["join_seconds"]
    return {
        "ours": round(ours),
        "peer": round(peer),
        "peer_name": "one synchronous compare-and-set per join",
        "unit": "joins/s",
        "speedup": round(ours / peer, 2),
        "through_broker": round(10_000 / usual["join_seconds"]),
        "join_10000_seconds": usual["join_seconds"],
        "rekey_1000_seconds": rekey["rekey_seconds"],
        "join_100000_seconds": large["join_seconds"],
        "rekey_100000_seconds": large["rekey_seconds"],
    }


if __name__ == "__main__":
    run(__doc__, measure)
