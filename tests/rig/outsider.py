"""An ordinary MQTT client: what anyone with a login at the broker can see and send."""

import threading
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from rig.process import PATIENCE, until


class Seen(NamedTuple):
    topic: str
    payload: bytes


class Outsider:
    def __init__(self, port: int, password: str | None = None, topic_filter: str = "#") -> None:
        self.seen: list[Seen] = []
        subscribed = threading.Event()
        self.client = Client(CallbackAPIVersion.VERSION2)
        if password:
            self.client.username_pw_set("member", password)
        self.client.on_connect = lambda *_: self.client.subscribe(topic_filter, 1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = self._note
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        assert subscribed.wait(PATIENCE)

    def _note(self, _client: Client, _context: Any, message: MQTTMessage) -> None:
        self.seen.append(Seen(message.topic, message.payload))

    def on(self, topic: str, count: int = 0) -> list[bytes]:
        """The payloads seen on a topic, once there are at least that many."""

        def payloads() -> list[bytes]:
            return [seen.payload for seen in self.seen if seen.topic == topic]

        until(lambda: len(payloads()) >= count, f"{count} messages on {topic}")
        return payloads()

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        self.client.publish(topic, payload, 1, retain).wait_for_publish(PATIENCE)

    def close(self) -> None:
        self.client.disconnect()
        self.client.loop_stop()
