"""`ferrule assess`, on made-up data and against direct queries of the public data."""

import json
import re

import pytest

from rig import cve_samples as samples
from rig import cve_tables as tables
from rig.process import SHARED_DATA

needs_data = pytest.mark.skipif(not SHARED_DATA.exists(), reason="the public data is absent")
GATEWAY = ["--vendor", "TP-Link", "--model", "TL-GW100"]


@pytest.fixture
def stocked(site):
    site.run("data", "import", samples.write_sources(site.work / "sources"))
    return site


def assess(site, *options):
    return site.query("assess", *options, status=None)[0]["devices"]


def numbers(device, key="cves"):
    return [int(cve["id"][-4:]) for cve in device[key]]


def assess_file(site, content):
    (site.work / "input").write_bytes(content if isinstance(content, bytes) else content.encode())
    return assess(site, "input")


def test_known_cves_come_exploited_first_with_their_evidence(stocked):
    (report,) = stocked.query("assess", *GATEWAY, "--firmware=V1.2", status=1)
    (device,) = report["devices"]
    assert device["status"] == "exploited"
    assert numbers(device) == [1005, 1009, 1006, 1003]
    evidence = [cve["evidence"] for cve in device["cves"]]
    assert [e["match"] for e in evidence] == ["cpe", "cpe", "platform", "text"]
    assert [e["versions"] for e in evidence] == ["1.2", "before 1.10", "from 1.0 up to 2.0", ""]
    assert "TL GW100 devices" in evidence[3]["names"]
    assert "Apply updates." in device["actions"][0]
    assert "Update to 1.10" in device["actions"][1]
    assert [product["model"] for product in device["similar_products"]] == ["tl gw100n"]
    assert all(source["age_days"] > 300 for source in report["data"])


@pytest.mark.parametrize(
    ("firmware", "listed", "leads"),
    [
        ("1.9", [1009, 1006, 1003], []),
        ("1.10", [1006, 1003], []),
        ("2.0.1", [1003], []),
        ("0.9", [1009, 1003], [1005]),
        ("latest", [1005, 1009, 1006, 1003], []),
        ("", [1005, 1009, 1006, 1003], []),
    ],
)
def test_only_a_version_that_is_shown_to_be_outside_is_left_out(stocked, firmware, listed, leads):
    (device,) = assess(stocked, *GATEWAY, "--firmware", firmware)
    assert (numbers(device), numbers(device, "leads")) == (listed, leads)


def test_spellings(stocked):
    rows = [
        "tplink,tlgw100,,",
        "TP Link,TL GW100,,",
        '"TP-LINK Technologies Co., Ltd.",GW100 Router,,',
        "TP\u2011Link\u00ae,TP-Link TL\u2013GW100,,",
        ",TP-Link TL-GW100,,",
        ",TL-GW100,,",
        ",,cpe:2.3:h:tp-link:tl-gw100:-,",
        ",,,We bought the tplink TL-GW100 for the hall",
    ]
    devices = assess_file(stocked, "\n".join(["vendor,model,cpe,notes", *rows]))
    assert [numbers(device) for device in devices] == [[1005, 1009, 1006, 1003]] * len(rows)
    (told,) = assess(stocked, "--text", "Our TP-Link TL-GW100 (hall 2) has firmware 1.10.")
    assert (told["firmware"], numbers(told)) == ("1.10", [1006, 1003])


def test_an_unknown_device_is_no_evidence(stocked):
    for vendor, model in [("TP-Link", "TL-GW10"), ("Acme", "TL-GW100"), ('"* OR', "NEAR(")]:
        done = stocked.run("assess", "--vendor", vendor, "--model", model)
        assert "No evidence" in done.stdout
        assert not re.search(r"CVE-\d|\bsafe\b", done.stdout)


def test_weaknesses_lead_to_patterns_classes_and_mitigations(stocked):
    (device,) = assess(stocked, *GATEWAY)
    assert (device["profile"]["model"]["cves"], device["profile"]["vendor"]["cves"]) == (4, 4)
    (threat,) = (threat for threat in device["threats"] if threat["id"] == "CWE-787")
    (pattern,) = threat["attack_patterns"]
    assert (pattern["id"], pattern["inherited_from"]) == ("CAPEC-100", "CWE-119")
    assert [found["name"] for found in threat["attack_classes"]] == ["Illegal Access"]
    assert threat["mitigations"][0]["text"] == "Guard against number 787."


def test_predictions_are_marked(stocked):
    assert "ferrule weakness train" in stocked.run("assess", *GATEWAY, status=1).stdout
    table = tables.write(stocked.work / "t.tsv", samples.labelled_texts(200), "description cwe")
    stocked.run("weakness", "train", table, "--kind=linear")
    (device,) = assess(stocked, *GATEWAY)
    assert (device["cves"][-1]["cwes"], device["cves"][-1]["predicted_cwe"]["id"]) == ([], "CWE-78")
    (device,) = assess(stocked, "--text", "A camera whose panel takes shell metacharacters")
    assert (device["status"], device["predicted"]["answer"]["id"]) == ("no evidence", "CWE-78")
    assert [(t["id"], t["basis"]) for t in device["threats"]] == [("CWE-78", "prediction")]


