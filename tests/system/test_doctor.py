"""`ferrule doctor`: each check is shown the fault that it looks for."""

import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time

import pytest

from rig.outsider import Outsider
from rig.plain import mosquitto_pub
from rig.process import ROOT, is_listening, until

NEW_NATS = ROOT / "build/nats-cluster/usr/sbin/nats-server"
CHECKS = {
    *("services", "clocks", "brokers", "broker-queues", "gateways", "queues", "nats", "disk"),
    *("permissions", "credentials", "certificates", "restore", "journal"),
}


def examine(site, *options, env={}):  # noqa: B006
    done = site.run("doctor", "--json", *options, status=None, env=env)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert results
    assert all(("fix" in result) == (result["status"] != "fine") for result in results)
    assert done.returncode == any(result["status"] != "fine" for result in results)
    return results


def said(site, check, status, *options, env={}):  # noqa: B006
    """What one check says with that status, fixes included."""
    results = examine(site, "--only", check, *options, env=env)
    return "\n".join(f"{r['detail']}: {r.get('fix')}" for r in results if r["status"] == status)


def checks_with(results, status):
    return {result["check"] for result in results if result["status"] == status}


def certify(site, name, days, *options):
    key, certificate = site.work / f"{name}.key", site.work / f"{name}.pem"
    request = f"req -x509 -newkey ed25519 -nodes -subj /CN={name} -days {days}"
    argv = ["openssl", *request.split(), "-keyout", key, "-out", certificate, *options]
    subprocess.run(argv, check=True, capture_output=True)
    return certificate, key


def test_a_sound_deployment_is_fine_and_a_stopped_one_is_never_called_so(site):
    assert "--dir" in site.run("doctor", status=2).stderr
    site.up()
    results = examine(site)
    assert [result for result in results if result["status"] != "fine"] == []
    assert checks_with(results, "fine") == CHECKS
    assert "1000000 messages" in site.run("doctor").stdout
    assert "journal" in site.run("doctor", "--only", "gernal", status=2).stderr

    site.down()
    results = examine(site)
    assert checks_with(results, "problem") == {"services", "brokers", "gateways"}
    unknown = {"clocks", "broker-queues", "queues", "nats", "disk", "credentials", "restore"}
    assert checks_with(results, "undetermined") == unknown
    assert "fix: " in site.run("doctor", status=1).stdout
    site.run("doctor", "--only", "permissions", "--only", "nats", "--skip", "nats")

    (site.folder / "config/smqtt-bridge.yaml").write_text("brokres: []\n")
    assert "brokres" in said(site, "brokers", "undetermined")


def test_open_permissions_are_found_and_the_fix_works(plant):
    faults = {"secrets/keyring.json": 0o640, "config": 0o755, "revocations.journal": 0o666}
    for path, mode in faults.items():
        (plant.folder / path).chmod(mode)
    results = examine(plant, "--only", "permissions")
    assert len(results) == len(faults)
    for result in results:
        subprocess.run(result["fix"], shell=True, check=True)
    assert said(plant, "permissions", "fine")


def test_a_lost_journal_and_the_restore_that_follows(plant):
    secret = {"FERRULE_PASSPHRASE": "a long enough passphrase"}
    plant.run("backup", "--out", "plant.backup", env=secret)
    journal = plant.folder / "revocations.journal"
    with journal.open("a") as file:
        file.write("not a signed line\n")
    assert "damaged" in said(plant, "journal", "problem")
    plant.kill("keyd")
    until(lambda: said(plant, "journal", "fine"), "keyd to mend the journal")

    plant.down()
    journal.unlink()
    assert "missing" in said(plant, "journal", "problem")
    plant.run("restore", "plant.backup", env=secret)
    plant.up()
    assert "ferrule confirm" in said(plant, "restore", "problem")
    plant.run("confirm")
    assert said(plant, "restore", "fine")


