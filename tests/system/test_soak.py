"""Half an hour of traffic over each transport, with rotations, joins, revocations, jobs, restarts
and a consumer that stalls. Nothing may be lost or seen twice, and no process may keep growing.

Services are restarted only in the first half, so that a leak has the second in which to show.
SOAK_SECONDS sets another length."""

import itertools
import os
import signal
import statistics
import subprocess
import threading
import time
from pathlib import Path

import pytest

from rig.deployment import HTTP_OFFSETS
from rig.process import find_program, until

SECONDS = int(os.environ.get("SOAK_SECONDS", 1800))
STALL_SECONDS = min(50, SECONDS // 8)  # in a full run, past MQTT's keep-alive
GROWTH_KILOBYTES = 1024
GROUPS = {
    "static": ("--auth", "group"),
    "update": ("--method", "update"),
    "slotted": ("--method", "slotted", "--slot", "10s", "--auth", "group"),
}
RATES = {"static/a": 300, "update/a": 50, "slotted/a": 100, "static/sn": 20, "static/coap": 20}
VICTIMS = [*HTTP_OFFSETS, "nats-server", "mosquitto"]


def anonymous_kilobytes(pid):
    """Without the spools, which are files."""
    return int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0])


class SlowConsumer:
    """`ferrule sub`, whose output is read for a while and then left to back up."""

    def __init__(self, plant, identity):
        command = [find_program("ferrule"), "sub", "--as", identity, "-t", "#", "-v", "-ci", "slow"]
        log = plant.work / "slow.err"
        with log.open("w") as err:
            self.child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=err, text=True)
        until(lambda: "subscribed" in log.read_text())
        self.lines, self.stalls = [], 0
        threading.Thread(target=self.read, daemon=True).start()

    def read(self):
        stall_at = time.monotonic() + 2 * STALL_SECONDS
        for line in self.child.stdout:
            self.lines.append(line.rstrip("\n"))
            if time.monotonic() > stall_at:
                time.sleep(STALL_SECONDS)
                self.stalls += 1
                stall_at = time.monotonic() + 2 * STALL_SECONDS


class Line:
    """The publishers. Each message is its own number."""

    def __init__(self, plant, identity):
        gateway = ("-L", f"mqtt-sn://127.0.0.1:{plant.port}")
        over_coap = ("ferrule", "coap", "post", "static/coap", "--as", identity, "-l")
        self.publishers = {
            **{f"{group}/a": plant.publisher(identity, f"{group}/a") for group in GROUPS},
            "static/sn": plant.publisher(identity, "static/sn", *gateway),
            "static/coap": plant.spawn(*over_coap),
        }
        self.sent = dict.fromkeys(RATES, 0)
        self.thread = threading.Thread(target=self.send, daemon=True)
        self.thread.start()

    def send(self):
        began = time.monotonic()
        while (elapsed := time.monotonic() - began) < SECONDS:
            for topic, rate in RATES.items():
                self.publishers[topic].send(*range(self.sent[topic], int(elapsed * rate)))
                self.sent[topic] = int(elapsed * rate)
            time.sleep(0.1)


def administer(plant, turn):
    plant.run("rotate", "group", list(GROUPS)[turn % len(GROUPS)])
    plant.pub(plant.member(f"visitor{turn}", "visits", "p"), f"visits/{turn}", "hello")
    plant.allow(f"visitor{turn}", "update", "s")
    plant.run("member", "revoke", f"visitor{turn}")
    plant.run("code", "scan", "flawed.c", "--remote", status=1)


def restart(plant, victim):
    if victim == "mosquitto":  # killed, it forgets what it has acknowledged
        old = plant.pid(victim)
        plant.signal(victim, signal.SIGTERM)
        until(lambda: plant.pid(victim) not in (0, old))
    else:
        plant.kill(victim)
    plant.await_ready()


def numbers_by_topic(lines):
    numbers = {topic: [] for topic in RATES}
    for topic, number in map(str.split, lines):
        numbers[topic].append(int(number))
    return {topic: sorted(each) for topic, each in numbers.items()}


@pytest.mark.slow
def test_a_soak_loses_nothing_and_memory_stays_flat(site, request):
    plant = site.up(env={"FERRULE_ANOMALYD_TRAFFIC_ENABLED": "true"})
    (plant.work / "flawed.c").write_text("void f(void) { char name[8]; gets(name); }\n")
    sensor, scada, historian = map(plant.member, ("sensor", "scada", "historian"))
    plant.group("visits")
    for group, options in GROUPS.items():
        plant.group(group, "--monitor", *options)
        for name, rights in (("sensor", "p"), ("scada", "s"), ("historian", "s")):
            plant.allow(name, group, rights)
    prompt, slow = plant.sub(scada, "#", "-v", "-ci", "prompt"), SlowConsumer(plant, historian)
    request.addfinalizer(slow.child.terminate)
    line = Line(plant, sensor)
    clients = {"sub": prompt, "slow sub": slow, **line.publishers}

    began, victims = time.monotonic(), itertools.cycle(VICTIMS)
    turns, restarts, memory = 0, 0, {}
    while line.thread.is_alive():
        administer(plant, turns)
        turns += 1
        if time.monotonic() > began + SECONDS / 2:
            pids = {name: plant.pid(name) for name in VICTIMS}
            for name, pid in {**pids, **{n: c.child.pid for n, c in clients.items()}}.items():
                memory.setdefault((name, pid), []).append(anonymous_kilobytes(pid))
        elif turns % 2:
            restart(plant, next(victims))
            restarts += 1
        line.thread.join(min(15, SECONDS / 60))

    assert [publisher.wait() for publisher in line.publishers.values()] == [0] * len(RATES)
    total = sum(line.sent.values())
    until(lambda: min(len(prompt.lines), len(slow.lines)) >= total, "every message")
    until(lambda: plant.metric("anomalyd", "ferrule_anomalyd_messages") == total, "every score")
    expected = {topic: list(range(count)) for topic, count in line.sent.items()}
    assert numbers_by_topic(prompt.lines) == numbers_by_topic(slow.lines) == expected
    print(f"{total} messages, {turns} turns, {restarts} restarts, {slow.stalls} stalls")

    assert len(memory) == len(VICTIMS) + len(clients), "a process ended by itself"
    growth = {}
    for (name, _), samples in memory.items():
        third = len(samples) // 3  # of which the first is for settling after the last restart
        earlier, later = map(statistics.median, (samples[third:-third], samples[-third:]))
        print(f"{name}: {earlier:.0f} kB, then {later:.0f} kB")
        if name not in ("nats-server", "mosquitto"):
            growth[name] = later - earlier
    assert max(growth.values()) < GROWTH_KILOBYTES, growth
