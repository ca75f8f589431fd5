"""In the trial pod: do the upgrade hook's work, if that hook's own pod does not start.

A closed network may have the tasks' image and not the hooks', and a quota may have room for only one of the two pods.
"""

from __future__ import annotations

import argparse
import signal
import time

from hooks.common.kube import Cluster, Object, now
from hooks.control import job_status, trial, upgrade

WAIT_SECONDS = 15


def wait_for_the_hook(cluster: Cluster, name: str) -> str | None:
    """None once its pod has started. Otherwise that pod's error, or nothing if it is only late."""
    deadline = time.monotonic() + WAIT_SECONDS
    while not (job := cluster.get("jobs", name)) or time.monotonic() < deadline:
        for pod in job_status.pods_of(cluster, job) if job else []:
            if pod["status"]["phase"] != "Pending":
                return None
            if error := trial.error_of(cluster, pod):
                return error
        time.sleep(0.5)
    return ""


def refuse(cluster: Cluster, name: str, message: str) -> None:
    """Helm shows no log of this pod, so the reason goes into an Event."""
    job = {"apiVersion": "batch/v1", "kind": "Job", "namespace": cluster.namespace, "name": name}
    event: Object = {"metadata": {"generateName": f"{name}."}, "involvedObject": job, "lastTimestamp": now()}
    cluster.create("events", event | {"type": "Warning", "reason": "UpgradeRefused", "message": message})
    cluster.patch("jobs", name, {"spec": {"activeDeadlineSeconds": 1}})


def take_over(cluster: Cluster, options: argparse.Namespace) -> None:
    if (error := wait_for_the_hook(cluster, options.job)) is None:
        return
    if refusal := upgrade.prepare(cluster, options, error if options.tasks_use_its_image else ""):
        refuse(cluster, options.job, refusal)
    else:
        cluster.patch("jobs", options.job, {"spec": {"completions": 0, "parallelism": 0}})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--job", required=True, help="the upgrade hook's Job")
    parser.add_argument("--tasks-use-its-image", action="store_true")
    upgrade.add_arguments(parser)
    options = parser.parse_args()
    take_over(Cluster(), options)
    signal.pause()  # until Helm deletes the trial
