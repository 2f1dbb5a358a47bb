"""Sealing, publishing, enrolling, joining and rekeying."""

import secrets
import subprocess
from collections.abc import Iterator
from pathlib import Path

import keyd
import seal

from cases import Case, Timer, seconds
from harness import Figures, drive
from rig.deployment import Deployment

NEW_CERTIFICATE = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes"]


def sealing(identity: Path, auth: str, beside: str) -> Case:
    """The driver times both, in turns; its last run gives the other's time."""
    latest: Figures = {}

    def ours(size: int) -> float:
        latest.update(drive("bench-seal", identity, seal.TOPIC.format(auth), size, auth))
        return float(latest["ours_ns"]) / 1e9

    def other(_: int) -> float:
        return float(latest["peer_ns"]) / 1e9

    return Case(f"seal and open, {auth}", "library", "bytes", 64, 1024, ours, beside, other, True)


def enrolling(site: Deployment) -> Case:
    def certify(name: str, *options: str) -> None:
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        command = [*NEW_CERTIFICATE, *files, *options]
        subprocess.run(command, cwd=site.work, check=True, capture_output=True)

    def ours(count: int) -> float:
        stem = secrets.token_hex(4)
        rows = "".join(f"d{stem}-{n},signed,yes,key-pair\n" for n in range(count))
        (site.work / "devices.csv").write_text(f"name,group,publish,kind\n{rows}")
        return seconds(lambda: site.run("member", "import", "devices.csv", "--out", stem))

    def other(count: int) -> float:
        issuer = "-CA", "ca.pem", "-CAkey", "ca.key"
        return sum(seconds(lambda: certify("device", *issuer)) for _ in range(count))

    certify("ca")
    beside = "openssl req, a key and a certificate each"
    return Case("enrol", "CLI", "members", 1, 100, ours, beside, other, other_up_to=100)


def cases(site: Deployment) -> Iterator[Case]:
    identity = seal.prepare(site.up())
    yield sealing(identity, "group", "OpenSSL's AES-GCM")
    yield sealing(identity, "signed", "libsodium's Ed25519")
    yield enrolling(site)

    def join(count: int) -> float:
        return float(keyd.drive_crowd(site, "join", "static", count, 0)["join_seconds"])

    def rekey(port: int) -> Timer:
        return lambda count: keyd.drive_crowd(site, "rekey", "update", count, port)["rekey_seconds"]

    peer, beside = keyd.start_peer(site), "one synced compare-and-set each, with no cryptography"
    yield Case("join", "bus", "members", 10, 1000, join, beside, peer, other_up_to=1000)
    feature, direct = "revoke and rekey", rekey(0)
    yield Case(feature, "bus", "members", 10, 500, direct, beside, peer, other_up_to=500)
    feature, beside = f"{feature}, through the broker", "the same without it"
    yield Case(feature, "bus", "members", 10, 500, rekey(site.port), beside, direct, is_limit=True)
