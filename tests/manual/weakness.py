import zipfile
from pathlib import Path

from rig import cve_samples as samples
from rig import cve_tables as tables


def prepare(home: Path) -> None:
    tables.write(home / "labelled.tsv", samples.labelled_texts(40), "description cwe")
    tables.write(home / "newer.tsv", samples.labelled_texts(10, seed=2), "description cwe")
    (home / "descriptions.txt").write_text("A long name causes a stack overflow\n")
    with zipfile.ZipFile(home / "cwec_latest.xml.zip", "w") as archive:
        archive.writestr("cwec.xml", samples.cwe_xml())
