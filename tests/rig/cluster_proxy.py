"""Takes compare-and-set out from under keyd, by renaming the header that asks NATS for it."""

import re
import socket
import threading
import time
from contextlib import suppress

from rig.process import Ports

CONDITION = re.compile(rb"Nats-Expected(-Last(?:-Subject)?-Sequence: )")
DELAY = 0.02  # seconds; a commit is held as on a slow network, so that races are common


class Proxy:
    """Passes everything unchanged until `is_active` is set."""

    def __init__(self, ports: Ports) -> None:
        self.is_active = False
        self._ports = ports
        self._listeners: list[socket.socket] = []

    def detour(self, target: int) -> int:
        port = self._ports.take()
        self._listeners.append(socket.create_server(("127.0.0.1", port)))
        arguments = self._listeners[-1], target
        threading.Thread(target=self._accept, args=arguments, daemon=True).start()
        return port

    def close(self) -> None:
        for listener in self._listeners:
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()

    def _accept(self, listener: socket.socket, target: int) -> None:
        with suppress(OSError):
            while client := listener.accept()[0]:
                threading.Thread(target=self._serve, args=(client, target), daemon=True).start()

    def _serve(self, client: socket.socket, target: int) -> None:
        with client, suppress(OSError), socket.create_connection(("127.0.0.1", target)) as server:
            threading.Thread(target=self._pass, args=(server, client), daemon=True).start()
            self._pass(client, server)

    def _pass(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 20):
                if self.is_active and CONDITION.search(data):
                    time.sleep(DELAY)
                    data = CONDITION.sub(rb"Nats-Ignoring\1", data)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
