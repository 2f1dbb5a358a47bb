"""No payload and no unwrapped key outside the members."""

import base64
import json
import re

from rig import stranger_wire as wire
from rig.outsider import Outsider
from rig.process import until
from rig.stranger import Stranger

METHODS = ("static", "update", "slotted")
READING, PLAIN = b"48213.79", b"a-control-that-is-not-sealed"


def spellings(secret):
    """As bytes, as hex, and as base64 at each alignment."""
    encoded = [base64.b64encode(bytes(shift) + secret)[4:-4] for shift in range(3)]
    return [
        secret,
        secret.hex().encode(),
        secret.hex().upper().encode(),
        *encoded[: 3 * (len(secret) > 12)],
    ]


def group_secrets(identity):
    """Every group key that the member is granted, and the sender keys that come from them."""
    with Stranger(identity) as member:
        for group in member.join().groups.values():
            for node in group.nodes:
                yield node.key
                yield wire.sender_key(node.key, member.deployment, group.name, member.number)


def test_nothing_secret_reaches_the_broker_the_bus_the_spool_or_the_logs(site):
    site.up("--observe", "control/#", env={"FERRULE_ANOMALYD_CHECKPOINT_INTERVAL": "1s"})
    broker = Outsider(site.port, site.password("broker-member"))
    trace = site.work / "nats.trace"
    tracer = site.spawn(
        "strace",
        "-f",
        "-xx",
        "-s",
        1 << 20,
        "-e",
        "trace=read",
        "-o",
        trace,
        "-p",
        site.pid("nats-server"),
    )
    tracer.expect("attached")

    sensor, scada = site.member("sensor"), site.member("scada", "", "", "--shared-secret")
    secrets = [bytes.fromhex(json.loads(path.read_text())["secret"]) for path in (sensor, scada)]
    for method in METHODS:
        site.group(method, "--method", method, "--monitor")
        site.allow("sensor", method, "ps")
        site.allow("scada", method, "s")
    reader = site.sub(scada, "#")
    lines = f'{{"level":{READING.decode()}}}\n' * 250 + '{"level":1}\n' * 30
    for method in METHODS:
        site.run("pub", "--as", sensor, "-t", f"{method}/tank", "-l", "-r", stdin=lines)
        site.run("rotate", "group", method)
    broker.publish("control/a", PLAIN)
    reader.expect(READING.decode(), 250 * len(METHODS))
    until(lambda: site.metric("anomalyd", "ferrule_anomalyd_messages") == 280 * len(METHODS) + 1)
    until(lambda: site.query("alerts", status=None))
    site.run("rotate", "member", "scada")
    until(lambda: bytes.fromhex(json.loads(scada.read_text())["secret"]) not in secrets)

    keyring = json.loads((site.folder / "secrets/keyring.json").read_text())
    secrets += [
        bytes.fromhex(text)
        for text in (
            keyring["root"],
            keyring["master_keys"][0]["key"],
            json.loads(scada.read_text())["secret"],
        )
    ]
    secrets += [
        (site.folder / "secrets/checkpoint.key").read_bytes(),
        *group_secrets(sensor),
        READING,
    ]
    assert len(secrets) > 20
    shown = "".join(
        site.run(*command, "--json", status=None).stdout
        for command in (["status"], ["alerts"], ["audit", "export"])
    )
    reader.stop()
    broker.close()
    tracer.stop()
    site.down()

    def stored(pattern):
        return b"".join(
            path.read_bytes().rstrip(b"\0") for path in site.work.glob(pattern) if path.is_file()
        )

    places = {
        "the broker's traffic": b"".join(seen.payload for seen in broker.seen),
        "the bus's traffic": bytes.fromhex("".join(re.findall(r"\\x(..)", trace.read_text()))),
        "NATS's store": stored("site/data/nats/**/*"),
        "the spool": stored("site/data/bridge/*"),
        "the broker's store": stored("site/data/mosquitto/*"),
        "the logs": stored("site/logs/*"),
        "the journal": stored("site/revocations.journal"),
        "members' caches": stored("*.state/*"),
        "metrics, alerts and the audit log": shown.encode(),
    }
    assert all(places.values())
    assert list(site.work.glob("site/data/nats/**/FERRULE_CHECKPOINTS/msgs/*.blk"))
    for place, content in places.items():
        assert not [
            secret for secret in secrets for spelling in spellings(secret) if spelling in content
        ], place
    # The same search does find what the operator chose to carry in the clear.
    assert [place for place, content in places.items() if PLAIN in content] == list(places)[:4]
