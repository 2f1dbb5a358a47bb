"""The job queue, with job_probe.c in malxd's place."""

import asyncio
import hashlib
import json
import random
import shutil
import signal
import subprocess
from types import SimpleNamespace

import pytest
from ferrule.v1.job_pb2 import JobFile, JobRequest, Parcel
from ferrule_bus import Bus

from rig.bus import request
from rig.deployment import read_metrics
from rig.process import PATIENCE, find_program, until


class Shop:
    """A deployment's NATS alone, a client, and as many probes as a test starts."""

    def __init__(self, site):
        self.site, self.model, self.login = site, site.work / "model", site.work / "ci"
        site.up().down()
        site.run("client", "add", "ci", "--malxd", "--alerts", "--out", self.login)
        self.serve()
        self.model.write_text("one")

    def serve(self):
        self.server = self.site.spawn(
            "env", "-C", self.site.folder, find_program("nats-server"), "-c", "config/nats.conf"
        )
        self.server.expect("Server is ready")

    def start(self, **limits):
        port = self.site.ports.take()
        login = {"username": "malxd", "url": f"nats://127.0.0.1:{self.site.port + 1}"}
        model = {"model": str(self.model)}
        config = {"bus": login, "http": {"listen": f"127.0.0.1:{port}"}}
        config |= {"jobs": {"workers": 1, **limits}, "plain": model, "cached": model}
        path = self.site.work / f"probe-{port}.yaml"
        path.write_text(json.dumps(config))
        secret = {"FERRULE_MALXD_BUS_PASSWORD": self.site.password("malxd")}
        probe = self.site.spawn("test-jobs", "--config", path, env=secret)
        probe.expect('"ready"')
        probe.metrics = lambda: read_metrics(port)
        return probe

    def call(self, act):
        async def connected():
            async with Bus(self.login) as bus:
                return await asyncio.wait_for(act(bus), PATIENCE)

        return asyncio.run(connected())

    def submit(self, order, kind="plain", **files):
        listed = [JobFile(name=name, content=content) for name, content in files.items()]
        job = JobRequest(kind=kind, parameters=order.encode(), files=listed)
        return self.call(lambda bus: bus.submit("malxd", job))

    def result(self, job):
        return self.call(lambda bus: bus.result("malxd", job))

    def run(self, order, kind="plain", **files):
        return self.result(self.submit(order, kind, **files))


@pytest.fixture
def shop(site):
    return Shop(site)


def is_running_a_job(probe):
    def children(pid):
        return (
            subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.decode().split()
        )

    return any(children(child) for child in children(probe.child.pid))


def test_large_jobs_and_results_arrive_whole(shop):
    shop.start()
    content = random.Random(1).randbytes(3_000_000)
    files = {f"{'d' * 200}/{n}": b"%d" % n for n in range(4000)} | {"large": content}
    listing = "".join(
        f"{name} {hashlib.sha256(data).hexdigest()}\n" for name, data in files.items()
    )
    assert len(listing) > 1 << 20
    assert shop.run("list", **files).content.decode() == listing

    (shop.site.work / "large").write_bytes(content)
    client = shop.site.spawn("test-jobs", "submit", "list", "large", "--dir", shop.login)
    assert (client.wait(), client.lines) == (0, [listing.splitlines()[-1]])
    info = "$JS.API.STREAM.INFO.FERRULE_UPLOADS_MALXD"
    until(
        lambda: not request(shop.site, "admin", info)["state"]["messages"],
        "the uploads to be removed",
    )


def test_bad_jobs_fail_with_the_reason(shop):
    probe = shop.start(time_limit="2s", memory_megabytes=64, attempts=2)
    cases = [
        (shop.run("fail"), 1, "as asked"),
        (shop.run("list", kind="other"), 1, "no kind of job"),
        (shop.run("list", **{"../escape": b""}), 1, "relative path"),
        (shop.run("crash"), 2, "given up after 2 attempts: it crashed (Killed)"),
        (shop.run(f"await {shop.model} never"), 1, "past its limit of 2"),
    ]
    for result, attempts, reason in cases:
        assert result.status
        assert reason in result.message
        assert result.attempts == attempts

    async def send_rubbish(bus):
        await bus.link.jetstream().publish("ferrule.jobs.malxd.ci.rubbish", b"\xff\xff")
        lacking = Parcel(pieces=3).SerializeToString()
        await bus.link.jetstream().publish("ferrule.jobs.malxd.ci.lacking", lacking)
        return await bus.result("malxd", "rubbish"), await bus.result("malxd", "lacking")

    rubbish, lacking = shop.call(send_rubbish)
    assert "not a Parcel" in rubbish.message
    assert "holds nothing" in lacking.message
    assert "limit of 64 MB" in shop.run("allocate").message
    probe.err_path.write_text("")  # a sanitizer reports the failed allocation
    assert shop.run("model").content == b"one"


