from pathlib import Path

from rig import cve_samples as samples


def prepare(home: Path) -> None:
    (home / "cwec.xml").write_text(samples.cwe_xml())
    (home / "DS_V575.5.csv").write_text(samples.attacked_devices(20))
    (home / "devices.csv").write_text(samples.attacked_devices(2, seed=2))
