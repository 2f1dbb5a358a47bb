"""`ferrule data import`, `export` and `status`."""

import gzip
import json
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
    middle = len(damaged) // 2
    damaged[middle : middle + 16] = bytes(16)  # one wrong bit may still unpack to the same bytes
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


def take(site, content):
    (site.work / "input").write_text(content if isinstance(content, str) else json.dumps(content))
    site.run("data", "import", "input")


def cves_of(site, model):
    (report,) = site.query("assess", "--vendor=Acme", "--model", model, status=None)
    return report["devices"][0]["cves"]


def test_an_old_rejection_does_not_remove_a_newer_entry(site, sources):
    site.run("data", "import", sources)
    take(site, "cve,cwe,description,modified\nCVE-2020-1009,,** REJECT ** Withdrawn,2020-06-01\n")
    assert "1009" in listed(site)


AFFECTED = [
    {"vendor": "Acme", "product": "Box9", "versions": [{"status": "affected"}]},
    {"vendor": "Acme", "product": "Box8", "defaultStatus": "unaffected"},
]


def test_nvd_records_name_products_before_they_have_cpes(site):
    named = {"affected": [{"affectedData": AFFECTED}]}
    take(site, samples.nvd_page(samples.nvd_record(1, "Also in Box7.\0", "CWE-79", **named)))
    found = [[cve["evidence"]["match"] for cve in cves_of(site, f"Box{n}")] for n in (9, 8, 7)]
    assert found == [["product"], [], ["text"]]


def test_a_cve_record_is_completed_by_its_later_containers(site):
    addition = {
        "metrics": [{"other": {}}, {"cvssV4_0": {"baseScore": 9.3}}],
        "problemTypes": [{"descriptions": [{"cweId": "CWE-78"}]}],
    }
    containers = {"cna": {"affected": AFFECTED}, "adp": [addition]}
    take(site, {"cveMetadata": {"cveId": "CVE-2024-1"}, "containers": containers})
    assert [(cve["cvss"], cve["cwes"]) for cve in cves_of(site, "Box9")] == [(9.3, ["CWE-78"])]


def test_csaf_products_are_found_through_relationships_wherever_the_tree_stands(site):
    names = ["Firmware", "Box9", "Tool3", "Desk4"]
    products = [
        {"category": "product_name", "name": n, "product": {"product_id": n}} for n in names
    ]
    relationships = [
        {"category": "installed_on", "full_product_name": {"product_id": part + host}}
        | {"product_reference": part, "relates_to_product_reference": host}
        for part, host in (names[:2], names[2:])
    ]
    status = {"known_affected": ["FirmwareBox9"], "last_affected": ["Tool3Desk4"]}
    tree = {"branches": [{"category": "vendor", "name": "Acme", "branches": products}]}
    advisory = {"vulnerabilities": [{"cve": "CVE-2024-1", "product_status": status}]}
    take(site, advisory | {"product_tree": tree | {"relationships": relationships}})
    assert [len(cves_of(site, name)) for name in names[1:]] == [1, 1, 0]


@pytest.mark.parametrize("date", ["14.03.2021", "3/14/2021", "14 Mar 2021"])
def test_a_table_as_a_spreadsheet_saves_it(site, date):
    header = "CVE;CWE;Description;Published;CVSS;Vendor;Product"
    take(site, f"{header}\ncve-2021-1;CWE-79: in HTML5;A flaw;{date};7,5;ACME;\uff22ox9\n")
    (cve,) = cves_of(site, "Box9")
    fields = [cve[key] for key in ("id", "cwes", "published", "cvss")]
    assert fields == ["CVE-2021-1", ["CWE-79"], "2021-03-14", 7.5]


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
        (samples.EXPLOITED.replace("2022-03-04", "3/4/2022").encode(), "line 2: the date"),
        (samples.EXPLOITED.encode("utf-16"), "UTF-8"),
    ],
    ids=["json", "gzip", "xml", "html", "no-ids", "bundle", "empty", "date", "utf-16"],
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
