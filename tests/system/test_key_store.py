"""keyd when its store, its bus or a command's disk misbehaves. The tests share one deployment."""

import asyncio
import base64
import json
import resource
import signal
import subprocess

import pytest
from ferrule.v1.admin_pb2 import AdminCommand, Change
from ferrule.v1.store_pb2 import LogRecord
from ferrule_bus import Bus, RefusedError

from rig import bus
from rig.deployment import Deployment
from rig.process import find_program, until

PASSPHRASE = {"FERRULE_PASSPHRASE": "correct horse battery"}


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("store")) as site:
        site.up().group("g")
        site.run("client", "add", "app", "--role", "admin", "--out", "app")
        until(lambda: site.run("group", "list", "--dir", "app", status=None).returncode == 0)
        yield site


def as_client(plant, act):
    async def run():
        async with Bus(plant.work / "app") as client:
            return await act(client)

    return asyncio.run(run())


def extent(plant):
    state = bus.request(plant, "keyd", "$JS.API.STREAM.INFO.FERRULE_KEYS")["state"]
    return range(state["first_seq"], state["last_seq"] + 1)


def stored(plant, sequences):
    answers = (
        bus.request(plant, "keyd", "$JS.API.STREAM.MSG.GET.FERRULE_KEYS", b'{"seq": %d}' % each)
        for each in sequences
    )
    return [base64.b64decode(answer["message"]["data"]) for answer in answers]


def ask_with_the_store_for_an_inbox(plant, subject):
    as_client(plant, lambda client: client.link.publish(subject, reply="ferrule.keys"))


def test_a_service_answers_only_to_an_inbox(plant):
    start = extent(plant).stop
    ask_with_the_store_for_an_inbox(plant, "ferrule.status")
    plant.await_ready()  # which keyd answers after that
    plant.group("after-a-question")
    for message in stored(plant, range(start, extent(plant).stop)):
        assert LogRecord.FromString(message).version == 1


def test_an_answer_of_the_servers_in_the_store_is_passed_over(plant):
    ask_with_the_store_for_an_inbox(plant, "$JS.API.STREAM.INFO.FERRULE_AUDIT")
    until(lambda: "not keyd's" in (plant.folder / "logs/keyd.log").read_text())
    plant.group("after-a-stray")
    plant.kill("keyd")
    plant.await_ready()
    assert plant.generation("after-a-stray") == 1


def test_one_tls_address_means_tls_for_all(plant):
    address = f"127.0.0.1:{plant.port + 1}"
    both = {"FERRULE_BUS_URL": f"nats://{address},tls://localhost:{plant.port + 1}"}
    assert "TLS" in plant.run("group", "list", env=both, status=3).stderr


def test_a_refused_command_stays_refused_once_its_obstacle_is_gone(plant):
    async def replay(client):
        sent, request = [], client.link.request

        async def note(*arguments):
            sent.append(arguments)
            return await request(*arguments)

        client.link.request = note
        with pytest.raises(RefusedError, match="there is no group later"):
            await client.administer(AdminCommand(changes=[Change(rotate_group="later")]))
        plant.group("later")
        return (await request(*sent[0])).data

    assert b"there is no group later" in as_client(plant, replay)
    assert plant.generation("later") == 1


def test_a_store_that_loses_its_end_gives_no_number_twice(plant):
    plant.group("lossy")
    plant.run("rotate", "master")  # which leaves one snapshot
    earlier = stored(plant, extent(plant))
    plant.run("rotate", "group", "lossy")
    lost_member = json.loads(plant.member("lost").read_text())["member"]
    plant.signal("keyd", signal.SIGSTOP)
    bus.request(plant, "keyd", "$JS.API.STREAM.PURGE.FERRULE_KEYS")
    for message in earlier:
        bus.request(plant, "keyd", "ferrule.keys", message)
    plant.kill("keyd")
    plant.await_ready()
    assert plant.generation("lossy") > 2
    assert json.loads(plant.member("found").read_text())["member"] > lost_member


