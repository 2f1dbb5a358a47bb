from pathlib import Path

from rig import cve_samples


def prepare(home: Path) -> None:
    cve_samples.write_sources(home / "downloads")
