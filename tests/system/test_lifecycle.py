"""Enrolment, revocation, rotation and administration."""

import json
import signal
import subprocess
import time

import pytest

from rig.process import until


def members(plant):
    return {member["name"]: member for member in plant.query("member", "list")}


def audit(plant):
    return [
        (r["actor"], r["action"], r["object"], r["result"]) for r in plant.query("audit", "list")
    ]


def test_a_token_works_once_and_only_until_it_expires(plant):
    plant.group("g")
    token = plant.run("member", "add", "sensor", "--token").stdout.strip()
    brief = plant.run("member", "add", "late", "--token", "--expires", "1s").stdout
    plant.allow("sensor", "g", "p")
    nowhere = {"FERRULE_DIR": "/nonexistent"}  # a device has no deployment
    assert "mistyped" in plant.run("enrol", token[:-9], "--out", "x", status=2).stderr
    plant.run("enrol", token, "--out", "sensor.identity", env=nowhere)
    plant.pub(plant.work / "sensor.identity", "g/a", "enrolled")
    assert members(plant)["sensor"]["kind"] == "key-pair"

    assert "already used" in plant.run("enrol", token, "--out", "thief.identity", status=2).stderr
    assert not (plant.work / "thief.identity").exists()
    until(lambda: time.time() * 1000 > members(plant)["late"]["expires_ms"])
    assert (
        "expired" in plant.run("enrol", "-", "--out", "late.identity", stdin=brief, status=2).stderr
    )
    assert ("sensor", "member.enrol", "sensor", "denied") in audit(plant)
    plant.run(
        "enrol",
        plant.run("member", "add", "late", "--token").stdout.strip(),
        "--out",
        "late.identity",
    )


def make_certificate(folder, stem, name, authority=None, key="ed25519", days=30):
    command = ["openssl", "req", "-x509", "-newkey", *key.split(), "-nodes", "-subj", f"/CN={name}"]
    command += ["-days", str(days), "-keyout", f"{stem}.key", "-out", f"{stem}.pem"]
    if authority:
        command += [
            "-CA",
            f"{authority}.pem",
            "-CAkey",
            f"{authority}.key",
            "-addext",
            "basicConstraints=CA:FALSE",
        ]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return ["--cert", f"{stem}.pem", "--key", f"{stem}.key"]


def test_the_plants_own_authority_vouches_for_a_device(plant):
    plant.group("g")
    for authority in ("plant", "rogue"):
        make_certificate(plant.work, authority, "Plant CA")
    assert "ferrule trust" in plant.run("member", "add", "plc", "--certificate", status=2).stderr
    plant.run("trust", "plant.pem")
    invitation = plant.run("member", "add", "plc", "--certificate").stdout.strip()
    plant.allow("plc", "g", "p")

    for stem, name, authority in [("forged", "plc", "rogue"), ("other", "hmi", "plant")]:
        proof = make_certificate(plant.work, stem, name, authority)
        assert (
            "trusted CA" in plant.run("enrol", invitation, "--out", "no", *proof, status=2).stderr
        )
    assert "not a CA" in plant.run("trust", "other.pem", status=2).stderr
    mismatched = ["--cert", "other.pem", "--key", "forged.key"]
    assert (
        "private key" in plant.run("enrol", invitation, "--out", "no", *mismatched, status=2).stderr
    )

    for days, key in enumerate(["ed25519", "rsa:2048", "ec -pkeyopt ec_paramgen_curve:P-256"], 1):
        proof = make_certificate(plant.work, "plc", "plc", "plant", key, days)
        plant.run("enrol", invitation, "--out", f"{days}.identity", *proof)
        plant.pub(plant.work / f"{days}.identity", "g/a", "vouched for")
        assert members(plant)["plc"]["expires_ms"] / 1000 - time.time() == pytest.approx(
            days * 86400, abs=600
        )
    assert (
        "newer key"
        in plant.run("pub", "--as", "2.identity", "-t", "g/a", "-m", "x", status=2).stderr
    )


