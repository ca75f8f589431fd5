"""One namespace of a cluster, for the demo, the benchmarks and the e2e tests."""

import io
import json
import re
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import kubernetes

from tools.helm import Helm, Values
from tools.paths import BIN, KUBECONFIG, LOCAL, VALUES
from tools.waiting import wait_for as wait_for

Object = dict[str, Any]


class KubectlError(Exception):
    pass


@cache
def api_of(kubeconfig: Path) -> Any:
    """For what is polled: a call costs a fiftieth of the CPU that starting kubectl does."""
    return kubernetes.config.new_client_from_config(str(kubeconfig))


class Namespace:
    def __init__(self, name: str, kubeconfig: Path = KUBECONFIG) -> None:
        self.name, self.kubeconfig = name, kubeconfig
        self.command = [str(BIN / "kubectl"), "--kubeconfig", str(kubeconfig), "--namespace", name]
        self.helm = Helm(4, kubeconfig, name)
        self.helm3 = Helm(3, kubeconfig, name)

    def kubectl(self, *arguments: str, stdin: str | None = None, check: bool = True) -> str:
        result = subprocess.run([*self.command, *arguments], input=stdin, capture_output=True, text=True, check=False)
        if check and result.returncode:
            raise KubectlError(f"kubectl {' '.join(arguments)}: {result.stderr}")
        return result.stdout

    def create(self, security: str = "restricted") -> None:
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name}})
        self.enforce(security)
        self.kubectl("wait", "--for=create", "serviceaccount/default")

    def enforce(self, security: str) -> None:
        self.kubectl("label", "--overwrite", "namespace", self.name, f"pod-security.kubernetes.io/enforce={security}")

    def apply(self, *objects: Object) -> None:
        manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        self.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=manifest)

    def get(self, *arguments: str) -> Object:
        return dict(json.loads(self.kubectl("get", *arguments, "-o", "json")))

    def find(self, kind: str, **labels: str) -> list[Object]:
        """Objects by their app.kubernetes.io/ labels: find("pods", instance="train", component="worker")."""
        selector = ",".join(f"app.kubernetes.io/{key}={value}" for key, value in labels.items())
        api = api_of(self.kubeconfig)
        lists: dict[str, Any] = {
            "pods": kubernetes.client.CoreV1Api(api).list_namespaced_pod,
            "jobs": kubernetes.client.BatchV1Api(api).list_namespaced_job,
        }
        if kind not in lists:
            return list(self.get(kind, "--selector", selector)["items"])
        return list(json.loads(lists[kind](self.name, label_selector=selector, _preload_content=False).data)["items"])

    def claim_folder(self, name: str) -> Path:
        """Where the embedded cluster keeps a claim's files on this machine."""
        return LOCAL / "cluster/state/lib/volumes" / str(self.get("pvc", name)["metadata"]["uid"])

    def logs(self, target: str, *flags: str) -> str:
        """Empty while the container has not started."""
        return self.kubectl("logs", target, *flags, check=False)

    def container_log(self, pod: str, container: str) -> str:
        """Empty while the container has not started."""
        read: Any = kubernetes.client.CoreV1Api(api_of(self.kubeconfig)).read_namespaced_pod_log
        try:
            answer = read(pod, self.name, container=container, _preload_content=False)
        except kubernetes.client.ApiException:
            return ""
        return io.TextIOWrapper(io.BytesIO(answer.data), errors="replace").read()

    def install(self, release: str, chart: str, *values: Values, flags: tuple[str, ...] = (), helm: int = 4) -> str:
        """Install or upgrade with the embedded cluster's values, and `values` over them."""
        local = VALUES / "local" / f"{chart}.yaml"
        return {4: self.helm, 3: self.helm3}[helm].install(release, chart, local, *values, flags=flags)

    def job_outcome(self, name: str, timeout: float = 240) -> str:
        """Wait for a Job to end, and return `Complete` or `Failed`."""

        def outcome() -> str | None:
            (job,) = (job for job in self.find("jobs") if job["metadata"]["name"] == name)
            conditions = job["status"].get("conditions", [])
            return next((c["type"] for c in conditions if c["type"] in ("Complete", "Failed")), None)

        return wait_for(f"job {name} to end", outcome, timeout)

    @contextmanager
    def port_forward(self, target: str, port: int = 80) -> Iterator[str]:
        """Yield a loopback URL."""
        with tempfile.NamedTemporaryFile("w") as log:
            command = [*self.command, "port-forward", "--address=127.0.0.1", target, f":{port}"]
            with subprocess.Popen(command, stdout=log, stderr=log) as process:
                try:
                    yield wait_for(f"a port-forward to {target}", lambda: forwarded_url(Path(log.name)), 60)
                finally:
                    process.terminate()

    def describe(self) -> str:
        """What someone would look at first when something went wrong."""
        parts = [self.kubectl("get", "pods,jobs,events", check=False)]
        for pod in self.kubectl("get", "pods", "-o", "name", check=False).split():
            parts.append(f"--- {pod}\n{self.logs(pod, '--all-containers', '--ignore-errors', '--tail=30')}")
        return "\n".join(parts)


def forwarded_url(log: Path) -> str | None:
    match = re.search(r"Forwarding from (127\.0\.0\.1:\d+)", log.read_text())
    return f"http://{match[1]}" if match else None


@contextmanager
def scratch_namespace(prefix: str) -> Iterator[Namespace]:
    """A new namespace on the embedded cluster that enforces the `restricted` Pod Security level."""
    namespace = Namespace(f"{prefix}-{uuid.uuid4().hex[:6]}")
    namespace.create()
    try:
        yield namespace
    finally:
        # Pods first: the namespace controller would let them burn CPU for several seconds more.
        namespace.kubectl("delete", "jobs,deployments,statefulsets", "--all", "--wait=false", check=False)
        namespace.kubectl("delete", "pods", "--all", "--grace-period=1", "--wait=false", check=False)
        namespace.kubectl("delete", "namespace", namespace.name, "--wait=false", check=False)
