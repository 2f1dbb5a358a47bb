"""`ferrule code scan` and `graph`, as a firmware team runs them."""

import contextlib
import json
import os
import subprocess
import sys
from html.parser import HTMLParser
from urllib.parse import quote

import jsonschema
import pytest

from rig.deployment import SANITIZER_REPORT
from rig.process import BIN, SHARED_DATA, until

needs_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the public data is absent")

OVERFLOW = "void f(void)\n{\n    char b[4];\n    b[4] = 0;\n}\n"
INJECTION = """static void run(const char *command)
{
    system(command);
}

int main(int argc, char **argv)
{
    char command[64];
    snprintf(command, sizeof command, "ping %s", argv[1]);
    run(command);
}
"""


class Tree:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())

    def code(self, *arguments, status=None):
        argv = [BIN / "ferrule-code", *map(str, arguments)]
        done = subprocess.run(argv, cwd=self.folder, capture_output=True, check=False)
        assert not SANITIZER_REPORT.search(done.stderr.decode()), done.stderr
        assert done.returncode in ((0, 1) if status is None else (status,)), done.stderr
        return done.stdout.decode() if done.returncode < 2 else done.stderr.decode()

    def scan(self, *arguments, status=None):
        return json.loads(self.code("scan", *(arguments or ["."]), "--json", status=status))

    def open(self, *arguments):
        findings = self.scan(*arguments)["findings"]
        return [(f["path"], f["line"], f["cwe"]) for f in findings if f["status"] == "open"]

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=self.folder, check=True)


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path)


def test_a_finding_has_its_line_path_and_fix(tree):
    tree.write("ping.c", INJECTION)
    text = tree.code("scan", ".", status=1)
    assert text.startswith("ping.c:3: `command` holds input")
    assert "CWE-78, high confidence" in text
    assert "     3 | system(command);" in text
    assert "line 9: `argv[1]` brings in input" in text
    assert "line 10: `run(command)` is called" in text
    assert "fix: " in text


def test_input_is_followed_across_files_and_headers(tree):
    tree.write(
        "include/name.h", "#define NAME_SIZE 8\nstruct user { char name[NAME_SIZE]; int id; };\n"
    )
    tree.write(
        "src/user.c",
        '#include "name.h"\nvoid set(struct user *u, char *s) { strcpy(u->name, s); }\n',
    )
    tree.write("src/main.c", "int main(int n, char **v) { set(current_user(), v[1]); }\n")
    assert tree.open("src") == []
    assert tree.open("src", "-Iinclude") == tree.open(".") == [("src/user.c", 2, 787)]


def test_configurations_and_skipped_branches(tree):
    tree.write(
        "a.c",
        "void f(char *b) {\n#if defined(A)\nputs(b);\n#elif B\ngets(b);\n#else\n;\n#endif\n}\n",
    )
    assert [(s["first_line"], s["last_line"]) for s in tree.scan()["skipped"]] == [(5, 5)]
    assert tree.open(".", "-DB") == tree.open(".", "-D", "B=1") == [("a.c", 5, 242)]
    assert [s["reason"] for s in tree.scan(".", "-DA")["skipped"]] == [
        "the branch #elif B",
        "the branch #else",
    ]
    for how in (
        {"command": "cc -c '-DB=(1 + 1)' ../a.c"},
        {"arguments": ["cc", "-D", "B", "../a.c"]},
    ):
        entry = {"directory": str(tree.folder / "build"), "file": "../a.c", **how}
        tree.write("build/compile_commands.json", json.dumps([entry]))
        assert tree.open(".", "--compile-commands", "build/compile_commands.json") == [
            ("a.c", 5, 242)
        ]


def test_two_signatures_are_one_function(tree):
    tree.write(
        "a.c", "#ifdef A\nint f(long n) {\n#else\nint f(int n) {\n#endif\nchar b[4]; gets(b);\n}\n"
    )
    report = tree.scan()
    assert report["summary"]["functions"] == 1
    assert [f["line"] for f in report["findings"]] == [6]


def test_exclusions(tree):
    for name in "a.c", "vendor/b.c", "src/vendor/c.c", "src/d_test.c", ".cache/e.c":
        tree.write(name, OVERFLOW)
    assert tree.open(".", "--exclude", "vendor", "--exclude", "*_test.c") == [("a.c", 4, 787)]
    assert len(tree.open(".", "--exclude", "./src/vendor/")) == 3


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace(" ", "\u00a0").encode(),
        lambda text: text.replace("= 0;", "= 0; /* caf\xe9 \x1b[2J */").encode("latin-1"),
    ],
)
def test_files_as_people_save_them(tree, save):
    tree.write(os.fsdecode(b"caf\xe9 #1.c"), save(OVERFLOW))
    assert [finding[1:] for finding in tree.open()] == [(4, 787)]
    for form in "text", "sarif", "html":
        assert "\x1b" not in tree.code("scan", ".", "--format", form, status=1)


