"""What an engineer would script instead: training with scikit-learn, and alerts with nats-py.

Each is a command of its own, and imports only what it needs.
"""

import json
import sys
from collections.abc import Callable
from typing import Any

WINDOW, CONTEXT, FEATURES = 20, 60, 48
STREAM = "FERRULE_INCIDENTS"


def train(path: str, pairs: str, out: str) -> None:
    """As many windows, features and trees as `ferrule anomaly train`, with offsets and noise."""
    import pickle

    import numpy as np
    from sklearn.ensemble import HistGradientBoostingClassifier  # type: ignore[import-untyped]

    readings = np.loadtxt(path, delimiter=",", skiprows=1, usecols=1)
    generator, count = np.random.default_rng(1), int(pairs)
    spans = np.lib.stride_tricks.sliding_window_view(readings, CONTEXT + WINDOW)
    clean = spans[generator.integers(len(spans), size=count)]
    faulty = clean.copy()
    faulty[::2, CONTEXT:] += 3 * readings.std()
    scatter = 4 * np.diff(readings).std()
    faulty[1::2, CONTEXT:] += generator.normal(0, scatter, (count // 2, WINDOW))
    steps = np.diff(np.vstack([clean, faulty]))
    scaled = steps[:, -WINDOW:] / (steps[:, :-WINDOW].std(axis=1, keepdims=True) + 1e-9)
    features = np.hstack([scaled, np.sort(scaled), scaled.cumsum(axis=1)])[:, :FEATURES]
    model = HistGradientBoostingClassifier(max_iter=80, max_depth=6, early_stopping=False)
    with open(out, "wb") as file:
        pickle.dump(model.fit(features, np.repeat([0, 1], count)), file)


def read_alerts(url: str, password: str, count: int, take: Callable[[Any], None]) -> None:
    import asyncio

    import nats
    from ferrule.v1.incident_pb2 import Incident

    async def read() -> None:
        link = await nats.connect(
            url, user="forwarder", password=password, inbox_prefix="_INBOX.forwarder"
        )
        plan = {
            "stream_name": STREAM,
            "config": {"ack_policy": "none", "inactive_threshold": 60 * 10**9},
        }
        made = await link.request(
            f"$JS.API.CONSUMER.CREATE.{STREAM}", json.dumps(plan).encode(), 60
        )
        events = await link.jetstream().pull_subscribe_bind(json.loads(made.data)["name"], STREAM)
        left = count
        while left > 0:
            for event in await events.fetch(min(left, 1000), timeout=60):
                take(Incident.FromString(event.data))
                left -= 1
        await link.close()

    asyncio.run(read())


def describe(incident: Any) -> str:
    return json.dumps({field.name: value for field, value in incident.ListFields()})


def list_alerts(url: str, password: str, count: str) -> None:
    latest: dict[str, Any] = {}
    read_alerts(url, password, int(count), lambda incident: latest.update({incident.id: incident}))
    print("\n".join(map(describe, latest.values())))


def forward(url: str, password: str, count: str, port: str) -> None:
    import http.client

    hook = http.client.HTTPConnection("127.0.0.1", int(port))

    def post(incident: Any) -> None:
        hook.request("POST", "/", describe(incident).encode(), {"Content-Type": "application/json"})
        hook.getresponse().read()

    read_alerts(url, password, int(count), post)


if __name__ == "__main__":
    jobs: dict[str, Callable[..., None]] = {"train": train, "list": list_alerts, "forward": forward}
    jobs[sys.argv[1]](*sys.argv[2:])
