"""Where a run's files are, for as long as anything in the cluster tells of that."""

import contextlib
import json
from dataclasses import dataclass
from pathlib import PurePosixPath

from hooks.cli import claim_note
from hooks.cli.cluster import Object
from hooks.cli.output import TfdError
from hooks.cli.release import Release, Tasks


@dataclass
class Place:
    run_dir: PurePosixPath
    copy: Object  # the CronJob, whose pod mounts them


def pod_of(cron_job: Object) -> Object:
    pod: Object = cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    return pod


def in_the_release(release: Release, tasks: Tasks | None) -> Place | None:
    if not (copy := release.part("cronjobs", "copy")):
        return None
    if tasks:
        with contextlib.suppress(TfdError):  # an upgrade that failed half way has left them without their plan
            return Place(release.run_dir(tasks), copy)
    newest_first = reversed(release.cluster.find("configmaps", release.selector))
    plan = next(filter(None, (each.get("data", {}).get("plan.json") for each in newest_first)), None)
    return Place(PurePosixPath(json.loads(plan)["run_dir"]), copy) if plan else None


def place_of(release: Release, tasks: Tasks | None) -> Place:
    if place := in_the_release(release, tasks):
        return place
    if tasks:
        raise TfdError(f"{release.name} has no shared storage, so none of its files are kept.")
    if (note := claim_note.of_a_deleted_run(release)) and note.copy:
        return Place(PurePosixPath(note.run_dir), note.copy)
    if claims := release.own_claims():
        raise TfdError(
            f"Helm has uninstalled {release.name}, and kept the claim {claims[0]}. To get at its files, install the "
            "chart again with its storage values and run.suspend=true."
        )
    raise release.missing()
