"""`ferrule alerts`, and forwarding. Every alert is raised by anomalyd, from a sensor's messages."""

import json
import re
import signal
import socket
import socketserver
import ssl
import subprocess
import threading
import time
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rig.plain import mosquitto_pub, outage, recovery
from rig.process import is_listening, until

HOSTILE_TOPIC = 'hall/a|b=c\\ "d" {{ e }} <é>'
HOSTILE_FIELD = 'x" act=closed\n<134>1 forged\x1b[2J'


@pytest.fixture
def hall(site):
    return site.up("--observe", "hall/#")


def act_out(hall, topic, messages):
    mosquitto_pub(hall.port, topic, messages, "-u", "member", "-P", hall.password("broker-member"))


def await_alert(hall, topic, closed):
    def find():
        alerts = hall.query("alerts", status=None)
        return [a for a in alerts if a["topic"] == topic and (a["state"] == "closed") == closed]

    return until(find, f"an alert on {topic}")[-1]


def fail(hall, topic, field="t"):
    act_out(hall, topic, outage(field))
    return await_alert(hall, topic, closed=False)["id"]


def mend(hall, topic, field="t"):
    act_out(hall, topic, recovery(field))
    await_alert(hall, topic, closed=True)


def forwarder(hall, *options):
    child = hall.spawn("ferrule", "alerts", "forward", *options)
    child.expect('"forwarding"')
    return child


@contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


