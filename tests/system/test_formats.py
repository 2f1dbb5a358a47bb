"""What an earlier release stored still opens, whole. See tests/fixtures/make.py."""

import json
import shutil
import socket
import tarfile

import pytest

from rig.outsider import Outsider
from rig.process import ROOT, until

FIXTURES = sorted((ROOT / "tests/fixtures").glob("formats-*.tar.xz"))
PASSPHRASE = {"FERRULE_PASSPHRASE": "fixture passphrase"}


@pytest.fixture(params=FIXTURES, ids=lambda path: path.name)
def stored(site, request):
    with tarfile.open(request.param) as archive:
        archive.extractall(site.work)
    for path in site.work.glob("*.identity"):
        identity = json.loads(path.read_text())
        identity["broker"]["url"] = f"mqtt://127.0.0.1:{site.port}"
        path.write_text(json.dumps(identity))
    return site


def test_there_is_a_fixture():
    assert FIXTURES


def test_a_stopped_deployment_carries_on(stored):
    site = stored.up()
    sensor, scada = site.work / "sensor.identity", site.work / "scada.identity"
    revoked = {
        member["name"]: bool(member["revoked_ms"]) for member in site.query("member", "list")
    }
    assert revoked == {
        "anomalyd": False,
        "sensor": False,
        "scada": False,
        "leaver": True,
        "newcomer": False,
    }
    exported = site.query("audit", "verify", "--file", "audit.jsonl")[0]["records"]
    assert site.query("audit", "verify")[0]["records"] == exported

    # The checkpoints, and then the frame that was in the spool; no command is sent again.
    until(lambda: site.metric("anomalyd", "ferrule_anomalyd_messages") == 303)
    assert site.metric("anomalyd", "ferrule_anomalyd_scored_total") == 1
    assert site.metric("anomalyd", "ferrule_anomalyd_model_partitions") == 8
    assert site.metric("smqtt-bridge", "ferrule_bridge_commands_total") == 0
    first = site.query("alerts", status=None)[0]
    assert (first["topic"], first["kind"], first["acknowledged_by"]) == (
        "line1/tank",
        "offset",
        "admin",
    )

    reader = site.sub(scada, "line1/#", "-c", "-i", "historian")
    outsider = Outsider(site.port, site.password("broker-member"))
    outsider.publish("line1/note", (site.work / "seen.frame").read_bytes())
    outsider.close()
    reader.expect("a replay")
    site.pub(sensor, "line1/note", "new")
    reader.expect("new\n")
    assert reader.lines == ["held", "new"]
    site.run("enrol", "newcomer.identity", "--out", "enrolled.identity")


def test_a_forwarder_goes_on_from_where_it_was(stored):
    site = stored.up()
    with socket.socket(type=socket.SOCK_DGRAM) as siem:
        siem.bind(("127.0.0.1", 0))
        url = f"udp://127.0.0.1:{siem.getsockname()[1]}"
        forwarder = site.spawn("ferrule", "alerts", "forward", "--syslog", url, "--name", "siem")
        until(lambda: site.metric("anomalyd", "ferrule_anomalyd_messages") == 303)
        incident = site.query("alerts", status=None)[0]["id"]
        site.run("anomaly", "relearn", "line1/tank")
        forwarder.expect(f"{incident} closed: forwarded")
        assert f"{incident} open" not in forwarder.out + forwarder.err


def test_a_members_cache_works_without_keyd(stored):
    stored.mosquitto(stored.port)
    reader = stored.sub(stored.work / "scada.identity", "line1/#", "-C", 1)
    stored.pub(stored.work / "sensor.identity", "line1/a", "cached")
    assert reader.wait() == 0
    assert reader.lines == ["cached"]


def test_a_backup_and_the_journal_restore(stored):
    shutil.move(stored.folder / "revocations.journal", stored.work / "journal")
    shutil.rmtree(stored.folder)
    stored.run("restore", "plant.backup", "--journal", "journal", env=PASSPHRASE)
    stored.up()
    stored.pub(stored.work / "sensor.identity", "line1/a", "restored")
    assert (
        "revoked"
        in stored.run("pub", "--as", "leaver.identity", "-t", "line1/a", "-n", status=2).stderr
    )
    stored.run("audit", "verify")
