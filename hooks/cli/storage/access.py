"""Find a container that mounts the run's storage, or start one from the chart's CronJob `<full name>-copy`."""

import contextlib
import time
from collections.abc import Iterator

from hooks.cli import waiting
from hooks.cli.cluster import Object
from hooks.cli.output import News, TfdError, working
from hooks.cli.release import PROGRAM, Release, Tasks, claim_of
from hooks.cli.storage.channel import Container
from hooks.cli.storage.place import Place, pod_of
from hooks.common.kube import condition
from hooks.control import job_status

LOOK_SECONDS = 0.2
START_SECONDS = 1800
TASKS = ("gate", "setup", "packages", PROGRAM)  # the containers of a task that mount /shared


def running_container(pods: list[Object], names: tuple[str, ...]) -> Container | None:
    for pod in pods:
        for status in pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", []):
            if status["name"] in names and "running" in status["state"]:
                return Container(pod["metadata"]["name"], status["name"])
    return None


def wait_for_container(
    release: Release, job: Object, names: tuple[str, ...], waits_for_a_node: bool = True
) -> Container | None:
    """Of the Job's first pod. None if the Job ends or goes first."""
    news, began, indexes = News(), time.monotonic(), [0] * (job["spec"].get("completionMode") == "Indexed")
    while not (container := running_container(pods := release.pods_of(job, *indexes), names)):
        current = release.cluster.get("jobs", job["metadata"]["name"])
        if not current or job_status.ending(current) or current["spec"].get("suspend"):
            return None
        if not waits_for_a_node and any(condition(pod, "PodScheduled", status="False") for pod in pods):
            return None
        if (waited := time.monotonic() - began) > START_SECONDS:
            raise TfdError(
                f"the Job {job['metadata']['name']} has had no running pod for {START_SECONDS // 60} minutes."
            )
        if waited > 2:
            news.tell(waiting.of_job(release, current))
        time.sleep(LOOK_SECONDS if waited < 20 else 2)
    return container


def task_container(release: Release, tasks: Tasks, wait: bool) -> Container | None:
    """A task's own spares a pod. For a new claim it is worth any wait, as the first pod decides the claim's zone."""
    if not wait:
        return running_container(release.pods_of(tasks.leading, 0), TASKS)
    claim = release.cluster.get("persistentvolumeclaims", name) if (name := release.claim(tasks)) else None
    is_bound = claim is not None and claim["status"].get("phase") == "Bound"
    return wait_for_container(release, tasks.leading, TASKS, waits_for_a_node=not is_bound)


def node_that_holds(release: Release, claim: str | None) -> str | None:
    """The one node that can mount the claim now, if that is so. A viewer may hold it, of which no template knows."""
    found = release.cluster.get("persistentvolumeclaims", claim) if claim else None
    if not found or "ReadWriteMany" in found["spec"]["accessModes"]:
        return None
    for pod in release.cluster.find("pods", fields="status.phase=Running"):
        if any(
            each.get("persistentVolumeClaim", {}).get("claimName") == claim for each in pod["spec"].get("volumes", [])
        ):
            return str(pod["spec"]["nodeName"])
    return None


@contextlib.contextmanager
def copy_container(release: Release, place: Place, writes: bool = False) -> Iterator[Container]:
    """If tfd is killed, the pod ends by itself two minutes later."""
    pod = pod_of(place.copy)
    pod["containers"][0]["volumeMounts"][0]["readOnly"] = not writes
    if node := node_that_holds(release, claim_of(pod)):
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        pod["affinity"] = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        }
        pod.pop("nodeSelector", None)
    job = release.start_job(place.copy)
    try:
        with working("Starting a pod that mounts the run's storage"):
            container = wait_for_container(release, job, ("copy",))
        if not container:
            raise TfdError(
                "the pod that mounts the run's storage ended at once. Try again, in case its node was lost. If this "
                "comes again, check that the run's image has `python3`."
            )
        yield container
    finally:
        release.cluster.delete("jobs", job["metadata"]["name"])
