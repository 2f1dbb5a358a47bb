"""Ferrule as it is installed. The slow tests need root, buildah and mmdebstrap; they build all of
Ferrule from the last commit, on a minimal Debian 12 that has no ../shared."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from rig.process import ROOT

EXAMPLE = re.search(r"```c\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL)[1]
SERVICES = ["keyd", "smqtt-bridge", "coap-edge", "anomalyd", "vulnd", "malxd"]
CONSUMER = """cmake_minimum_required(VERSION 3.25)
project(sensor C)
find_package(ferrule 0.1 REQUIRED)
add_executable(sensor sensor.c)
target_link_libraries(sensor ferrule::ferrule)
"""


def shell(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def test_an_installed_library_builds_a_program_that_publishes(plant):
    prefix, work = plant.work / "prefix", plant.work
    shell("cmake", "--install", ROOT / "build", "--prefix", prefix, "--strip")
    (work / "sensor.c").write_text(EXAMPLE)
    (work / "CMakeLists.txt").write_text(CONSUMER)
    found = {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig", "LD_LIBRARY_PATH": f"{prefix}/lib"}
    options = {"cwd": work, "env": {**os.environ, **found}}
    shell("sh", "-c", "cc sensor.c $(pkg-config --cflags --libs ferrule)", **options)
    shell("cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}", **options)
    shell("cmake", "--build", "out", **options)
    plant.group("line1")
    plant.member("sensor", "line1", "p")
    reader = plant.sub(plant.member("scada", "line1", "s"), "line1/#", "-C", 2)
    shell("./a.out", **options)
    shell("out/sensor", **options)
    assert (reader.wait(), reader.lines) == (0, ["21.5", "21.5"])

    installed = {path.name for path in (prefix / "lib/ferrule").iterdir()}
    assert installed >= {*SERVICES, *(path.name for path in ROOT.glob("build/bin/ferrule*"))}
    page = shell("zcat", prefix / "share/man/man1/ferrule-alerts.1.gz")
    assert "FERRULE ALERTS FORWARD" in page
    assert r"\-\-alertmanager" in page
    bill = json.loads((prefix / "share/doc/ferrule/ferrule.cdx.json").read_text())
    assert {"libsodium23", "libssl3", "tree-sitter-c"} <= {c["name"] for c in bill["components"]}

    def complete(line):
        script = f"""source {prefix}/share/bash-completion/completions/ferrule
            COMP_WORDS=({line}) COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _ferrule {prefix}/bin/ferrule; echo "${{COMPREPLY[@]}}" """
        return shell("bash", "-c", script).split()

    assert complete("ferrule mal") == ["malware"]
    assert complete("ferrule member re") == ["revoke"]
    assert complete("ferrule group add line1 --mo") == ["--monitor"]


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    """Has the image `base`, which trusts what this machine trusts, and `built`."""
    work = tmp_path_factory.mktemp("images")
    storage = ["--root", work / "root", "--runroot", work / "run", "--storage-driver", "overlay"]

    def call(*argv):
        return shell("buildah", *storage, *argv, env={**os.environ, "BUILDAH_ISOLATION": "chroot"})

    shell(
        "mmdebstrap",
        "--variant=minbase",
        "--include=ca-certificates",
        "bookworm",
        work / "base.tar",
    )
    base = call("from", "scratch").strip()
    call("add", base, work / "base.tar", "/")
    bundle = "/usr/local/share/ca-certificates/host.crt"
    call("copy", base, os.environ.get("PIP_CERT", "/etc/ssl/certs/ca-certificates.crt"), bundle)
    call("config", "--env", f"PIP_CERT={bundle}", base)
    call("commit", base, "base")
    shell("git", "clone", f"file://{ROOT}", work / "clone")
    call.build = lambda target: call(
        "build",
        "--layers",
        "--build-arg=BASE=localhost/base",
        "--target",
        target,
        "-t",
        target,
        work / "clone",
    )
    call.build("build")
    yield call
    call("rm", "--all")
    shutil.rmtree(work, ignore_errors=True)


@pytest.mark.slow
def test_every_image_builds_and_runs_as_an_ordinary_user(buildah):
    for target in re.findall(r"FROM unprivileged AS (\S+)", (ROOT / "Dockerfile").read_text()):
        buildah.build(target)
        config = json.loads(buildah("inspect", "--type=image", target))["OCIv1"]["config"]
        container = buildah("from", target).strip()
        files = [
            path for path in Path(buildah("mount", container).strip()).rglob("*") if path.is_file()
        ]
        print(f"{target}: {sum(path.stat().st_size for path in files) / 1e6:.0f} MB")
        assert config["User"] == "65532:65532"
        assert not [path for path in files if path.name in ("sh", "bash")]
        asked = {"nats": "--version", "mosquitto": None}.get(target, "--help")
        assert not asked or buildah("run", container, *config["Entrypoint"], asked)
        if target == "all":  # which also runs Mosquitto
            assert "ALERT" in buildah("run", container, "ferrule", "demo")
            buildah("run", container, "ferrule", "init", "--kubernetes")
            assert (
                Path(buildah("mount", container).strip(), "var/lib/ferrule/secrets.yaml")
                .stat()
                .st_uid
                == 65532
            )


AS_A_USER = f"""set -e
cd; ferrule demo
ferrule up >up.log & until grep -q ready up.log; do kill -0 $!; sleep 1; done
ferrule group add line1 --topics 'line1/#'
ferrule member add sensor --out sensor.identity
ferrule member allow sensor line1 --publish --subscribe
ferrule sub --as sensor.identity -t 'line1/#' -C 1 -W 60 >got 2>sub.log & reader=$!
until grep -q subscribed sub.log; do kill -0 $reader; sleep 1; done
cat >sensor.c <<'END'
{EXAMPLE}END
cc sensor.c $(pkg-config --cflags --libs ferrule) && ./a.out
wait $reader; echo "got $(cat got)"; kill %1; wait
"""


@pytest.mark.slow
@pytest.mark.parametrize("way", ["deb", "clone"])
def test_an_installation_works_with_the_source_gone(buildah, way):
    target = builder = buildah("from", "build").strip()
    if way == "deb":
        buildah("run", builder, "sh", "-c", "apt-get install -y -qq file && cd build && cpack")
        (package,) = Path(buildah("mount", builder).strip()).glob("source/build/*.deb")
        print(f"{package.name}: {package.stat().st_size / 1e6:.1f} MB")
        target = buildah("from", "base").strip()
        buildah("copy", target, package, "/tmp/ferrule.deb")
        install = "apt-get update -qq && apt-get install -y -qq --no-install-recommends "
        install += "/tmp/ferrule.deb gcc libc6-dev pkg-config"
    else:
        install = "cmake --install build && ldconfig && rm -r /source"
    buildah("run", target, "sh", "-c", f"{install} && cd / && useradd -m engineer")
    said = buildah(
        "run",
        "--workingdir=/",
        "--user=engineer",
        "--env=HOME=/home/engineer",
        target,
        "bash",
        "-c",
        AS_A_USER,
    )
    assert "got 21.5" in said
