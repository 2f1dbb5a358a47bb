"""`ferrule data import`, `export` and `status`."""

import gzip
import os
import tarfile
import zipfile

import pytest

from rig import cve_samples as samples
from rig.process import SHARED_DATA, until

COUNTS = {"capec": 1, "cwe": 10, "kev": 1, "nvd": 7}


@pytest.fixture
def sources(site):
    return samples.write_sources(site.work / "sources")


def counts(site, *argv):
    (result,) = site.query("data", *(argv or ["status"]))
    return {source["source"]: source["entries"] for source in result["sources"]}


def listed(site, *options):
    (report,) = site.query("assess", "--cpe", f"cpe:/{samples.GATEWAY}", *options, status=None)
    return {cve["id"][-4:]: cve for cve in report["devices"][0]["cves"]}


def test_official_files_are_known_by_their_content(site, sources):
    assert counts(site, "import", sources) == COUNTS
    ages = {s["source"]: s["as_of"] for s in site.query("data", "status")[0]["sources"]}
    assert ages == {
        "capec": "2023-01-24",
        "cwe": "2024-02-29",
        "kev": "2022-03-04",
        "nvd": "2021-06-01",
    }
    assert counts(site, "import", sources) == COUNTS


def test_archives_and_compressed_files(site, sources):
    with zipfile.ZipFile(site.work / "cwe.zip", "w", zipfile.ZIP_DEFLATED) as out:
        out.write(sources / "cwe.xml", "cwec.xml")
        out.writestr("README", "Nothing to import.")
    with tarfile.open(site.work / "rest.tar.gz", "w:gz") as out:
        out.add(sources / "capec.xml", "a/capec")
        out.add(sources / "kev.csv", "a/kev")
    (site.work / "nvd.gz").write_bytes(gzip.compress((sources / "nvd.json").read_bytes()))
    done = site.run("data", "import", "cwe.zip", "rest.tar.gz", "nvd.gz")
    assert "passed over cwe.zip: README" in done.stderr
    assert counts(site) == COUNTS


def test_a_bundle_carries_everything_to_another_site(site, sources):
    site.run("data", "import", sources)
    site.run("data", "export", "all.bundle")
    assert counts(site, "import", "all.bundle", "--dir", "far") == COUNTS
    assert listed(site, "--dir", "far") == listed(site) != {}
    damaged = bytearray((site.work / "all.bundle").read_bytes())
    damaged[len(damaged) // 2] ^= 1
    (site.work / "all.bundle").write_bytes(damaged)
    assert "download it again" in site.run("data", "import", "all.bundle", status=2).stderr


def test_newer_entries_replace_older_ones_and_rejected_ones_go(site, sources):
    site.run("data", "import", sources)
    gateway = samples.cpe(samples.GATEWAY)
    (site.work / "news.json").write_text(
        samples.nvd_page(
            samples.nvd_record(1009, "Newer.", "CWE-78", gateway, lastModified="2022"),
            samples.nvd_record(1005, "Older.", "CWE-78", gateway, lastModified="2019"),
            samples.nvd_record(1006, "", "", vulnStatus="Rejected"),
            samples.nvd_record(1003, "It was another product.", "CWE-78"),
        )
    )
    site.run("data", "import", "news.json")
    found = listed(site)
    assert set(found) == {"1009", "1005"}
    assert found["1009"]["description"] == "Newer."
    assert found["1005"]["cwes"] == ["CWE-79"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (samples.nvd_page(*samples.RECORDS).encode()[:-900], "is not whole JSON"),
        (gzip.compress(samples.nvd_page(*samples.RECORDS).encode())[:-30], "cannot read bad"),
        (samples.cwe_xml().encode()[:-50], "give the whole XML file"),
        (b"<html>Please log in</html>", "is not a kind of file"),
        (b"description,cwe\nA flaw,CWE-79\n", "no entry with a CVE"),
        (b"SQLite format 3\0" + bytes(5000), "cannot import bad"),
        (b"", "is empty"),
    ],
    ids=["json", "gzip", "xml", "html", "no-ids", "bundle", "empty"],
)
def test_a_bad_file_changes_nothing(site, sources, content, message):
    site.run("data", "import", sources / "kev.csv")
    (site.work / "bad").write_bytes(content)
    assert message in site.run("data", "import", sources / "cwe.xml", "bad", status=2).stderr
    assert counts(site) == {"kev": 1}


def test_a_killed_import_leaves_the_old_data(site, sources):
    site.run("data", "import", sources / "kev.csv")
    os.mkfifo(site.work / "slow")
    importer = site.spawn("ferrule", "data", "import", sources / "nvd.json", "slow")
    with (site.work / "slow").open("w"):  # opens once the first file is in
        assert counts(site) == {"kev": 1}
        importer.child.kill()
        until(lambda: importer.child.poll())
    assert counts(site) == {"kev": 1}
    assert counts(site, "import", sources) == COUNTS


def test_missing_data_names_the_command(site):
    assert "ferrule data sync" in site.run("data", "status", status=2).stderr


@pytest.mark.skipif(not SHARED_DATA.exists(), reason="the public data is absent")
def test_published_samples(site):
    files = ["capec/capec_3.9.xml.gz", "cwe", "kev", "nvd-api-samples"]
    files += ["cve/sample-csaf-advisory.json", "cve/sample-cve-json5.json"]
    found = counts(site, "import", *(SHARED_DATA / name for name in files))
    assert found.pop("advisories") >= 1
    assert found == {"capec": 559, "cna": 1, "cwe": 1447, "kev": 1404, "nvd": 89}
