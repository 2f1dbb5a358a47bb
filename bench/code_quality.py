"""How well vulnerable functions are told from their fixed versions, beside flawfinder and cppcheck;
and how many unpatched copies of known functions are found. It needs the public data."""

import csv
import io
import itertools
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from harness import Figures, conclude, drive, options, say
from rig.process import BIN, SHARED_DATA, Argument

DATA_SETS = {
    "SVEN": "sven",
    "PrimeVul": "primevul/primevul_test_paired_rebuilt.jsonl",
    "LinuxVul": "linuxvul/test",
}
KEYWORD = re.compile(
    "auto|bool|break|case|char|const|continue|default|do|double|else|enum|extern|float|for|goto|if|"
    "inline|int|long|register|return|short|signed|sizeof|static|struct|switch|typedef|union|"
    "unsigned|void|volatile|while|define|elif|endif|ifdef|ifndef|undef"
)
TOKEN = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|;\n""", re.S)


def output(*argv: Argument) -> str:
    done = subprocess.run(list(map(str, argv)), stdout=subprocess.PIPE, text=True, errors="replace")
    return done.stdout


def flawfinder(folder: Path) -> Iterable[str]:
    """Any hit at its default level."""
    report = output("flawfinder", "--csv", folder)
    return (row["File"] for row in csv.DictReader(io.StringIO(report)))


def cppcheck(folder: Path) -> Iterable[str]:
    """Any error or warning that has a CWE, which leaves out its complaints about syntax."""
    report = folder.with_suffix(".txt")
    flags = ["--quiet", "--enable=warning", "--max-configs=1", "--template={cwe} {file}"]
    output("cppcheck", *flags, f"--output-file={report}", folder)
    return re.findall(r"^[1-9]\d* (.*\.c)$", report.read_text(), re.M)


def compare(name: str, work: Path) -> Figures:
    data, folder = SHARED_DATA / DATA_SETS[name], work / name
    drive("ferrule", "code", "eval", data, "--export", folder, "--json")
    compared, took = [], {}
    for peer in (flawfinder, cppcheck):
        began = time.perf_counter()
        (work / peer.__name__).write_text("\n".join(set(peer(folder))))
        took[peer.__name__] = time.perf_counter() - began
        compared.append(f"--compare={work / peer.__name__}")
    began = time.perf_counter()
    result = drive("ferrule", "code", "eval", data, *compared, "--json")
    result["seconds"] = took | {"static": time.perf_counter() - began}
    say(f"{name}: {result['pairs']} pairs, {result['parsed']:.1%} parsed cleanly")
    for tool, score in result["detectors"].items():
        say(
            f"  {tool:10}  MCC {score['mcc']:6.3f}  pairs right {score['pair_accuracy']:5.1%}"
            f"  reversed {score['pairs']['reversed'] / result['pairs']:5.1%}"
            f"  recall {score['recall']:5.1%}  undetermined {score['undetermined']}"
        )
    return result


def renamed(code: str) -> str:
    """Every name gets a prefix."""
    return TOKEN.sub(
        lambda t: f"v_{t[0]}" if t[0].isidentifier() and not KEYWORD.fullmatch(t[0]) else t[0], code
    )


def edited(code: str) -> str:
    """A call is added after every tenth statement."""
    count = itertools.count(1)
    return TOKEN.sub(
        lambda t: ";\ntrace(42);\n" if t[0] == ";\n" and next(count) % 10 == 5 else t[0], code
    )


def flagged_copies(work: Path, functions: list[tuple[str, str]]) -> int:
    """How many of the functions are reported as lacking the fix for their advisory."""
    folder = Path(tempfile.mkdtemp(dir=work))
    for number, (code, _) in enumerate(functions):
        (folder / f"{number}.c").write_text(code)
    report = output(
        BIN / "ferrule", "code", "scan", folder, "--index", work / "index", "--format=json"
    )
    copies = (f for f in json.loads(report)["findings"] if f["rule"].startswith("unpatched-copy"))
    return len(
        {f["path"] for f in copies if functions[int(Path(f["path"]).stem)][1] in f["message"]}
    )


def find_copies(work: Path) -> Figures:
    drive(
        "ferrule",
        "code",
        "index",
        SHARED_DATA / "linuxvul/train",
        SHARED_DATA / "linuxvul/test",
        "--out",
        work / "index",
        "--json",
    )
    files = sorted((SHARED_DATA / "linuxvul/test").iterdir())
    pairs = [pair for file in files for pair in json.loads(file.read_text())]
    changes: dict[str, Callable[[str], str]] = {
        "verbatim": str,
        "edited": edited,
        "renamed": renamed,
    }
    figures: Figures = {"pairs": len(pairs)}
    for name, change in changes.items():
        before, after = (
            flagged_copies(work, [(change(pair[version]), f"({pair['cve_id']})") for pair in pairs])
            for version in ("code_before_change", "code_after_change")
        )
        figures[name] = {"vulnerable_flagged": before, "fixed_flagged": after}
        say(f"{name} copies of {len(pairs)} pairs: {before} vulnerable and {after} fixed flagged")
    lines = (SHARED_DATA / "devign/test.jsonl").read_text().splitlines()
    figures["unrelated_flagged"] = flagged_copies(
        work, [(json.loads(line)["func"], "") for line in lines]
    )
    say(f"{len(lines)} unrelated functions: {figures['unrelated_flagged']} flagged")
    return figures


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--only", choices=DATA_SETS, action="append", help="this data set alone")
    arguments = parser.parse_args()
    if not (SHARED_DATA.exists() and shutil.which("flawfinder") and shutil.which("cppcheck")):
        sys.exit(f"this needs the public data in {SHARED_DATA}, and flawfinder and cppcheck")
    with tempfile.TemporaryDirectory() as work:
        sets = {name: compare(name, Path(work)) for name in arguments.only or DATA_SETS}
        copies = {} if arguments.only else {"copies": find_copies(Path(work))}
    count = sum(result["functions"] for result in sets.values())
    ours, peer = (
        count / sum(result["seconds"][tool] for result in sets.values())
        for tool in ("static", "cppcheck")
    )
    speed = {"ours": round(ours), "peer": round(peer), "speedup": round(ours / peer, 1)}
    names = {"peer_name": "cppcheck", "unit": "functions/s, on one thread"}
    conclude(speed | names | sets | copies, arguments.json)


if __name__ == "__main__":
    main()
