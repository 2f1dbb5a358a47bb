"""Reads a page of the manual: its commands, what it says they print, and its links.
CONTRIBUTING.md has the convention."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from rig.process import ROOT, find_program

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
PIECE = re.compile(
    r"^```(?P<language>\w*)\n(?P<body>.*?)^```$|^<!-- (?P<mark>.*?) -->$", re.M | re.S
)
NOT_RUN = re.compile(r"not run(?: `(?P<part>[^`]+)`)?: (?P<reason>\S.*)", re.S)


@dataclass
class Command:
    text: str
    hidden: bool = False
    opens_block: bool = False
    excuse: str = ""  # why it is not run
    prints: list[str] = field(default_factory=list)


@dataclass
class File:
    name: str
    content: str


def is_whole(text: str) -> bool:
    if text.endswith("\\\n"):
        return False
    if not re.search(r"^\s*(for|while|until|if) |<<|(\||&&)$", text, re.M):
        return True
    return not subprocess.run(["bash", "-n"], input=text, capture_output=True, text=True).stderr


def split_commands(body: str) -> Iterator[Command]:
    text = ""
    for line in body.splitlines(keepends=True):
        text += line if text or line.strip()[:1] not in ("", "#") else ""
        if text and is_whole(text):
            yield Command(text.strip())
            text = ""
    assert not text, f"this command does not end: {text}"


def excuse(commands: list[Command], mark: str) -> None:
    found = NOT_RUN.fullmatch(mark)
    assert found, f"<!-- {mark} --> means nothing before a block of commands"
    named = [command for command in commands if (found["part"] or "") in command.text]
    assert named, f"<!-- {mark} --> names no command of its block"
    for command in named:
        command.excuse = found["reason"]


def read_steps(page: Path) -> list[Command | File]:
    text = page.read_text()
    steps: list[Command | File] = []
    marks: list[str] = []
    block: list[Command] = []
    end = 0
    for piece in PIECE.finditer(text):
        block = [] if text[end : piece.start()].strip() else block
        end, language, body, mark = piece.end(), *piece.group("language", "body", "mark")
        if mark and mark.startswith("run:"):
            steps += [Command(c.text, hidden=True) for c in split_commands(f"{mark[4:]}\n")]
        elif mark:
            marks.append(mark)
        elif language == "sh":
            block = list(split_commands(body))
            block[0].opens_block = True
            while marks:
                excuse(block, marks.pop())
            steps += block
        elif marks:
            assert marks[-1].startswith("file: "), f"<!-- {marks[-1]} --> needs a block of sh"
            steps.append(File(marks.pop().removeprefix("file: "), body))
        elif language == "text" and block:
            block[-1].prints = [line for line in body.splitlines() if line.strip()]
        else:
            stray = re.search(r"^(\$ .*|ferrule [a-z].*)", body, re.M)
            assert not stray, f"put this command in a block of sh: {stray[0]}"
    return steps


def read_prose(page: Path) -> str:
    return PIECE.sub("", page.read_text())


def read_anchors(page: Path) -> set[str]:
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@cache
def read_help(*words: str) -> str:
    argv = [find_program("ferrule"), *words, "--help"]
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


def list_subcommands(*words: str) -> list[str]:
    text = read_help(*words)
    if re.match(r"Usage: .* COMMAND", text):
        return re.findall(r"^  ([a-z-]+)  ", text, re.M)
    others = re.search(r"^See also: ferrule \w+ ([a-z|-]+) --help$", text, re.M)
    return others[1].split("|") if others else []


def find_misuses(text: str) -> Iterator[str]:
    """The subcommands and options of `ferrule`, in a command line, that its help does not list."""
    bare = re.sub(r"""'[^']*'|"[^"]*"|\s#\s.*""", " TEXT ", text.replace("\\\n", " "))
    for call in re.finditer(r"(?:^|[|&;(]|\bsudo -u \w+|=\S+)\s*ferrule +([^|&;<>)\n]*)", bare):
        words = [word.strip("[]") for word in call[1].split()]
        path: list[str] = []
        while words and words[0] in list_subcommands(*path):
            path.append(words.pop(0))
        text = read_help(*path)
        if not re.match(r"Usage: .* COMMAND", text):
            options = (word.partition("=")[0] for word in words if re.match(r"--?[a-zA-Z]", word))
            known = re.findall(r"(?:^  |(?<=^  -.), )(--?[\w-]+)", text, re.M)
            yield from (f"{call[0].strip()}: no {each}" for each in options if each not in known)
        elif words and re.fullmatch(r"[a-z-]+", words[0]) and not words[0].startswith("--"):
            yield f"{call[0].strip()}: no command {words[0]}"
