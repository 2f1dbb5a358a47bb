"""Does a kubelet's job for rendered manifests, with the programs of this build.

Each pod gets a network namespace on a private bridge, and a read-only root that holds only the
system's programs and the pod's own volumes. It runs as the pod's user. It needs root."""

import base64
import os
import re
import subprocess
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from rig.chart import Manifest
from rig.deployment import SANITIZER_REPORT, Deployment
from rig.process import BIN, PATIENCE, ROOT, Argument, Process, find_program, until

PROGRAMS = {"cli": "ferrule", "forwarder": "ferrule-forward"}
PROGRAMS["nats"] = str(ROOT / "build/nats-cluster/usr/sbin/nats-server")


def ip(*argv: Argument) -> None:
    subprocess.run([find_program("ip"), *map(str, argv)], check=True)


@dataclass
class Pod:
    name: str
    spec: Manifest
    address: str
    process: Process | None = None

    @property
    def container(self) -> Manifest:
        (container,) = self.spec["containers"]
        return dict(container)


class Node:
    """Use it in a `with`. `run` runs a program on the bridge, where the cluster's names resolve."""

    def __init__(self, site: Deployment, manifests: list[Manifest]) -> None:
        self.site, self.hub = site, f"ferrule-{site.port}"
        self.objects = {(each["kind"], each["metadata"]["name"]): each for each in manifests}
        self.hosts = site.work / "hosts"
        self.pods: dict[str, Pod] = {}
        self.namespaces: list[str] = []

    def __enter__(self) -> Self:
        self._add_namespace(self.hub)
        ip("-n", self.hub, "link", "add", "bridge", "up", "type", "bridge")
        ip("-n", self.hub, "address", "add", "10.99.0.1/24", "dev", "bridge")
        names = ["127.0.0.1 localhost"]
        for (kind, name), workload in self.objects.items():
            if kind not in ("Deployment", "StatefulSet"):
                continue
            for index in range(workload["spec"]["replicas"]):
                pod = self._place(f"{name}-{index}", workload["spec"]["template"]["spec"])
                if service := self.objects.get(("Service", name)):
                    labels = workload["spec"]["template"]["metadata"]["labels"]
                    assert service["spec"]["selector"].items() <= labels.items()
                    names.append(f"{pod.address} {name}.ferrule.svc {pod.name}.{name}.ferrule.svc")
        self.hosts.write_text("\n".join([*names, ""]))
        return self

    def __exit__(self, *_: object) -> None:
        for name in self.namespaces:
            ip("netns", "delete", name)

    def _add_namespace(self, name: str) -> None:
        if Path("/run/netns", name).exists():  # left by a test that was killed
            ip("netns", "delete", name)
        ip("netns", "add", name)
        self.namespaces.append(name)
        ip("-n", name, "link", "set", "lo", "up")

    def _place(self, name: str, spec: Manifest) -> Pod:
        number = len(self.namespaces) + 1
        pod = self.pods[name] = Pod(name, spec, f"10.99.0.{number}")
        own, link = f"{self.hub}-{name}", f"pod{number}"
        self._add_namespace(own)
        ip("-n", self.hub, "link", "add", link, "type", "veth", "peer", "eth0", "netns", own)
        ip("-n", self.hub, "link", "set", link, "master", "bridge", "up")
        ip("-n", own, "address", "add", f"{pod.address}/24", "dev", "eth0")
        ip("-n", own, "link", "set", "eth0", "up")
        return pod

    def secret(self, name: str, optional: bool = False) -> dict[str, bytes]:
        if optional and ("Secret", name) not in self.objects:
            return {}
        data = self.objects["Secret", name]["data"]
        return {key: base64.b64decode(value) for key, value in data.items()}

    def volume(self, name: str) -> Path:
        (self.site.work / "volumes" / name).mkdir(parents=True, exist_ok=True)
        return self.site.work / "volumes" / name

    def _fill(self, pod: Pod, name: str) -> Path:
        source = next((each for each in pod.spec["volumes"] if each["name"] == name), {})
        claim = source.get("persistentVolumeClaim", {}).get("claimName", f"{name}-{pod.name}")
        folder, files = self.volume(claim), {}
        if "secret" in source:
            files = self.secret(
                source["secret"]["secretName"], source["secret"].get("optional", False)
            )
        if "configMap" in source:
            texts = self.objects["ConfigMap", source["configMap"]["name"]]["data"]
            files = {key: text.encode() for key, text in texts.items()}
        for key, content in files.items():
            (folder / key).write_bytes(content)
        return folder

    def _environment(self, pod: Pod) -> dict[str, str]:
        found: dict[str, str] = {}
        for each in pod.container["envFrom"]:
            found |= {key: text.decode() for key, text in self.secret(**each["secretRef"]).items()}
        for variable in pod.container["env"] or []:
            source = variable.get("valueFrom", {})
            if reference := source.get("secretKeyRef"):
                secret = self.secret(reference["name"])
                if reference["key"] in secret or not reference["optional"]:
                    found[variable["name"]] = secret[reference["key"]].decode()
            elif source:
                found[variable["name"]] = {"metadata.name": pod.name}[
                    source["fieldRef"]["fieldPath"]
                ]
            else:
                found[variable["name"]] = re.sub(
                    r"\$\((\w+)\)", lambda name: found[name[1]], variable["value"]
                )
        return found

    def start(self, name: str) -> Process:
        pod = self.pods[name]
        target = re.split("[/:]", pod.container["image"])[2]
        program = find_program(PROGRAMS.get(target, target))
        user = pod.spec["securityContext"]["runAsUser"]
        jail: list[Argument] = ["--unshare-user", "--uid", user, "--gid", user, "--clearenv"]
        for path in (
            "/usr",
            "/lib",
            "/lib64",
            "/etc/alternatives",
            BIN,
            ROOT / "build/nats-cluster",
        ):
            jail += ["--ro-bind", path, path]
        jail += ["--ro-bind", self.hosts, "/etc/hosts", "--proc", "/proc", "--dev", "/dev"]
        for mount in pod.container["volumeMounts"]:
            how = "--ro-bind" if mount["readOnly"] else "--bind"
            jail += [how, self._fill(pod, mount["name"]), mount["mountPath"]]
        for variable in self._environment(pod).items():
            jail += ["--setenv", *variable]
        pod.process = self.site.spawn(
            *("nsenter", f"--net=/run/netns/{self.hub}-{name}", "bwrap", "--die-with-parent"),
            *(*jail, "--remount-ro", "/", program, *pod.container["args"]),
        )
        return pod.process

    def complete(self, name: str, spec: Manifest) -> str:
        """Runs a pod that ends by itself, and returns its output."""
        if name not in self.pods:
            self._place(name, spec)
        process = self.start(name)
        assert process.wait() == 0, process.err
        return process.out

    def prefix(self) -> list[Argument]:
        inside = ["--dev-bind", "/", "/", "--ro-bind", self.hosts, "/etc/hosts"]
        return ["nsenter", f"--net=/run/netns/{self.hub}", "bwrap", "--die-with-parent", *inside]

    def run(
        self, program: str, *argv: Argument, stdin: str = ""
    ) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [*map(str, self.prefix()), find_program(program), *map(str, argv)],
            input=stdin,
            capture_output=True,
            text=True,
            cwd=self.site.work,
            env={**os.environ, **self.site.env},
            timeout=PATIENCE,
        )
        assert not SANITIZER_REPORT.search(done.stderr), done.stderr
        return done

    def passes(self, pod: Pod, probe: Manifest) -> bool:
        assert pod.process
        assert pod.process.child.poll() is None, f"{pod.name} ended: {pod.process.err[-2000:]}"
        ports = {port["name"]: port["containerPort"] for port in pod.container["ports"]}
        if request := probe.get("httpGet"):
            url = f"http://{pod.address}:{ports[request['port']]}{request['path']}"
            return self.run("curl", "--fail", "--noproxy", "*", url).returncode == 0
        port = ports[probe["tcpSocket"]["port"]]
        return self.run("bash", "-c", f": </dev/tcp/{pod.address}/{port}").returncode == 0

    def await_probes(self, pod: Pod, seconds: float = PATIENCE) -> None:
        for kind in ("startupProbe", "readinessProbe", "livenessProbe"):
            if probe := pod.container.get(kind):
                until(partial(self.passes, pod, probe), f"{pod.name}'s {kind}", seconds)
