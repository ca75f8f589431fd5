"""metrics-server, as far as the HPA needs it: the kubelet's own CPU readings, served as metrics.k8s.io.

It runs in a pod and reports that pod's namespace alone, so that other tests' autoscalers stay still.
"""

import json
import ssl
import subprocess
import tempfile
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

from tools.standins.web import Reply, Request, listen

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
GROUP_VERSION = "metrics.k8s.io/v1beta1"


def api(path: str) -> Any:
    headers = {"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}"}
    request = urllib.request.Request(f"https://kubernetes.default.svc/api/v1/{path}", headers=headers)
    trust = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
    with urllib.request.urlopen(request, timeout=20, context=trust) as reply:
        return json.load(reply)


def pod_metrics(namespace: str, selector: str) -> list[dict[str, Any]]:
    pods = api(f"namespaces/{namespace}/pods?{urllib.parse.urlencode({'labelSelector': selector})}")["items"]
    running = {pod["metadata"]["uid"]: pod for pod in pods if pod["status"]["phase"] == "Running"}
    items = []
    for node in {pod["spec"]["nodeName"] for pod in running.values()}:
        for stats in api(f"nodes/{node}/proxy/stats/summary?only_cpu_and_memory=true")["pods"]:
            readings = {each["name"]: each.get("cpu", {}) for each in stats.get("containers") or []}
            pod = running.get(stats["podRef"]["uid"])
            if pod and readings and all("usageNanoCores" in cpu for cpu in readings.values()):
                containers = [{"name": k, "usage": {"cpu": f"{cpu['usageNanoCores']}n"}} for k, cpu in readings.items()]
                metadata = {key: pod["metadata"][key] for key in ("name", "namespace", "labels")}
                taken = min(cpu["time"] for cpu in readings.values())
                items.append({"metadata": metadata, "timestamp": taken, "window": "20s", "containers": containers})
    return items


def answer(request: Request) -> Reply:
    match request.path.removeprefix(f"/apis/{GROUP_VERSION}").split("/"):
        case [""]:
            pods = {"name": "pods", "singularName": "", "namespaced": True, "kind": "PodMetrics", "verbs": ["list"]}
            listing = {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": GROUP_VERSION}
            return Reply.json({**listing, "resources": [pods]})
        case ["", "namespaces", namespace, "pods"]:
            ours = namespace == (ACCOUNT / "namespace").read_text()
            items = pod_metrics(namespace, request.query.get("labelSelector", "")) if ours else []
            return Reply.json({"kind": "PodMetricsList", "apiVersion": GROUP_VERSION, "metadata": {}, "items": items})
    return Reply(404)


def self_signed() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.TemporaryDirectory() as folder:
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=metrics"
        subprocess.run([*command.split(), "-keyout", "key", "-out", "cert"], cwd=folder, check=True)
        context.load_cert_chain(Path(folder, "cert"), Path(folder, "key"))
    return context


if __name__ == "__main__":
    listen(answer, "0.0.0.0", 8443, self_signed()).serve_forever()
