"""keyd's commands just past their limits, on files that could be misread, and on hostile names."""

import json
import os
import re
import ssl
import subprocess

import pytest

from rig.deployment import Deployment
from rig.limits import capped, is_sanitized

HOSTILE = '<b>=1+1|"%s%n\x1b[2J\u202e\n' + os.fsdecode(b"\xff")
HEADINGS = "name,group,publish,subscribe,until\n"


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("limits")) as site:
        site.env["FERRULE_PASSPHRASE"] = "correct horse battery"
        site.up().group("g")
        site.member("plc", "g", "p")
        yield site


def refusal(plant, command, content=None):
    """FILE in the command has that text, or is a sparse file of that size."""
    path = plant.work / "FILE"
    path.write_bytes(content.encode() if isinstance(content, str) else b"")
    if isinstance(content, int):
        os.truncate(path, content)
    done = capped("ferrule", *command.split(), cwd=plant.work, env=plant.env)
    path.unlink()
    assert done.returncode == 2, done.stderr
    return done.stderr


def groups(count):
    return "groups:\n" + "".join(f"  - {{name: n{n}, topics: n{n}}}\n" for n in range(count))


LIMITS = {
    "a member's name": (f"member add {'n' * 65} --token", None, "cannot name a member"),
    "a group's name": (f"group add {'n' * 65} --topics x", None, "cannot name a group"),
    "a filter's bytes": (f"group add x --topics {'t' * 1025}", None, "cannot be a group's"),
    "a filter's levels": (f"group add x --topics {'/' * 200}", None, "cannot be a group's"),
    "filters": ("group add x" + "".join(f" --topics x{n}" for n in range(65)), None, "1 to 64"),
    "a long lease": ("group add x --topics x --method slotted --lease 1001h", None, "2 to 1000"),
    "a short lease": ("group add x --topics x --method slotted --lease 1h", None, "2 to 1000"),
    "groups": ("apply -f FILE --dry-run", groups(1025), "1024 groups already"),
    "changes": (
        "member import FILE --dry-run",
        HEADINGS + "".join(f"m{n},g,yes,,\n" for n in range(50_002)),
        "100000 changes at most",
    ),
    "authorities": ("trust FILE", (1 << 20) + 1, "larger than the limit"),
    "a token": ("enrol FILE --out x", (256 << 10) + 1, "larger than the limit"),
    "an identity": ("pub --as FILE -t g/a -n", (1 << 20) + 1, "larger than the limit"),
    "a keyring": ("rotate prepare FILE", (1 << 20) + 1, "larger than the limit"),
    "a keyring's nesting": ("rotate prepare FILE", "[" * 100_000, "not valid JSON"),
    "a payload": ("pub --as plc.identity -t g/a -f FILE", (512 << 10) + 1, "larger than the limit"),
    "a topic": (f"pub --as plc.identity -t g/{'t' * 1023} -n", None, "1024 bytes"),
    "a backup": ("backup --verify FILE", (1 << 30) + 1, "larger than the limit"),
    "a backup's stretching": (
        "backup --verify FILE",
        "FRLBACKUP\x01\x03\x01\x01" + "s" * 99,
        "not a Ferrule backup",
    ),
}

AMBIGUOUS_SHEETS = {
    "case in the file": (HEADINGS + "Pump,g,yes,,\npump,g,,yes,\n", "pump differs from Pump"),
    "case of a member": (HEADINGS + "PLC,g,yes,,\n", "PLC differs from plc"),
    "two ends": (HEADINGS + "a,g,yes,,2099-03-31\na,g,,yes,\n", "line 3: an earlier row gives a"),
    "an end of nothing": (HEADINGS + "a,,,,2099-03-31\n", "needs a group"),
    "an end with no heading": ("name,,group,publish\na,2099-03-31,g,yes\n", "no heading"),
    "day or month": (HEADINGS + "a,g,yes,,01/02/2099\n", "only one way"),
    "a name outside ASCII": (HEADINGS + "kühler,g,yes,,\n", '"kühler" cannot name'),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_just_past_a_limit(plant, limit):
    if limit == "changes" and is_sanitized():
        pytest.skip("a sanitizer's realloc always copies, which makes so long a command quadratic")
    command, content, cause = LIMITS[limit]
    assert cause in refusal(plant, command, content)


@pytest.mark.parametrize("sheet", AMBIGUOUS_SHEETS)
def test_a_sheet_that_could_be_misread(plant, sheet):
    content, cause = AMBIGUOUS_SHEETS[sheet]
    assert cause in refusal(plant, "member import FILE --dry-run", content)


def test_a_damaged_certificate_is_not_left_out_of_a_bundle(plant):
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=CA -keyout ca.key"
    sound = subprocess.check_output(command.split(), cwd=plant.work, text=True)
    assert "certificate 2 of" in refusal(
        plant, "trust FILE", sound + ssl.DER_cert_to_PEM_cert(b"?")
    )


def test_a_password_typed_as_a_number_is_not_taken_for_none(plant):
    identity = json.loads((plant.work / "plc.identity").read_text())
    identity["broker"]["password"] = 1234
    assert '"broker"' in refusal(plant, "pub --as FILE -t g/a -n", json.dumps(identity))


def test_no_administrator_passes_for_keyd(plant):
    assert "keyd itself" in refusal(plant, "admin add keyd --out keyd.json")


def test_long_filters_push_no_setting_out_of_the_audit_log(plant):
    filters = [f"--topics={letter * 900}" for letter in "ab"]
    plant.run("group", "add", "long", *filters, "--auth", "group")
    assert "(2 filters), static, group" in plant.run("audit", "list").stdout


def test_hostile_names_stay_text(plant):
    refused = [
        plant.run(*command, status=2).stderr
        for command in (
            ("member", "add", HOSTILE, "--token"),
            ("member", "revoke", HOSTILE),
            ("member", "allow", HOSTILE, "g", "--publish"),
            ("group", "add", HOSTILE, "--topics", "h"),
            ("admin", "remove", HOSTILE),
        )
    ]
    shown = [
        plant.run(*command).stdout
        for command in (
            ("group", "add", "h", "--topics", "h/<b>%s\u202e"),
            ("member", "add", "h", "--out", HOSTILE),
            ("group", "list"),
            ("audit", "list"),
            ("audit", "export"),
        )
    ]
    for text in refused + shown:
        assert "%s" in text
        assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", text)
    assert all(text.count("\n") == 1 for text in refused)
    assert plant.query("audit", "verify", "--file", HOSTILE, status=1)[0]["intact"] is False
    assert len(shown[3].splitlines()) == len(plant.query("audit", "list")) + 1
