"""The Helm chart: on a real API server, and its pods with the real programs."""

import base64
import json
import os
import shutil
import signal
import sys
from contextlib import suppress

import pytest

from rig.chart import CHART, TOOLS, ControlPlane, helm, parse, render
from rig.pods import Node
from rig.process import until

pytestmark = pytest.mark.skipif(not TOOLS.exists(), reason="needs helm, which micromamba installs")

FORWARD = {"forwarder": {"destinations": {"soc": {"args": ["--syslog", "udp://10.99.0.1:5514"]}}}}


def find(manifests, kind, name):
    (found,) = [m for m in manifests if (m["kind"], m["metadata"]["name"]) == (kind, name)]
    return found


def containers(manifests):
    templates = [m["spec"].get("jobTemplate", m)["spec"] for m in manifests if "spec" in m]
    return [each["template"]["spec"]["containers"][0] for each in templates if "template" in each]


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"keyd": {"replicsa": 3}}, "replicsa"),
        ({"vulnnd": {"enabled": False}}, "vulnnd"),
        ({"anomalyd": {"config": {"max_serie": 5}}}, "max_serie"),
        ({"malxd": {"resources": {"limits": {"memroy": "1Gi"}}}}, "memroy"),
        ({"nats": {"image": {"digest": "latest"}}}, "digest"),
        ({"nats": {"enabled": False}}, "give bus.urls"),
        ({"mosquitto": {"enabled": False}}, "give broker.url"),
        ({"anomalyd": {"autoscaling": {"enabled": True}}}, "needs monitoring.prometheusUrl"),
    ],
)
def test_a_wrong_value_is_refused(values, complaint):
    with pytest.raises(ValueError, match=complaint):
        render(values)


def test_a_site_can_bring_its_own_servers_registry_and_scaler():
    digest, scaled = "sha256:" + "a" * 64, {"autoscaling": {"enabled": True}}
    manifests = render(
        {
            "image": {"registry": "images.plant.example"},
            "nats": {"enabled": False},
            "bus": {"urls": ["tls://bus.plant.example:4443"], "caSecret": "plant-ca"},
            "mosquitto": {"enabled": False},
            "broker": {"url": "mqtts://broker.plant.example"},
            "keyd": {"image": {"digest": digest}},
            "coapEdge": {"enabled": False},
            "anomalyd": scaled,
            "vulnd": scaled,
            "monitoring": {"prometheusUrl": "http://prometheus", "natsEndpoint": "bus:8222"},
        }
    )
    assert "Secret" not in {manifest["kind"] for manifest in manifests}
    images = {container["image"] for container in containers(manifests)}
    targets = ("smqtt-bridge", "anomalyd", "vulnd", "malxd", "cli")
    expected = {f"{target}:0.1.0" for target in targets} | {f"keyd@{digest}"}
    assert images == {f"images.plant.example/ferrule/{image}" for image in expected}
    assert "replicas" not in find(manifests, "Deployment", "ferrule-vulnd")["spec"]
    (trigger,) = find(manifests, "ScaledObject", "ferrule-vulnd")["spec"]["triggers"]
    assert trigger["metadata"]["stream"] == "FERRULE_JOBS_VULND"
    egress = find(manifests, "NetworkPolicy", "ferrule-smqtt-bridge-main")["spec"]["egress"]
    assert {port["port"] for rule in egress for port in rule["ports"]} == {53, 4443, 8883}


def test_init_keeps_its_keys_and_its_place(site):
    site.run("init", "--kubernetes")
    first = parse((site.folder / "secrets.yaml").read_text())
    site.run("init", "--kubernetes")
    again = parse((site.folder / "secrets.yaml").read_text())
    for name in ("ferrule-keyd", "ferrule-anomalyd", "ferrule-backup"):
        assert find(first, "Secret", name) == find(again, "Secret", name)
    holders = {secret["metadata"]["name"] for secret in again if "keyring.json" in secret["data"]}
    assert holders == {"ferrule-keyd", "ferrule-backup"}
    assert "for Kubernetes" in site.run("up", status=2).stderr
    assert "namespace ferrule" in site.run("init", "--kubernetes", "-n", "other", status=2).stderr


def test_it_installs_upgrades_and_rolls_back_under_restricted_pod_security(site):
    cluster = ControlPlane(site)
    cluster.kubectl("create", "namespace", "ferrule")
    cluster.kubectl("label", "namespace/ferrule", "pod-security.kubernetes.io/enforce=restricted")
    until(lambda: cluster.get("serviceaccounts"), "the namespace's account")
    with pytest.raises(ValueError, match="violates PodSecurity"):
        cluster.kubectl("run", "lax", "--image=none")
    site.run("init", "--kubernetes")
    cluster.apply(site.folder / "secrets.yaml")

    def await_pods(**expected):
        def admitted():
            pods = cluster.get("pods").values()
            found = [pod["metadata"]["labels"]["app.kubernetes.io/component"] for pod in pods]
            return all(found.count(name.replace("_", "-")) == n for name, n in expected.items())

        until(admitted, f"the pods {expected}")

    helm(
        "install",
        "ferrule",
        CHART,
        values=FORWARD | {"malxd": {"pullModel": True}},
        env=cluster.env,
    )
    await_pods(keyd=2, smqtt_bridge=1, coap_edge=1, anomalyd=2, vulnd=1, malxd=1, forwarder=1)
    await_pods(nats=3, mosquitto=1, backup=1)
    restore = (
        "template",
        "ferrule",
        CHART,
        "--set=backup.restore=a",
        "-s",
        "templates/restore.yaml",
    )
    cluster.kubectl("create", "-f", "-", stdin=helm(*restore))
    cluster.kubectl("create", "job", "now", "--from=cronjob/ferrule-backup")
    cluster.kubectl("create", "-f", "-", stdin=helm("get", "hooks", "ferrule", env=cluster.env))
    await_pods(backup=3, test=1)

    changed = {"keyd": {"replicas": 3}, "vulnd": {"replicas": 2}, "malxd": {"enabled": False}}
    helm("upgrade", "ferrule", CHART, values=FORWARD | changed, env=cluster.env)
    await_pods(keyd=3, vulnd=2, malxd=0)
    helm("rollback", "ferrule", 1, env=cluster.env)
    await_pods(keyd=2, vulnd=1, malxd=1)
    cluster.controllers.stop(signal.SIGKILL)
    cluster.server.stop(signal.SIGKILL)


