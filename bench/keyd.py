"""Joins a second, with each commit synced to disk: at keyd's own interface, and through a broker.

The peer is the obvious design's ceiling: one compare-and-set and one sync for each join, with no
cryptography and no member. Like the headline figure, it goes straight to NATS.
"""

from harness import Figures, drive, run, say
from rig.deployment import Deployment
from rig.process import is_listening, until

PEER_JOINS = 2000


def measure_peer(site: Deployment) -> float:
    port, store = site.ports.take(), site.work / "peer"
    server = site.spawn("nats-server", "-a", "127.0.0.1", "-p", port, "-js", "-sd", store)
    until(lambda: is_listening(port))
    figures = drive("bench-keyd", "peer", f"nats://127.0.0.1:{port}", site.work, PEER_JOINS)
    server.stop()
    return float(PEER_JOINS / figures["join_seconds"])


def measure(site: Deployment) -> Figures:
    site.up()

    def crowd(mode: str, method: str, members: int, port: int = site.port) -> Figures:
        group = f"{method}-{members}-{port}"
        site.group(group, "--method", method)
        login = port, site.password("broker-member")
        figures = drive("bench-keyd", mode, site.folder, *login, group, members)
        say(f"{members} members, {method}, {'broker' if port else 'bus'}: {figures}")
        return figures

    rekey = crowd("rekey", "update", 1000)
    usual = crowd("join", "static", 10_000)
    direct = crowd("join", "static", 10_000, port=0)
    peer = measure_peer(site)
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
