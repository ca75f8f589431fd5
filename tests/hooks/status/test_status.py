"""The claim hook and the ready hook."""

from argparse import Namespace

import pytest

from hooks.common.errors import HookError
from hooks.status import claim, ready
from tests.hooks.namespace import MemoryNamespace
from tools.standins.web import Reply, serving

LABEL = "claim.xprofiler/logs"
VIEWER = {"app.kubernetes.io/instance": "xp", "app.kubernetes.io/component": "viewer"}
PAST, FUTURE = "2000-01-01T00:00:00Z", "2999-01-01T00:00:00Z"


@pytest.fixture
def cluster():
    return MemoryNamespace()


def add_claim(cluster, mode, **parts):
    cluster.add("persistentvolumeclaims", "logs", spec={"accessModes": [mode]}, **parts)


def add_user(cluster, name, node="a", phase="Running", labels=None, uses="logs", **parts):
    spec = {"nodeName": node, "volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": uses}}]}
    cluster.add("pods", name, labels, spec=spec, status={"phase": phase}, **parts)


def check(cluster, *flags):
    return claim.check(
        cluster, claim.parser().parse_args(["logs", "--namespace=ml", "--release=xp", "--service=xp", *flags])
    )


def labelled(cluster):
    return [pod["metadata"]["name"] for pod in cluster.find("pods", LABEL)]


def test_a_missing_claim_is_named_beside_those_that_exist(cluster):
    cluster.add("persistentvolumeclaims", "log")
    with pytest.raises(HookError, match=r"claim logs does not exist in namespace ml.*Claims there: log\."):
        check(cluster)
    assert "will wait" in check(cluster, "--may-be-missing")


def test_a_claim_that_is_being_deleted_is_refused(cluster):
    add_claim(cluster, "ReadWriteMany", metadata={"deletionTimestamp": PAST})
    with pytest.raises(HookError, match="is being deleted"):
        check(cluster)


def test_read_write_once_pod_is_refused_only_while_a_pod_has_it(cluster):
    add_claim(cluster, "ReadWriteOncePod")
    add_user(cluster, "done", phase="Succeeded")
    add_user(cluster, "leaving", metadata={"deletionTimestamp": PAST})
    add_user(cluster, "other", uses="data")
    assert "exists" in check(cluster)
    with pytest.raises(HookError, match="would mount it in several pods"):
        check(cluster, "--several-pods")
    add_user(cluster, "trainer")
    with pytest.raises(HookError, match="ReadWriteOncePod, and pod trainer is using it"):
        check(cluster)


def test_the_releases_own_viewer_blocks_an_upgrade_on_read_write_once_pod(cluster):
    add_claim(cluster, "ReadWriteOncePod")
    add_user(cluster, "viewer", labels=VIEWER)
    assert "exists" in check(cluster)  # plain manifests start the viewer and the hook together
    with pytest.raises(HookError, match="delete deployment xp"):
        check(cluster, "--upgrade")


def test_read_write_once_without_the_switch_gets_a_hint_and_no_label(cluster):
    add_claim(cluster, "ReadWriteOnce")
    add_user(cluster, "trainer")
    assert "set followClaim=true" in check(cluster)
    assert labelled(cluster) == []


def test_only_the_node_that_holds_the_claim_keeps_a_label(cluster):
    add_claim(cluster, "ReadWriteOnce")
    add_user(cluster, "stuck-viewer", node="a", phase="Pending", labels={**VIEWER, LABEL: "in-use"})
    add_user(cluster, "unscheduled", node=None, phase="Pending")
    add_user(cluster, "finished", node="c", phase="Succeeded")
    add_user(cluster, "trainer", node="b")
    assert "will run on b, where trainer uses" in check(cluster, f"--follow={LABEL}")
    assert labelled(cluster) == ["trainer"]


def test_the_owner_of_an_ephemeral_claim_counts_as_its_user():
    pod = {
        "metadata": {"name": "train-0", "creationTimestamp": PAST},
        "spec": {"nodeName": "a", "volumes": [{"name": "logs", "ephemeral": {}}]},
        "status": {"phase": "Running"},
    }
    assert (claim.users([pod], "train-0-logs"), claim.users([pod], "logs")) == ([pod], [])


