"""Have a Job replace a pod at once that was evicted, deleted, shut down or rebooted with its node, or lost with it.

A Job waits 10 s before that, and twice as long each time, even for a pod whose failure it was told to ignore. It
does not count a pod that has lost its tracking finalizer. Only a pod that is being deleted or has failed loses it
here, since a Job would not count its success either.

When the run has ended, this scales its own Deployment to nothing. The reporter of the next run scales it back.
"""

from __future__ import annotations

import argparse
import time

from hooks.common.kube import ApiError, Cluster, Object
from hooks.control.history import ALIVE, ended_containers, ending_of, is_stranded
from hooks.control.job_status import ROLE

TRACKING = "batch.kubernetes.io/job-tracking"
NO_EXIT_SEEN = ("Unknown", "ContainerStatusUnknown")  # as containerd and the kubelet say it


def went_down_with_its_node(pod: Object) -> bool:
    """When a node shuts down, as a spot machine does, or reboots, its kubelet fails the pods and deletes none."""
    is_lost = any(ended.get("reason") in NO_EXIT_SEEN for ended in ended_containers(pod))
    reason = pod["status"].get("reason")  # the containers of a pod that the kubelet evicts may be lost too
    return pod["status"].get("phase") == "Failed" and (reason == "Terminated" or (is_lost and not reason))


def release(cluster: Cluster, pod: Object) -> None:
    metadata = pod["metadata"]
    if ("deletionTimestamp" in metadata or went_down_with_its_node(pod)) and TRACKING in metadata.get("finalizers", []):
        others = [finalizer for finalizer in metadata["finalizers"] if finalizer != TRACKING]
        change = {"metadata": {"finalizers": others, "resourceVersion": metadata["resourceVersion"]}}
        try:
            cluster.patch("pods", metadata["name"], change)
        except ApiError as error:
            if error.status == 409:  # it has changed since, so it will come up again
                return
            raise
        print(f"{metadata['name']} will be replaced as soon as it has stopped", flush=True)


def give_up(cluster: Cluster, pod: Object) -> None:
    """Remove a pod without its kubelet's word. If it runs still, it stops itself: see leader/elastic/fence.py."""
    metadata = pod["metadata"]
    if is_stranded(pod) and metadata.get("deletionGracePeriodSeconds"):
        cluster.call_if_there("delete", "pods", metadata["name"], {"gracePeriodSeconds": 0})
        print(f"{metadata['name']} is given up, since its node does not answer", flush=True)


def has_ended(cluster: Cluster, selector: str) -> bool:
    """Whether the reporter has seen the run end, and no pod is left that a Job could wait for on a dead node."""
    if cluster.find("pods", selector, ALIVE, 1):
        return False
    return any(map(ending_of, cluster.find("pods", f"{selector},{ROLE}=status")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--selector", required=True, help="the labels of the run's tasks and its reporter")
    parser.add_argument("--deployment", help="this pod's, if the run has a reporter")
    options, cluster, may_have_ended = parser.parse_args(), Cluster(), False
    while True:
        try:
            for pod in cluster.watch("pods", options.selector):
                release(cluster, pod)
                give_up(cluster, pod)
                may_have_ended |= pod["metadata"]["labels"][ROLE] == "status" and bool(ending_of(pod))
                if may_have_ended and options.deployment and has_ended(cluster, options.selector):
                    cluster.scale(options.deployment, 0)
        except ApiError as error:
            print(f"Trying again: {error}", flush=True)
            time.sleep(2)
