"""The variables that tell a program where it stands in its cluster."""

from __future__ import annotations

import json
import os

from hooks.training.plan import Plan, index_of, role_of


def program_environment(plan: Plan, task: str, cluster: dict[str, list[str]]) -> dict[str, str]:
    config = {"cluster": cluster, "task": {"type": role_of(task), "index": index_of(task)}}
    return {**os.environ, "TF_CONFIG": json.dumps(config, separators=(",", ":"))}
