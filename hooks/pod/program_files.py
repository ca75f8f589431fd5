"""One version of what a run is to run: script.py, code.b64 and the chart's program.json, with its plan.

An edit changes the ConfigMap that a task's pod has at latest/. What a container reads is the pod's own copy in run/,
which the first container makes, and the launcher replaces between two starts. A pod that takes no edits has no
latest/, and mounts run/ itself.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import time
from pathlib import Path

from hooks.common.files import read_json, remove
from hooks.pod.folder import Pod
from hooks.run.plan import LONE_LEADER, role_of

LATEST, PROGRAM = "latest", "program.json"


def expanded(text: str) -> str:
    """As the kubelet would. The chart has doubled every $ that is not one of $(RUN_DIR) or $(METRICS_FILE)."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda it: os.environ.get(it[1], it[0]) if it[1] else "$", text)


def reader_of(task: str) -> str:
    """Whose command and variables a task has."""
    return "worker" if task == LONE_LEADER else role_of(task)


class ProgramFiles:
    def __init__(self, folder: Path) -> None:
        """The kubelet may change the folder meanwhile: see `latest`."""
        folder = (folder / "..data").resolve() if (folder / "..data").exists() else folder
        self.files = {path.name: path.read_bytes() for path in folder.iterdir() if not path.is_dir()}
        self.program = json.loads(self.files.get(PROGRAM, "{}"))
        self.version: str = self.program.get("version", "")
        self.code = self.files.get("code.b64")

    def command(self, role: str) -> list[str]:
        return list(map(expanded, self.program.get("commands", {}).get(role, [])))

    def variables(self, role: str) -> dict[str, str]:
        """`setup` stands for the containers that set the pod up."""
        return {name: expanded(value) for name, value in self.program.get("variables", {}).get(role, {}).items()}

    def put_in_place(self, pod: Pod) -> None:
        """While nothing runs that could read them."""
        for path in (pod.folder / "run").iterdir():
            if path.name not in self.files:
                remove(path)
        for name, content in self.files.items():
            (draft := pod.folder / "run" / f".{name}").write_bytes(content)
            draft.replace(draft.with_name(name))


def in_place(pod: Pod) -> ProgramFiles:
    return ProgramFiles(pod.folder / "run")


def variables_in_place(pod: Pod, role: str) -> dict[str, str]:
    return in_place(pod).variables(role) if (pod.folder / "run" / PROGRAM).exists() else {}


def latest_version(pod: Pod) -> str | None:
    return read_json(pod.folder / LATEST / PROGRAM, {}).get("version") or None


def latest(pod: Pod) -> ProgramFiles:
    """The kubelet moves a link to the new files before it removes the old ones."""
    while True:
        with contextlib.suppress(FileNotFoundError):
            if (files := ProgramFiles(pod.folder / LATEST)).version == latest_version(pod):
                return files
        time.sleep(0.05)


def take_the_first(pod: Pod) -> None:
    if latest_version(pod) and not (pod.folder / "run" / PROGRAM).exists():
        latest(pod).put_in_place(pod)
