"""The audit log, backups and restores."""

import base64
import json
import shutil

import pytest

from rig import bus
from rig.process import until

PASSPHRASE = {"FERRULE_PASSPHRASE": "correct horse battery"}


def test_a_tampered_export_is_found_out(plant):
    plant.group("g")
    plant.member("sensor", "g", "p")
    plant.run("member", "revoke", "sensor")
    lines = plant.run("audit", "export").stdout.splitlines()

    def verify(changed, status):
        (plant.work / "export").write_text("\n".join(changed))
        return plant.run("audit", "verify", "--file", "export", status=status).stdout

    assert f"intact: {len(lines) - 1} records" in verify(lines, 0)
    assert "record 4 has been altered" in verify(
        [*lines[:3], lines[3].replace("sensor", "censor"), *lines[4:]], 1
    )
    assert "record 3 is missing" in verify(lines[:2] + lines[3:], 1)
    assert "vouches for" in verify(lines[:-2] + lines[-1:], 1)
    assert "signature" in verify(lines[:-1], 1)


def test_a_log_tampered_with_in_the_store_is_found_out(plant):
    plant.group("g")
    plant.member("sensor")
    plant.run("audit", "verify")
    stored = bus.request(plant, "keyd", "$JS.API.STREAM.MSG.GET.FERRULE_AUDIT", b'{"seq": 1}')
    batch = base64.b64decode(stored["message"]["data"])
    bus.request(plant, "keyd", "$JS.API.STREAM.PURGE.FERRULE_AUDIT")
    bus.request(plant, "keyd", "ferrule.audit", batch.replace(b"sensor", b"censor"))
    assert "has been altered" in plant.run("audit", "verify", status=1).stdout
    assert "NOT intact" in plant.run("audit", "list", status=1).stderr


def test_a_service_is_refused_the_subjects_of_another(plant):
    assert "state" in bus.request(plant, "keyd", "$JS.API.STREAM.INFO.FERRULE_KEYS")
    with pytest.raises(TimeoutError):
        bus.request(plant, "bridge", "$JS.API.STREAM.PURGE.FERRULE_KEYS")


@pytest.fixture
def drill(plant):
    """A backup, and then a revocation and some rotations that it knows nothing of."""
    plant.group("g", "--monitor")
    ids = {name: plant.member(name, "g", "ps") for name in ("sensor", "scada", "thief")}
    plant.pub(ids["sensor"], "g/a", "before")
    assert "4 members" in plant.run("backup", "--out", "plant.backup", env=PASSPHRASE).stdout
    plant.run("member", "revoke", "thief", "--wait", 0)
    for _ in range(3):
        plant.run("rotate", "group", "g")
    plant.run("rotate", "master")
    ids["newcomer"] = plant.member("newcomer")
    return ids


def check_restored(plant, ids, generation_before):
    assert plant.generation("g") > generation_before
    assert (
        "revoked" in plant.run("pub", "--as", ids["thief"], "-t", "g/a", "-m", "x", status=2).stderr
    )
    reader = plant.sub(ids["scada"], "g/#", "-C", 1)
    plant.pub(ids["sensor"], "g/a", "after")
    assert reader.wait() == 0
    assert reader.lines == ["after"]
    lost_number = json.loads(ids["newcomer"].read_text())["member"]
    assert json.loads(plant.member("another").read_text())["member"] > lost_number
    assert "deployment.restore" in plant.run("audit", "list").stdout


def test_a_restore_onto_a_new_machine_with_the_journal(plant, drill):
    generation = plant.generation("g")
    plant.down()
    shutil.copy(plant.folder / "revocations.journal", plant.work / "journal")
    shutil.rmtree(plant.folder)
    plant.run("restore", "plant.backup", "--journal", "journal", env=PASSPHRASE)
    plant.up()
    check_restored(plant, drill, generation)


