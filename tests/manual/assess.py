import json
from pathlib import Path

from rig import cve_samples as samples


def prepare(home: Path) -> None:
    rows = enumerate(samples.labelled_texts(30), 2000)
    records = (samples.nvd_record(number, row["description"], row["cwe"]) for number, row in rows)
    (samples.write_sources(home / "downloads") / "more.json").write_text(samples.nvd_page(*records))
    (home / "inventory.csv").write_text("name,vendor,model,firmware\nhall,TP-Link,TL-GW100,1.2\n")
    (home / "scan.xml").write_text('<nmaprun><host><address addr="192.0.2.1"/></host></nmaprun>')
    bill = {"bomFormat": "CycloneDX", "components": [{"name": "thttpd", "version": "2.9"}]}
    (home / "sbom.json").write_text(json.dumps(bill))
