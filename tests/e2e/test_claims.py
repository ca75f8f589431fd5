"""The checks before and after an install, and followClaim with the real scheduler and a second Node."""

import json
import uuid

import pytest

from tests.e2e import objects
from tools.helm import HelmError
from tools.kube import wait_for
from tools.profiles import new_claim

pytestmark = pytest.mark.xdist_group("claims")

HOSTNAME = "kubernetes.io/hostname"
# Not every taint, or these pods could land on the node of tools/second_node.py.
TAINTS = ("no-kubelet", "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
TOLERANT = [{"key": key, "operator": "Exists"} for key in TAINTS]


@pytest.fixture
def second_node(namespace):
    """A Node with no kubelet. Its taint keeps other tests' pods off it."""
    name = f"node2-{uuid.uuid4().hex[:6]}"
    room = {"cpu": "64", "memory": "256Gi", "ephemeral-storage": "1Ti", "pods": "100"}
    spec = {"taints": [{"key": "no-kubelet", "effect": "NoSchedule"}]}
    namespace.apply(
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {HOSTNAME: name}}, "spec": spec}
    )
    try:
        namespace.kubectl(
            "patch", "node", name, "--subresource=status", "-p", json.dumps({"status": {"allocatable": room}})
        )
        # The release tolerates the taint, and this keeps its Jobs and its gateway where they can really run.
        components = {"key": "app.kubernetes.io/component", "operator": "In", "values": ["status", "gateway"]}
        term = {"topologyKey": HOSTNAME, "labelSelector": {"matchExpressions": [components]}}
        repels = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        namespace.apply(objects.pod("guard", "pause", nodeName=name, affinity=repels, tolerations=TOLERANT))
        yield name
    finally:
        namespace.kubectl("delete", "node", name)
        namespace.kubectl("delete", "deployments", "--all")
        namespace.kubectl("delete", "pods", f"--field-selector=spec.nodeName={name}", "--force")


def use_claim(namespace, mode, node=None):
    """Create the claim `logs`, and on `node` a pod of someone else's that mounts it."""
    new_claim(namespace, "logs", mode)
    if node:
        namespace.apply(
            objects.pod("trainer", "python", "sleep", "infinity", claim="logs", nodeName=node, tolerations=TOLERANT)
        )


def follow_claim(namespace, drawn_to, wait):
    """Install or upgrade two viewers that would go to the node `drawn_to` if they could, and return their nodes."""
    preference = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [drawn_to]}]}
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": preference}]}
    values = {
        "logdir": "pvc://logs",
        "followClaim": True,
        "autoscaling": {"enabled": False},
        "replicaCount": 2,
        "affinity": {"nodeAffinity": preferred},
        "podAnnotations": {"revision": uuid.uuid4().hex},
        "tolerations": TOLERANT,
        "prewarm": {"enabled": False},
        "readyCheck": {"enabled": wait},
    }
    namespace.install("xprofiler", "xprofiler", values)

    def nodes():
        pods = namespace.find("pods", component="viewer")
        new = [pod for pod in pods if values["podAnnotations"].items() <= pod["metadata"]["annotations"].items()]
        found = [pod["spec"]["nodeName"] for pod in new if "nodeName" in pod["spec"]]
        return found if len(found) == 2 else None

    return wait_for("both viewers to be placed", nodes, 120)


def test_viewers_go_anywhere_while_the_claim_is_free(namespace, second_node):
    use_claim(namespace, "ReadWriteOnce")
    assert follow_claim(namespace, drawn_to=second_node, wait=False) == [second_node] * 2


def test_viewers_join_someone_elses_pod_on_the_other_node(namespace, second_node):
    use_claim(namespace, "ReadWriteOnce", node=second_node)
    assert follow_claim(namespace, drawn_to="node1", wait=False) == [second_node] * 2


def test_a_rolling_update_ends_on_the_node_that_the_old_viewers_hold(namespace, second_node):
    use_claim(namespace, "ReadWriteOnce", node="node1")
    assert follow_claim(namespace, drawn_to=second_node, wait=False) == ["node1"] * 2
    namespace.kubectl("delete", "pod", "trainer")
    assert follow_claim(namespace, drawn_to=second_node, wait=True) == ["node1"] * 2


def test_a_default_install_on_a_bare_python_image_needs_no_package_index(namespace):
    use_claim(namespace, "ReadWriteMany")
    bare = {"image": {"repository": "localhost/python"}, "env": {"PIP_NO_INDEX": "1"}}
    namespace.install("xprofiler", "xprofiler", {"logdir": "pvc://logs", "hooks": bare}, flags=("--wait",))

    def completed():
        """Helm has deleted the Jobs, and their events remain."""
        events = namespace.get("events", "--field-selector=reason=Completed,involvedObject.kind=Job")["items"]
        return {event["involvedObject"]["name"].rpartition("-")[0] for event in events}

    wait_for("both checks to have passed", lambda: completed() == {"xprofiler-claim", "xprofiler-ready"}, 30)


@pytest.mark.parametrize("helm", [3, 4])
def test_a_missing_claim_stops_the_install_and_leaves_only_the_reason(namespace, helm):
    with pytest.raises(HelmError, match="claim absent does not exist"):
        namespace.install("xprofiler", "xprofiler", {"logdir": "pvc://absent"}, helm=helm)
    kinds = "deployments,jobs,pods,configmaps,serviceaccounts,roles,rolebindings"
    wait_for("the hook's objects to go", lambda: not namespace.find(kinds, instance="xprofiler"))
    (event,) = namespace.get("events", "--field-selector=reason=ClaimUnusable")["items"]
    assert "Create it first" in event["message"]


def test_a_read_write_once_pod_claim_in_use_stops_the_install(namespace):
    use_claim(namespace, "ReadWriteOncePod", node="node1")
    with pytest.raises(HelmError, match="ReadWriteOncePod, and pod trainer is using it"):
        namespace.install("xprofiler", "xprofiler", {"logdir": "pvc://logs"})


PRIVILEGED_PROXY = {
    "enabled": True,
    "region": "us",
    "hostNetwork": True,
    "configUrl": "http://127.0.0.1:1/",  # the agent's pod is never admitted, so it calls no one
    # Its relay's is. With the default endpoint, that would keep the agents of test_proxy.py off the node.
    "endpoint": "request-service-account-endpoint",
}


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"image": {"tag": "absent"}}, "image: .* cannot get localhost/viewer:absent"),
        ({"proxy": PRIVILEGED_PROXY}, "admission: xprofiler-proxy cannot create a pod: .* violates PodSecurity"),
    ],
    ids=["image", "admission"],
)
def test_a_release_that_cannot_start_fails_at_once_with_the_reason(namespace, values, reason):
    use_claim(namespace, "ReadWriteMany")
    light = {"logdir": "pvc://logs", "preflight": {"enabled": False}, "gateway": {"enabled": False}}
    with pytest.raises(HelmError, match=f"(?s)the viewer cannot start.*{reason}"):
        namespace.install("xprofiler", "xprofiler", light, values)