@pytest.mark.parametrize(
    ("call", "encoding", "size"),
    [
        ('strcpy(b, "Größe")', "latin-1", 6),
        ('strcpy(b, "Größe")', "utf-8", 8),
        ('strcpy(b, "Gr\\u00f6\\U000000dfe")', "ascii", 8),
        ('memset(b, 0, sizeof L"Größe")', "utf-8", 24),
    ],
)
def test_a_string_is_as_long_as_a_compiler_finds_it(tree, call, encoding, size):
    text = "".join(f"void f{n}(void) {{ char b[{n}]; {call}; }}\n" for n in (size, size - 1))
    tree.write("a.c", text.encode(encoding))
    assert tree.open() == [("a.c", 2, 787)]


def test_what_cannot_be_read_is_undetermined(tree):
    tree.write("wide.c", OVERFLOW.encode("utf-16"))
    tree.write("broken.c", "void f(void) { x = ) 1; }\n")
    tree.write("empty.c", "")
    reasons = {u["path"]: u["reason"] for u in tree.scan(status=0)["undetermined"]}
    assert "UTF-16" in reasons["wide.c"]
    assert "partly parsed" in reasons["broken.c"]
    assert "2 undetermined" in tree.code("scan", ".", "--strict", status=1)
    assert "nothing was scanned" in tree.code("scan", "wide.c", status=2)
    tree.write("include/wide.h", "#define SIZE 4\n".encode("utf-16"))
    tree.write("a.c", '#include "wide.h"\n')
    assert [u["path"] for u in tree.scan("a.c", "-Iinclude")["undetermined"]] == ["include/wide.h"]
    for option in "--rules", "--baseline", "--compile-commands":
        assert "UTF-16" in tree.code("scan", "a.c", option, "wide.c", status=2)


@pytest.mark.parametrize("name", ["Config.h", "..\\\\INC\\\\config.h", "inc\\config.h"])
def test_a_tree_from_windows(tree, name):
    tree.write("Inc/CONFIG.H", "#ifndef __cplusplus\n#define SIZE 4\n#endif\n")
    tree.write("Größe/MAIN.C", f'#include "{name}"\n' + OVERFLOW.replace("b[4];", "b[SIZE];"))
    tree.write("Größe/B.CXX", "#ifdef __cplusplus\n" + OVERFLOW + "#endif\n")
    assert tree.open() == [("Größe/B.CXX", 5, 787), ("Größe/MAIN.C", 5, 787)]


def test_an_include_cannot_bring_in_a_file_of_another_kind(tree):
    for name, findings in ("size.h", 1), ("id_rsa", 0):
        tree.write(name, "#define SIZE 4\n")
        tree.write("src/a.c", f'#include "../{name}"\n' + OVERFLOW.replace("b[4];", "b[SIZE];"))
        assert len(tree.open("src")) == findings


@pytest.mark.parametrize("flag", ["-include", "-imacros"])
def test_a_header_that_the_build_forces(tree, flag):
    tree.write("build/autoconf.h", "#define CONFIG_NET 1\n")
    tree.write("a.c", "#if CONFIG_NET\n" + OVERFLOW + "#endif\n")
    entry = {"directory": ".", "file": "../a.c", "command": f"cc {flag} autoconf.h ../a.c"}
    tree.write("build/commands.json", json.dumps([entry]))
    assert tree.open("a.c", "--compile-commands=build/commands.json") == [("a.c", 5, 787)]


def test_a_huge_initialiser_is_skipped_and_listed(tree):
    tree.write("font.c", "const char font[] = {\n" + "0x1f, " * 350_000 + "\n};\n" + OVERFLOW)
    report = tree.scan()
    assert [(s["first_line"], s["last_line"]) for s in report["skipped"]] == [(1, 3)]
    assert [f["line"] for f in report["findings"]] == [7]


@pytest.mark.parametrize(
    "making", [["--write-baseline", "base"], ["--format", "sarif", "-o", "base"]]
)
def test_a_baseline_survives_renames_and_shifts_but_not_copies(tree, making):
    tree.write("a.c", OVERFLOW)
    tree.write("base", "something longer " * 1000)
    tree.code("scan", ".", *making)
    (tree.folder / "a.c").unlink()
    tree.write("lib/b.c", "/* moved */\n\n" + OVERFLOW.replace("    b[4] = 0", "\tb[4]=0"))
    assert tree.scan(".", "--baseline", "base", status=0)["summary"]["baseline"] == 1
    tree.write("a.c", OVERFLOW)
    assert tree.open(".", "--baseline", "base") == [("lib/b.c", 6, 787)]