def add_workload(cluster, **status):
    spec = {"replicas": 1, "selector": {"matchLabels": VIEWER}}
    spec["template"] = {"spec": {"containers": [{"name": "viewer"}, {"name": "keeper"}]}}
    status = {"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1, **status}
    cluster.add("deployments", "xp", VIEWER, metadata={"generation": 2}, spec=spec, status=status)


def add_pod(cluster, name="xp-1", created=PAST, **status):
    cluster.add("pods", name, VIEWER, metadata={"creationTimestamp": created}, status={"phase": "Pending", **status})


def container(name="viewer", restarts=0, last=None, **state):
    status = {"name": name, "image": "viewer:1", "ready": False, "restartCount": restarts, "state": state}
    return {"containerStatuses": [{**status, "lastState": {"terminated": last} if last else {}}]}


def crashing(name, finished=FUTURE, restarts=2, **end):
    last = {"exitCode": 3, "finishedAt": finished, **end}
    return container(name, restarts, last, waiting={"reason": "CrashLoopBackOff"})


def unschedulable(message):
    return {"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]}


def pull(reason, message=""):
    return container(waiting={"reason": reason, "message": message})


@pytest.fixture
def wait(cluster, monkeypatch):
    monkeypatch.setattr(ready, "POLL_SECONDS", 0)
    with serving(lambda request: Reply(int(request.path[1:]))) as viewer:

        def wait(timeout=0, viewer_status=200, proxy=False):
            options = {"selector": "app.kubernetes.io/instance=xp", "health_url": f"http://{viewer}/{viewer_status}"}
            ready.wait(cluster, Namespace(service="xp", timeout=timeout, proxy=proxy, **options))

        yield wait


@pytest.mark.parametrize(
    ("status", "reason", "final"),
    [
        (pull("ErrImageNeverPull"), "image: .*cannot get viewer:1", True),
        (pull("ErrImagePull", "viewer:1: not found"), "image: .*not found", True),
        (pull("ImagePullBackOff", "i/o timeout"), "image: .*timeout", False),
        (pull("CreateContainerConfigError", 'secret "s3" not found'), 'settings: .*secret "s3"', False),
        (unschedulable("1 Insufficient memory"), "scheduling: .*Insufficient memory", False),
        (unschedulable("unbound immediate PersistentVolumeClaims"), "storage: .*unbound", False),
        (crashing("register", message="no proxy in or near mars"), "registration: .*near mars", True),
        (crashing("register", restarts=1, message="500"), "registration: .*500", False),
        (crashing("register", finished=PAST, message="403"), "registration: .*403", False),
        (crashing("viewer", reason="OOMKilled", exitCode=137), "crash: .*OOMKilled, exit code 137", True),
    ],
)
def test_the_reason_is_given_and_only_a_hopeless_one_ends_the_wait_early(cluster, wait, status, reason, final):
    add_workload(cluster)
    add_pod(cluster, **status)
    headline = "cannot start" if final else "is not ready after 0.05 s"
    with pytest.raises(HookError, match=f"the viewer {headline}.\n{reason}"):
        wait(timeout=60 if final else 0.05)


def test_a_volume_that_cannot_be_attached_is_found_in_the_events(cluster, wait):
    add_workload(cluster)
    add_pod(cluster, **pull("ContainerCreating"))
    for uid, kind, reason, message, time in [
        ("xp-1", "Warning", "FailedAttachVolume", "Multi-Attach", PAST),
        ("xp-1", "Normal", "Scheduled", "assigned", FUTURE),
        ("z", "Warning", "FailedMount", "theirs", FUTURE),
    ]:
        parts = {"type": kind, "reason": reason, "message": message, "lastTimestamp": time}
        cluster.add("events", reason, involvedObject={"uid": uid}, **parts)
    with pytest.raises(HookError, match="storage: pod xp-1: Multi-Attach"):
        wait()


def test_a_broken_pod_of_the_last_revision_does_not_fail_the_upgrade_that_replaces_it(cluster, wait):
    add_workload(cluster, replicas=2, availableReplicas=1)
    add_pod(cluster, "old", **pull("InvalidImageName"))
    add_pod(cluster, "new", created=FUTURE, conditions=[{"type": "Ready", "status": "True"}])
    with pytest.raises(HookError, match="is not ready after"):
        wait(timeout=0.05)


def refused(message):
    return [{"type": "ReplicaFailure", "status": "True", "message": f'pods "xp-1" is forbidden: {message}'}]


@pytest.mark.parametrize(
    ("message", "final"),
    [
        ("failed quota: team: must specify limits.cpu for: viewer", True),
        ("maximum memory usage per Container is 2Gi, but limit is 4Gi", True),
        ("cpu max limit to request ratio per Container is 4, but provided ratio is 20.000000", True),
        ("exceeded quota: team, requested: limits.memory=4608Mi, used: limits.memory=0, limited: 4Gi", False),
    ],
)
def test_a_pod_that_the_namespace_refuses_is_named_with_the_values_to_set(cluster, wait, message, final):
    add_workload(cluster, replicas=0, updatedReplicas=0, conditions=refused(message))
    headline = "cannot start" if final else "is not ready after 0.05 s"
    fix = "set resources for viewer, hooks.resources for keeper"
    with pytest.raises(HookError, match=f"the viewer {headline}.\nadmission: .*{message}.*{fix}"):
        wait(timeout=60 if final else 0.05)


@pytest.mark.parametrize("message", ["failed quota: team: must specify limits.cpu", "violates PodSecurity"])
def test_a_refusal_of_the_last_revision_does_not_fail_the_upgrade_that_mends_it(cluster, wait, message):
    add_workload(cluster, conditions=refused(message))
    add_pod(cluster, **pull("ContainerCreating"))
    with pytest.raises(HookError, match=r"is not ready after .*\nstarting"):
        wait(timeout=0.05)


def test_a_rollout_that_the_controller_has_not_seen_is_not_ready(cluster, wait):
    add_workload(cluster, observedGeneration=1, availableReplicas=1)
    with pytest.raises(HookError, match="rolling out"):
        wait()


def test_ready_pods_are_not_enough_without_an_answer_and_a_url(cluster, wait):
    add_workload(cluster, replicas=3, updatedReplicas=3, availableReplicas=1)
    with pytest.raises(HookError, match=r"network: .* does not answer"):
        wait(viewer_status=502)
    with pytest.raises(HookError, match=r"registration: .* no proxy-url"):
        wait(proxy=True)
    cluster.add("services", "xp", metadata={"annotations": {"proxy-url": "https://a.example"}})
    wait(proxy=True)