@pytest.mark.parametrize(
    "content",
    [
        "Asset,Manufacturer,Model,Firmware Version\nhall,TP-Link,TL-GW100,1.10\n",
        "\ufeffPlant 2;;;\r\n\r\nFW;Make;Hostname;Model No.\r\n1.10; TP-Link ;hall;TL-GW100\r\n;;;",
        'name\tvendor\tproduct\tversion\r\nhall\t"TP-Link"\tTL-GW100\t1.10\r\n',
    ],
)
def test_inventories_as_people_save_them(stocked, content):
    (device,) = assess_file(stocked, content)
    assert (device["names"], numbers(device)) == (["hall"], [1006, 1003])


def test_a_version_that_is_a_pattern_or_has_become_a_date_rules_nothing_out(stocked):
    versions = ["1.x", "01. Okt", "01.10.2003", "45567", "1,10"]
    rows = "".join(f"TP-LINK;tl-gw100;{version}\n" for version in versions)
    devices = assess_file(stocked, f"vendor;model;firmware\n{rows}")
    assert [device["ruled_out"] for device in devices] == [0, 0, 0, 0, 2]
    assert "format that column as text" in devices[1]["actions"][-1]


def test_like_devices_are_assessed_once(stocked):
    devices = assess_file(stocked, "name,vendor,model\na,TP-Link,GW100\nb,X,Y1\nc,TP-Link,GW100\n")
    assert [(d["names"], d["count"]) for d in devices] == [(["a", "c"], 2), (["b"], 1)]


def test_nmap(stocked):
    scan = """<?xml version="1.0"?><!DOCTYPE nmaprun><nmaprun>
    <host><status state="up"/><address addr="192.0.2.1" addrtype="ipv4"/><ports>
      <port protocol="tcp" portid="80"><state state="open"/><service name="http" product="thttpd">
        <cpe>cpe:/a:thttp:thttpd:2.25b</cpe></service></port>
      <port protocol="tcp" portid="81"><state state="open"/>
        <service name="http" product="TP-Link TL-GW100 http config" version="1.10"/></port>
      <port protocol="tcp" portid="102"><state state="open"/><script id="s7-info">
        <elem key="Module Type">CPU 315-2 DP</elem><elem key="Version">3.2.6</elem></script></port>
      <port protocol="tcp" portid="82"><state state="closed"/><service product="x"/></port></ports>
      <os><osmatch accuracy="98"><osclass><cpe>cpe:/h:tp-link:tl-gw100n:1</cpe></osclass></osmatch>
      </os></host>
    <host><status state="up"/><address addr="192.0.2.2" addrtype="ipv4"/></host>
    <host><status state="down"/><address addr="192.0.2.3" addrtype="ipv4"/></host></nmaprun>"""
    assert [(*device["names"], numbers(device)) for device in assess_file(stocked, scan)] == [
        ("192.0.2.1 80/tcp", [1008]),
        ("192.0.2.1 81/tcp", [1005, 1009, 1006, 1003]),
        ("192.0.2.1 102/tcp", []),
        ("192.0.2.1", [1007]),
        ("192.0.2.2", []),
    ]


def test_cyclonedx(stocked):
    server = {"name": "thttpd", "version": "2.9", "supplier": {"name": "Debian"}}
    bill = {
        "bomFormat": "CycloneDX",
        "metadata": {"component": {"name": "box", "cpe": f"cpe:2.3:{samples.GATEWAY}:2.1"}},
        "components": [{"type": "file", "name": "/bin", "components": [server]}],
    }
    markup = f"""<bom xmlns="http://cyclonedx.org/schema/bom/1.5"><metadata><component>
      <name>box</name><cpe>cpe:2.3:{samples.GATEWAY}:2.1</cpe></component></metadata>
      <components><component type="file"><name>/bin</name><components><component>
        <supplier><name>Debian</name></supplier><name>thttpd</name><version>2.9</version>
      </component></components></component></components></bom>"""
    for content in (json.dumps(bill), markup):
        assert [numbers(device) for device in assess_file(stocked, content)] == [[1003], [1008]]


def test_other_peoples_text_stays_text(stocked):
    options = ["assess", *GATEWAY, "--text", "<img src=x>\x1b[31m"]
    page = stocked.run(*options, "--format=html", status=1).stdout
    assert "&lt;script&gt;alert" in page
    assert not re.search("<script|<img|<link", page)
    assert "\x1b" not in page + stocked.run(*options, status=1).stdout


def test_missing_data_names_the_command(site):
    assert "ferrule data sync" in site.run("assess", *GATEWAY, status=2).stderr
    sources = samples.write_sources(site.work / "sources")
    site.run("data", "import", sources / "cwe.xml")
    assert "holds no CVEs; run: ferrule data sync" in site.run("assess", *GATEWAY, status=2).stderr
    site.run("data", "import", sources / "nvd.json")
    (report,) = site.query("assess", *GATEWAY, status=1)
    assert {cve["exploited"] for cve in report["devices"][0]["cves"]} == {None}
    assert "not known which CVEs are exploited; run: ferrule data sync" in report["gaps"][0]


