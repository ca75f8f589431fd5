"""Whether an upgrade's pods could start. Only a definite error counts, in Kubernetes' own words."""

from __future__ import annotations

import json
import re
import time

from hooks.common.kube import ApiError, Cluster, Object, condition
from hooks.control.job_status import last_event

LABEL, RESOURCES = "tf-distributed/trial", "tf-distributed/resources"
WAIT_SECONDS = 30
CANNOT_START = ("ErrImagePull", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError")
# A busy registry or kubelet, or a node of another kind than the tasks may get.
MAY_PASS = re.compile(r"(?i)timeout|timed out|deadline exceeded|canceled|too ?many ?requests|QPS|: 5\d\d |for platform")
MISSING = re.compile(r'(secret|configmap) "[^"]+" not found|references non-existent')


def error_of(cluster: Cluster, pod: Object) -> str:
    for container in pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", []):
        waiting = container["state"].get("waiting", {})
        reason, message = waiting.get("reason"), waiting.get("message", "")
        # A back-off follows its error at once, and may repeat it.
        if reason in CANNOT_START or (reason == "ImagePullBackOff" and "ErrImagePull" in message):
            return "" if MAY_PASS.search(re.sub(r'"[^"]*"', "", message)) else f"{reason}: {message}"
    event = last_event(cluster, pod)
    return f"FailedMount: {event['message']}" if MISSING.search(event.get("message", "")) else ""


def missing_claim(cluster: Cluster, claims: list[str]) -> str:
    absent = (claim for claim in claims if not cluster.get("persistentvolumeclaims", claim))
    return next((f'persistentvolumeclaim "{claim}" not found' for claim in absent), "")


def missing_object(cluster: Cluster, required: list[str]) -> str:
    """In place of a trial. Each is RESOURCE/NAME, or RESOURCE/NAME/KEY."""
    for resource, name, *keys in (each.split("/") for each in required):
        if not (found := cluster.get(resource, name)):
            return f'{resource.removesuffix("s")} "{name}" not found'
        if keys and keys[0] not in found.get("data", {}):
            return f'{resource.removesuffix("s")} "{name}" has no key {keys[0]}'
    return ""


def give_resources(cluster: Cluster, trial: Object) -> bool:
    """To a pod that was refused, perhaps for having none. Return whether that changes it."""
    if not (resources := trial["metadata"].get("annotations", {}).get(RESOURCES)):
        return False
    (container,) = trial["spec"]["template"]["spec"]["containers"]
    template = {"spec": {"containers": [container | {"resources": json.loads(resources)}]}}
    change = {"metadata": {"annotations": {RESOURCES: None}}, "spec": {"template": template}}
    cluster.patch("replicasets", trial["metadata"]["name"], change)
    return True


def pods_of(cluster: Cluster, name: str) -> list[Object] | None:
    """Those of this upgrade's ReplicaSet, and not of an earlier one's. None if it may have none."""
    trial = cluster.get("replicasets", name)
    if not trial:
        return None
    if condition(trial, "ReplicaFailure"):
        is_current = trial["status"].get("observedGeneration") == trial["metadata"].get("generation")
        return None if is_current and not give_resources(cluster, trial) else []
    pods, uid = cluster.find("pods", f"{LABEL}={name}"), trial["metadata"]["uid"]
    return [pod for pod in pods if any(owner["uid"] == uid for owner in pod["metadata"].get("ownerReferences", []))]


def outcome(cluster: Cluster, name: str) -> str | None:
    """The trial pod's error, or nothing if it has started or has no room to. None while that is open."""
    if (pods := pods_of(cluster, name)) is None:
        return ""
    for pod in pods:
        if pod["status"]["phase"] != "Pending" or condition(pod, "PodScheduled", status="False"):
            return ""
        return error_of(cluster, pod) or None
    return None


def image_id(pod: Object, container: str) -> str:
    """Without the repository, since a node names an image by the first that it pulled it from."""
    ids = (each.get("imageID", "") for each in pod["status"].get("containerStatuses", []) if each["name"] == container)
    return str(next(ids, "")).rpartition("@")[2]


def moved_tag(cluster: Cluster, name: str, task: Object, seconds: float) -> str:
    """The gate fails a run whose new pods get another image under the same tag. `task` is one of its running pods."""
    program = next(container for container in task["spec"]["containers"] if container["name"] == "tensorflow")
    if "@" in program["image"]:
        return ""
    had, deadline = image_id(task, "tensorflow"), time.monotonic() + seconds
    while (pods := pods_of(cluster, name)) and pods[0]["spec"]["containers"][0]["image"] == program["image"]:
        # Another node's old copy says nothing of what the tasks will get.
        pulls = pods[0]["spec"]["containers"][0]["imagePullPolicy"] == "Always"
        if not (had and (node := pods[0]["spec"].get("nodeName")) and (pulls or node == task["spec"]["nodeName"])):
            break
        if (got := image_id(pods[0], "trial")) and got != had:
            return (
                f"the tag of {program['image']} has moved, and a run keeps one image. Set image.digest={had} to carry "
                f"on with the run's, or image.digest={got} or another image.tag to change"
            )
        if got or time.monotonic() > deadline:
            break
        time.sleep(0.3)
    return ""


def objection(cluster: Cluster, name: str, claims: list[str]) -> str:
    deadline = time.monotonic() + WAIT_SECONDS
    try:
        found = missing_claim(cluster, claims) or outcome(cluster, name)
        while found is None and time.monotonic() < deadline:
            time.sleep(0.3)
            found = outcome(cluster, name)
    except ApiError as error:
        print(f"The new pods were not tried: {error}")
        return ""
    return found or ""
