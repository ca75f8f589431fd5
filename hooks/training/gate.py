"""Hold a new task back until the pods of earlier generations are gone.

Helm creates a run's new Jobs before it deletes the old ones, whose tasks then take a while to save. This runs
as an init container, so that the right to list pods never reaches the user's program.
"""

from __future__ import annotations

import argparse
import json
import os
import ssl
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

from hooks.errors import EXIT_FAILED, HookError
from hooks.plan import Plan, host_and_port, index_of, role_of
from hooks.pod import Pod

GENERATION = "tf-distributed/generation"
ALIVE = "status.phase!=Succeeded,status.phase!=Failed"


class Pods:
    """The one Kubernetes call that is needed here; the user's image has no client library."""

    def __init__(self, credentials: Path, selector: str) -> None:
        self.credentials, self.selector = credentials, selector
        self.tls = ssl.create_default_context(cafile=credentials / "ca.crt")
        server = host_and_port(os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"]))
        self.url = f"https://{server}/api/v1/namespaces/{(credentials / 'namespace').read_text()}/pods"
        # No proxy: the user's HTTPS_PROXY is meant for the outside world.
        self.opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self.tls)
        )

    def find(self, labels: str, fields: str = "") -> list[dict[str, Any]]:
        query = urllib.parse.urlencode(
            {"labelSelector": f"{self.selector},{labels}", "fieldSelector": fields, "limit": 100}
        )
        token = (self.credentials / "token").read_text()
        request = urllib.request.Request(f"{self.url}?{query}", headers={"Authorization": f"Bearer {token}"})
        with self.opener.open(request, timeout=20) as response:
            return list(json.load(response)["items"])


def predecessors(pods: Pods, plan: Plan, job: str, job_uid: str) -> list[str]:
    earlier = pods.find(f"{GENERATION},{GENERATION}!={plan.generation}", ALIVE)
    # After a quick rollback, the same generation is there twice: two Jobs with one name.
    namesakes = f"batch.kubernetes.io/job-name={job},batch.kubernetes.io/controller-uid!={job_uid}"
    return [pod["metadata"]["name"] for pod in earlier or pods.find(namesakes, ALIVE)]


def leaders(pods: Pods, plan: Plan) -> list[dict[str, Any]]:
    """The pods of the leader's Job, newest first."""
    labels = f"app.kubernetes.io/component={role_of(plan.leader)},{GENERATION}={plan.generation}"
    found = pods.find(f"{labels},batch.kubernetes.io/job-completion-index={index_of(plan.leader)}")
    found = [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]
    return sorted(found, key=lambda pod: pod["metadata"]["creationTimestamp"], reverse=True)


def verdict(leader: dict[str, Any]) -> dict[str, Any] | None:
    """How the run ended, if it did so before this pod came: its leader is no longer there to say."""
    status = leader["status"]
    for container in status.get("initContainerStatuses", []) + status.get("containerStatuses", []):
        ended = container["state"].get("terminated", {})
        if ended.get("exitCode") == EXIT_FAILED:
            return {"ok": False, "code": EXIT_FAILED, "reason": ended.get("message", "the leader failed")}
    return (
        {"ok": True, "code": 0, "reason": "the run has already succeeded"} if status["phase"] == "Succeeded" else None
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Pod.add_argument(parser)
    parser.add_argument("--selector", required=True, help="the labels of the release's pods")
    parser.add_argument("--job", required=True, help="the name of this pod's Job")
    parser.add_argument("--job-uid", required=True)
    parser.add_argument("--task", default="", help="role and index, such as worker-0")
    parser.add_argument("--credentials", type=Path, required=True, help="a folder with token, ca.crt and namespace")
    parser.add_argument("--outlives-success", action="store_true", help="this task runs even if the run has succeeded")
    options = parser.parse_args()
    plan, pods = options.pod.plan(), Pods(options.credentials, options.selector)

    start, said = time.monotonic(), ""
    while True:
        try:
            if waiting := predecessors(pods, plan, options.job, options.job_uid):
                obstacle = f"pods of an earlier generation are still there: {', '.join(waiting)}"
            elif found := leaders(pods, plan):
                break
            else:
                obstacle = f"{plan.leader} has no pod"
        except OSError as error:
            obstacle = f"cannot list this namespace's pods: {error}"
            # A new RoleBinding can take a moment to apply.
            if isinstance(error, urllib.error.HTTPError) and error.code == 403 and time.monotonic() - start > 30:
                raise HookError(f"{obstacle}. Let the ServiceAccount list pods, or set rbac.create=true") from None
        if time.monotonic() - start > plan.start_deadline_seconds:
            raise HookError(f"after run.startDeadlineSeconds ({plan.start_deadline_seconds:g} s), {obstacle}")
        if obstacle != said:
            print(f"Waiting: {(said := obstacle)}", flush=True)
        time.sleep(0.1 + len(plan.tasks) / 100)  # a large run must not flood the API server

    options.pod.put("launch", found[0]["metadata"]["labels"]["batch.kubernetes.io/controller-uid"])
    ended = verdict(found[0])
    if ended and not (ended["ok"] and options.outlives_success):
        options.pod.put("verdict", ended)