def test_a_restore_replaces_a_store_that_cannot_be_read(plant):
    plant.run("backup", "--out", "before-damage", env=PASSPHRASE)
    plant.run("rotate", "group", "g")
    damaged = LogRecord(version=1, master_key=1000, wrapped=bytes(64))
    place = bus.request(plant, "keyd", "ferrule.keys", damaged.SerializeToString())["seq"]
    until(lambda: "master key 1000" in plant.run("status", status=None).stdout)
    assert plant.run("restore", "before-damage", env=PASSPHRASE).stdout.startswith("restored")
    plant.run("audit", "verify")
    until(lambda: place not in extent(plant), "the purge")


@pytest.mark.parametrize("kind", ["key-pair", "token"])
def test_members_stored_without_their_files_are_finished_by_the_same_command(plant, kind):
    def room_for_the_pending_file_alone():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

    one, other = f"one-{kind}", f"other-{kind}"
    (plant.work / "sheet.csv").write_text(f"name,group,publish,kind\n{other},g,yes,{kind}\n")
    for command in (
        ["member", "add", one, "--out", one, *["--token"] * (kind == "token")],
        ["member", "import", "sheet.csv", "--out", "ids"],
    ):
        failed = subprocess.run(
            [find_program("ferrule"), "--dir", plant.folder, *command],
            cwd=plant.work,
            preexec_fn=room_for_the_pending_file_alone,
            capture_output=True,
            text=True,
        )
        assert "run the same command again" in failed.stderr
        assert (one if "add" in command else other) in plant.run("member", "list").stdout
        plant.run(*command)
    assert not list(plant.work.rglob("*.pending"))
    plant.allow(one, "g", "p")
    for identity in (one, f"ids/{other}.identity"):
        plant.pub(plant.work / identity, "g/a", "it has its key")


def test_a_pending_secret_does_not_outlive_a_revocation(plant):
    identity = plant.member("stolen")
    pending = {"stolen": json.loads(identity.read_text())["secret"]}
    identity.unlink()
    (plant.work / "stolen.identity.pending").write_text(
        json.dumps({"format": "ferrule-pending/1", "secrets": pending})
    )
    plant.run("member", "revoke", "stolen")
    assert "very key" in plant.run("member", "add", "stolen", "--out", identity, status=2).stderr
    assert json.loads(plant.member("stolen").read_text())["secret"] != pending["stolen"]


@pytest.mark.slow
def test_a_command_or_an_answer_over_max_payload_says_so(site):
    site.up()
    config = site.folder / "config/nats.conf"
    config.write_text(config.read_text().replace("max_payload: 8MB", "max_payload: 16KB"))
    site.kill("nats-server")
    site.await_ready()

    def add(name, filters, status=0):
        topics = (f"--topics={name}/{n}/{'t' * 1000}" for n in range(filters))
        return site.run("group", "add", name, *topics, status=status).stderr

    assert "max_payload of 16384; split" in add("a", 17, status=2)
    add("b", 9)
    add("c", 9)
    assert "its answer of" in site.run("group", "list", status=2).stderr


def test_a_restore_leaves_an_administrator_and_marks_what_only_nats_vouches_for(site):
    site.up().run("backup", "--out", "plant.backup", env=PASSPHRASE)
    site.run("admin", "add", "heir", "--role", "admin", "--out", "heir.json")
    heir = {"FERRULE_ADMINISTRATOR": str(site.work / "heir.json")}
    site.run("admin", "remove", "admin", env=heir)
    site.run("audit", "verify", env=heir)
    bus.request(site, "keyd", "$JS.API.STREAM.PURGE.FERRULE_KEYS")
    site.kill("keyd")

    assert "rescuer.json" in site.run("restore", "plant.backup", env=PASSPHRASE).stderr
    site.run("admin", "list", status=2)
    site.env["FERRULE_ADMINISTRATOR"] = str(site.folder / "secrets/rescuer.json")
    assert [each["name"] for each in site.query("admin", "list")] == ["rescuer"]
    adopted = [each for each in site.query("audit", "list") if each["action"] == "audit.adopt"]
    assert [each["detail"] for each in adopted] == ["records 4 to 5 rest on the word of NATS alone"]
