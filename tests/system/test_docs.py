"""The manual is true: its commands run and print what it says, and its links lead somewhere."""

import re
import runpy
import shutil

import pytest

from rig import manual, terminal
from rig.manual import PAGES, Command, File
from rig.process import ROOT

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def make_home(page, home):
    for folder in ("examples", "proto"):
        shutil.copytree(ROOT / folder, home / folder)
    samples = ROOT / "tests/manual" / f"{page.stem.lower().replace('-', '_')}.py"
    if samples.exists():
        runpy.run_path(str(samples))["prepare"](home)


@each_page
def test_commands_run(page, tmp_path):
    steps = manual.read_steps(page)
    commands = [step for step in steps if isinstance(step, Command) and not step.hidden]
    running = sum(not command.excuse for command in commands)
    print(f"{page.name}: {running} commands run, {len(commands) - running} only checked")
    if not running:
        return
    if not terminal.is_available():
        pytest.skip("this machine allows no network namespace")
    home = tmp_path / "home"
    make_home(page, home)
    with terminal.Terminal(tmp_path, home) as reader:
        mark = 0  # where the output of the present block began
        for step in steps:
            if isinstance(step, File):
                (home / step.name).parent.mkdir(parents=True, exist_ok=True)
                (home / step.name).write_text(step.content)
                continue
            mark = len(reader.shell.out) if step.opens_block else mark
            if not step.excuse:
                reader.type(step.text)
                reader.expect(step.prints, mark)


@each_page
def test_every_subcommand_and_option_exists(page):
    """In the commands that cannot run here, and in those that the prose mentions."""
    steps = manual.read_steps(page)
    texts = [step.text for step in steps if isinstance(step, Command) and step.excuse]
    spans = re.findall(r"`([^`]+)`", manual.read_prose(page))
    texts += [span.replace("\n", " ") for span in spans]
    assert [misuse for text in texts for misuse in manual.find_misuses(text)] == []


@pytest.mark.parametrize(
    "text", ["ferrule grope add", "ferrule group ad x", "a | ferrule pub --topi x", "ferrule up -z"]
)
def test_a_misuse_is_noticed(text):
    assert len(list(manual.find_misuses(text))) == 1


@each_page
def test_links_resolve(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", manual.read_prose(page)):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        assert not anchor or anchor in manual.read_anchors(linked), target


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [
        page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme
    ] == []
