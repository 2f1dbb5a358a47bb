"""Each limit of `ferrule code`, just past it. Those of jobs, replies and downloads are in
test_jobs.py, test_code_backends.py and test_http.py."""

import pytest

from rig.limits import capped
from rig.models import model
from rig.web import WebServer

MIB = 1 << 20
SCAN, INDEX = ["scan", "a.c"], ["index", "in", "--out=known"]
ASK = [*SCAN, "--no-cache", "--model=ollama:m"]
DOUBLINGS = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(40))


def function(body):
    return f"void f(int n) {{ {body} }}\n"


# What the file `in` holds, or the size of one with nothing in it; arguments; status; words.
LIMITS = {
    "a source file": (32 * MIB + 1, [*SCAN, "in", "--strict"], 1, "over 32 MiB"),
    "rules": (32 * MIB + 1, [*SCAN, "--rules=in"], 2, "over 32 MiB"),
    "a baseline": (256 * MIB + 1, [*SCAN, "--baseline=in"], 2, "over 256 MiB"),
    "a build's commands": (256 * MIB + 1, [*SCAN, "--compile-commands=in"], 2, "over 256 MiB"),
    "an endless baseline": ("", [*SCAN, "--baseline=/dev/zero"], 2, "not a regular file"),
    "nested JSON": ("[" * 100_000, [*SCAN, "--baseline=in"], 2, "not a scan's"),
    "blocks": (function("{" * 601 + "}" * 601), [*SCAN, "in"], 0, "undetermined: code nested"),
    "brackets": (
        function("n = " + "(" * 50_000 + "1" + ")" * 50_000 + ";"),
        [*SCAN, "in"],
        0,
        "undetermined: code nested",
    ),
    "macros that double": (
        "#define M0 ;\n" + DOUBLINGS + function("M40"),
        [*SCAN, "in"],
        0,
        "undetermined: macros that expand",
    ),
    "a long macro, used often": (
        f'#define S "{"s" * 100_000}"\n' + function("g(S);" * 20_000),
        [*SCAN, "in"],
        0,
        "undetermined: macros that expand",
    ),
    "an initialiser": ("int a[] = {" + "1," * 8192 + "};", [*SCAN, "in"], 0, "skipped: the values"),
    "tokens": (";" * 4_000_001, [*SCAN, "in", "--strict"], 1, "4,000,000 tokens"),
    "an argument's position": ("f: frees(33)", [*SCAN, "--rules=in"], 2, "position"),
    "threads": ("", [*SCAN, "-j257"], 2, "1 to 256"),
    "a line of data": ('{"code":"' + "x" * 16 * MIB, INDEX, 2, "over 16 MiB"),
    "a row of data": ('code,vul\n"' + "x" * 16 * MIB, INDEX, 2, "over 16 MiB"),
    "columns": ("code," * 4097 + "\nf,1\n", INDEX, 2, "4,096 columns"),
    "endless data": ("", ["index", "/dev/zero", "--out=known"], 2, "not text"),
    "an index": (2047 * MIB + 1, [*SCAN, "--index=in"], 2, "over 2047 MiB"),
    "voters": ("", [*ASK, *["--model=ollama:m"] * 16], 2, "at most 16"),
    "classes": ("", [*ASK, "--strategy=cwe", "--cwe=" + ",".join("1" * 65)], 2, "up to 64"),
    "examples": ("", [*ASK, "--examples=17"], 2, "0 to 16"),
    "requests at a time": ("", [*ASK, "--concurrency=257"], 2, "1 to 256"),
    "retries": ("", [*ASK, "--retries=21"], 2, "0 to 20"),
    "slices": (
        function("g(n, 1234567890);\n" * 2000),
        ["scan", "in", "--no-cache", "--model=ollama:m,context=800"],
        3,
        "even in slices",
    ),
    "a template": ("x" * (256 * 1024 + 1), [*ASK, "--templates=."], 2, "limit"),
    "a template's sections": ("{{#code}}" * 17, [*ASK, "--templates=."], 2, "16 deep"),
}


@pytest.mark.parametrize("name", LIMITS)
def test_just_past(tmp_path, name):
    content, arguments, status, words = LIMITS[name]
    (tmp_path / "a.c").write_text(function(""))
    with (tmp_path / ("evidence.txt" if "template" in name else "in")).open("w") as file:
        (file.truncate if isinstance(content, int) else file.write)(content)
    with WebServer(model(lambda _: "NO")) as server:
        endpoint = [f"--endpoint={server.url}"] * any("--model" in word for word in arguments)
        done = capped("ferrule-code", *arguments, *endpoint, cwd=tmp_path)
    assert words in done.stdout + done.stderr
    assert (done.returncode, server.requests) == (status, [])


@pytest.mark.slow
def test_an_array_of_data(tmp_path):
    (tmp_path / "in").write_text("[" + " " * 256 * MIB)
    done = capped("ferrule-code", *INDEX, cwd=tmp_path, megabytes=1024)
    assert "over 256 MiB" in done.stderr


@pytest.mark.slow
def test_a_remote_scan(site):
    for number in range(9):
        (site.work / f"{number}.c").write_text(" " * 30 * MIB)
    done = capped("ferrule-code", "scan", site.work, "--remote", env=site.env, megabytes=1024)
    assert (done.returncode, "at most 256 MB" in done.stderr) == (2, True)
