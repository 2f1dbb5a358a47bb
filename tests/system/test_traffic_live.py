"""The traffic detector in anomalyd: from the broker to `ferrule alerts` and the metrics."""

import pytest

from rig.deployment import read_metrics
from rig.process import until
from rig.traffic import write_scenario

GAUGE = "ferrule_anomalyd_traffic_"


@pytest.fixture
def plant(site):
    settings = {"TRAFFIC_ENABLED": "true", "TRAFFIC_LEARN": "1s", "CHECKPOINT_INTERVAL": "1s"}
    site.env |= {f"FERRULE_ANOMALYD_{key}": value for key, value in settings.items()}
    return site.up()


def alerts(plant, kind):
    return [alert for alert in plant.query("alerts", status=None) if alert["kind"] == kind]


def start(plant, *rows):
    """It runs until it is stopped, so a slow machine only makes it take longer."""
    path = write_scenario(plant.work / f"{len(plant.children)}.csv", rows)
    return plant.spawn("ferrule", "sim", path, "--seconds", 80, "--no-capture", "-o", path.stem)


def test_three_replicas_see_channels_and_a_flood_that_is_spread_over_all_partitions(plant):
    ports = [plant.port + 4, plant.ports.take(), plant.ports.take()]
    for port in ports[1:]:
        env = {"FERRULE_ANOMALYD_HTTP_LISTEN": f"127.0.0.1:{port}"}
        plant.spawn("anomalyd", "--config", plant.folder / "config/anomalyd.yaml", env=env)

    def shares(name):
        return sorted(read_metrics(port).get(name, 0) for port in ports)

    until(lambda: shares("ferrule_anomalyd_partitions") == [2, 3, 3])
    until(lambda: shares(f"{GAUGE}watching") == [0, 0, 1])
    plant.group("g", "--auth", "group")  # anomalyd has no key to it
    identity = plant.member("sensor", "g", "p")
    covert = {"role": "covert", "message": "a long secret " * 20, "interval": "50ms"}
    run = start(
        plant,
        covert | {"channel": "case", "topic": "g/oven", "identity": identity},
        covert | {"channel": "suffix", "topic": "plain/tank", "interval": "100ms"},
    )
    [by_case] = until(lambda: alerts(plant, "case-channel"))
    [by_suffix] = until(lambda: alerts(plant, "suffix-channel"))
    run.stop()
    assert sorted(by_case["topics"]) == ["g/Oven", "g/oven"]
    numbers = {member["name"]: member["number"] for member in plant.query("member", "list")}
    assert by_case["senders"] == [f"member {numbers['sensor']}"]
    assert sorted(by_suffix["topics"]) == ["plain/tank_0", "plain/tank_1"]
    assert by_case["bit_rate"] > 0

    # No topic is over its own limit, and no partition's share is over the broker's.
    run = start(
        plant, {"role": "flood", "count": 60, "topic": "wide/{n}", "qos": 0, "duration": 80}
    )
    flood = until(lambda: alerts(plant, "flood"))[0]
    run.stop()
    assert (flood["topic"], flood["field"]) == ("wide/#", "rate")
    assert shares(f'{GAUGE}incidents_total{{kind="case-channel"}}') == [0, 0, 1]


def test_the_baseline_and_an_open_incident_outlive_a_kill(plant):
    def gauge(name):
        return plant.metric("anomalyd", GAUGE + name)

    honest = start(plant, {"topic": "hall/{n}", "count": 5, "interval": 0.2})
    until(lambda: gauge("baseline_topics") == 5)
    flood = start(
        plant, {"role": "flood", "count": 20, "topic": "hall/1", "qos": 0, "duration": 80}
    )
    opened = until(lambda: alerts(plant, "flood"))[0]
    flood.stop()
    honest.stop()
    plant.kill("anomalyd")
    until(lambda: gauge("watching") == 1)
    assert (gauge("baseline_topics"), gauge("learning")) == (5, 0)
    until(lambda: all(alert["state"] == "closed" for alert in alerts(plant, "flood")))
    assert alerts(plant, "flood")[0]["id"] == opened["id"]


def test_bursts_of_refused_frames_and_of_denied_joins(plant, outsider):
    plant.group("g", "--monitor")
    sensor = plant.member("sensor", "g", "p")
    plant.pub(sensor, "g/oven", "20.5")
    [frame], [request, *_] = outsider.on("g/oven", 1), outsider.on("gkd/request", 1)
    until(lambda: plant.metric("anomalyd", "ferrule_anomalyd_scored_total") == 1)
    for number in range(60):
        outsider.publish(f"g/other/{number}", frame)
        outsider.publish("gkd/request", request[:-1] + bytes([request[-1] ^ (number + 1)]))
    [frames] = until(lambda: alerts(plant, "refused-frames"))
    [joins] = until(lambda: alerts(plant, "denied-joins"))
    assert (frames["topic"], "forged" in frames["reason"]) == ("g/other/#", True)
    assert joins["senders"] == ["sensor"]