def test_expiring_credentials_are_named(plant):
    plant.group("line")
    plant.member("vendor")
    plant.allow("vendor", "line", "s", "--for", "3d")
    plant.run("member", "add", "pump", "--token", "--expires", "2d")
    authority, authority_key = certify(plant, "authority", 10)
    plant.run("trust", authority)
    signing = "-CA", authority, "-CAkey", authority_key
    certificate, key = certify(plant, "valve", 5, *signing, "-addext", "basicConstraints=CA:FALSE")
    token = plant.run("member", "add", "valve", "--certificate").stdout.strip()
    plant.run("enrol", token, "--cert", certificate, "--key", key, "--out", "valve.identity")

    found = said(plant, "credentials", "problem")
    for what in "membership of vendor", "token of pump", "certificate of valve", "authorities":
        assert what in found
    assert said(plant, "credentials", "fine", "--within", "1d")
    plant.run("member", "revoke", "pump")
    plant.run("member", "allow", "vendor", "line", "--subscribe", "--for", "90d")
    assert said(plant, "credentials", "fine", "--within", "4d")


def test_a_brokers_certificate_and_login(site):
    certificate, key = certify(site, "broker", 5, "-addext", "subjectAltName=IP:127.0.0.1")
    shutil.copy(certificate, site.work / "ca.pem")
    port = site.ports.take()
    tls = f"certfile {certificate}", f"keyfile {key}"
    broker = site.mosquitto(port, *tls)
    site.up("--broker", f"mqtts://127.0.0.1:{port}", "--cafile", "ca.pem")
    found = said(site, "certificates", "problem")
    assert f"the broker at mqtts://127.0.0.1:{port} expires" in found
    assert "ca.pem expires" in found
    site.run("doctor", "--only", "certificates", "--only", "brokers", "--within", "4d")

    broker.stop()
    assert "cannot be read" in said(site, "certificates", "undetermined")
    assert "cannot connect" in said(site, "brokers", "problem")
    (site.work / "passwords").touch()
    site.mosquitto(port, *tls, "password_file passwords")
    login = {"FERRULE_BRIDGE_BROKERS_0_USERNAME": "a", "FERRULE_BRIDGE_BROKERS_0_PASSWORD": "b"}
    assert "refused the credentials" in said(site, "brokers", "problem", env=login)


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_plants_broker_is_probed_only_when_asked(site, protocol):
    port = site.ports.take()
    broker = site.mosquitto(port, "sys_interval 1")
    env = {"FERRULE_BRIDGE_BROKERS_0_PROTOCOL": protocol}
    site.up("--broker", f"mqtt://127.0.0.1:{port}", env=env)
    watcher = Outsider(port, topic_filter="gkd/probe/#")
    assert "--probe" in said(site, "broker-queues", "undetermined", env=env)
    assert watcher.seen == []
    watcher.close()
    assert "kept all 1100" in said(site, "broker-queues", "fine", "--probe", env=env)

    config = site.work / f"mosquitto-{port}.conf"
    rewrite(config, "max_queued_messages 1000000", "")
    broker.stop()
    site.spawn("mosquitto", "-c", config)
    until(lambda: is_listening(port))
    site.await_ready()
    assert " of 1100 messages" in said(site, "broker-queues", "problem", "--probe", env=env)
    until(lambda: "has dropped" in said(site, "broker-queues", "problem", env=env))


def test_a_short_queue_in_ferrules_own_broker(plant):
    with (plant.folder / "config/mosquitto.conf").open("a") as config:
        config.write("max_queued_messages 500\n# max_queued_messages 9999\n")
    assert "only 500" in said(plant, "broker-queues", "problem")


