"""Just past each limit of data, assess, weakness, attack and malware; and hostile names."""

import json
import re
import shutil
import subprocess
import zipfile

import pytest

from rig import cve_samples as samples
from rig import pe
from rig.deployment import Deployment
from rig.limits import capped

MIB = 1 << 20
HOSTILE = "<img src=x>=1+1|%s%n\"'\x1b[2J\u202e\nforged"
STUMP = pe.stumps((0, 0.5, 5, 5))


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("limits")) as site:
        site.run("data", "import", samples.write_sources(site.work / "sources"))
        rows = "".join(f"{r['description']},{r['cwe']}\n" for r in samples.labelled_texts(40))
        (site.work / "texts.csv").write_text(f"description,cwe\n{rows}")
        site.run("weakness", "train", "texts.csv", "--kind=linear")
        (site.work / "model.txt").write_text(STUMP)
        (site.work / "a.exe").write_bytes(pe.program())
        site.run("malware", "model", "import", "model.txt")
        yield site


def text(make):
    return lambda path: path.write_text(make())


def sparse(size, start=b"MZ"):
    def write(path):
        with path.open("wb") as file:
            file.write(start)
            file.truncate(size)

    return write


def deep_folders(path):
    path.joinpath(*"abcdefgh").mkdir(parents=True)


