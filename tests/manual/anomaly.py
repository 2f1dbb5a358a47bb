import math
import random
from pathlib import Path


def prepare(home: Path) -> None:
    noise, rows = random.Random(1), ["time,temperature\n"]
    for row in range(900):
        value = 60 + math.sin(row / 30) + noise.gauss(0, 0.05) + 5 * (row == 600)
        rows.append(f"2024-01-01 {row // 60:02}:{row % 60:02},{value:.2f}\n")
    (home / "boiler.csv").write_text("".join(rows))