def test_a_filling_spool_is_seen_while_nats_is_frozen(site):
    small = {"FERRULE_BRIDGE_SPOOL_MEGABYTES": "8"}
    site.up("--observe", "hall/#", env=small)
    site.signal("nats-server", signal.SIGSTOP)
    login = "-u", "member", "-P", site.password("broker-member")
    mosquitto_pub(site.port, "hall/a", ["x" * 100_000] * 30, *login)
    until(lambda: site.metric("smqtt-bridge", "ferrule_spool_waiting_bytes") > 2.5e6)
    assert "the spool main holds" in said(site, "queues", "problem", env=small)
    site.signal("nats-server", signal.SIGCONT)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def answer_as_anomalyd(plant, skew_ms, backlog):
    """Stands in for a replica on a machine whose clock is wrong."""
    bus = socket.create_connection(("127.0.0.1", plant.port + 1))
    login = json.dumps({"user": "anomalyd", "pass": plant.password("anomalyd"), "verbose": False})
    bus.sendall(f"CONNECT {login}\r\nSUB ferrule.status 1\r\nPING\r\n".encode())
    lines = bus.makefile("rb")
    assert b"PONG\r\n" in lines
    name = b"ferrule_anomalyd_backlog_batches"
    figure = b"\x0a" + varint(len(name)) + name + b"\x10" + varint(backlog)

    def answer():
        for words in map(bytes.split, lines):
            if words[:1] == [b"PING"]:
                bus.sendall(b"PONG\r\n")
            if words[:1] == [b"MSG"]:
                status = b"\x0a\x08anomalyd\x20" + varint(int(time.time() * 1000) + skew_ms)
                status += b"\x32" + varint(len(figure)) + figure
                bus.sendall(b"PUB %s %d\r\n%s\r\n" % (words[3], len(status), status))
        bus.close()

    threading.Thread(target=answer, daemon=True).start()


def test_a_silent_service_a_wrong_clock_and_a_backlog(plant):
    plant.signal("anomalyd", signal.SIGSTOP)
    assert "anomalyd does not answer" in said(plant, "services", "problem")
    answer_as_anomalyd(plant, -61_000, 5000)
    assert "s behind this machine's" in said(plant, "clocks", "problem")
    assert "5000 batches" in said(plant, "queues", "problem")
    plant.signal("anomalyd", signal.SIGCONT)


def test_streams_that_may_outgrow_the_disk(site):
    megabytes = (shutil.disk_usage(site.work).free >> 20) + 10_000
    site.up().down()
    shutil.rmtree(site.folder / "data/nats/jetstream/$G/streams/FERRULE_TELEMETRY")
    config = site.folder / "config/nats.conf"
    config.write_text(config.read_text().replace("1TB", str(2 * megabytes << 20)))
    site.up(env={"FERRULE_BRIDGE_TELEMETRY_MAX_MEGABYTES": str(megabytes)})
    assert "could crowd out keys" in said(site, "disk", "problem")


def rewrite(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_nats_must_sync_if_keyd_does_not(plant):
    plant.down()
    rewrite(plant.folder / "config/keyd.yaml", "\nsync_folder", "\n# sync_folder")
    plant.up()
    if " is 2.9." in said(plant, "nats", "fine"):
        assert "sync_folder" in said(plant, "nats", "problem")
    if not NEW_NATS.exists():
        pytest.skip("needs the NATS that `deploy/quickstart.sh test` unpacks")

    port = plant.ports.take()
    monitor = "--nats-monitor", f"http://127.0.0.1:{port}"
    newer = {"PATH": f"{NEW_NATS.parent}:{os.environ['PATH']}"}
    config = plant.folder / "config/nats.conf"
    plant.down()
    rewrite(config, "max_payload", f"http: 127.0.0.1:{port}\nmax_payload")
    plant.up(env=newer)
    assert "--nats-monitor" in said(plant, "nats", "undetermined")
    assert "sync_interval: always" in said(plant, "nats", "problem", *monitor)
    plant.down()
    rewrite(config, "jetstream {", "jetstream {sync_interval: always, ")
    plant.up(env=newer)
    plant.run("doctor", "--only", "nats", *monitor)


def test_an_old_nats_may_not_be_clustered(plant):
    if " is 2.9." not in said(plant, "nats", "fine"):
        pytest.skip("needs nats-server 2.9")
    port, routes = plant.ports.take(), plant.ports.take()
    cluster = "--cluster_name", "plant", "--cluster", f"nats://127.0.0.1:{routes}"
    plant.spawn("nats-server", "-a", "127.0.0.1", "-p", port, *cluster)
    until(lambda: is_listening(port))
    found = said(plant, "nats", "problem", env={"FERRULE_BUS_URL": f"nats://127.0.0.1:{port}"})
    assert "too old for a cluster: upgrade it to 2.10.23" in found
    assert "sync_interval: always" in found
