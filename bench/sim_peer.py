"""A traffic generator as one would write it well in Python: paho-mqtt's clients on one selector.

That takes less CPU than paho's own thread for each client. It records nothing, and its start-up and
connections are not counted. Usage: sim_peer.py PORT CLIENTS INTERVAL QOS SIZE SECONDS
"""

import json
import random
import selectors
import sys
import time
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion


class Generator:
    def __init__(self, port: int, count: int) -> None:
        self.completed = 0
        self.selector = selectors.DefaultSelector()
        self.clients = [Client(CallbackAPIVersion.VERSION2, f"peer-{n}") for n in range(count)]
        for client in self.clients:
            client.on_publish = self.on_publish
            client.connect("127.0.0.1", port)
            connection: Any = client.socket()
            self.selector.register(connection, selectors.EVENT_READ, client)
            while not client.is_connected():
                self.serve(0.01)

    def on_publish(self, *_: object) -> None:
        self.completed += 1

    def serve(self, seconds: float) -> None:
        for key, _ in self.selector.select(seconds):
            key.data.loop_read()
            if key.data.want_write():
                key.data.loop_write()

    def run(self, interval: float, qos: int, size: int, seconds: float) -> None:
        count, began = len(self.clients), time.monotonic()
        total = round(count * seconds / interval)
        for serial in range(total):
            while (wait := began + serial * interval / count - time.monotonic()) > 0:
                self.serve(wait)
            payload = f'{{"value":{random.gauss(20, 0.1):.2f},"id":"m{serial:x}"}}'.ljust(size)
            self.clients[serial % count].publish(f"bench/{serial % count}", payload, qos)
        while self.completed < total:
            self.serve(0.01)
            for client in filter(Client.want_write, self.clients):
                client.loop_write()


if __name__ == "__main__":
    port, count, interval, qos, size, seconds = map(float, sys.argv[1:])
    generator = Generator(int(port), int(count))
    before = time.process_time()
    generator.run(interval, int(qos), int(size), seconds)
    print(json.dumps({"messages": generator.completed, "cpu": time.process_time() - before}))
