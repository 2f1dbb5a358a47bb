"""Joins a second, through Mosquitto and the bridge, with each commit synced to disk.

The peer is the obvious design's ceiling: one compare-and-set and one sync for each join, straight
to NATS, with no broker and no cryptography.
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

    def crowd(mode: str, method: str, members: int) -> Figures:
        group = f"{method}{members}"
        site.group(group, "--method", method)
        login = site.port, site.password("broker-member")
        figures = drive("bench-keyd", mode, site.folder, *login, group, members)
        say(f"{members} members, {method}: {figures}")
        return figures

    rekey = crowd("rekey", "update", 1000)
    usual = crowd("join", "static", 10_000)
    peer = measure_peer(site)
    large = crowd("rekey", "update", 100_000)
    ours = 10_000 / usual["join_seconds"]
    return {
        "ours": round(ours),
        "peer": round(peer),
        "peer_name": "one synchronous compare-and-set per join",
        "unit": "joins/s",
        "speedup": round(ours / peer, 2),
        "join_10000_seconds": usual["join_seconds"],
        "rekey_1000_seconds": rekey["rekey_seconds"],
        "join_100000_seconds": large["join_seconds"],
        "rekey_100000_seconds": large["rekey_seconds"],
    }


if __name__ == "__main__":
    run(__doc__, measure)