def test_a_job_past_a_limit_is_refused(shop):
    shop.start()

    def refusal(job):
        return shop.result(shop.call(lambda bus: bus.submit("malxd", job))).message

    for name in "n" * 1025, "d/" * 64 + "n":
        assert "1,024 bytes and 64 parts" in refusal(JobRequest(files=[JobFile(name=name)]))
    assert "at most 100000 files" in refusal(JobRequest(files=[JobFile(name="n")] * 100_001))
    swollen = SimpleNamespace(SerializeToString=lambda: b"\x1a\0" * 2_000_000)  # empty files
    assert "not a Parcel that holds" in refusal(swollen)


def test_an_abandoned_upload_is_removed(shop):
    shop.start(lease="1s")
    shop.call(lambda bus: bus.link.jetstream().publish("ferrule.uploads.malxd.ci.x.1", b"source"))
    info = "$JS.API.STREAM.INFO.FERRULE_UPLOADS_MALXD"
    until(lambda: not request(shop.site, "admin", info)["state"]["messages"], "the sweep")


@pytest.mark.slow
def test_a_client_does_not_wait_for_a_job_that_nats_has_lost(shop):
    probe = shop.start()
    order = f"await {shop.model} never"
    client = shop.site.spawn("test-jobs", "submit", order, "model", "--dir", shop.login)
    until(lambda: is_running_a_job(probe), "the job to start")
    shop.server.stop()
    probe.stop(signal.SIGKILL)
    shutil.rmtree(next(shop.site.folder.glob("**/FERRULE_JOBS_MALXD")))
    shop.serve()
    shop.start()
    assert client.wait() == 3
    assert "neither the job nor its result" in client.err


def test_a_job_holds_no_credentials(shop):
    probe = shop.start()
    assert shop.run(f"read {shop.model}").content == b"allowed"
    assert shop.site.password("malxd").encode() not in shop.run("environment").content
    for order in ("socket", "signal"):
        assert shop.run(order).content == b"refused"
    if "no Landlock" in probe.err:
        pytest.skip("this kernel has no Landlock")
    for path in (shop.site.folder / "secrets/site.json", f"/proc/{probe.child.pid}/environ"):
        assert shop.run(f"read {path}").content == b"refused"


def test_results_are_cached_by_content_and_model(shop):
    shop.start()
    runs = [shop.run("model", "cached", a=b"x"), shop.run("model", "cached", renamed=b"x")]
    runs.append(shop.run("model", "cached", a=b"y"))
    shop.model.unlink()
    assert "cannot read" in shop.run("model", "cached", a=b"x").message
    shop.model.write_text("two")
    runs.append(shop.run("model", "cached", a=b"x"))
    assert [(run.cached, run.content) for run in runs] == [
        (False, b"one"),
        (True, b"one"),
        (False, b"one"),
        (False, b"two"),
    ]
    for _ in range(2):
        shop.run("alert", "cached", **{"setup.exe": b"x"})
    (alert,) = shop.site.query("alerts", "--dir", shop.login, status=1)
    assert (alert["topic"], alert["field"]) == ("setup.exe", hashlib.sha256(b"x").hexdigest())


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_worker_that_ends_mid_job_loses_none(shop, how):
    first = shop.start(lease="3s")
    slow = shop.submit(f"await {shop.model} go", large=bytes(1 << 20))
    waiting = [shop.submit("model") for _ in range(3)]
    until(lambda: is_running_a_job(first), "the job to start")
    first.stop(how)
    shop.model.write_text("go")
    second = shop.start(lease="3s")
    results = [shop.result(job) for job in [slow, *waiting]]
    assert [result.status for result in results] == [0] * 4
    assert how == signal.SIGTERM or results[0].attempts > 1
    until(
        lambda: second.metrics()['ferrule_jobs_queued{program="malxd"}'] == 0, "the queue to empty"
    )


def test_a_job_that_keeps_killing_its_worker_is_given_up(shop):
    probe = shop.start(lease="2s", attempts=1)
    job = shop.submit(f"await {shop.model} never")
    until(lambda: is_running_a_job(probe), "the job to start")
    probe.stop(signal.SIGKILL)
    shop.start(lease="2s", attempts=1)
    assert "its worker died" in shop.result(job).message
