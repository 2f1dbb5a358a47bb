"""The Helm chart, rendered or installed, and a Kubernetes API server to install it on."""

import json
import os
import secrets
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from rig.deployment import Deployment
from rig.process import PATIENCE, ROOT, Argument, until

CHART = ROOT / "helm"
TOOLS = ROOT / "build/kubernetes/bin"
Manifest = dict[str, Any]


def helm(*argv: Argument, values: Mapping[str, Any] = {}, env: Mapping[str, str] = {}) -> str:
    """Raises with what helm said, if it fails."""
    listed = ["--values", "-"] if values else []
    done = subprocess.run(
        [TOOLS / "helm", *map(str, argv), "--namespace", "ferrule", *listed],
        input=json.dumps(values),
        capture_output=True,
        text=True,
        env={**os.environ, **env},
        timeout=2 * PATIENCE,
    )
    if done.returncode:
        raise ValueError(done.stderr)
    return done.stdout


def parse(text: str) -> list[Manifest]:
    return [manifest for manifest in yaml.safe_load_all(text) if manifest]


def render(values: Mapping[str, Any] = {}, *options: Argument) -> list[Manifest]:
    return parse(helm("template", "ferrule", CHART, *options, values=values))


class ControlPlane:
    """etcd, the API server and the controllers, on loopback. With no kubelet, pods stay Pending."""

    def __init__(self, site: Deployment) -> None:
        work, token = site.work, secrets.token_hex()
        client, peer = (f"http://127.0.0.1:{site.ports.take()}" for _ in range(2))
        port, key, config = site.ports.take(), work / "accounts.key", work / "kubeconfig"
        subprocess.run(["openssl", "genrsa", "-out", key], check=True, capture_output=True)
        (work / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        server = {"server": f"https://127.0.0.1:{port}", "insecure-skip-tls-verify": True}
        parts = {"cluster": server, "user": {"token": token}}
        parts["context"] = {"cluster": "test", "user": "test", "namespace": "ferrule"}
        listed = {f"{kind}s": [{"name": "test", kind: part}] for kind, part in parts.items()}
        config.write_text(json.dumps({"current-context": "test", **listed}))
        self.env = {"KUBECONFIG": str(config), "HOME": str(work)}
        site.spawn(
            *(TOOLS / "etcd", f"--data-dir={work}/etcd", "--unsafe-no-fsync"),
            *(f"--listen-client-urls={client}", f"--advertise-client-urls={client}"),
            f"--listen-peer-urls={peer}",
        )
        self.server = site.spawn(
            *(TOOLS / "kube-apiserver", f"--etcd-servers={client}", f"--cert-dir={work}/certs"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}"),
            *("--endpoint-reconciler-type=none", f"--token-auth-file={work}/tokens"),
            *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
            *("--service-account-issuer=test", "--service-cluster-ip-range=10.96.0.0/24"),
        )
        until(lambda: self._kubectl("get", "--raw", "/readyz").returncode == 0, "the API server")
        self.controllers = site.spawn(
            *(TOOLS / "kube-controller-manager", f"--kubeconfig={config}", "--leader-elect=false"),
            "--secure-port=0",
            "--controllers=deployment,replicaset,statefulset,job,serviceaccount,garbagecollector",
        )

    def _kubectl(self, *argv: Argument, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [TOOLS / "kubectl", *map(str, argv)],
            input=stdin,
            capture_output=True,
            text=True,
            env={**os.environ, **self.env},
            timeout=PATIENCE,
        )

    def kubectl(self, *argv: Argument, stdin: str = "") -> str:
        done = self._kubectl(*argv, stdin=stdin)
        if done.returncode or "Warning" in done.stderr:
            raise ValueError(done.stderr)
        return done.stdout

    def get(self, kind: str) -> dict[str, Manifest]:
        items = json.loads(self.kubectl("get", kind, "-o", "json"))["items"]
        return {item["metadata"]["name"]: item for item in items}

    def apply(self, path: Path) -> None:
        self.kubectl("apply", "-f", path)
