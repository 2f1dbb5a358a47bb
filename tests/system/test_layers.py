"""Dependencies point from services to common/, and never between services. The `ferrule` command
gathers the services' subcommands, so it alone may use them all."""

import re

from rig.process import ROOT


def owner(path):
    parts = path.relative_to(ROOT).parts
    return parts[1] if parts[0] == "services" else parts[0]


def is_allowed(user, used):
    return used in (user, "common") or user == "cli"


def find(pattern):
    return [path for top in ("common", "services") for path in (ROOT / top).rglob(pattern)]


def test_includes_point_only_to_common():
    includes = [
        (path, (ROOT / name if (ROOT / name).exists() else path.parent / name).resolve())
        for path in find("*.[ch]")
        for name in re.findall(r'^#include ["<](.+)[">]', path.read_text(), re.M)
    ]
    own = [(path, header) for path, header in includes if header.is_relative_to(ROOT)]
    assert len(own) > 1000
    assert [pair for pair in own if not is_allowed(*map(owner, pair))] == []


def test_links_point_only_to_common():
    call = re.compile(r"\b(ferrule_library|ferrule_program|add_library|target_link_\w+)\(([^)]*)\)")
    calls = [
        (owner(path), function, *arguments.split())
        for path in find("CMakeLists.txt")
        for function, arguments in call.findall(path.read_text())
    ]
    owners = {name: user for user, function, name, *_ in calls if function.endswith("_library")}
    links = [
        (user, name, word) for user, _, name, *words in calls for word in words if word in owners
    ]
    assert len(links) > 50
    assert [link for link in links if not is_allowed(link[0], owners[link[2]])] == []
