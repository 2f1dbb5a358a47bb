import subprocess
from pathlib import Path

from rig.process import find_program


def prepare(home: Path) -> None:
    rows = (f"2024-01-01 {i // 60:02}:{i % 60:02},{70 + i * 7 % 5 / 10}\n" for i in range(400))
    (home / "history.csv").write_text("time,temperature\n" + "".join(rows))
    scenario = home / "examples/scenarios/covert.yaml"
    simulate = [find_program("ferrule"), "sim", "run", scenario, "--offline"]
    subprocess.run(simulate, cwd=home, check=True, capture_output=True)
    (home / "sim-run/traffic.pcap").rename(home / "capture.pcap")
    (home / "src").mkdir()
    (home / "src/main.c").write_text("int main(void) { char line[8]; gets(line); return 0; }\n")