class Webhook(ThreadingHTTPServer):
    """Answers each event with the status that `judge` gives it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = self.server.judge(event)
            self.server.requests.append((self.path, self.headers))
            if status == 200:
                self.server.events.append(event)
            self.send_response(status)
            if status == 429:
                self.send_header("Retry-After", "2")
            self.end_headers()

        def log_message(self, *_):
            pass

    def __init__(self, port):
        super().__init__(("127.0.0.1", port), self.Handler)
        self.url = f"http://127.0.0.1:{port}/hook"
        self.requests, self.events = [], []
        self.judge = lambda _: 200

    def story(self, count=0):
        until(lambda: len(self.events) >= count, f"{count} events")
        return [(event["topic"], event["state"]) for event in self.events]


@pytest.fixture
def hook(site):
    with serving(Webhook(site.ports.take())) as server:
        yield server


def test_alerts_are_listed_followed_and_acknowledged(hall):
    assert "no alerts" in hall.run("alerts").stderr
    first = fail(hall, "hall/oven")
    assert re.search(rf"{first}.* open +silent +hall/oven", hall.run("alerts", status=1).stdout)

    follower = hall.spawn("ferrule", "alerts", "--follow")
    follower.expect(first)
    hall.run("alerts", "ack", first[:6], "--note", "probe ordered")
    [alert] = hall.query("alerts")
    assert (alert["state"], alert["acknowledged_by"]) == ("acknowledged", "admin")
    assert "probe ordered" in hall.run("audit", "list").stdout
    assert "0 alerts" in hall.run("alerts", "ack", "nonesuch", status=2).stderr

    mend(hall, "hall/oven")
    follower.expect("closed")
    assert hall.query("alerts", "--open") == []
    fail(hall, HOSTILE_TOPIC, HOSTILE_FIELD)
    follower.expect("forged")
    assert follower.stop() == 0
    for shown in follower.out, hall.run("alerts", status=1).stdout:
        assert "\x1b" not in shown
        assert "\n<134>" not in shown


def test_a_read_only_administrator_can_list_and_forward_but_give_no_order(hall, hook):
    alert = fail(hall, "hall/oven")
    hall.run("alerts", "mute", "hall/press")
    hall.run("admin", "add", "auditor", "--out", hall.work / "auditor.json")
    auditor = {"FERRULE_ADMINISTRATOR": str(hall.work / "auditor.json")}
    for order in ("ack", alert), ("mute", "hall/#"), ("unmute", "hall/press"):
        assert "only read" in hall.run("alerts", *order, env=auditor, status=2).stderr
    assert alert in hall.run("alerts", env=auditor, status=1).stdout
    assert [mute["filter"] for mute in hall.query("alerts", "mutes")] == ["hall/press"]
    hall.spawn("ferrule", "alerts", "forward", "--webhook", hook.url, env=auditor)
    assert hook.story(1) == [("hall/oven", "open")]


def test_a_mute_withholds_alerts_until_it_ends(hall, hook):
    fail(hall, "hall/early")
    child = forwarder(hall, "--webhook", hook.url)
    hook.story(1)
    hall.run("alerts", "mute", "hall/+")
    assert child.stop() == 0
    fail(hall, "hall/brief")
    mend(hall, "hall/brief")
    lasting = fail(hall, "hall/lasting")
    mend(hall, "hall/early")
    assert [alert["state"] for alert in hall.query("alerts", "--open")] == ["muted"]

    child = forwarder(hall, "--webhook", hook.url)
    child.expect(f"{lasting} open: muted")
    assert hook.story(2) == [("hall/early", "open"), ("hall/early", "closed")]
    assert child.stop() == 0
    child = forwarder(hall, "--webhook", hook.url)
    hall.run("alerts", "mute", "hall/+", "--for", "1s")
    assert hook.story(3)[2:] == [("hall/lasting", "open")]
    assert hall.query("alerts", "mutes") == []

    hall.run("alerts", "mute", "hall/late", "--for", "2h")
    child.expect(f"{fail(hall, 'hall/late')} open: muted")
    assert "alerts mutes" in hall.run("alerts", "unmute", "hall/#", status=2).stderr
    hall.run("alerts", "unmute", "hall/late")
    assert hook.story(4)[3:] == [("hall/late", "open")]
    for order in ("hall/#/x",), ("hall/#", "--for", "0"), ("hall/#", "--for", "91d"):
        hall.run("alerts", "mute", *order, status=2)


def test_a_webhook_loses_nothing_to_outages_or_a_kill(hall):
    port = hall.ports.take()
    url = f"http://user:secret-1@127.0.0.1:{port}/secret-2?key=secret-3"
    fail(hall, "hall/a")
    first = forwarder(hall, "--webhook", url)
    first.expect("cannot forward")
    assert "--name" in hall.run("alerts", "forward", "--webhook", url, status=2).stderr
    mend(hall, "hall/a")
    first.stop(signal.SIGKILL)

    hook = Webhook(port)
    hook.judge = lambda _: 503
    with serving(hook):
        second = forwarder(hall, "--webhook", url)
        second.expect("HTTP 503")
        hook.judge = lambda _: 200
        assert hook.story(2) == [("hall/a", "open"), ("hall/a", "closed")]
        second.expect("closed: forwarded")

        # Killed while the destination has the request, and has not answered.
        holding, killed = threading.Event(), threading.Event()
        hook.judge = lambda _: (holding.set(), killed.wait(), 503)[-1]
        fail(hall, HOSTILE_TOPIC, HOSTILE_FIELD)
        until(holding.is_set)
        second.stop(signal.SIGKILL)
        hook.judge = lambda _: 200
        killed.set()
        third = forwarder(hall, "--webhook", url)
        hook.story(3)
        hall.kill("nats-server")
        hall.await_ready()
        fail(hall, "hall/b")
        assert hook.story(4)[2:] == [(HOSTILE_TOPIC, "open"), ("hall/b", "open")]

    assert hook.events[2]["field"] == HOSTILE_FIELD
    assert hook.requests[0][0] == "/secret-2?key=secret-3"
    assert third.stop() == 0
    kept = [f"{path} {path.read_text()}" for path in hall.folder.glob("data/forward/*")]
    assert "secret" not in "".join([c.out + c.err for c in (first, second, third)] + kept)


def test_an_alert_that_is_never_taken_does_not_block_the_rest(hall, hook):
    statuses = {"hall/malformed": 400, "hall/poison": 500}
    hook.judge = lambda event: statuses.get(event["topic"], 200)
    child = forwarder(hall, "--webhook", hook.url, "--name", "siem")
    child.expect(f"{fail(hall, 'hall/malformed')} open: rejected")
    poison = fail(hall, "hall/poison")
    sound = []
    while f"{poison} open: rejected" not in child.out:
        sound.append((f"hall/{len(sound)}", "open"))
        fail(hall, sound[-1][0])
        assert hook.story(len(sound)) == sound
    rejected = (hall.folder / "data/forward/siem.rejected").read_text().splitlines()
    assert [json.loads(line)["topic"] for line in rejected] == list(statuses)


def test_a_busy_destination_is_left_alone_for_as_long_as_it_asks(hall, hook):
    times = []
    hook.judge = lambda _: times.append(time.monotonic()) or (429 if len(times) == 1 else 200)
    fail(hall, "hall/oven")
    forwarder(hall, "--webhook", hook.url)
    hook.story(1)
    assert times[1] - times[0] > 1.9


def test_a_destination_that_refuses_everything_costs_no_alert(hall, hook):
    fail(hall, "hall/old")
    hook.judge = lambda _: 403
    child = forwarder(hall, "--webhook", hook.url, "--new")
    fail(hall, "hall/a")
    mend(hall, "hall/a")
    until(lambda: len(hook.requests) > 4, "more refusals than would set one alert aside")
    assert child.stop() == 0
    hook.judge = lambda _: 200
    forwarder(hall, "--webhook", hook.url, "--new")
    assert hook.story(2) == [("hall/a", "open"), ("hall/a", "closed")]


def test_tls_is_verified_and_the_token_is_sent(hall):
    key, certificate = hall.work / "hook.key", hall.work / "hook.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=hook -addext subjectAltName=IP:127.0.0.1"
    argv = ["openssl", *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(argv, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    hook = Webhook(hall.ports.take())
    hook.socket = context.wrap_socket(hook.socket, server_side=True)
    (hall.work / "url").write_text(hook.url.replace("http", "https") + "\n")
    (hall.work / "token").write_text("s3cret\r\n")
    options = "--webhook", "@url", "--token-file", "token"
    fail(hall, "hall/oven")
    with serving(hook):
        wary = forwarder(hall, *options)
        wary.expect("--cafile")
        assert (wary.stop(), hook.requests) == (0, [])
        forwarder(hall, *options, "--cafile", certificate)
        hook.story(1)
    assert hook.requests[0][1]["Authorization"] == "Bearer s3cret"


def test_alertmanager_fires_and_resolves(hall, hook):
    port = hall.ports.take()
    receiver = {"name": "hook", "webhook_configs": [{"url": hook.url}]}
    route = {"receiver": "hook", "group_by": ["id"], "group_wait": "0s", "group_interval": "1s"}
    (hall.work / "am.yaml").write_text(json.dumps({"route": route, "receivers": [receiver]}))

    def start():
        options = "--config.file=am.yaml", "--storage.path=am", "--cluster.listen-address="
        child = hall.spawn(
            "prometheus-alertmanager", *options, f"--web.listen-address=127.0.0.1:{port}"
        )
        until(lambda: is_listening(port), "Alertmanager")
        return child

    def firing():
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/api/v2/alerts") as answer:
            return json.load(answer)

    manager = start()
    forwarder(hall, "--alertmanager", f"http://127.0.0.1:{port}/api/v2/", "--resend", "2s")
    alert = fail(hall, HOSTILE_TOPIC, HOSTILE_FIELD)
    labels = {"id": alert, "kind": "silent", "topic": HOSTILE_TOPIC, "field": HOSTILE_FIELD}
    assert until(firing)[0]["labels"].items() >= labels.items()

    manager.stop(signal.SIGKILL)  # it keeps alerts only in memory
    hook.events.clear()
    start()
    assert until(firing)[0]["labels"]["id"] == alert
    until(lambda: [event for event in hook.events if event["status"] == "firing"])
    mend(hall, HOSTILE_TOPIC, HOSTILE_FIELD)
    resolved = until(lambda: [event for event in hook.events if event["status"] == "resolved"])
    assert resolved[0]["alerts"][0]["annotations"]["summary"].startswith("closed: silent")
    assert firing() == []


def parse_cef(line):
    prefix, _, record = line.partition("CEF:0|")
    *header, extension = re.split(r"(?<!\\)\|", record, maxsplit=6)
    pairs = re.findall(r"(\w+)=((?:\\.|[^\\=])*?)(?= \w+=|$)", extension)
    assert len(dict(pairs)) == len(pairs)
    return prefix, header, {key: re.sub(r"\\(.)", r"\1", value) for key, value in pairs}


@pytest.mark.parametrize("scheme", ["tcp", "udp"])
def test_syslog_gets_one_cef_record_an_event(hall, scheme):
    lines = []

    class Receiver(socketserver.BaseRequestHandler):
        def handle(self):
            stream = isinstance(self.request, socket.socket)
            data = self.request.makefile("rb").read() if stream else self.request[0]
            lines.extend(data.decode().splitlines())

    address = "127.0.0.1", hall.ports.take()
    alert = fail(hall, HOSTILE_TOPIC, HOSTILE_FIELD)
    mend(hall, HOSTILE_TOPIC, HOSTILE_FIELD)
    child = forwarder(hall, "--syslog", f"{scheme}://127.0.0.1:{address[1]}")
    child.expect("Connection refused")
    server = socketserver.TCPServer if scheme == "tcp" else socketserver.UDPServer
    server = type("Server", (server,), {"allow_reuse_address": True})
    with serving(server(address, Receiver)):
        until(lambda: len(lines) >= 2)
    (prefix, header, opened), (_, _, closed) = map(parse_cef, lines)
    assert re.fullmatch(r"<132>1 \S+Z \S+ ferrule - - - ", prefix)
    assert header[:2] + header[3:] == ["Ferrule", "anomalyd", "silent", "Anomaly opened", "6"]
    assert (opened["act"], opened["externalId"], opened["cs1"]) == ("open", alert, HOSTILE_TOPIC)
    assert opened["cs2"] == 'x" act=closed\\u000a<134>1 forged\\u001b[2J'
    assert (closed["act"], closed["externalId"]) == ("closed", alert)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("", "give one of"),
        ("--webhook http://127.0.0.1/ --syslog udp://127.0.0.1", "give one of"),
        ("--webhook 127.0.0.1/secret", "https://HOST"),
        ("--webhook file:///secret", "https://HOST"),
        ("--syslog http://127.0.0.1/secret", "tcp://HOST"),
        ("--syslog tcp://me:secret@127.0.0.1", "use https://"),
        ("--webhook @absent", "cannot read absent"),
        ("--webhook https://127.0.0.1/secret --cafile token", "no PEM certificate"),
        ("--syslog tcp://127.0.0.1 --token-file token", "need an https://"),
        ("--webhook https://127.0.0.1/ --token-file token", "the token alone"),
        ("--alertmanager http://127.0.0.1 --resend 0", "1s or more"),
        ("--webhook http://127.0.0.1/ --name ../up", "--name takes"),
    ],
)
def test_bad_options_are_explained_without_secrets(site, options, advice):
    (site.work / "token").write_text("Bearer secret\n")
    complaint = site.run("alerts", "forward", *options.split(), status=2).stderr
    assert advice in complaint
    assert "secret" not in complaint
