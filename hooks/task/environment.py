"""The variables that tell a program where it stands in its cluster."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import pwd
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hooks import program
from hooks.common.errors import HookError
from hooks.pod.folder import Pod
from hooks.program.frameworks import FRAMEWORKS
from hooks.program.frameworks.base import Position
from hooks.program.ranks import INDEPENDENT
from hooks.run.messages import ClusterSpec
from hooks.run.plan import EVALUATOR, TPU_PORT, Plan, index_of, role_of
from hooks.task import devices

INJECTED_ENDPOINTS = "KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS"
SAVES = ".run/saves"  # in the run's folder, until it has succeeded
SWITCH = "TF_DISTRIBUTED_SITECUSTOMIZE"
FALLBACK_USERNAME = "tf-distributed"  # the chart's USERNAME, which is only for a uid that has no name in the image


def base_environment(pod: Pod) -> dict[str, str]:
    env = dict(os.environ)
    with contextlib.suppress(KeyError):
        if pwd.getpwuid(os.getuid()) and env["USERNAME"] == FALLBACK_USERNAME:
            del env["USERNAME"]
    for variable, folders in pod.get("search_paths", {}).items():
        env[variable] = os.pathsep.join(filter(None, [*folders, env.get(variable)]))
    return env


def may_enter_the_program() -> bool:
    return os.environ.get(SWITCH) != "off"


def way_in(pod: Pod, env: dict[str, str]) -> dict[str, str]:
    """The variables that bring hooks/program/ into every Python of the program, and offer it as `tf_distributed`."""
    folder, offered = Path(program.__file__).parent, pod.state.absolute() / "modules"
    with contextlib.suppress(OSError):  # it is there from the last round
        offered.mkdir()
        (offered / "tf_distributed").symlink_to(folder)
    first = str(folder) if may_enter_the_program() else None
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, [first, env.get("PYTHONPATH"), str(offered)])),
        program.STATE: str(pod.state.absolute()),
    }


def parse_endpoints(text: str) -> list[str]:
    """`grpc://a:1, b` is a:1 and b:8470."""
    hosts = (word.removeprefix("grpc://") for word in re.split(r"[,\s]+", text) if word)
    return [host if re.search(r":\d+$", host) else f"{host}:{TPU_PORT}" for host in hosts]


def outside_tpu_hosts(plan: Plan, pod: Pod) -> list[str]:
    """The TPU's hosts, if they are not tasks of this run."""
    if plan.tpu.get("kind") == "cloud":
        return parse_endpoints((pod.state / "tpu-endpoints").read_text())
    if plan.tpu.get("kind") != "endpoints":
        return []
    hosts = parse_endpoints(",".join(plan.tpu["endpoints"]) or os.environ.get(INJECTED_ENDPOINTS, ""))
    if not hosts:
        raise HookError(f"no TPU: set tpu.name, tpu.endpoints or tpu.slice. GKE has not injected {INJECTED_ENDPOINTS}")
    return hosts


def serves_coordinator_job(plan: Plan, task: str) -> bool:
    return task == plan.leader and bool(plan.tpu.get("coordinator")) and not plan.tpu["coordinator_address"]


def rank_of(task: str, absent: Sequence[str]) -> int:
    return index_of(task) - sum(index_of(other) < index_of(task) for other in absent)


def position_of(plan: Plan, task: str, index: int, cluster: ClusterSpec) -> Position:
    if role_of(task) == "worker" and "worker" in cluster:
        workers = cluster["worker"]
    else:  # it works alone
        index, workers = 0, ["localhost:"]
    meeting = f"{workers[0].rpartition(':')[0]}:{plan.meeting_port}"
    return Position(index, len(workers), meeting, plan.port, plan.processes if role_of(task) == "worker" else 1)


def for_trainers(plan: Plan, pod: Pod, task: str) -> dict[str, str]:
    """A trainer resumes by itself only from what the same program has saved in the same install."""
    is_independent = plan.success_rule == "all"
    same = pod.get("install", {}).get("uid"), plan.request, sorted(pod.get("commits", {}).values())
    name = hashlib.sha256(repr(same).encode()).hexdigest()[:12] + f"-{task}" * (is_independent or task == EVALUATOR)
    return {program.SAVES: f"{plan.run_dir}/{SAVES}/{name}", **({INDEPENDENT: "true"} if is_independent else {})}


def program_environment(
    plan: Plan, pod: Pod, task: str, cluster: ClusterSpec, absent: Sequence[str] = ()
) -> dict[str, str]:
    env, index = base_environment(pod), rank_of(task, absent)
    env |= way_in(pod, env)
    env |= for_trainers(plan, pod, task)
    env |= FRAMEWORKS[plan.framework].variables(position_of(plan, task, index, cluster), env)
    config: dict[str, Any] = {"cluster": cluster, "task": {"type": role_of(task), "index": index}}
    if plan.tpu:
        hosts = cluster.get("worker") or outside_tpu_hosts(plan, pod)
        config["cluster"] = {"worker": hosts} if hosts else {}
        if job := plan.tpu["coordinator"]:
            config["cluster"][job] = [plan.tpu["coordinator_address"] or cluster["chief"][0]]
        if task == plan.leader:
            config["task"] = {"type": job or "chief", "index": 0}
            # TPUClusterResolver takes the injected variable first, even if it is empty.
            env.pop(INJECTED_ENDPOINTS, None)
            env["TPU_NAME"] = ",".join(f"grpc://{host}" for host in hosts) or plan.tpu["name"]
        else:
            env.setdefault("TPU_HOSTNAME_OVERRIDE", plan.hostname(task))
        env |= devices.tpu_library(env)
    if task == EVALUATOR:
        config["cluster"] = {}
    return {**env, "TF_CONFIG": json.dumps(config, separators=(",", ":"))}