def overstated_zip(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("nvd.json", "{}")
    size = (2000 * MIB + 1).to_bytes(4, "little")
    content = bytearray(path.read_bytes())
    central = content.index(b"PK\1\2")
    content[22:26] = content[central + 24 : central + 28] = size
    path.write_bytes(content)


def chain(depth):
    """A LightGBM model whose one tree is a chain of splits."""
    columns = {
        "split_feature": [0] * depth,
        "threshold": range(depth),
        "decision_type": [2] * depth,
        "left_child": range(-1, -depth - 1, -1),
        "right_child": [*range(1, depth), -depth - 1],
        "leaf_value": [0] * (depth + 1),
    }
    lines = "".join(f"{key}={' '.join(map(str, cells))}\n" for key, cells in columns.items())
    return pe.stumps().replace("end of", f"Tree=0\n{lines}end of")


def many_devices():
    header, row = samples.attacked_devices(1).splitlines(keepends=True)
    return header + row * 100001


LAUGHS = '<!DOCTYPE a [<!ENTITY a "aaaa">]><nmaprun>&a;</nmaprun>'
SHOW = "malware model show --model"
QUICK = {  # the command, what makes its last argument, and the refusal
    "file": ("data import", sparse(2000 * MIB + 1), "more than 2000 MiB"),
    "member": ("data import", overstated_zip, "more than 2000 MiB"),
    "folders": ("data import", deep_folders, "over 8 folders deep"),
    "json depth": ("data import", text(lambda: '{"a":' + "[" * 2049), "depth"),
    "row": ("data import", text(lambda: f"cve\tcwe\ttext\n1\t2\t{'a' * MIB}\n"), "over 1 MiB"),
    "xml depth": ("assess", text(lambda: "<a>" * 101), "nest over 100 deep"),
    "entities": ("assess", text(lambda: LAUGHS), "holds declarations"),
    "name": ("assess", text(lambda: f"vendor,model\nv,{'a' * 257}\n"), "over 256 bytes"),
    "text": ("assess", text(lambda: f"vendor,notes\nv,{'a' * 8193}\n"), "over 8192 bytes"),
    "devices": ("assess", text(lambda: "vendor\tmodel\n" + "v\tm\n" * 100001), "100000 devices"),
    "inventory": ("assess", sparse(200 * MIB + 1), "limit of"),
    "line": ("weakness predict", text(lambda: "a" * (MIB + 1)), "over 1 MiB"),
    "line ends": ("weakness predict", text(lambda: "one\rtwo\r"), "CR alone"),
    "vectors": (
        "weakness train texts.csv --out=m --vectors",
        text(lambda: f"word{' 0.5' * 513}\n" * 2),
        "512",
    ),
    "attack table": ("attack predict", sparse(64 * MIB + 1), "limit of"),
    "ranked models": ("attack rank", text(lambda: f"set{',1' * 101}\n" * 3), "2 to 100"),
    "ranked sets": ("attack rank", text(lambda: "s,a,b\n" + "x,1,2\n" * 10001), "2 to 10000"),
    "program": ("malware scan", sparse(4096 * MIB), "over 4 GiB"),
    "allow list": ("malware scan a.exe --allow", sparse(256 * MIB + 1), "limit of"),
    "model": (SHOW, sparse(1024 * MIB + 1), "limit of"),
    "tree depth": (SHOW, text(lambda: chain(257)), "over 256 deep"),
    "features": (SHOW, text(lambda: pe.stumps((0, 1, 0, 1), width=65536)), "65535"),
    "ubjson depth": (SHOW, text(lambda: "{i\1a" + "[" * 40), "not a whole XGBoost"),
    "seconds": ("malware why --seconds=604801", sparse(2), "0 to 604800"),
    "regions": ("malware profile --regions=1001", sparse(2), "at most 1000"),
}
HEAVY = {
    "record": ("data import", text(lambda: '{"a":"' + "a" * 32 * MIB + '"}'), "over 32 MiB"),
    "xml size": ("data import", sparse(256 * MIB + 1, b"<Weakness_Catalog>"), "256 MiB for XML"),
    "elements": ("assess", text(lambda: "<a>" + "<b/>" * 4000000), "4 million elements"),
    "attack rows": ("attack train --out=m", text(many_devices), "over 100000 rows"),
    "ember line": ("malware eval", text(lambda: "{" + " " * 64 * MIB), "over 64 MiB"),
}


@pytest.mark.parametrize(
    "limit", [*QUICK, *(pytest.param(n, marks=pytest.mark.slow) for n in HEAVY)]
)
def test_just_past_a_limit(desk, tmp_path, limit):
    command, make, refusal = (QUICK | HEAVY)[limit]
    make(path := tmp_path / "input")
    megabytes = 256 if limit in QUICK else 768
    done = capped(
        "ferrule", *command.split(), path, megabytes=megabytes, cwd=desk.work, env=desk.env
    )
    shutil.rmtree(tmp_path)
    assert (done.returncode, refusal in done.stderr) == (2, True), done.stderr


def test_just_within_the_limits(desk, tmp_path):
    (tmp_path / "deep").write_text(chain(256))
    desk.run("malware", "scan", "a.exe", "--shapley", "--model", tmp_path / "deep")
    desk.run("assess", "--vendor", "v" * 256, "--model", "m" * 255 + "1", "--text", "a " * 4096)
    desk.run("weakness", "predict", stdin="a " * (MIB // 2 - 1) + "\n")


def test_long_lists_in_a_row_cost_no_more_than_their_length(tmp_path):
    row = ["CVE-2020-1", "79", "text", "v;" * 100000, ";" * 100000]
    (tmp_path / "t").write_text(f"cve,cwe,description,vendor,product\n{','.join(row)}\n")
    assert capped("ferrule", "data", "import", "t", "--dir=d", cwd=tmp_path).returncode == 0


def assert_plain(output):
    assert not re.search("[\x1b\u202e]|^forged", output, re.MULTILINE), output


def assert_inert(page):
    assert "&lt;img" in page
    assert not re.search("<img|[\x1b\u202e]", page)


def test_hostile_device_and_product_names_stay_text(site):
    record = samples.nvd_record(
        1, HOSTILE, "CWE-79", samples.cpe("a:v:box9", versionEndExcluding=f"9{HOSTILE}")
    )
    (site.work / "in").mkdir()
    (site.work / "in/nvd").write_text(samples.nvd_page(record))
    (site.work / "in" / HOSTILE).write_text("words")
    assert_plain(site.run("data", "import", "in").stderr)
    parts = [{"name": HOSTILE, "cpe": "cpe:/a:v:box9:1"}, {"name": HOSTILE, "version": HOSTILE}]
    (site.work / HOSTILE).write_text(json.dumps({"bomFormat": "CycloneDX", "components": parts}))
    assert_plain(site.run("assess", HOSTILE, status=1).stdout)
    assert_inert(site.run("assess", HOSTILE, "--format=html", status=1).stdout)
    assert site.query("assess", HOSTILE, status=1)[0]["devices"][0]["names"] == [HOSTILE]
    assert_plain(site.run("data", "import", HOSTILE, status=2).stderr)

    quoted = HOSTILE.replace('"', '""')
    (site.work / "t.csv").write_text("brand,cwe\n" + "a,284\n" * 3 + f'"{quoted}",CWE-284\n')
    assert_plain(site.run("attack", "predict", "t.csv").stdout)


def test_hostile_file_section_import_and_feature_names_stay_text(desk, tmp_path):
    path = tmp_path / f"{HOSTILE}\udcff"
    path.write_bytes(pe.program({HOSTILE: [HOSTILE]}, [HOSTILE], section=b"<img\x1b[2J"))
    page = tmp_path / "page.html"
    for command in "scan", "why":
        done = desk.run("malware", command, path, "--html", page, status=None)
        assert_plain(done.stdout + done.stderr)
        assert_inert(page.read_text())
    assert desk.query("malware", "scan", path, status=1)[0]["path"].endswith("forged\ufffd")
    assert re.fullmatch(r"[\w.,+\n-]+", desk.run("malware", "features", path).stdout)

    name = '<img\x1b[2J"%s'
    model = pe.stumps((0, 0.5, -5, 5), width=1).replace(
        "objective", f"feature_names={name}\nobjective"
    )
    (tmp_path / "m").write_text(model)
    (tmp_path / "t.csv").write_text("f0,label\n1,1\n")
    why = "malware", "why", tmp_path / "t.csv", "--row=1", "--model", tmp_path / "m"
    assert_plain(desk.run(*why, "--html", page).stdout)
    assert_inert(page.read_text())
    program = desk.run("malware", "export-asp", "--model", tmp_path / "m").stdout
    assert_plain(program)
    assert subprocess.run(["clingo"], input=program.encode(), capture_output=True).stderr == b""
