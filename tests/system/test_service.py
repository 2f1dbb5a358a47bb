"""What every service and command has in common: configuration, probes, logs, exit status."""

import json
import re
import signal
import socket
import urllib.error
import urllib.request

import pytest

from rig import manual
from rig.deployment import HTTP_OFFSETS
from rig.process import until


def get(port, path):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}") as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


def test_probes_metrics_and_logs(plant):
    for service, offset in HTTP_OFFSETS.items():
        port = plant.port + offset
        assert get(port, "/healthz") == get(port, "/readyz") == (200, "ok\n")
        assert get(port, "/other")[0] == 404
        for line in get(port, "/metrics")[1].splitlines():
            assert re.fullmatch(
                r'# (HELP|TYPE) \w+ .+|(ferrule|process)_\w+(\{\w+=".*"\})? [\d.]+', line
            )
        for line in (plant.folder / f"logs/{service}.log").read_text().splitlines():
            assert json.loads(line).keys() >= {"time", "level", "service", "message"}

    plant.signal("nats-server", signal.SIGSTOP)
    for offset in HTTP_OFFSETS.values():
        until(lambda offset=offset: get(plant.port + offset, "/readyz")[0] == 503)
        assert get(plant.port + offset, "/healthz")[0] == 200
    plant.signal("nats-server", signal.SIGCONT)
    plant.await_ready()


@pytest.mark.parametrize(
    ("text", "env", "expected"),
    [
        (
            "keyring: k\njournal: j\nkeyrnig: x\n",
            {},
            "keyd.yaml:3: keyrnig is not a known key; the keys here are: bus,",
        ),
        ("keyring: k\n", {}, "journal is missing; add it, or set FERRULE_KEYD_JOURNAL"),
        (
            "keyring: k\njournal: j\n",
            {"FERRULE_KEYD_BUS_REPLICAS": "9"},
            'FERRULE_KEYD_BUS_REPLICAS is "9"; write a whole number from 1 to 5',
        ),
    ],
)
def test_a_bad_configuration_names_the_key_and_the_fix(site, text, env, expected):
    (site.work / "keyd.yaml").write_text(text)
    keyd = site.spawn("keyd", "--config", "keyd.yaml", env=env)
    assert keyd.wait() == 2
    assert expected in json.loads(keyd.err)["reason"]


def test_up_explains_why_it_cannot_start(site):
    assert "ferrule up" in site.run("status", status=3).stderr
    with socket.create_server(("127.0.0.1", site.port + 1)):
        assert (
            f"port {site.port + 1} is in use"
            in site.run("up", "--port", site.port, status=2).stderr
        )
    broken = {"FERRULE_ANOMALYD_LEASE": "soon"}
    assert "FERRULE_ANOMALYD_LEASE" in site.run("up", status=2, env=broken).stderr
    assert "mqtt://" in site.run("up", "--broker", "example", status=2).stderr
    site.up()
    assert "already running" in site.run("up", status=2).stderr
    site.down()
    site.run("member", "list", status=3)


def test_an_edited_file_is_kept_and_secrets_are_private(plant):
    plant.down()
    config = plant.folder / "config/anomalyd.yaml"
    edited = config.read_text() + "learn_readings: 500\n"
    config.write_text(edited)
    plant.up()
    assert config.read_text() == edited
    identity = plant.member("sensor")
    for path in [identity, plant.folder, *plant.folder.rglob("*")]:
        assert not path.exists() or path.stat().st_mode & 0o077 == 0, path


def test_every_command_has_help_with_an_example_and_json(site):
    def visit(*words):
        text = manual.read_help(*words)
        example = text.partition("Example:\n")[2]
        assert "ferrule " in example, words
        assert list(manual.find_misuses(example.strip())) == []
        runs = "COMMAND" not in text.partition("\n")[0]
        assert "--json" in text or not runs, words
        return runs + sum(visit(*words, name) for name in manual.list_subcommands(*words))

    assert visit() > 80
    assert site.run("help", "group", "add").stdout == manual.read_help("group", "add")
    site.run("group", "add", "--no-such-option", status=2)
    assert "no command" in site.run("nonsense", status=2).stderr