def test_an_import_is_all_or_nothing(plant):
    plant.group("g")
    sheet = plant.work / "devices.csv"
    clean = "name,group,publish,subscribe,kind\na,g,yes,,\nb,g,no,yes,key-pair\nc,,,,\n"
    for row, cause in [
        ("d,nowhere,yes,,", "no group nowhere"),
        ("d e,g,yes,,", "cannot name"),
        ("d,g,perhaps,,", "perhaps"),
    ]:
        sheet.write_text(f"{clean}{row}\n")
        message = plant.run("member", "import", sheet, "--out", "ids", status=2).stderr
        assert "devices.csv line 5" in message
        assert cause in message
    sheet.write_text(clean.replace("kind", "untill"))
    assert "untill" in plant.run("member", "import", sheet, "--dry-run", status=2).stderr

    sheet.write_text(clean)
    preview = plant.run("member", "import", sheet, "--dry-run").stdout
    assert list(members(plant)) == ["anomalyd"]
    as_saved = "\ufeffDevices of line 1;;;;\r\n" + clean.replace(",", ";").replace(
        "name", "Name"
    ).replace("yes", "YES").replace("\n", "\r\n\r\n")
    sheet.write_text(as_saved, newline="")
    assert plant.run("member", "import", sheet, "--out", "ids").stdout == preview
    plant.pub(plant.work / "ids/a.identity", "g/a", "its token enrolled it", "-r")
    assert (
        plant.run("sub", "--as", "ids/b.identity", "-t", "g/a", "-C", 1).stdout
        == "its token enrolled it\n"
    )
    assert plant.run("member", "import", sheet).stdout == ""


PLANT = """\
groups:
  - {name: line1, topics: "line1/#", monitor: true}
  - {name: commands, topics: [cmd/+], method: update, max_age: 30s}
members:
  - {name: plc, publish: line1, subscribe: commands}
  - {name: scada, publish: commands, subscribe: [line1]}
"""


def test_apply_shows_the_difference_and_can_be_repeated(plant):
    def apply(text, *options, status=0):
        (plant.work / "plant.yaml").write_text(text)
        return plant.run("apply", "-f", "plant.yaml", "--out", "ids", *options, status=status)

    assert (
        "members[1] (scada): there is no group lien1"
        in apply(PLANT.replace("[line1]", "[lien1]"), status=2).stderr
    )
    assert (
        "plant.yaml:3: groups[1].maxage"
        in apply(PLANT.replace("max_age", "maxage"), status=2).stderr
    )
    preview = apply(PLANT, "--dry-run").stdout
    assert plant.query("group", "list") == []
    assert apply(PLANT).stdout == preview
    assert "member.allow plc: group commands: subscribe" in preview
    assert apply(PLANT).stdout == ""

    plant.member("stray", "line1", "s")
    narrower = PLANT.replace(", subscribe: commands", "")
    assert [line.split(":")[0] for line in apply(narrower).stdout.splitlines()] == [
        "member.deny plc",
        "group.rekey commands",
    ]
    assert "member.revoke stray" in apply(narrower, "--prune").stdout
    assert not members(plant)["anomalyd"]["revoked_ms"]
    plant.run("member", "revoke", "plc")
    assert "plc was revoked" in apply(narrower, status=2).stderr


def test_a_visit_ends_by_itself(plant):
    plant.group("g")
    vendor = plant.member("vendor", "g", "s")
    reader = plant.sub(vendor, "g/#")
    plant.allow("vendor", "g", "s", "--for", "1s")
    until(lambda: plant.generation("g") == 2)
    plant.pub(plant.member("sensor", "g", "p"), "g/a", "after the visit")
    reader.expect("refused a frame")
    assert reader.lines == []
    assert ("keyd", "member.deny", "vendor", "done") in audit(plant)


@pytest.mark.parametrize("method", ["static", "update", "slotted"])
def test_revocation_rekeys_and_names_who_has_not_moved(plant, outsider, method):
    plant.group("g", "--method", method)
    ids = {name: plant.member(name, "g", "ps") for name in ("thief", "awake", "asleep")}
    readers = {name: plant.sub(identity, "g/#") for name, identity in ids.items()}
    plant.pub(ids["thief"], "g/a", "last words")
    [frame] = outsider.on("g/a", 1)
    readers["asleep"].child.send_signal(signal.SIGSTOP)
    before = plant.generation("g")

    report = plant.run("member", "revoke", "thief").stdout
    assert "not moved to it" in report
    assert "receivers refuse that after 20" in report
    until(lambda: plant.query("group", "show", "g")[0]["behind_names"] == ["asleep"])
    assert plant.generation("g") == before + 1
    assert readers["thief"].wait() == 2
    assert (
        "thief has been revoked"
        in plant.run("pub", "--as", ids["thief"], "-t", "g/a", "-m", "x", status=2).stderr
    )
    fresh = plant.sub(ids["awake"], "g/#")
    outsider.publish("g/a", frame)
    fresh.expect("its sender has been revoked")

    readers["asleep"].child.send_signal(signal.SIGCONT)
    plant.pub(ids["awake"], "g/a", "carrying on")
    readers["asleep"].expect("carrying on\n")
    assert ("thief", "member.join", "thief", "denied") in audit(plant)


