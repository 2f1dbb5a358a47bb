"""The bus as a public interface: the example clients, and clients' rights."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys

import pytest
from ferrule.v1.job_pb2 import JobFile, JobRequest
from ferrule_bus import Bus
from nats.errors import Error as NatsError

from rig import pe
from rig.bus import request
from rig.process import PATIENCE, ROOT, until

CLIENTS = {"python": [sys.executable, ROOT / "examples/bus/client.py"], "c": ["example-bus-client"]}
FLAWED = "#include <stdio.h>\nint main(void) { char name[8]; gets(name); return 0; }\n"
CPE = {"vulnerable": True, "criteria": "cpe:2.3:h:acme:pump_9000:-:*:*:*:*:*:*:*"}
RECORD = {
    "id": "CVE-2026-0001",
    "descriptions": [{"lang": "en", "value": "A buffer overflow in the Acme Pump 9000."}],
    "configurations": [{"nodes": [{"operator": "OR", "cpeMatch": [CPE]}]}],
}


@pytest.mark.parametrize("language", CLIENTS)
def test_the_example_client_does_everything(plant, language):
    files = {
        "flawed.c": (FLAWED + "/* a large upload */\n" * 60_000).encode(),
        "setup.exe": pe.program(),
        "model.txt": pe.stumps((0, 1, 5, 5)).encode(),
        "nvd.json": json.dumps({"vulnerabilities": [{"cve": RECORD}]}).encode(),
    }
    for name, content in files.items():
        (plant.work / name).write_bytes(content)
    plant.run("malware", "model", "import", "model.txt")
    plant.run("data", "import", "nvd.json")
    plant.run("client", "add", "app", "--vulnd", "--malxd", "--role", "admin", "--out", "app")

    def start(*words):
        path = {"PYTHONPATH": str(ROOT / "build/python")}
        return plant.spawn(*CLIENTS[language], "app", *words, env=path)

    def ask(*words, status):
        client = start(*words)
        assert client.wait() == status, client.err
        return client.out + client.err

    follower = start("alerts")
    assert json.loads(ask("code", "flawed.c", status=1))["summary"]["open"] == 1
    assert json.loads(ask("malware", "setup.exe", status=1))["score"] > 0.99
    follower.expect("open 'executable' 'setup.exe'")
    assert "CVE-2026-0001" in ask("assess", "Acme", "Pump 9000", status=1)
    assert ask("group", "line1", "line1/#", status=0) == "line1\n"
    assert "overlap" in ask("group", "line2", "line1/a", status=2)
    assert "app" in {record["actor"] for record in plant.query("audit", "list")}


def is_allowed(login, subject, listens=False):
    async def attempt():
        async with Bus(login) as bus:
            await (bus.link.subscribe(subject) if listens else bus.link.publish(subject))
            echo = await bus.link.subscribe(bus.link.new_inbox())  # comes after any complaint
            await bus.link.publish(echo.subject)
            await echo.next_msg(PATIENCE)
            return not isinstance(bus.link.last_error, NatsError)

    return asyncio.run(attempt())


def test_a_client_has_only_its_rights_and_loses_them_when_removed(plant):
    (plant.work / "flawed.c").write_text(FLAWED)
    login = plant.work / "ci"
    plant.run("client", "add", "ci", "--vulnd", "--out", login)
    plant.run("code", "scan", "flawed.c", "--remote", "--dir", login, status=1)
    assert is_allowed(login, "ferrule.results.vulnd.ci.*", listens=True)
    for subject in ("ferrule.results.vulnd.admin.*", "ferrule.jobs.>", "_INBOX.admin.>"):
        assert not is_allowed(login, subject, listens=True)
    for subject in (
        "ferrule.admin",
        "ferrule.jobs.malxd.ci.1",
        "ferrule.jobs.vulnd.admin.1",
        "ferrule.results.vulnd.ci.1",
        "$JS.API.DIRECT.GET.FERRULE_RESULTS_VULND.ferrule.results.vulnd.admin.1",
        "$JS.API.CONSUMER.CREATE.FERRULE_INCIDENTS",
    ):
        assert not is_allowed(login, subject)
    assert plant.password("broker-member") not in (login / "config/client.yaml").read_text()

    for name in ("ci", "keyd", "a.b", "_cache", 'x"'):
        plant.run("client", "add", name, "--alerts", "--out", "other", status=2)
    plant.run("client", "add", "auditor", "--role", "read-only", "--out", "auditor")
    plant.run("group", "list", "--dir", "auditor")
    plant.run("group", "add", "g", "--topics", "g", "--dir", "auditor", status=2)
    for name in ("ci", "auditor"):
        plant.run("client", "remove", name)
    assert plant.query("client", "list") == []
    assert [each["name"] for each in plant.query("admin", "list")] == ["admin"]
    until(
        lambda: "refused" in plant.run("alerts", "--dir", login, status=None).stderr, "the reload"
    )


def test_vulnd_killed_mid_scan_loses_no_job(site):
    site.up(env={"FERRULE_VULND_JOBS_LEASE": "2s", "FERRULE_VULND_JOBS_WORKERS": "1"})
    site.run("client", "add", "ci", "--vulnd", "--out", "ci")
    files = [JobFile(name=f"{n}.c", content=FLAWED.encode()) for n in range(200)]

    def held():
        info = request(site, "vulnd", "$JS.API.CONSUMER.INFO.FERRULE_JOBS_VULND.workers")
        return info["num_ack_pending"]

    async def scan():
        async with Bus(site.work / "ci") as bus:
            await bus.run("vulnd", JobRequest(kind="code", files=files[:1]))
            child = int(subprocess.check_output(["pgrep", "-P", str(site.pid("vulnd"))]))
            os.kill(child, signal.SIGSTOP)  # so that the next job cannot finish
            await asyncio.to_thread(until, lambda: not held())
            jobs = [
                await bus.submit("vulnd", JobRequest(kind="code", files=files)) for _ in range(3)
            ]
            await asyncio.to_thread(until, held)
            await asyncio.to_thread(site.kill, "vulnd")
            return [await bus.result("vulnd", job) for job in jobs]

    results = asyncio.run(asyncio.wait_for(scan(), PATIENCE))
    assert [(result.status, result.findings) for result in results] == [(0, 200)] * 3
    assert results[0].attempts > 1


def test_the_manual_names_every_subject():
    subjects = re.findall(r'"(ferrule\.[a-z.]+)"', (ROOT / "common/runtime/subjects.h").read_text())
    manual = (ROOT / "docs/api.md").read_text()
    assert len(subjects) > 15
    assert [subject for subject in subjects if f"`{subject}" not in manual] == []
