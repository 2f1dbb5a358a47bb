"""Unmodified MQTT clients, and the sensor faults that they can act out."""

import json
import subprocess
from collections.abc import Iterable

from rig.deployment import Deployment
from rig.process import PATIENCE, Argument, Process


def mosquitto_pub(port: int, topic: str, lines: Iterable[object], *options: Argument) -> None:
    """Returns once the broker has acknowledged a message for each line."""
    argv = ["mosquitto_pub", "-h", "127.0.0.1", "-p", port, "-q", 1, "-t", topic, "-l", *options]
    text = "".join(f"{line}\n" for line in lines)
    subprocess.run(list(map(str, argv)), input=text, text=True, check=True, timeout=PATIENCE)


def mosquitto_sub(site: Deployment, port: int, topic_filter: str, *options: Argument) -> Process:
    """Its lines are "TOPIC PAYLOAD", mixed with its debugging; see heard()."""
    argv = ["mosquitto_sub", "-h", "127.0.0.1", "-p", port, "-q", 1, "-t", topic_filter]
    child = site.spawn("stdbuf", "-oL", *map(str, argv), "-d", "-F", "> %t %p", *options)
    child.expect("Subscribed")
    return child


def heard(subscriber: Process) -> list[str]:
    return [line[2:] for line in subscriber.lines if line.startswith("> ")]


def readings(field: str, value: float | None, count: int) -> list[str]:
    return [json.dumps({field: value})] * count


def outage(field: str = "t") -> list[str]:
    """Messages that open an alert: a sensor that has had no reading for a long time."""
    return readings(field, 20.5, 1) + readings(field, None, 120)


def recovery(field: str = "t") -> list[str]:
    """Messages that close it."""
    return [json.dumps({field: 20 + step % 7 / 10}) for step in range(30)]
