import subprocess
from pathlib import Path

from rig.process import find_program


def prepare(home: Path) -> None:
    simulate = [find_program("ferrule"), "sim", "run", "examples/scenarios/covert.yaml"]
    subprocess.run(
        [*simulate, "--offline", "--seconds=9"], cwd=home, check=True, capture_output=True
    )
    (home / "sim-run/traffic.pcap").rename(home / "plant.pcap")
