"""The pipeline as one would write it in Python: paho-mqtt, cryptography and river.

It does less than Ferrule's, to its advantage: one key, no spool or bus, and river's cheapest
detector. Usage: pipeline_peer.py PORT PASSWORD FILTER COUNT
"""

import json
import sys
import time
from collections import defaultdict
from typing import Any

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from river import anomaly

KEY = bytes(16)
HEADER = 28  # as long as a frame's; its last 12 bytes are the nonce, and count up


def seal(cipher: AESGCM, counter: int, topic: str, payload: bytes) -> bytes:
    header = counter.to_bytes(HEADER)
    return header + cipher.encrypt(header[-12:], payload, header + topic.encode())


class Pipeline:
    def __init__(self, count: int) -> None:
        self.left, self.alarms = count, 0
        self.cipher = AESGCM(KEY)
        self.newest: dict[str, bytes] = {}
        self.models: dict[tuple[str, str], Any] = defaultdict(anomaly.GaussianScorer)

    def on_message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        topic, header = message.topic, bytes(message.payload[:HEADER])
        plain = self.cipher.decrypt(header[-12:], message.payload[HEADER:], header + topic.encode())
        if header > self.newest.get(topic, b""):
            self.newest[topic] = header
            for field, value in json.loads(plain).items():
                if isinstance(value, float):
                    model = self.models[topic, field]
                    self.alarms += model.score_one(None, value) > 0.9999
                    model.learn_one(None, value)
            self.left -= 1
        if self.left == 0:
            print(json.dumps({"ended": time.monotonic()}))
            client.disconnect()


def main() -> None:
    port, password, topic_filter, count = sys.argv[1:]
    client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTProtocolVersion.MQTTv5)
    client.username_pw_set("member", password)
    client.on_message = Pipeline(int(count)).on_message
    client.on_subscribe = lambda *_: print("subscribed", file=sys.stderr)
    client.connect("127.0.0.1", int(port))
    client.subscribe(topic_filter, 1)
    client.loop_forever()


if __name__ == "__main__":
    main()
