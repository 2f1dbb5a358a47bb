"""`ferrule sim` against a paho-mqtt generator, in messages per CPU second, both through Mosquitto.

Ours is charged for its whole process, with its connections and its report.
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path

from harness import Figures, run, say
from rig.deployment import Deployment
from rig.process import Argument, Process
from rig.traffic import simulate, write_scenario

SIZE, SECONDS, CROWD = 256, 3, 5000
CASES = {  # clients, interval, QoS
    "paper": (500, 0.05, 2),
    "qos0": (500, 0.05, 0),
    "qos1": (500, 0.05, 1),
    "one_fast_client": (1, 0.00005, 0),
}


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def ours(
    site: Deployment, port: int, case: tuple[int, float, int], seconds: int, *options: Argument
) -> int:
    count, interval, qos = case
    row = {"topic": "bench/{n}", "count": count, "interval": interval, "qos": qos, "size": SIZE}
    before = children_cpu()
    outcome = simulate(
        site, [row], "--broker", f"mqtt://127.0.0.1:{port}", "--seconds", seconds, *options
    )
    return round(int(outcome["acknowledged" if qos else "published"]) / (children_cpu() - before))


def peer(port: int, case: tuple[int, float, int], seconds: int) -> int:
    argv = [sys.executable, Path(__file__).with_name("sim_peer.py"), port, *case, SIZE, seconds]
    figures = json.loads(subprocess.check_output(list(map(str, argv)), timeout=120))
    return round(float(figures["messages"] / figures["cpu"]))


def crowd(site: Deployment, port: int, broker: Process) -> Figures:
    """The broker's own open sockets show that they are all there at once."""
    row = {"topic": "crowd/{n}", "count": CROWD, "interval": 1, "qos": 1}
    path = write_scenario(site.work / "crowd.csv", [row])
    options = ["--broker", f"mqtt://127.0.0.1:{port}", "--seconds", "3", "--json"]

    def sockets() -> int:
        return len(list(Path(f"/proc/{broker.child.pid}/fd").iterdir()))

    idle = most = sockets()
    simulator = site.spawn("ferrule", "sim", "run", path, *options)
    while simulator.child.poll() is None:
        most = max(most, sockets())
        time.sleep(0.3)
    assert simulator.child.returncode == 0, simulator.err
    outcome = json.loads(simulator.out)
    assert outcome["acknowledged"] == 3 * CROWD, outcome
    return {"clients": most - idle, "latency_ms": outcome["latency_ms"]["acknowledgement"]}


def measure(site: Deployment) -> Figures:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 4 * CROWD), hard))
    port = site.ports.take()
    broker = site.mosquitto(port, "connection_messages false")
    concurrent = crowd(site, port, broker)
    say(f"concurrent: {concurrent}")
    cases = {}
    for name, case in CASES.items():
        figures: Figures = {
            "ours": ours(site, port, case, SECONDS, "--no-capture"),
            "peer": peer(port, case, SECONDS),
        }
        figures["speedup"] = round(figures["ours"] / figures["peer"], 2)
        figures["ours_with_capture"] = ours(site, port, case, SECONDS)
        cases[name] = figures
        say(f"{name}: {figures}")
    return {
        **cases["paper"],
        "peer_name": "paho-mqtt in Python, on one selector",
        "unit": "messages per CPU second",
        "concurrent_clients": concurrent["clients"],
        "concurrent": concurrent,
        "cases": cases,
    }


if __name__ == "__main__":
    run(__doc__, measure)