def test_every_key_rotates_under_traffic_and_no_frame_is_lost(plant):
    plant.group("g", "--monitor")
    sensor, scada = (
        plant.member("sensor", "g", "p"),
        plant.member("scada", "g", "s", "--shared-secret"),
    )
    keyring = plant.folder / "secrets/keyring.json"
    reader = plant.sub(scada, "g/#")
    publisher = plant.publisher(sensor, "g/a", "--rate", 2000)
    sent = 0

    def under_traffic(*command, done):
        nonlocal sent
        before = done()
        publisher.send(*range(sent, sent + 1000))
        plant.run("rotate", *command)
        until(lambda: done() != before, f"rotate {command}")
        publisher.send(*range(sent + 1000, sent + 1200))
        sent += 1200
        reader.expect(f"\n{sent - 1}\n")

    def secret(identity):
        return lambda: json.loads(identity.read_text())["secret"]

    def deployment(key):
        return lambda: plant.query("status")[0]["deployment"][key]

    under_traffic("group", "g", done=lambda: plant.generation("g"))
    under_traffic("member", "sensor", done=secret(sensor))
    under_traffic("member", "scada", done=secret(scada))
    under_traffic("signing", done=deployment("signing_key_ms"))
    under_traffic("group", "g", done=lambda: plant.generation("g"))
    under_traffic("master", done=lambda: json.loads(keyring.read_text())["master_keys"][0]["key"])
    assert len(json.loads(keyring.read_text())["master_keys"]) == 1

    plant.run("group", "set", "g", "--rotate-every", "2s")
    plant.run("rotate", "schedule", "--signing", "2s", "--master", "2s")
    for done in (
        lambda: plant.generation("g"),
        deployment("signing_key_ms"),
        deployment("master_key_ms"),
    ):
        under_traffic("schedule", done=done)
    plant.run("group", "set", "g", "--rotate-every", "never")
    plant.run("rotate", "schedule", "--members", "1s", "--signing", "never", "--master", "never")
    before = secret(sensor)()
    plant.run("rotate", "group", "g")  # a member hears of the schedule when it next asks
    until(lambda: secret(sensor)() != before)

    assert reader.lines == [str(n) for n in range(sent)]
    until(lambda: plant.metric("anomalyd", "ferrule_anomalyd_messages") == sent)


def test_administration_needs_a_credential_and_a_role(plant):
    plant.group("g")
    plant.run("admin", "add", "auditor", "--out", "auditor.json")
    plant.run("admin", "add", "deputy", "--role", "admin", "--out", "deputy.json")
    forged = json.loads((plant.work / "deputy.json").read_text()) | {"secret": "11" * 32}
    (plant.work / "intruder.json").write_text(json.dumps(forged))

    def run_as(name, *command, status=0):
        return plant.run(*command, env={"FERRULE_ADMINISTRATOR": f"{name}.json"}, status=status)

    assert "g/#" in run_as("auditor", "group", "list").stdout
    run_as("auditor", "audit", "verify")
    assert "may only read" in run_as("auditor", "group", "remove", "g", status=2).stderr
    for command in (["group", "list"], ["member", "add", "mole", "--out", "mole.identity"]):
        assert "not the credential" in run_as("intruder", *command, status=2).stderr
    run_as("deputy", "rotate", "group", "g")
    assert "cannot remove itself" in run_as("deputy", "admin", "remove", "deputy", status=2).stderr
    plant.run("admin", "remove", "deputy")
    run_as("deputy", "group", "list", status=2)

    log = audit(plant)
    assert ("auditor", "remove_group", "g", "denied") in log
    assert ("deputy", "group.rekey", "g", "done") in log
    assert any(
        actor.startswith("unknown key") and rest == ["member.add", "mole", "denied"]
        for actor, *rest in log
    )
    assert "mole" not in members(plant)
