"""`ferrule data sync` against a server on loopback that holds the public samples."""

import copy
import io
import itertools
import json
import signal
import sqlite3
import zipfile
from datetime import UTC, datetime, timedelta

import pytest

from rig.process import SHARED_DATA, until
from rig.web import Reply, WebServer

pytestmark = pytest.mark.skipif(not SHARED_DATA.exists(), reason="the public data is absent")

PAGE = 10
MODIFIED = "Mon, 02 Jan 2023 10:00:00 GMT"


def first_lines(path, count):
    return b"".join((SHARED_DATA / path).read_bytes().splitlines(keepends=True)[:count])


def zipped(content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as out:
        out.writestr("catalogue", content)
    return archive.getvalue()


class Publishers:
    """The four sources. NVD's has its paging and windows, with pages of ten."""

    def __init__(self, site):
        self.site, self.lag, self.modified, self.trouble = site, timedelta(0), MODIFIED, None
        self.files = {
            "/cwe": zipped(first_lines("cwe/cwe.tsv", 100)),
            "/capec": first_lines("capec/capec.tsv", 20),
            "/kev": first_lines("kev/known_exploited_vulnerabilities.csv", 31),
        }
        page = json.loads((SHARED_DATA / "nvd-api-samples/vunnel-full-page.json").read_text())
        self.records = [r for r in page["vulnerabilities"] if r["cve"]["vulnStatus"] != "Rejected"]
        self.server = WebServer(self.answer)
        self.command = ["data", "sync", "--nvd-pause=1"]
        self.command += [f"--{s}-url={self.server.url}/{s}" for s in ("cwe", "capec", "kev", "nvd")]

    def now(self):
        return (datetime.now(UTC) - self.lag).isoformat(timespec="milliseconds")[:23]

    def answer(self, request):
        if self.trouble and (reply := self.trouble(request)):
            return reply
        if request.path == "/nvd":
            return self.page(request.query)
        if request.headers["If-Modified-Since"] == self.modified:
            return Reply(status=304)
        return Reply(self.files[request.path], headers={"Last-Modified": self.modified})

    def page(self, query):
        records, index = self.records, int(query["startIndex"])
        if "lastModStartDate" in query:
            start, end = (
                datetime.fromisoformat(query[f"lastMod{e}Date"]) for e in ("Start", "End")
            )
            if not timedelta(0) <= end - start <= timedelta(days=120):
                return Reply(status=404)
            when = lambda r: datetime.fromisoformat(r["cve"]["lastModified"] + "Z")  # noqa: E731
            records = [r for r in records if start <= when(r) <= end]
        part = records[index : index + PAGE]
        head = {"resultsPerPage": len(part), "startIndex": index, "totalResults": len(records)}
        return Reply(
            {**head, "format": "NVD_CVE", "timestamp": self.now(), "vulnerabilities": part}
        )

    def publish(self, number):
        record = copy.deepcopy(self.records[0])
        record["cve"].update(id=f"CVE-2030-{number:04}", lastModified=self.now())
        self.records.append(record)

    def sync(self, *options):
        self.server.requests.clear()
        (result,) = self.site.query(*self.command, *options)
        return {row["source"]: row["entries"] for row in result["sources"]}

    def asked(self, path="/nvd"):
        return [request for request in self.server.requests if request.path == path]

    def indexes(self):
        return [int(request.query["startIndex"]) for request in self.asked()]

    @property
    def store(self):
        (path,) = (p for p in self.site.work.rglob("*") if p.is_file() and is_database(p))
        return path


def is_database(path):
    return path.read_bytes().startswith(b"SQLite format")


@pytest.fixture
def world(site):
    publishers = Publishers(site)
    with publishers.server:
        yield publishers


def test_the_first_sync_takes_everything_and_the_next_only_changes(world):
    held = world.sync()
    assert set(held) == {"cwe", "capec", "kev", "nvd"}
    assert (held["nvd"], held["kev"]) == (len(world.records), 30)
    assert world.indexes() == [0, 10, 20, 30]
    assert not list(world.site.work.rglob("nvd-*"))

    world.publish(1)
    world.publish(2)
    world.records[1]["cve"].update(vulnStatus="Rejected", lastModified=world.now())
    world.files["/kev"] = b"never sent, since it has not changed"
    assert world.sync() == {**held, "nvd": held["nvd"] + 1}
    assert world.indexes() == [0]

    world.files["/kev"] = first_lines("kev/known_exploited_vulnerabilities.csv", 41)
    world.modified = MODIFIED.replace("10:00", "11:00")
    assert world.sync("--only", "kev")["kev"] == 40
    assert len(world.server.requests) == 1


def test_a_long_gap_is_crossed_in_windows_by_the_servers_clock(world):
    world.lag = timedelta(days=300)
    before = world.sync("--only=nvd")["nvd"]
    for days in (299, 150, 1):
        world.lag = timedelta(days=days)
        world.publish(days)
    world.lag = timedelta(0)
    assert world.sync("--only=nvd")["nvd"] == before + 3
    assert world.indexes() == [0, 0, 0]


def test_no_record_slips_past_when_the_window_shrinks(world):
    before = world.sync("--only=nvd")["nvd"]
    for number in range(25):
        world.publish(number)

    def change_again(request):
        if request.query["startIndex"] == "10":
            world.records[before]["cve"]["lastModified"] = "2099-01-01T00:00:00.000"

    world.trouble = change_again
    assert world.sync("--only=nvd")["nvd"] == before + 25


@pytest.mark.parametrize("is_first", [True, False])
def test_a_passing_total_of_nothing_does_not_end_the_work(world, is_first):
    if not is_first:
        world.sync("--only=nvd")
    for number in range(25):
        world.publish(number)
    faults = [Reply({"startIndex": 10, "totalResults": 0, "vulnerabilities": []})]
    world.trouble = lambda request: request.query["startIndex"] == "10" and faults and faults.pop()
    assert world.sync("--only=nvd")["nvd"] == len(world.records)


def test_a_killed_sync_leaves_the_old_data_and_goes_on(world):
    world.sync("--only=kev")
    old = world.store.read_bytes()
    world.trouble = lambda r: (
        r.query.get("startIndex") == "20" and world.server.closing.wait() and None
    )
    child = world.site.spawn("ferrule", *world.command)
    until(lambda: 20 in world.indexes())
    assert "another sync" in world.site.run(*world.command, status=2).stderr
    child.stop(signal.SIGKILL)
    assert "fetching NVD" in child.err
    assert world.store.read_bytes() == old

    world.trouble = None
    assert world.sync()["nvd"] == len(world.records)
    assert world.indexes() == [20, 30, 0]  # the rest, and then what changed meanwhile


def test_passing_faults_are_retried(world):
    empty = {"startIndex": 0, "totalResults": 38, "vulnerabilities": []}
    faults = [Reply(status=403), Reply(status=429), Reply(status=503), Reply(b'{"resultsPe')]
    faults += [Reply(b"{", headers={"Content-Length": "9"}), Reply(empty)]
    world.trouble = lambda _: faults and faults.pop(0)
    assert world.sync("--only=nvd")["nvd"] == len(world.records)


@pytest.mark.parametrize(
    ("path", "reply", "words"),
    [
        ("/nvd", Reply(status=503), "HTTP 503"),
        ("/nvd", Reply(b"<html>Log in</html>"), "not a whole page"),
        ("/kev", Reply(b"<html>Log in</html>"), "not the kev list"),
        ("/capec", Reply(status=404), "HTTP 404"),
    ],
)
def test_a_lasting_fault_changes_nothing(world, path, reply, words):
    held = world.sync()
    old = world.store.read_bytes()
    world.trouble = lambda request: request.path == path and reply
    assert words in world.site.run(*world.command, status=3).stderr
    assert world.store.read_bytes() == old
    world.trouble = None
    assert world.sync() == held


def test_a_store_that_is_gone_is_filled_again(world):
    held = world.sync()
    world.store.unlink()
    assert world.sync() == held
    assert sqlite3.connect(world.store).execute("PRAGMA quick_check").fetchone() == ("ok",)


def test_the_key_goes_in_a_header_and_the_rate_is_kept(world):
    key = world.site.work / "key"
    key.write_text("sesame-0123456789\r\n")
    world.command.remove("--nvd-pause=1")
    world.sync("--nvd-key-file", key)
    assert {request.headers["apiKey"] for request in world.asked()} == {"sesame-0123456789"}
    assert world.asked("/kev")[0].headers["apiKey"] is None
    assert all(b.time - a.time >= 30 / 50 for a, b in itertools.pairwise(world.asked()))
    assert "sesame" not in next(world.site.work.rglob("record.json")).read_text()

    world.site.run(*world.command, env={"NVD_API_KEY": "not-for-mirrors"})
    assert world.asked()[-1].headers["apiKey"] is None


@pytest.mark.parametrize("option", ["--only=cve", "--kev-url=kev.csv"])
def test_bad_options_fetch_nothing(world, option):
    assert option.split("=")[0] in world.site.run(*world.command, option, status=2).stderr
    assert not world.server.requests
