"""The limits of configuration, the command and the probes, and hostile names on a terminal."""

import json
import os
import pty
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress

import pytest

from rig.deployment import HTTP_OFFSETS, Deployment, read_metrics
from rig.limits import capped
from rig.process import PATIENCE, find_program, until

WHOLE = "keyring: k\njournal: j\n"
FILE_LIMIT = 16 << 20


def anchors(count):
    return WHOLE + "bus: {url: [" + "".join(f"&a{i} 'nats://a:1'," for i in range(count)) + "]}"


CONFIGURATIONS = {
    "size within": (lambda: (WHOLE + "#").ljust(FILE_LIMIT, "x"), None),
    "size": (lambda: (WHOLE + "#").ljust(FILE_LIMIT + 1, "x"), "limit"),
    "depth within": (lambda: "[" * 16 + "]" * 16, "must be lines"),
    "depth": (lambda: "[" * 17 + "]" * 17, "the limit is 16 levels"),
    "depth, vastly": (lambda: "[" * FILE_LIMIT, "the limit is 16 levels"),
    "anchors within": (lambda: anchors(256), None),
    "anchors": (lambda: anchors(257), "the limit is 256"),
    "values": (lambda: "[" + "a," * 2_000_000 + "]", "the limit is 2,000,000"),
}


@pytest.mark.parametrize("case", CONFIGURATIONS)
def test_a_configuration(case, tmp_path):
    make, complaint = CONFIGURATIONS[case]
    (tmp_path / "keyd.yaml").write_text(make())
    done = capped("keyd", "--check", "--config", "keyd.yaml", cwd=tmp_path)
    assert done.returncode == (2 if complaint else 0), done.stderr
    assert (complaint or "") in done.stderr


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("line")) as site:
        site.supervisor = site.spawn("nohup", find_program("ferrule"), "up", "--port", site.port)
        site.supervisor.expect("ready: ")
        site.group("g")
        site.member("m", "g", "ps")
        yield site


PUB, SUB = "pub --as m.identity -t g/a", "sub --as m.identity -t g/a"
COMMANDS = [
    (f"{PUB} -s", 512 << 10, None),
    (f"{PUB} -s", (512 << 10) + 1, "limit"),
    (f"{PUB} -l", (512 << 10) + 1, "line 1 is over the limit of 524288 bytes"),
    (f"{PUB} -f /dev/zero", 0, "limit"),
    (f"{PUB} -n -p 65536", 0, "--port is from 1 to 65535"),
    (f"{PUB} -n --rate -1", 0, "--rate is"),
    (f"{PUB} -n -q 3", 0, "QoS is 0, 1 or 2"),
    (f"{SUB} -C -1", 0, "above 0"),
    (f"{SUB} -W nan", 0, "above 0"),
    ("demo --seconds 3601", 0, "from 1 to 3600"),
    ("up --dir other --port 65526", 0, "--port is from 1 to 65525"),
    ("up --dir other --password-file /dev/stdin", 4097, "limit"),
    (f"init --kubernetes --dir other --release {'a' * 31}", 0, "up to 30"),
    (f"client add {'a' * 65} --alerts --out c", 0, "cannot name a client"),
]


@pytest.mark.parametrize(("words", "size", "complaint"), COMMANDS)
def test_a_command(line, words, size, complaint):
    done = capped("ferrule", *words.split(), cwd=line.work, env=line.env, stdin=b"x" * size)
    assert done.returncode == (2 if complaint else 0), done.stderr
    assert (complaint or "") in done.stderr


def test_the_number_of_clients(site):
    site.run("init", "--kubernetes")
    clients = {f"c{i}": {"password": "p", "rights": "alerts"} for i in range(255)}
    document = {"format": "ferrule-clients/1", "clients": clients}
    (site.folder / "secrets/clients.json").write_text(json.dumps(document))
    site.run("client", "add", "last", "--alerts", "--out", "last")
    assert "256 clients" in site.run("client", "add", "x", "--alerts", "-o", "x", status=2).stderr


def test_one_host_cannot_take_every_connection_of_the_probes(line):
    address = ("127.0.0.1", line.port + HTTP_OFFSETS["keyd"])
    with ExitStack() as held:
        for _ in range(65):
            last = held.enter_context(socket.create_connection(address, PATIENCE, ("127.0.0.2", 0)))
        assert last.recv(1) == b""
        assert read_metrics(address[1])


def test_a_log_is_cut_at_16_megabytes_even_after_a_hangup_under_nohup(line):
    line.supervisor.child.send_signal(signal.SIGHUP)
    log = line.folder / "logs/malxd.log"
    with log.open("ab") as end:
        end.write(b"\n" * (16 << 20))
    until(lambda: log.stat().st_size < 1 << 20, "the log to be cut")
    assert log.with_suffix(".log.1").stat().st_size > 16 << 20
    line.run("status")


def on_a_terminal(site, *argv):
    screen, device = pty.openpty()
    with subprocess.Popen(
        [find_program("ferrule"), *argv],
        stdout=device,
        stderr=device,
        cwd=site.work,
        env={**os.environ, **site.env},
    ):
        os.close(device)
        shown = b""
        with suppress(OSError):  # how a terminal ends
            while piece := os.read(screen, 4096):
                shown += piece
    os.close(screen)
    return shown.decode().replace("\r\n", "\n")


def test_hostile_names_and_payloads_cannot_steer_a_terminal(line):
    (line.work / "payload").write_bytes(b"\x1b[2J\0after\nline\xff\xc2\x9b")
    line.run("pub", "--as", "m.identity", "-t", "g/ö\u202e%s%n\u2028", "-f", "payload", "-r")
    subscribe = ("sub", "--as", "m.identity", "-t", "g/#", "-v", "-C", "1")
    first, again = on_a_terminal(line, *subscribe), on_a_terminal(line, *subscribe)
    assert "g/ö\\u202e%s%n\\u2028 \\u001b[2J\\u0000after\\u000aline\ufffd\\u009b\n" in first
    assert "last known on g/ö\\u202e%s%n\\u2028," in again
    as_json = on_a_terminal(line, *subscribe, "--json")
    refusal = on_a_terminal(line, "\x1b]0;x\a\n\udcff")
    assert as_json.isascii()
    assert (first + again + as_json + refusal).replace("\n", "").isprintable()


def test_a_hostile_name_stays_one_line_of_the_log(tmp_path):
    name = 'a\n{"level":"info"}\x1b[2J\u202e'
    done = capped("keyd", "--config", f"{name}\udcff", cwd=tmp_path)
    assert done.stderr.removesuffix("\n").isprintable()
    assert name in json.loads(done.stderr)["reason"]


def test_output_that_is_lost_is_an_error(line):
    with open("/dev/full", "w") as full:
        argv = [find_program("ferrule"), "status", "--dir", line.folder]
        assert subprocess.run(argv, stdout=full, stderr=subprocess.DEVNULL).returncode == 2
