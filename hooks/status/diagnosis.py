"""Why a Deployment or StatefulSet is not ready, in the terms that its owner can act on."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from hooks.common.kube import Object, condition

NEVER_PULLED = ("InvalidImageName", "ErrImageNeverPull")
NOT_PULLED = ("ErrImagePull", "ImagePullBackOff", *NEVER_PULLED)
PULL_REFUSED = re.compile(r"not found|denied|unauthorized|forbidden", re.IGNORECASE)
# What a container's failure means, by the container's name.
AREAS = {"register": "registration"}
# The value that holds a container's resources, by the container's name. Any other has hooks.resources.
RESOURCES = {"viewer": "resources", "nginx": "gateway.resources", "agent": "proxy.resources"}
# A ResourceQuota's and a LimitRange's words for a pod that they will never admit.
UNFIT = re.compile(r"must specify|usage per (Container|Pod) is|limit to request ratio|must be less than or equal to")


@dataclass(frozen=True)
class Problem:
    area: str
    text: str
    final: bool = False  # waiting will not mend it

    def __str__(self) -> str:
        return f"{self.area}: {self.text}"


def is_observed(workload: Object) -> bool:
    return bool(workload.get("status", {}).get("observedGeneration") == workload["metadata"]["generation"])


def is_rolled_out(workload: Object) -> bool:
    """Every pod is of the newest revision and one is available. More may be on their way, if the HPA asked."""
    status = workload.get("status", {})
    return bool(
        is_observed(workload)
        and status.get("updatedReplicas", 0) == status.get("replicas", 0)
        and status.get("availableReplicas", 0) >= min(workload["spec"]["replicas"], 1)
    )


def last_warning(item: Object, warnings: list[Object]) -> Object:
    own = [event for event in warnings if event["involvedObject"].get("uid") == item["metadata"]["uid"]]
    return max(own, key=lambda event: event.get("lastTimestamp") or "", default={})


def container_problem(pod: str, status: Object, since: str) -> Problem | None:
    where, state = f"{pod}, container {status['name']}", status["state"]
    reason, message = (state.get("waiting", {}).get(key, "") for key in ("reason", "message"))
    if reason in NOT_PULLED:
        final = reason in NEVER_PULLED or bool(PULL_REFUSED.search(message))
        return Problem("image", f"{where}, cannot get {status['image']}: {reason}: {message}", final)
    if reason in ("CreateContainerConfigError", "CreateContainerError"):
        return Problem("settings", f"{where}: {message}")
    end = state.get("terminated") or status.get("lastState", {}).get("terminated")
    if status["ready"] or not end or end["exitCode"] == 0:
        return None
    # A failure from before this check began may have been mended since.
    final = status["restartCount"] >= 2 and "running" not in state and (end.get("finishedAt") or "") >= since
    said = end.get("message", "").strip() or f"{end.get('reason', 'it ended')}, exit code {end['exitCode']}"
    return Problem(AREAS.get(status["name"], "crash"), f"{where}: {said}", final)


def pod_problem(pod: Object, warnings: list[Object], since: str) -> Problem:
    name = f"pod {pod['metadata']['name']}"
    if unplaced := condition(pod, "PodScheduled", status="False"):
        message = unplaced.get("message", "")
        return Problem("storage" if "persistentvolume" in message.lower() else "scheduling", f"{name}: {message}")
    for status in pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", []):
        if problem := container_problem(name, status, since):
            return problem
    warning = last_warning(pod, warnings)
    if warning.get("reason") in ("FailedMount", "FailedAttachVolume"):
        return Problem("storage", f"{name}: {warning['message']}")
    return Problem("starting", f"{name} is not ready. {warning.get('message', '')}".strip())


def admission_problem(workload: Object, message: str) -> Problem:
    text, unfit = f"{workload['metadata']['name']} cannot create a pod: {message}", bool(UNFIT.search(message))
    if unfit or "exceeded quota" in message:
        containers = workload["spec"]["template"]["spec"]["containers"]
        keys = [f"{RESOURCES.get(each['name'], 'hooks.resources')} for {each['name']}" for each in containers]
        text = f"{text.rstrip('.')}. Change the namespace's ResourceQuota or LimitRange, or set {', '.join(keys)}."
    # A full quota can free up, as pods end.
    return Problem("admission", text, unfit or "violates PodSecurity" in message)


def workload_problem(workload: Object, pods: list[Object], warnings: list[Object], since: str) -> Problem:
    """`since` is when the check began."""
    name, selector = workload["metadata"]["name"], workload["spec"]["selector"]["matchLabels"].items()
    own = [pod for pod in pods if selector <= pod["metadata"]["labels"].items()]
    own = [pod for pod in own if "deletionTimestamp" not in pod["metadata"] and pod["status"]["phase"] != "Failed"]
    own.sort(key=lambda pod: pod["metadata"]["creationTimestamp"], reverse=True)
    refusal = condition(workload, "ReplicaFailure") or ({} if own else last_warning(workload, warnings))
    # A Deployment also shows the refusals of the revision that this upgrade replaces.
    is_current = is_observed(workload) and not workload["status"].get("updatedReplicas")
    if refusal and is_current:
        return admission_problem(workload, refusal["message"])
    for pod in own:
        if not condition(pod, "Ready"):
            problem = pod_problem(pod, warnings, since)
            # An older pod may be of the broken revision that this upgrade replaces.
            return problem if pod is own[0] else replace(problem, final=False)
    if refusal:
        return replace(admission_problem(workload, refusal["message"]), final=False)
    return Problem("starting", f"{name} is rolling out")
