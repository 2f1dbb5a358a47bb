"""Every strategy against real servers and a very small model. This shows that the plumbing works,
and says nothing of accuracy. It needs `ollama` and `llama-server` on the PATH, and in
$FERRULE_TEST_MODEL the folder of HuggingFaceTB/SmolLM2-135M-Instruct."""

import json
import os
import shutil

import pytest

from rig.deployment import Deployment
from rig.process import Ports, is_listening, until

WEIGHTS = os.environ.get("FERRULE_TEST_MODEL")
READY = WEIGHTS and shutil.which("ollama") and shutil.which("llama-server")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not READY, reason="no real model server here")]

CODE = "void put(char *to, int at)\n{\n    to[at] = 0;\n}\n"
STEPS = {
    "basic": (["--reasoning=explicit"], ["detect"]),
    "cwe": (["--cwe=787"], ["cwe"]),
    "fix": ([], ["detect", "fix", "recheck"]),
    "grades": ([], ["grade"]),
    "court": (
        ["--rebuttal"],
        ["prosecute", "defend", "rebut-defence", "rebut-prosecution", "judge"],
    ),
}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """Ollama converts the weights, and llama.cpp serves the file that it made."""
    ports = Ports()
    with Deployment(tmp_path_factory.mktemp("models")) as site:
        first, second = ports.take(), ports.take()
        env = {"HOME": str(site.work), "OLLAMA_HOST": f"127.0.0.1:{first}", "OLLAMA_NO_CLOUD": "1"}
        env["OLLAMA_MODELS"] = str(site.work / "models")
        site.spawn("ollama", "serve", env=env)
        until(lambda: is_listening(first))
        shutil.copytree(WEIGHTS, site.work / "weights")
        (site.work / "Modelfile").write_text("FROM ./weights\nPARAMETER num_thread 1\n")
        assert site.spawn("ollama", "create", "small", env=env).wait() == 0
        (manifest,) = site.work.glob("models/manifests/**/latest")
        layers = json.loads(manifest.read_text())["layers"]
        digest = next(layer["digest"] for layer in layers if layer["mediaType"].endswith(".model"))
        file = site.work / "models/blobs" / digest.replace(":", "-")
        limits = ["-t", 1, "-c", 1024, "--parallel", 1]
        site.spawn("llama-server", "-m", file, "--host", "127.0.0.1", "--port", second, *limits)
        until(lambda: is_listening(second))
        yield {
            "ollama": f"ollama:small,url=http://127.0.0.1:{first}",
            "llama.cpp": f"openai:small,url=http://127.0.0.1:{second}/v1",
        }
    ports.release()


def scan(site, named, *options, code=CODE):
    (site.work / "a.c").write_text(code)
    options = [
        "--model",
        named,
        "--no-cache",
        "--log=log",
        "--concurrency=1",
        "--retries=6",
        *options,
    ]
    result = json.loads(
        site.run("code", "scan", "a.c", "--format=json", *options, status=None).stdout
    )
    return result, [json.loads(line) for line in (site.work / "log").read_text().splitlines()]


@pytest.mark.parametrize("strategy", STEPS)
@pytest.mark.parametrize("server", ["ollama", "llama.cpp"])
def test_each_strategy_reaches_a_verdict(site, servers, server, strategy):
    options, steps = STEPS[strategy]
    named = servers[server] + ",context=1024,reply=128"
    result, log = scan(site, named, "--strategy", strategy, *options)
    assert result["undetermined"] == []
    answered = [entry for entry in log if "problem" not in entry]
    assert all(entry["tokens"] > 0 for entry in answered)
    if strategy == "fix" and not json.loads(answered[0]["reply"])["vulnerable"]:
        steps = steps[:1]
    assert sorted(entry["step"] for entry in answered) == sorted(steps)


def test_a_real_overflow_is_recognised(site, servers):
    code = f'void f(void)\n{{\n    puts("{"1 " * 700}");\n}}\n'
    result, log = scan(site, servers["llama.cpp"] + ",context=2600,reply=64", code=code)
    assert "true size with context=" in log[-1]["problem"]
    assert len(result["undetermined"]) == 1


def test_a_missing_model_is_named(site, servers):
    result, _ = scan(site, servers["ollama"].replace("small", "absent"))
    assert "check the model's name" in result["undetermined"][0]["reason"]


def test_a_real_embedder_makes_an_index(site, servers):
    (site.work / "data.jsonl").write_text(json.dumps({"code": CODE, "vulnerable": 1}))
    options = ["--embedder", servers["ollama"], "--no-cache", "--out=known"]
    assert site.query("code", "index", "data.jsonl", *options)[0]["embedder"] == "ollama:small"