def test_bad_files(stocked):
    for content, message in [
        (b"room,floor\nhall,first\n", "no column named model"),
        (b"vendor,model\n", "lists no device"),
        (b"model,cpe\na,cpe:/a:b:c\nb,nonsense\n", "line 3: 'nonsense' is not a CPE"),
        (b"vendor,model\nWeidm\xfcller,X1\n", "line 2: this is not UTF-8"),
        (b'{"spdxVersion": "SPDX-2.3"}', "not CycloneDX"),
        (b"<nmaprun><host>", "give the whole XML file"),
        (b"model,Version,Firmware (now)\nX1,B,1.2\n", "either column 2 or column 3"),
    ]:
        (stocked.work / "bad").write_bytes(content)
        assert message in stocked.run("assess", "bad", status=2).stderr


def test_vulnd_gives_the_same_report_and_follows_an_import(plant):
    (plant.work / "list.csv").write_text("vendor,model,firmware\nTP-Link,TL-GW100,1.2\n")
    assert "ferrule data sync" in plant.run("assess", "list.csv", "--remote", status=2).stderr
    plant.run("data", "import", samples.write_sources(plant.work / "sources"))
    for form in ("json", "text", "html"):
        command = ["assess", "list.csv", "--cpe=cpe:/a:thttp:thttpd:3", "--format", form]
        here = plant.run(*command, status=1).stdout
        assert plant.run(*command, "--remote", status=1).stdout == here


@needs_data
def test_a_fixed_version_is_not_listed(site):
    """Every range in NVD's samples that ends before a version, on either side of that end."""
    site.run("data", "import", SHARED_DATA / "nvd-api-samples")
    cases = set()
    for page in (SHARED_DATA / "nvd-api-samples").iterdir():
        for cve in (item["cve"] for item in json.loads(page.read_text())["vulnerabilities"]):
            nodes = [node for group in cve.get("configurations", []) for node in group["nodes"]]
            matches = [match for node in nodes for match in node["cpeMatch"] if match["vulnerable"]]
            for match in matches:
                name = match["criteria"]
                if (end := match.get("versionEndExcluding")) and not any(
                    f":{end}:" in other["criteria"] or other.get("versionStartIncluding") == end
                    for other in matches
                ):
                    cases.add((cve["id"], name, end, False))
                for bound in ("versionStartIncluding", "versionEndIncluding"):
                    if bound in match:
                        cases.add((cve["id"], name, match[bound], True))
    assert len(cases) > 100
    rows = [{"name": " ".join(map(str, c)), "cpe": c[1], "version": c[2]} for c in sorted(cases)]
    for device in assess(site, tables.write(site.work / "all.tsv", rows, "name cpe version")):
        shown = {cve["id"] for cve in device["cves"] + device["leads"]}
        for name in device["names"]:
            assert (name.split()[0] in shown) == name.endswith("True"), name


REAL_DEVICES = [  # vendor, model, its CPEs, and those of similarly named products
    ("Siemens", "SIMATIC S7-1200", "siemens:simatic_s7[-_]1200(_cpu)?", "simatic_s7-1500"),
    ("Moxa", "MGate MB3170", "moxa:mgate_mb3170", "moxa:"),
    ("D-Link", "DIR-850L", "d-?link:dir-850l", "dir-8"),
    ("TP Link", "TL-WR841N", "tp-link:tl-wr841n", "tl-wr84"),
    ("Netgear", "R7000", "netgear:r7000", "r7000p"),
]


def query(pattern):
    wanted = re.compile(pattern)
    rows = tables.read("cve/nvd.tsv.gz")
    return {r["cve"] for r in rows if wanted.search(f"{r['cpe_vulnerable']};{r['cpe_platform']};")}


@needs_data
@pytest.mark.parametrize("whole", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_real_devices_have_the_cves_that_a_direct_query_gives(site, whole):
    """With the other tables there is more to find, but NVD's own CVEs must stay as they are."""
    if whole:
        site.run("data", "import", SHARED_DATA / "cve")
    else:
        theirs = query(":(siemens|moxa|d-?link|tp-link|netgear):")
        rows = [row for row in tables.read("cve/nvd.tsv.gz") if row["cve"] in theirs]
        site.run("data", "import", tables.write(site.work / "nvd.tsv", rows, " ".join(rows[0])))
    for vendor, model, own, similar in REAL_DEVICES:
        (device,) = assess(site, "--vendor", vendor, "--model", model)
        listed = {cve["id"] for cve in device["cves"]}
        expected = query(f":{own}(_firmw?are)?;")
        others = query(similar) - expected
        assert expected
        assert others
        assert listed >= expected if whole else listed == expected
        for cve in device["cves"]:
            if cve["id"] in others:  # only where another source names this very product
                assert cve["evidence"]["match"] != "text"
                assert not cve["evidence"]["source"].startswith("nvd")
