from pathlib import Path

from rig import pe


def prepare(home: Path) -> None:
    (home / "model.txt").write_text(pe.stumps((696, 1000.5, -3, 3)))
    (home / "setup.exe").write_bytes(pe.program())
