"""Settings and secret files mean what they say, or are refused."""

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


def test_telemetry_may_be_kept_for_seconds_only(site):
    site.up(env={"FERRULE_BRIDGE_TELEMETRY_MAX_AGE": "10s"})
    site.group("g")
    site.pub(site.member("sensor", "g", "p"), "g/a", "1")
    until(lambda: site.metric("smqtt-bridge", "ferrule_spool_delivered_total") == 1)
