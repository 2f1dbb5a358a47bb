"""The firmware under QEMU, and the modem through which it reaches the network."""

import json
import os
import select
import socket
import struct
import subprocess
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path

from rig.deployment import Deployment
from rig.process import PATIENCE, ROOT, until

FIRMWARE = Path(os.environ.get("FERRULE_FIRMWARE", ROOT / "build/firmware"))
SETTINGS_ADDRESS = 252 * 1024
READY = "status: ready"


def image_sizes(build: str) -> tuple[int, int]:
    """Bytes of flash, and of RAM before the stack."""
    report = subprocess.check_output(["arm-none-eabi-size", FIRMWARE / f"{build}.elf"], text=True)
    text, data, zeroed = map(int, report.splitlines()[1].split()[:3])
    return text + data, data + zeroed


class Board:
    """It runs firmware/emulated until the deployment ends. `port` is on loopback."""

    def __init__(
        self,
        site: Deployment,
        identity: Path,
        protocol: str,
        port: int,
        topic: str,
        *,
        orders: str = "",
        predefined_id: int = 0,
        entropy: bool = True,
        build: str = "",
    ) -> None:
        who = json.loads(identity.read_text())
        self.build = build or ("signed" if who["kind"] == "key-pair" else "shared-secret")
        self.address, self.datagrams = ("127.0.0.1", port), protocol == "mqtt-sn"
        self.network: socket.socket | None = None
        self.commands: deque[bytes] = deque()
        self.printed = ""

        settings = [who[key] for key in ("name", "member", "kind", "deployment", "keyd", "secret")]
        settings += [who["broker"].get("username", ""), who["broker"].get("password", "")]
        settings += [int(self.datagrams), topic, predefined_id, orders, int(entropy)]
        flashed = site.work / f"{who['name']}.settings"
        flashed.write_text("".join(f"{setting}\0" for setting in settings))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(PATIENCE)
            self.emulator = site.spawn(
                *("qemu-system-arm", "-M", "microbit", "-display", "none", "-monitor", "none"),
                *("-serial", f"tcp:127.0.0.1:{listener.getsockname()[1]},nodelay=on"),
                *("-device", f"loader,file={flashed},addr={SETTINGS_ADDRESS},force-raw=on"),
                *("-kernel", FIRMWARE / f"{self.build}.elf"),
            )
            self.serial, _ = listener.accept()
        threading.Thread(target=self._serve, daemon=True).start()

    def said(self, start: str) -> list[str]:
        """The rest of each line that starts so."""
        assert self.emulator.child.poll() is None, f"it crashed: {self.emulator.err}"
        lines = self.printed.split("\n")[:-1]
        return [line.removeprefix(start) for line in lines if line.startswith(start)]

    def expect(self, start: str, count: int = 1) -> list[str]:
        try:
            until(lambda: len(self.said(start)) >= count, repr(start))
        except TimeoutError as failure:
            raise TimeoutError(f"{failure}: {self.printed[-2000:]}") from None
        return self.said(start)

    def command(self, text: str, answer: str) -> str:
        count = len(self.said(answer)) + 1
        self.commands.append(text.encode())
        return self.expect(answer, count)[count - 1]

    def try_to_publish(self, text: str) -> str:
        return self.command(f"p{text}", "publish: ")

    def publish(self, text: str) -> None:
        until(lambda: self.try_to_publish(text) == "ready", f"{text} to be sealed")

    def restart(self) -> None:
        assert self.command("r", "start: ") == "ready"

    def stack_used(self) -> int:
        return int(self.command("m", "stack: "))

    def _serve(self) -> None:
        with self.serial, self.serial.makefile("rb") as line, suppress(OSError):
            while len(head := line.read(3)) == 3:
                order, size = struct.unpack("!cH", head)
                data = line.read(size)
                try:
                    answer = self._obey(order, data)
                    answer = struct.pack("!H", len(answer)) + answer
                except OSError:
                    answer = b"\xff\xff"
                self.serial.sendall(answer)
        self._obey(b"c", b"")

    def _obey(self, order: bytes, data: bytes) -> bytes:
        if order in b"oc" and self.network:
            self.network.close()
            self.network = None
        if order == b"o":
            kind = socket.SOCK_DGRAM if self.datagrams else socket.SOCK_STREAM
            self.network = socket.socket(type=kind)
            self.network.connect(self.address)
        elif order == b"p":
            self.printed += data.decode(errors="replace")
        elif order == b"w":
            if self.commands:
                return self.commands.popleft()
            select.select([self.network] if self.network else [], [], [], 0.02)
        elif order == b"s" and self.network:
            self.network.sendall(data)
        elif order == b"r" and self.network and select.select([self.network], [], [], 0)[0]:
            if received := self.network.recv(int.from_bytes(data)):
                return received
            raise ConnectionResetError
        return b""
