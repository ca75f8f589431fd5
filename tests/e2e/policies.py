"""What the owners of a shared cluster put on a namespace: quotas, and a webhook that changes each new pod."""

import base64
import json
import ssl
import subprocess
import threading
from contextlib import contextmanager

from tests.e2e import objects
from tools.kube import wait_for
from tools.node import NODE_IP, node_network
from tools.standins.web import Reply, listen


def quota(**limits):
    hard = {f"{kind}.{name}": amount for name, amount in limits.items() for kind in ("requests", "limits")}
    return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": {"hard": hard}}


def limit_range(**rules):
    spec = {"limits": [{"type": "Container", **rules}]}
    return {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "team"}, "spec": spec}


def istio(pod):
    """By Istio's rules for a namespace with injection on. The label wins over the annotation."""
    marks = {**pod["metadata"].get("annotations", {}), **pod["metadata"].get("labels", {})}
    if pod["spec"].get("hostNetwork") or marks.get("sidecar.istio.io/inject", "true") != "true":
        return []
    program = "trap exit TERM; sleep infinity & wait"
    (sidecar,) = objects.pod("istio-proxy", "hooks", "sh", "-c", program)["spec"]["containers"]
    sidecar["resources"] = {"limits": {"cpu": "10m", "memory": "32Mi"}}
    return [{"op": "add", "path": "/spec/containers/-", "value": sidecar}]


def openshift(pod):
    """As restricted-v2 does for a pod that names none: an id from the namespace's range, which no image knows."""
    unset = {"runAsUser", "fsGroup"} - pod["spec"]["securityContext"].keys()
    return [{"op": "add", "path": f"/spec/securityContext/{field}", "value": 1000680000} for field in unset]


@contextmanager
def mutating_pods(namespace, folder, *mutations):
    """A mutation gives the JSON patch for a pod. `folder` is for the webhook's certificate."""

    def review(request):
        asked = json.loads(request.body)
        patch = [step for mutation in mutations for step in mutation(asked["request"]["object"])]
        response = {"uid": asked.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch"}
        reviewed.set()
        return Reply.json(
            {**asked, "response": {**response, "patch": base64.b64encode(json.dumps(patch).encode()).decode()}}
        )

    reviewed, key, certificate = threading.Event(), folder / "key", folder / "certificate"
    request = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=webhook -addext subjectAltName=IP:{NODE_IP}"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with node_network():
        server = listen(review, NODE_IP, 0, tls)
    threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    client = {
        "url": f"https://{NODE_IP}:{server.server_port}",
        "caBundle": base64.b64encode(certificate.read_bytes()).decode(),
    }
    webhook = {
        "name": "pods.tests.example",
        "clientConfig": client,
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace.name}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
    namespace.apply({**kind, "metadata": {"name": namespace.name}, "webhooks": [webhook]})

    def is_called():
        trial = json.dumps(objects.pod("trial", "hooks"))
        namespace.kubectl("create", "--dry-run=server", "-f", "-", stdin=trial, check=False)
        return reviewed.is_set()

    try:
        wait_for("the API server to call the webhook", is_called)
        yield
    finally:
        namespace.kubectl("delete", "mutatingwebhookconfiguration", namespace.name)
        server.shutdown()
        server.server_close()