def test_a_restore_without_the_journal_grants_nothing_until_confirmed(plant, drill):
    generation = plant.generation("g")
    plant.down()
    shutil.rmtree(plant.folder)
    assert "ferrule confirm" in plant.run("restore", "plant.backup", env=PASSPHRASE).stdout
    plant.up()
    thief = plant.spawn("ferrule", "sub", "--as", drill["thief"], "-t", "g/#")
    until(lambda: plant.metric("keyd", "ferrule_keyd_deferrals_total") > 8)
    assert plant.metric("keyd", "ferrule_keyd_grants_total") == 0
    assert "subscribed" not in thief.err
    plant.run("member", "revoke", "thief")
    plant.run("confirm")
    check_restored(plant, drill, generation)


def test_a_restore_under_running_members_and_ones_that_must_fail(plant, drill):
    generation, before = plant.generation("g"), plant.query("member", "list")
    backup = plant.work / "plant.backup"
    damaged = bytearray(backup.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    (plant.work / "damaged").write_bytes(damaged)
    assert b"sensor" not in damaged
    for command in (["restore"], ["backup", "--verify"]):
        assert "damaged" in plant.run(*command, "damaged", env=PASSPHRASE, status=2).stderr
        assert (
            "passphrase"
            in plant.run(*command, backup, env={"FERRULE_PASSPHRASE": "wrong"}, status=2).stderr
        )
    assert plant.query("member", "list") == before

    reader, publisher = (
        plant.sub(drill["scada"], "g/#"),
        plant.publisher(drill["sensor"], "g/b", "--rate", 500),
    )
    publisher.send(*range(1500))
    reader.expect("\n10\n")
    assert plant.run("restore", backup, env=PASSPHRASE).stdout.startswith("restored")
    reader.expect("\n1499\n")
    assert reader.lines == [str(n) for n in range(1500)]
    assert publisher.wait() == 0
    reader.stop()
    check_restored(plant, drill, generation)
    assert "newcomer" in [record["object"] for record in plant.query("audit", "list")]


def test_a_store_that_is_rolled_back_or_lost_revives_nobody(plant):
    plant.group("g")
    thief = plant.member("thief", "g", "p")
    plant.down()
    store, copy = plant.folder / "data/nats", plant.work / "old-store"
    shutil.copytree(store, copy)
    plant.up()
    plant.run("member", "revoke", "thief")
    generation = plant.generation("g")
    plant.down()
    shutil.rmtree(store)
    supervisor = plant.spawn("ferrule", "up")
    until(lambda: "key store is empty" in plant.run("status", status=None).stdout)
    supervisor.stop()

    shutil.rmtree(store)
    shutil.copytree(copy, store)
    plant.up()
    assert "revoked" in plant.run("pub", "--as", thief, "-t", "g/a", "-m", "x", status=2).stderr
    assert plant.generation("g") > generation


def test_a_restore_revives_no_replaced_key_and_no_used_token(plant):
    plant.group("g", "--auth", "group")
    pair, secret = plant.member("pair", "g", "p"), plant.member("old", "g", "p", "--shared-secret")
    token = plant.run("member", "add", "late", "--token").stdout.strip()
    plant.allow("late", "g", "p")
    plant.run("backup", "--out", "plant.backup", env=PASSPHRASE)

    plant.run("enrol", token, "--out", "late.identity")
    leaked = []
    for name, identity in {"pair": pair, "old": secret}.items():
        leaked.append(shutil.copy(identity, plant.work / f"{name}.leaked"))
        plant.run("rotate", "member", name)
        member = plant.publisher(identity, "g/a")
        until(lambda name=name: (name, "member.rekey") in actions(plant))
        assert member.wait() == 0
    plant.run("restore", "plant.backup", env=PASSPHRASE)

    for identity in leaked:
        plant.run("pub", "--as", identity, "-t", "g/a", "-m", "x", status=2)
    assert "already used" in plant.run("enrol", token, "--out", "thief", status=2).stderr
    plant.pub(pair, "g/a", "new key")
    plant.pub(plant.work / "late.identity", "g/a", "enrolled")


def actions(plant):
    return [(record["actor"], record["action"]) for record in plant.query("audit", "list")]