def test_suppressions_are_counted_and_kept_in_sarif(tree):
    lines = [
        "gets(b); // ferrule-ignore unbounded-input: the bench only",
        "/* ferrule-ignore CWE-242 */",
        "gets(b);",
        "gets(b); // ferrule-ignore memory-leak",
        'gets(b); puts("ferrule-ignore");',
    ]
    tree.write("a.c", "void f(char *b) {\n" + "\n".join(lines) + "\n}\n")
    assert tree.open() == [("a.c", 5, 242), ("a.c", 6, 242)]
    assert "; 2 suppressed" in tree.code("scan", ".")
    results = json.loads(tree.code("scan", ".", "--format", "sarif"))["runs"][0]["results"]
    assert results[0]["suppressions"] == [{"kind": "inSource", "justification": "the bench only"}]


def test_only_changed_files_are_reported(tree):
    for name in "old.c", "src/edited.c":
        tree.write(name, OVERFLOW)
    tree.git("init", "-q")
    tree.git("add", ".")
    tree.git("commit", "-qm", "first")
    assert tree.scan(".", "--changed", "HEAD", status=0)["summary"]["files"] == 0
    tree.write("src/edited.c", OVERFLOW + "\n")
    tree.write('néw "1".c', OVERFLOW)
    assert [f[0] for f in tree.open(".", "--changed", "HEAD")] == ['néw "1".c', "src/edited.c"]
    assert "git says" in tree.code("scan", ".", "--changed", "nowhere", status=2)


def test_a_change_is_followed_into_files_that_did_not_change(tree):
    callee, caller = INJECTION.removeprefix("static ").split("\n\n")
    tree.write("old.c", OVERFLOW + callee)
    tree.write("edited.c", "void pass(char *text) { }\n")
    tree.write("main.c", "void on(char *t) { pass(t); }\n" + caller.replace("run(", "on("))
    tree.write("size.h", "#define SIZE 8\n")
    tree.write("sized.c", '#include "size.h"\n' + OVERFLOW.replace("b[4];", "b[SIZE];"))
    tree.git("init", "-q")
    tree.git("add", ".")
    tree.git("commit", "-qm", "first")
    tree.write("edited.c", "void pass(char *text) { run(text); }\n")
    tree.write("size.h", "#define SIZE 4\n")
    tree.write("vendor/lib.c", OVERFLOW)
    tree.git("init", "-q", "vendor")
    expected = [("old.c", 8, 78), ("sized.c", 5, 787), ("vendor/lib.c", 4, 787)]
    assert tree.open(".", "--changed", "HEAD") == expected


def test_the_failing_threshold(tree):
    tree.write("a.c", "void f(void) { char *p = malloc(1); }\n")
    assert tree.scan(status=1)["findings"][0]["confidence"] == "medium"
    assert tree.scan(".", "--fail-on", "high", status=0)["findings"]
    assert tree.scan(".", "--fail-on", "never", status=0)["findings"]
    assert not tree.scan(".", "--confidence", "high", status=0)["findings"]


def test_a_rule_may_name_a_macro(tree):
    tree.write(
        "a.c", "#define RX() (*(volatile char *)64)\nvoid f(void) { char b[4];\nb[RX()] = 0; }\n"
    )
    tree.write("ours.rules", "RX: returns(0, 255) source(return)\n")
    assert tree.open() == []
    assert tree.open(".", "--rules", "ours.rules") == [("a.c", 3, 787)]


def test_no_report_repeats_a_credential(tree):
    tree.write("a.c", 'void f(void) { char password[4];\nstrcpy(password, "hunter2"); }\n')
    tree.write("b.c", "void g(int passcode, char *b) { if (passcode == 471100) gets(b); }\n")
    for form in "text", "json", "sarif", "html":
        report = tree.code("scan", ".", "--format", form, status=1)
        assert "hard-coded-credential" in report
        assert "hunter2" not in report
        assert "471100" not in report


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "cannot read missing"),
        (["empty"], "no C or C++ file"),
        ([".", "--format", "xml"], "--format"),
        ([".", "--rules", "a.c"], "a.c, line 1"),
        ([".", "--baseline", "a.c"], "--write-baseline"),
        (["--write-baseline", "a.c", "."], "would write over a.c"),
        ([".", "--write-baseline", "base", "--changed", "HEAD"], "leave out --changed"),
        ([".", "--compile-commands", "a.c"], "not a compilation database"),
        ([".", "-o", "missing/report"], "cannot write"),
    ],
)
def test_bad_usage(tree, arguments, message):
    tree.write("a.c", OVERFLOW)
    (tree.folder / "empty").mkdir()
    assert message in tree.code("scan", *arguments, status=2)


