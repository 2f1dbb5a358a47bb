"""anomalyd's replicas, and the orders that steer them."""

import json
import math
import random
import signal

from rig.deployment import read_metrics
from rig.process import until

TOPICS, READINGS, PHASES = 12, 1500, 5
FAST = {"FERRULE_ANOMALYD_CHECKPOINT_INTERVAL": "1s", "FERRULE_ANOMALYD_LEASE": "3s"}


def signal_with_faults(seed):
    noise = random.Random(seed)
    values = [20 + math.sin(n / 25) + noise.gauss(0, 0.05) for n in range(READINGS)]
    for start in range(280 + seed, READINGS - 150, READINGS // PHASES):  # across each handover
        for n in range(start, start + 50):
            values[n] += 6
    return [f"{value:.2f}" for value in values]


def incidents(plant, prefix):
    alerts = plant.query("alerts", status=None)
    return sorted(
        (a["topic"].removeprefix(prefix), a["kind"], a["reading"], a["state"])
        for a in alerts
        if a["topic"].startswith(prefix) and a["kind"] != "silent"
    )


def test_one_to_three_to_two_replicas_raise_the_incidents_of_one(site):
    site.up(env=FAST)
    site.group("g", "--monitor", "--auth", "group")
    sensor = site.member("sensor", "g", "p")
    signals = [signal_with_faults(seed) for seed in range(TOPICS)]
    ports = [site.port + 4]

    def total(name):
        return sum(read_metrics(port).get(f"ferrule_anomalyd_{name}", 0) for port in ports)

    def shares():
        return sorted(read_metrics(port).get("ferrule_anomalyd_partitions", 0) for port in ports)

    def add_replica():
        ports.append(site.ports.take())
        env = FAST | {"FERRULE_ANOMALYD_HTTP_LISTEN": f"127.0.0.1:{ports[-1]}"}
        return site.spawn("anomalyd", "--config", site.folder / "config/anomalyd.yaml", env=env)

    def send(publishers, phase):
        size = READINGS // PHASES
        for publisher, values in zip(publishers, signals, strict=True):
            publisher.send(*values[phase * size : (phase + 1) * size])

    calm = [site.publisher(sensor, f"g/calm/{n}") for n in range(TOPICS)]
    for phase in range(PHASES):
        send(calm, phase)
    assert not any(publisher.wait() for publisher in calm)
    until(lambda: total("messages") == TOPICS * READINGS)

    rough = [site.publisher(sensor, f"g/rough/{n}", "--rate", 150) for n in range(TOPICS)]
    send(rough, 0)
    second, third = add_replica(), add_replica()
    send(rough, 1)
    until(lambda: shares() == [2, 3, 3], "three replicas to share the partitions")
    send(rough, 2)
    third.child.send_signal(signal.SIGSTOP)  # it wakes as an owner that has been replaced
    frozen = ports.pop()
    until(lambda: shares() == [4, 4], "the others to take over")
    send(rough, 3)
    third.child.send_signal(signal.SIGCONT)
    ports.append(frozen)
    until(lambda: shares() == [2, 3, 3], "the frozen one to come back")
    send(rough, 4)
    until(lambda: total("messages") > TOPICS * (2 * READINGS - 250))
    second.stop(signal.SIGKILL)
    del ports[1]
    assert not any(publisher.wait() for publisher in rough)
    until(lambda: shares() == [4, 4] and total("messages") == 2 * TOPICS * READINGS)

    until(lambda: all(state == "closed" for *_, state in incidents(site, "g/")))
    expected = incidents(site, "g/calm/")
    assert len(expected) >= TOPICS * (PHASES - 1)
    until(lambda: len(incidents(site, "g/rough/")) >= len(expected))
    assert incidents(site, "g/rough/") == expected
    assert total("learning_series") == 0


def test_relearn_accepts_a_recalibrated_sensor(plant):
    plant.group("g", "--monitor")
    sensor = plant.publisher(plant.member("sensor", "g", "p"), "g/oven")
    sensor.send(*(json.dumps({"t": float(value)}) for value in signal_with_faults(0)[:310]))
    until(lambda: [alert["state"] for alert in plant.query("alerts", status=None)] == ["open"])
    plant.run("alerts", status=1)
    plant.run("anomaly", "relearn", "g/oven", "--field", "t")
    until(lambda: plant.run("alerts", status=None).returncode == 0)
    until(lambda: plant.metric("anomalyd", "ferrule_anomalyd_learning_series") == 1)
    assert "permit.anomaly.relearn" in plant.run("audit", "list").stdout


def test_a_trained_model_is_loaded_without_a_restart_and_rolled_back(plant):
    noise = random.Random(3)
    values = [round(5 + math.sin(n / 200) + noise.gauss(0, 0.02), 3) for n in range(4000)]
    (plant.work / "clean.csv").write_text("pressure\n" + "".join(f"{value}\n" for value in values))
    plant.run(
        "anomaly", "train", "clean.csv", "--by-kind", "--faults", "outlier:4", "--out", "weak.model"
    )
    plant.group("g", "--monitor")
    sensor, process = plant.member("sensor", "g", "p"), plant.pid("anomalyd")
    weak_faults = [
        value + 0.13 * (n % 200 == 199 and n > 300) for n, value in enumerate(values[:2100])
    ]
    sent = 0

    def alerts_on(topic):
        nonlocal sent
        plant.run(
            "pub",
            "--as",
            sensor,
            "-t",
            topic,
            "-l",
            stdin="".join(f"{v:.3f}\n" for v in weak_faults),
        )
        sent += len(weak_faults)
        until(lambda: plant.metric("anomalyd", "ferrule_anomalyd_messages") == sent)
        return len(incidents(plant, topic))

    def partitions_with_model():
        return plant.metric("anomalyd", "ferrule_anomalyd_model_partitions")

    without = alerts_on("g/1/pressure")
    plant.run("anomaly", "model", "load", "clean.csv", status=2)
    plant.run("anomaly", "model", "load", "weak.model")
    assert alerts_on("g/2/pressure") > without
    assert alerts_on("g/2/flow") == without
    assert plant.pid("anomalyd") == process

    plant.down()
    plant.up()
    assert partitions_with_model() == 8
    assert plant.query("anomaly", "model", "rollback") == [{"model": None, "earlier": 0}]
    assert alerts_on("g/3/pressure") == without
    until(lambda: partitions_with_model() == 0)
