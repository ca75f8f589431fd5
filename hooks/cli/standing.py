"""Where a run stands: its reporter's word where that is of this launch, and otherwise that of its Jobs."""

import json
import time
from dataclasses import dataclass, field
from typing import Any

from hooks.cli import claim_note
from hooks.cli.cluster import Object
from hooks.cli.output import EXIT_SUSPENDED, say
from hooks.cli.release import Release, Tasks
from hooks.control import job_status
from hooks.control.history import seconds
from hooks.run.status import RENEW_SECONDS

SETTLED = ("succeeded", "failed", "suspended", "deleted")
STALE_SECONDS = 3 * RENEW_SECONDS


@dataclass
class Standing:
    name: str
    state: str
    text: str
    status: dict[str, Any] = field(default_factory=dict)  # status.json, if it is current

    @classmethod
    def of(cls, name: str, tasks: Tasks, config_map: Object | None) -> "Standing":
        data = (config_map or {}).get("data", {})
        if tasks.is_suspended and not tasks.outcome:
            state = "pending" if tasks.queue else "suspended"
        else:
            state = tasks.outcome or ("running" if tasks.leading["status"].get("ready") else "pending")
        if (text := data.get(data.get("key"))) and is_current(status := json.loads(data["status.json"]), state, tasks):
            return cls(name, status["state"], text, status)
        if state == "running" and config_map:  # a pod that is ready may yet wait for the others
            state = "pending"
        return cls(name, state, f"{name}: {state}\n")

    @classmethod
    def read(cls, release: Release, tasks: Tasks) -> "Standing":
        return cls.of(release.name, tasks, release.part("configmaps", "status"))

    @classmethod
    def without_jobs(cls, release: Release) -> "Standing":
        """What is left of a run whose Jobs were cleaned up, or that `tfd delete` has uninstalled."""
        data = (release.part("configmaps", "status") or {}).get("data", {})
        if text := data.get(data.get("key")):
            if (status := json.loads(data["status.json"]))["state"] in SETTLED:
                return cls(release.name, status["state"], text, status)
            return cls(release.name, "unknown", f"{release.name}: unknown, since its Jobs are gone\n")
        if note := claim_note.of_a_deleted_run(release):
            head = f"{release.name}: deleted, with its results on the claim {note.claim}. Before that it was:"
            return cls(release.name, "deleted", f"{head}\n\n{note.last_status}")
        raise release.missing()

    @property
    def brief(self) -> dict[str, Any]:
        return dict(self.status.get("brief", {}))

    @property
    def progress(self) -> dict[str, Any]:
        return self.brief.get("progress") or {}

    def as_json(self) -> dict[str, Any]:
        return {"name": self.name, **self.status, "state": self.state}


def is_renewed(status: dict[str, Any]) -> bool:
    written = status.get("written_at")
    return bool(written) and time.time() - seconds(str(written)) < STALE_SECONDS


def is_current(status: dict[str, Any], state_of_jobs: str, tasks: Tasks) -> bool:
    """A status stays behind when a run starts again, and when its reporter has no pod."""
    if status["state"] in ("succeeded", "failed"):
        return bool(status.get("brief", {}).get("launch") == tasks.leading["metadata"]["uid"])
    if status["state"] == "suspended":
        return tasks.is_suspended
    has_pods = any(job["status"].get("active") or job["status"].get("terminating") for job in tasks.jobs.values())
    is_saving = has_pods and is_renewed(status)  # those of a dead node stay, and the reporter's may be one
    return state_of_jobs not in SETTLED or (state_of_jobs == "suspended" and is_saving)


def cause_of_failure(release: Release, tasks: Tasks) -> str:
    """The leader's pod has the whole message, with the program's last output."""
    for pod in reversed(release.pods_of(tasks.leading, 0)):
        statuses = pod["status"].get("containerStatuses", []) + pod["status"].get("initContainerStatuses", [])
        for ended in (each["state"].get("terminated", {}) for each in statuses):
            if ended.get("exitCode") and ended.get("message"):
                return str(ended["message"]).strip()
    reason = Standing.read(release, tasks).status.get("reason")
    endings = (job_status.ending(job).get("message") for job in tasks.jobs.values())
    return reason or next(filter(None, endings), "its cause is unknown")


def tell_the_ending(release: Release, tasks: Tasks) -> int:
    """Return the exit code."""
    if tasks.outcome == "succeeded":
        say(f"{release.name} has succeeded. {release.command('get')} copies its results here.")
        return 0
    if tasks.outcome:
        cause = cause_of_failure(release, tasks).partition("\n")[0].removesuffix(" Its last output:")
        say(f"{release.name} has failed: {cause}")
        return 1
    say(f"{release.name} is suspended. {release.command('resume')} carries on.")
    return EXIT_SUSPENDED
