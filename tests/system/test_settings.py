"""Settings and secret files mean what they say, or are refused."""

import pytest

from rig.bus import request
from rig.process import until


def test_zero_is_refused_where_it_would_mean_the_default(plant):
    group = ["group", "add", "g", "--topics", "g/#", "--method", "slotted"]
    for option in ("--slot", "--lease", "--overlap", "--retention"):
        assert f"{option} must be 1s or more" in plant.run(*group, option, "0", status=2).stderr
    assert "not a duration" in plant.run(*group, "--retention", "never", status=2).stderr
    plant.run("member", "add", "m", "--token", "--expires", "0", status=2)
    (plant.work / "plant.yaml").write_text("groups:\n- {name: g, topics: g, overlap: 0s}\n")
    refusal = plant.run("apply", "-f", "plant.yaml", status=2).stderr
    assert "plant.yaml:2: groups[0].overlap must be 1s or more" in refusal
    plant.run(*group, "--max-age", "0", "--rotate-every", "never")


def test_a_passphrase_file_may_come_from_notepad(plant):
    passphrase, file = "correct horse battery", plant.work / "passphrase.txt"
    file.write_text(f"{passphrase}\r\n", encoding="utf-8-sig")
    plant.run("backup", "--out", "backup", "--passphrase-file", file)
    plant.run("backup", "--verify", "backup", env={"FERRULE_PASSPHRASE": passphrase})
    file.write_text(passphrase, encoding="utf-16")
    refusal = plant.run("backup", "--verify", "backup", "--passphrase-file", file, status=2).stderr
    assert "save it as UTF-8" in refusal


def limits_of(site, stream):
    config = request(site, "admin", f"$JS.API.STREAM.INFO.FERRULE_{stream}")["config"]
    return config["max_bytes"] >> 20, config["max_age"] // 10**9


def test_changed_limits_apply_at_the_next_start_and_no_default_undoes_them(site):
    site.up().down()
    changes = {
        "FERRULE_BRIDGE_TELEMETRY_MAX_MEGABYTES": "48",
        "FERRULE_BRIDGE_TELEMETRY_MAX_AGE": "10s",  # less than NATS's window for duplicates
        "FERRULE_ANOMALYD_CHECKPOINT_MEGABYTES": "1100",
        "FERRULE_KEYD_STORE_MEGABYTES": "300",
    }
    site.up(env=changes)
    site.group("g")
    site.pub(site.member("sensor", "g", "p"), "g/a", "1")
    until(lambda: site.metric("smqtt-bridge", "ferrule_spool_delivered_total") == 1)
    assert limits_of(site, "TELEMETRY") == (48, 10)

    site.down()
    site.up(env={"FERRULE_BRIDGE_TELEMETRY_MAX_MEGABYTES": "32"})
    assert limits_of(site, "TELEMETRY") == (32, 10)
    assert limits_of(site, "CHECKPOINTS") == (1100, 0)
    assert limits_of(site, "KEYS") == (300, 0)


def test_the_bridges_password_in_the_environment_does_not_reach_members(site):
    site.mosquitto(port := site.ports.take())
    site.env["FERRULE_BROKER_PASSWORD"] = "the bridge's own"
    site.up("--broker", f"mqtt://127.0.0.1:{port}", "--username", "bridge")
    assert "the bridge's own" in (site.folder / "config/smqtt-bridge.yaml").read_text()
    assert "the bridge's own" not in site.member("sensor").read_text()


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"port": 11883', '"port": "1883"', "Expected integer"),
        ('"port": 11883', '"port": 70000', "--port is from"),
        ('"port"', '"Listen": "a", "port"', "Listen"),
        ('"namespace": "ferrule"', '"namespace": " ferrule"', "will not do"),
        ('"passwords"', '"Passwords"', "passwords"),
    ],
)
def test_a_slip_in_the_folders_settings_is_named(site, old, new, complaint):
    site.run("init", "--kubernetes")
    path = site.folder / "secrets/site.json"
    path.write_text(path.read_text().replace(old, new))
    assert complaint in site.run("init", "--kubernetes", status=2).stderr


@pytest.mark.parametrize(("text", "complaint"), [("Schlüssel", "not UTF-8"), ("\r\na", "empty")])
def test_a_password_that_cannot_be_read_is_not_dropped(site, text, complaint):
    (site.work / "password").write_text(text, encoding="cp1252")
    login = ("--broker", "mqtt://127.0.0.1:1", "--username", "u", "--password-file", "password")
    assert complaint in site.run("init", "--kubernetes", *login, status=2).stderr
