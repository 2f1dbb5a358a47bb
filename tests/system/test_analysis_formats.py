"""The vulnerability store and models of earlier releases. See tests/fixtures/make_analysis.py."""

import tarfile

import pytest

from rig import cve_samples as samples
from rig import pe
from rig.process import ROOT


@pytest.fixture(params=["0.1.0"])
def stored(site, request):
    with tarfile.open(ROOT / f"tests/fixtures/analysis-{request.param}.tar.xz") as archive:
        archive.extractall(site.work)
    return site


def gateway_cves(site):
    options = "--vendor=TP-Link", "--model=TL-GW100", "--firmware=1.9"
    [report] = site.query("assess", *options, status=1)
    return {cve["id"][-4:]: cve["evidence"]["match"] for cve in report["devices"][0]["cves"]}


def test_the_store_is_read_and_added_to(stored):
    assert gateway_cves(stored) == {"1009": "cpe", "1006": "platform", "1003": "text"}
    news = samples.nvd_page(samples.nvd_record(1003, "It was another product.", "CWE-78"))
    (stored.work / "news.json").write_text(news)
    stored.run("data", "import", "news.json")
    assert gateway_cves(stored) == {"1009": "cpe", "1006": "platform"}


def test_the_models_give_their_answers(stored):
    (stored.work / "texts").write_text("shell metacharacters\ninject web script\n")
    answers = [made["answer"]["id"] for made in stored.query("weakness", "predict", "texts")]
    assert answers == ["CWE-78", "CWE-79"]

    [attack] = stored.query("attack", "predict", "-w", "CWE-787")
    assert [found["class"] for found in attack["classes"] if found["model"]] == ["Illegal Access"]

    (stored.work / "late.exe").write_bytes(pe.program(timestamp=80))
    [verdict] = stored.query("malware", "scan", "late.exe", "--model=malware.model", status=1)
    assert (verdict["band"], verdict["false_alarm_rate"]) == ("high", 0)