def form_cluster(node):
    """About one new cluster in twenty never counts its third server, and is made again."""
    servers = [pod for pod in node.pods.values() if "nats" in pod.name]

    def is_whole(pod):
        report = node.run("curl", "--noproxy", "*", f"http://{pod.address}:8222/jsz").stdout
        return json.loads(report or "{}").get("meta_cluster", {}).get("cluster_size") == 3

    for seconds in (10, 20, 40, 80):
        for pod in servers:
            node.start(pod.name)
        with suppress(TimeoutError):
            until(lambda: all(map(is_whole, servers)), seconds=seconds)
            return
        for pod in servers:
            pod.process.stop(signal.SIGKILL)
            shutil.rmtree(node.volume(f"state-{pod.name}"))
    pytest.fail("the NATS servers did not form a cluster")


@pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")
def test_the_pods_carry_a_reading_from_device_to_alert_over_tls(site):
    site.run("init", "--kubernetes")
    values = FORWARD | {"anomalyd": {"config": {"learn_readings": 5000}}}
    settings = {"kind": "Secret", "metadata": {"name": "ferrule-anomalyd-settings"}}
    settings["data"] = {"FERRULE_ANOMALYD_LEARN_READINGS": base64.b64encode(b"50")}
    values["smqttBridge"] = {"mqttSn": {"enabled": True}}
    manifests = [*render(values), *parse((site.folder / "secrets.yaml").read_text()), settings]
    site.env["FERRULE_BUS_URL"] = "tls://ferrule-nats.ferrule.svc:4222"

    with Node(site, manifests) as node:

        def ferrule(*argv, stdin=""):
            done = node.run("ferrule", *argv, stdin=stdin)
            assert done.returncode in (0, 1), done.stderr
            return done.stdout

        form_cluster(node)
        syslog = site.spawn(*node.prefix(), "python3", "-uc", SYSLOG)
        for pod in list(node.pods.values()):
            pod.process or node.start(pod.name)
        for pod in node.pods.values():
            node.await_probes(pod)
        assert "not" not in node.complete("test", find(manifests, "Pod", "ferrule-test")["spec"])

        ferrule("group", "add", "line1", "--topics", "line1/#", "--monitor")
        ferrule("member", "add", "oven", "--out", "oven.identity")
        ferrule("member", "allow", "oven", "line1", "--publish")
        assert "mqtts://" in (site.work / "oven.identity").read_text()
        readings = [f"{20 + n % 7 / 10}" for n in range(300)] + ["unavailable"] * 50
        ferrule("pub", "--as", "oven.identity", "-t", "line1/oven", "-l", stdin="\n".join(readings))
        until(lambda: "line1/oven" in ferrule("alerts"), "the alert")
        syslog.expect("cs1=line1/oven")

        job = find(manifests, "CronJob", "ferrule-backup")["spec"]["jobTemplate"]["spec"]
        assert "is sound" in node.complete("backup", job["template"]["spec"])
        (backup,) = node.volume("ferrule-backup").iterdir()
        ferrule("member", "add", "later", "--out", "later.identity")
        (job,) = render({"backup": {"restore": backup.name}}, "-s", "templates/restore.yaml")
        assert node.complete("restore", job["spec"]["template"]["spec"]).startswith("restored")
        members = [json.loads(line) for line in ferrule("member", "list", "--json").splitlines()]
        assert {member["name"] for member in members} == {"anomalyd", "oven"}

        password = node.secret("ferrule-vulnd")["bus-password"].decode()
        authority = site.folder / "secrets/bus-ca.pem"
        for subject, allowed in [
            ("$JS.API.STREAM.INFO.FERRULE_JOBS_VULND", True),
            ("$JS.API.STREAM.INFO.FERRULE_JOBS_MALXD", False),
            ("$JS.API.STREAM.MSG.GET.FERRULE_KEYS", False),
            ("ferrule.admin", False),
        ]:
            said = node.run(sys.executable, "-c", ASK, authority, password, subject).stdout
            assert ("permissions violation" in said) != allowed, said
            assert ("stream_info_response" in said) == allowed, said


SYSLOG = """
import socket
listener = socket.socket(type=socket.SOCK_DGRAM)
listener.bind(("10.99.0.1", 5514))
while True:
    print(listener.recv(9000))
"""

ASK = """
import asyncio, ssl, sys, nats

async def ask(authority, password, subject):
    said = asyncio.Queue()
    link = await nats.connect(
        "tls://ferrule-nats.ferrule.svc:4222", user="vulnd", password=password, error_cb=said.put,
        inbox_prefix="_INBOX.vulnd", tls=ssl.create_default_context(cafile=authority))
    await link.subscribe("_INBOX.vulnd.answer", cb=said.put)
    await link.publish(subject, reply="_INBOX.vulnd.answer")
    print(await said.get())

asyncio.run(ask(*sys.argv[1:]))
"""
