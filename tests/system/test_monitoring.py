"""Prometheus's rules, and Grafana's dashboards against a real Prometheus."""

import enum
import json
import re
import subprocess
import types
import typing
import urllib.parse
import urllib.request

import pytest
import yaml
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.prometheus import Dataquery

from rig.deployment import HTTP_OFFSETS
from rig.process import ROOT, is_listening, until

PROMETHEUS = ROOT / "deploy/prometheus"
DASHBOARDS = {
    path.stem: json.loads(path.read_text()) for path in ROOT.glob("deploy/grafana/*.json")
}
RULES = yaml.safe_load((PROMETHEUS / "rules.yml").read_text())["groups"][0]["rules"]


def promtool(*argv, stdin=""):
    done = subprocess.run(["promtool", *argv], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_rule_is_tested_and_says_what_to_do():
    cases = ROOT / "tests/system/prometheus_rules.yml"
    promtool("check", "config", PROMETHEUS / "prometheus.yml")
    promtool("test", "rules", cases)
    for rule in RULES:
        assert rule["annotations"].keys() == {"summary", "action"}
        assert f'alertname="{rule["alert"]}"' in cases.read_text()


def conforms(value, expected):
    """Whether JSON fits a type of Grafana's SDK: no unknown field, wrong type or wrong choice."""
    origin, parts = typing.get_origin(expected), typing.get_args(expected)
    if origin in (typing.Union, types.UnionType):
        return any(conforms(value, part) for part in parts)
    if origin is typing.Literal:
        return value in parts
    if origin is list:
        return isinstance(value, list) and all(conforms(item, parts[0]) for item in value)
    if expected in (str, bool, int, float, type(None), object):
        return isinstance(value, (int, float) if expected is float else expected)
    if issubclass(expected, enum.Enum):
        return value in [choice.value for choice in expected]
    expected = Dataquery if expected.__name__ == "Dataquery" else expected
    fields = typing.get_type_hints(expected)
    fields = {name.removesuffix("_val").replace("_", ""): kind for name, kind in fields.items()}
    return isinstance(value, dict) and all(
        key.lower() in fields and conforms(part, fields[key.lower()]) for key, part in value.items()
    )


@pytest.mark.parametrize("name", ["overview", "keys", "telemetry", "threats", "scans"])
def test_a_dashboard_fits_grafanas_own_models(name):
    register_default_plugins()
    board = DASHBOARDS[name]
    assert len(models.Dashboard.from_json(board).panels) == len(board["panels"])
    assert conforms(board, models.Dashboard)
    for right, wrong in [('"gridPos"', '"gridPot"'), ('"absolute"', '"exact"'), ('"expr"', '"ex"')]:
        assert not conforms(json.loads(json.dumps(board).replace(right, wrong)), models.Dashboard)


def test_every_query_returns_data_under_load(site):
    plant = site.up(env={"FERRULE_ANOMALYD_TRAFFIC_ENABLED": "true"})
    port, config = plant.ports.take(), yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
    for job in config["scrape_configs"]:
        (targets,) = job["static_configs"]
        offset = HTTP_OFFSETS[job["job_name"]]
        assert targets["targets"] == [f"127.0.0.1:{11883 + offset}"]
        targets["targets"] = [f"127.0.0.1:{plant.port + offset}"]
    config |= {"global": {"scrape_interval": "1s"}, "rule_files": [str(PROMETHEUS / "rules.yml")]}
    (plant.work / "prometheus.yml").write_text(json.dumps(config))
    listen = f"--web.listen-address=127.0.0.1:{port}"
    plant.spawn("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", listen)

    def ask(query):
        query = query.replace("$__rate_interval", "5m").replace("$__range", "1h")
        url = f"http://127.0.0.1:{port}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
        try:
            with urllib.request.urlopen(url) as answer:
                found = json.load(answer)["data"]["result"]
        except OSError:
            return []
        return [float(each["value"][1]) for each in found if each["value"][1] != "NaN"]

    until(lambda: is_listening(port) and ask("sum(up)") == [len(HTTP_OFFSETS)], "the first scrape")
    plant.group("line1", "--monitor")
    oven = plant.member("oven", "line1", "p")
    scenario = plant.work / "load.csv"
    scenario.write_text(f"topic,count,interval,identity\nline1/oven{{n}},5,50ms,{oven}\n")
    plant.run("sim", "run", scenario, "--seconds", 3)
    (plant.work / "main.c").write_text("int main(void) { return 0; }\n")
    plant.run("code", "scan", "main.c", "--remote")
    plant.run("malware", "scan", "main.c", "--remote", status=None)

    panels = [panel for board in DASHBOARDS.values() for panel in board["panels"]]
    for target in (target for panel in panels for target in panel["targets"]):
        until(lambda target=target: ask(target["expr"]), target["expr"])
    names = set(re.findall(r"ferrule_\w+", " ".join(rule["expr"] for rule in RULES)))
    for name in names - {"ferrule_spool_dropped_total"}:  # only adaptors and cascades have that
        assert ask(name), f"no service has the metric {name}"
    for offset in HTTP_OFFSETS.values():
        with urllib.request.urlopen(f"http://127.0.0.1:{plant.port + offset}/metrics") as answer:
            promtool("check", "metrics", stdin=answer.read().decode())
