"""The two sides of the viewer benchmark: stock TensorBoard and the chart, with the same image and limits."""

import contextlib
import http.client
import os
import shutil
import time
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tools.kube import Namespace, Object, wait_for
from tools.node import node_network
from tools.profiles import new_claim

CPU_LIMIT = "2"


class Usage(NamedTuple):
    cpu_seconds: float
    mib: float


def timed(address: str, target: str) -> float | None:
    with node_network(), contextlib.closing(http.client.HTTPConnection(address, timeout=600)) as connection:
        start = time.perf_counter()
        try:
            connection.request("GET", target)
            response = connection.getresponse()
            response.read()
        except (OSError, http.client.HTTPException):
            return None
        return time.perf_counter() - start if response.status == 200 else None


class Side(ABC):
    def __init__(self, namespace: Namespace, name: str) -> None:
        self.namespace, self.name, self.address = namespace, name, ""
        self.logdir = new_claim(namespace, name)

    def add(self, session: str, profile: Path) -> None:
        folder = self.logdir / "plugins/profile" / session
        folder.mkdir(parents=True)
        folder.chmod(0o777)  # stock XProf writes here
        shutil.copy(profile, folder / "host.xplane.pb")

    @abstractmethod
    def deploy(self, replicas: int, resources: Object) -> None: ...

    def start(self, replicas: int = 1, memory: str = "12Gi") -> None:
        self.deploy(
            replicas, {"requests": {"cpu": "50m", "memory": "256Mi"}, "limits": {"cpu": CPU_LIMIT, "memory": memory}}
        )
        self.namespace.kubectl("rollout", "status", f"deployment/{self.name}", "--timeout=5m")
        wait_for("the old pods to go", lambda: not any("deletionTimestamp" in pod["metadata"] for pod in self.pods()))
        self.address = self.namespace.get("service", self.name)["spec"]["clusterIP"]
        wait_for("the list of runs", lambda: self.fetch("runs")[0])

    def stop(self) -> None:
        self.namespace.kubectl("delete", "deployments", f"--selector=app.kubernetes.io/instance={self.name}")
        wait_for("the pods to go", lambda: not self.pods())

    def pods(self, **labels: str) -> list[Object]:
        return self.namespace.find("pods", instance=self.name, **labels)

    def fetch(self, *targets: str) -> list[float | None]:
        """All at once, through the Service. Returns each one's seconds, or None if it failed."""
        with ThreadPoolExecutor(len(targets)) as pool:
            return list(pool.map(lambda target: timed(self.address, f"/data/plugin/profile/{target}"), targets))

    def seconds(self, target: str) -> float:
        (seconds,) = self.fetch(target)
        if seconds is None:
            raise RuntimeError(f"{self.name} did not answer {target}\n{self.namespace.describe()}")
        return seconds

    def usage(self, **labels: str) -> Usage:
        """Of every process in the pods: sidecars, nginx and TensorBoard's data server too."""
        ticks = pages = 0
        for pod in self.pods(**labels):
            for container in pod["spec"]["containers"]:
                target = pod["metadata"]["name"], "--container", container["name"]
                stats = self.namespace.kubectl("exec", *target, "--", "sh", "-c", "cat /proc/[0-9]*/stat")
                for fields in (line.rpartition(") ")[2].split() for line in stats.splitlines() if "(sh)" not in line):
                    ticks += int(fields[11]) + int(fields[12])
                    pages += int(fields[21])
        return Usage(ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGESIZE") / 2**20)

    def restarts(self) -> int:
        """A container that has died and is not yet back counts too."""
        statuses = [status for pod in self.pods() for status in pod["status"]["containerStatuses"]]
        return sum(status["restartCount"] + ("running" not in status["state"]) for status in statuses)


class Stock(Side):
    def deploy(self, replicas: int, resources: Object) -> None:
        labels = {"app.kubernetes.io/instance": self.name, "app.kubernetes.io/component": "viewer"}
        container = {
            "name": "viewer",
            "image": "localhost/viewer:dev",
            "command": ["tensorboard", "--logdir=/logs", "--bind_all", "--port=9001"],
            "resources": resources,
            "readinessProbe": {"tcpSocket": {"port": 9001}, "periodSeconds": 2},
            "volumeMounts": [{"name": "logs", "mountPath": "/logs"}],
        }
        volume = {"name": "logs", "persistentVolumeClaim": {"claimName": self.name}}
        pod = {"containers": [container], "volumes": [volume], "terminationGracePeriodSeconds": 1}
        template = {"metadata": {"labels": labels}, "spec": pod}
        deployment = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        service = {"selector": labels, "ports": [{"port": 80, "targetPort": 9001}]}
        metadata = {"name": self.name, "labels": labels}
        self.namespace.apply(
            {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment},
            {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service},
        )


class Chart(Side):
    def deploy(self, replicas: int, resources: Object) -> None:
        values = {
            "fullnameOverride": self.name,
            "logdir": f"pvc://{self.name}",
            "autoscaling": {"enabled": False},
            "replicaCount": replicas,
            "resources": resources,
            "prewarm": {"sessions": 1},  # the other sessions must stay cold
            "preflight": {"enabled": False},
            "readyCheck": {"enabled": False},
        }
        self.namespace.install(self.name, "xprofiler", values, flags=("--wait",))

    def wait_until_warm(self) -> None:
        log = f"deployment/{self.name}-gateway", "--container=companion"
        wait_for("pre-warming", lambda: "Warmed " in self.namespace.logs(*log))
