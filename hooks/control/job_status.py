"""Why a Job's pods are not running, in Kubernetes' own words."""

from __future__ import annotations

import re
from collections import defaultdict

from hooks.common.kube import Cluster, Object, condition

JOB = "batch.kubernetes.io"
INDEX = f"{JOB}/job-completion-index"
ROLE = "app.kubernetes.io/component"
PODS_ASKED_FOR = 10  # pods mostly wait for one reason, and each takes some 15 kB
QUOTA = re.compile(r"exceeded quota: .*, requested: (\S+), used: (\S+), limited: (\S+)")
UNITS = {"": 1, "m": 1e-3} | {f"{unit}i": 1024**n for n, unit in enumerate("KMGTPE", 1)}
UNITS |= {unit: 1000**n for n, unit in enumerate("kMGTPE", 1)}


def ending(job: Object) -> Object:
    return condition(job, "SuccessCriteriaMet", "Complete", "FailureTarget", "Failed")


def lacks(job: Object, pods: str) -> bool:
    """Whether a Job has fewer `active` or `ready` pods than it wants."""
    has = job["status"].get(pods, 0) + job["status"].get("succeeded", 0)
    return bool(has < job["spec"]["parallelism"] and not job["spec"].get("suspend") and not ending(job))


def pods_of(cluster: Cluster, job: Object, labels: str = "", fields: str = "") -> list[Object]:
    own = f"{JOB}/controller-uid={job['metadata']['uid']},{labels}".rstrip(",")
    return cluster.find("pods", own, fields, PODS_ASKED_FOR)


def last_event(cluster: Cluster, item: Object) -> Object:
    events = cluster.find("events", "", f"involvedObject.uid={item['metadata']['uid']}", 100)
    return max(events, key=lambda event: (event.get("lastTimestamp") or "", event["type"] == "Warning"), default={})


def refusal(cluster: Cluster, job: Object) -> str:
    """What a quota, Pod Security or a webhook has against the Job's next pod."""
    event = last_event(cluster, job) if lacks(job, "active") else {}
    return str(event["message"]) if event.get("reason") == "FailedCreate" else ""


def amount(quantity: str) -> float:
    return next(float(quantity.removesuffix(u)) * UNITS[u] for u in (quantity[-2:], quantity[-1:], "") if u in UNITS)


def would_make_room(refused: str, resources: Object) -> bool:
    """Whether a quota would admit the pod that it refused, if a pod with these resources went."""
    if not (match := QUOTA.search(refused)):
        return False
    held = {f"{kind}.{name}": size for kind in ("requests", "limits") for name, size in resources.get(kind, {}).items()}
    held |= {"pods": "1", "count/pods": "1", **resources.get("requests", {})}
    asked, used, limit = (dict(re.findall("([^,=]+)=([^,]+)", group)) for group in match.groups())
    over = {name: amount(asked[name]) + amount(used.get(name, "0")) - amount(limit[name]) for name in asked}
    return all(round(size, 3) <= amount(held.get(name, "0")) for name, size in over.items())


def stated_obstacle(pod: Object) -> str:
    if unplaced := condition(pod, "PodScheduled", status="False"):
        return f"{unplaced.get('reason')}: {unplaced.get('message')}"
    if not pod["spec"].get("nodeName"):
        return f"{pod['spec']['schedulerName']} has not given it a node yet"
    for container in pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", []):
        waiting = container["state"].get("waiting", {})
        if "message" in waiting:
            return f"{waiting.get('reason')}: {waiting['message']}"
        if "running" in container["state"]:
            return f"set-up is still running: see the log of the container {container['name']}"
    return ""


def of_pods(cluster: Cluster, job: Object) -> list[str]:
    """One line for each reason. Only a pod's events tell of a missing volume or a long pull: one pod's are read."""
    tasks, told = defaultdict(list), ""
    pods = pods_of(cluster, job, fields="status.phase=Pending") if lacks(job, "ready") else []
    for pod in pods:
        why, labels = stated_obstacle(pod), pod["metadata"]["labels"]
        if not why and not told:
            event = last_event(cluster, pod)
            why = told = f"{event.get('reason')}: {event.get('message')}" if event else "starting"
        tasks[why or "starting"].append(f"{labels[ROLE]}-{labels[INDEX]}")
    more = " and maybe more" if len(pods) == PODS_ASKED_FOR else ""
    return [f"{', '.join(names)}{more}: {why}" for why, names in tasks.items()]
