"""Before an upgrade or a rollback, tell the leader of the new size and rules, or clear a finished run's Jobs away.

A Job that has finished stays so, whatever is changed in it. Helm makes a deleted one again.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import json
import time
from typing import Any

from hooks.kube import Cluster, Object
from hooks.training.obstacles import ending
from hooks.training.wire import Wire

RULES = "tf-distributed/rules"  # an annotation of each Job
ANSWER_SECONDS = 3


def must_start_again(job: Object, rules: dict[str, Any]) -> bool:
    reached = {condition["type"] for condition in job["status"].get("conditions", []) if condition["status"] == "True"}
    before = json.loads(job["metadata"].get("annotations", {}).get(RULES, "null")) or rules
    if reached & {"FailureTarget", "Failed"}:
        return bool(before != rules)
    return bool(reached & {"SuccessCriteriaMet", "Complete"}) and before["replicas"] != rules["replicas"]


def delete(cluster: Cluster, jobs: list[str]) -> None:
    """With their pods, from which the new ones would take the old verdict."""
    for job in jobs:
        cluster.delete("jobs", job)
    while any(cluster.get("jobs", job) for job in jobs):
        time.sleep(0.2)


def clear_away(cluster: Cluster, jobs: list[str], status_job: str | None, rules: dict[str, Any]) -> None:
    job, reporter = cluster.get("jobs", jobs[0]), status_job and cluster.get("jobs", status_job)
    if job and must_start_again(job, rules):
        print("The run had ended, and starts again")
        delete(cluster, [*jobs, status_job] if status_job else jobs)
    elif not job and status_job and reporter and ending(reporter):  # someone deleted the run's Jobs
        delete(cluster, [status_job])


async def tell(leader: str, generation: str, rules: dict[str, Any]) -> bool:
    host, _, port = leader.rpartition(":")
    with contextlib.closing(await Wire.connect(host, int(port))) as wire:
        wire.send("rules", generation=generation, rules=rules)
        async for _answer in wire.messages():
            return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generation", required=True)
    parser.add_argument("--rules", type=json.loads, required=True, help="the next rules.json")
    parser.add_argument("--leader", required=True, help="HOST:PORT")
    parser.add_argument("--status-job", help="the reporter's Job, which ends with the run")
    parser.add_argument("jobs", nargs="+", help="the generation's Jobs, the leader's first")
    options = parser.parse_args()

    told = False
    with contextlib.suppress(OSError, asyncio.TimeoutError):  # a leader that comes later reads rules.json
        told = asyncio.run(asyncio.wait_for(tell(options.leader, options.generation, options.rules), ANSWER_SECONDS))
    print("The leader has the new rules" if told else "No leader is running")
    clear_away(Cluster(), options.jobs, options.status_job, options.rules)
