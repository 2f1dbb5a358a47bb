import math
import random
from pathlib import Path


def prepare(home: Path) -> None:
    for week in 1, 2:
        noise = random.Random(week)
        values = (600 + 100 * math.sin(row / 40) + noise.gauss(0, 2) for row in range(400))
        (home / f"week{week}.csv").write_text("CO2\n" + "".join(f"{v:.1f}\n" for v in values))