def test_source_stays_text_in_html(tree):
    tree.write("<i>.c", 'void f(char *b) { gets(b); puts("</pre><script>x</script>"); }\n')
    tags = set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(tree.code("scan", ".", "--format", "html"))
    assert "pre" in tags
    assert not tags & {"script", "i"}


def test_hostile_names_stay_text(tree):
    name = "=\"'%s|&<b>\n\x1b[2J\u202e{0}[a](b).c"
    tree.write(name, OVERFLOW.replace("void f", "void f\u00e9$").replace("0;", "0; // \x1b\u202e"))
    for arguments in ["scan"], ["scan", "--format=html"], ["graph"]:
        output = tree.code(*arguments, ".")
        assert not {"\x1b", "\u202e"} & set(output)
        assert "\n\\u001b" not in output
    assert "<b>\\" not in tree.code("scan", ".", "--format=html")
    assert [(f["path"], f["function"]) for f in tree.scan()["findings"]] == [(name, "f\u00e9$")]
    (result,) = json.loads(tree.code("scan", ".", "--format=sarif"))["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == quote(name)


def test_results_do_not_depend_on_threads(tree):
    for number in range(12):
        tree.write(f"{number}/a.c", INJECTION + OVERFLOW)
    assert tree.scan(".", "-j1") == tree.scan(".", "-j8")


def test_the_graph_as_json_and_dot(tree):
    tree.write("ping.c", INJECTION + "int g(int n) { if (n) n++; return n; }\n")
    graphs = [json.loads(line) for line in tree.code("graph", "ping.c", "--json").splitlines()]
    assert [graph["function"] for graph in graphs] == ["run", "main", "g"]
    kinds = {edge["kind"] for graph in graphs for edge in graph["edges"]}
    assert kinds == {"AST", "CFG", "DDG", "CDG", "CALL"}
    dot = tree.code("graph", "ping.c", "--function", "main")
    assert dot.startswith('digraph "main" {')
    assert r"\"ping %s\"" in dot
    assert "no function nothing" in tree.code("graph", ".", "--function", "nothing", status=2)


def test_a_remote_scan_gives_the_local_report(tree, plant):
    tree.write("include/size.h", "#define SIZE 4\n")
    tree.write(
        "src/a.c",
        '#include "size.h"\n#ifdef A\n' + OVERFLOW.replace("b[4];", "b[SIZE];") + "#endif\n",
    )
    tree.write("src/ping.c", INJECTION.replace("system", "shell") + "/*" + "x" * 600_000 + "*/\n")
    tree.write("ours.rules", "shell: sink(command, 1)\n")
    arguments = ["src", "-DA", "-Iinclude", "--rules", "ours.rules"]
    remote = tree.scan(*arguments, "--remote", "--dir", plant.folder, status=1)
    assert len(remote["findings"]) == 2
    assert remote == tree.scan(*arguments)

    def stored():
        for path in plant.folder.glob("**/FERRULE_*_VULND/msgs/*.blk"):
            with contextlib.suppress(FileNotFoundError):
                yield path.read_bytes()

    until(
        lambda: not any(b"x" * 100 in block for block in stored()), "the source to leave the disk"
    )
    assert any(b"shell(command);" in block for block in stored())  # the report's excerpt


@needs_data
def test_sarif_is_valid_and_fit_for_import(tree, tmp_path_factory):
    tree.write(
        "src/a b.c",
        INJECTION + "#if 0\nx\n#endif\nvoid g(char *b) { gets(b); // ferrule-ignore\n ) }\n",
    )
    elsewhere = Tree(tmp_path_factory.mktemp("elsewhere"))
    sarif = json.loads(elsewhere.code("scan", tree.folder, "--format", "sarif"))
    jsonschema.validate(
        sarif, json.loads((SHARED_DATA / "sarif/sarif-schema-2.1.0.json").read_text())
    )
    run = sarif["runs"][0]
    result = run["results"][0]
    rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
    assert "external/cwe/cwe-78" in rule["properties"]["tags"]
    assert rule["help"]["text"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "src/a%20b.c"
    assert result["partialFingerprints"]["primaryLocationLineHash"]
    assert result["codeFlows"]
    assert len(run["invocations"][0]["toolExecutionNotifications"]) == 2


@needs_data
def test_castle():
    scorer = SHARED_DATA.parent / "tools/score_castle.py"
    score = subprocess.check_output([sys.executable, scorer, "--command", BIN / "ferrule"])
    assert json.loads(score.splitlines()[-1])["score"] >= 340
