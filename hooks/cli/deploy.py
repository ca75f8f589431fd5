"""Get a folder and its values into the cluster, in the order that costs a run the least."""

import contextlib
import functools
import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from hooks.cli import claim_note
from hooks.cli.cluster import RefusedError, UnreachableError
from hooks.cli.helm import TRAINER, Helm, Values
from hooks.cli.notice import give_notice
from hooks.cli.output import TfdError, say, working
from hooks.cli.project.snapshot import Snapshot
from hooks.cli.release import Release, Tasks
from hooks.cli.storage.access import LOOK_SECONDS, task_container
from hooks.cli.storage.channel import remote
from hooks.cli.storage.upload import upload
from hooks.install.stored_code import STORE


def check_project(release: Release, snapshot: Snapshot) -> None:
    """Projects get the same name by default, and one would resume another's checkpoints, or write over them."""
    for note in claim_note.notes(release):
        if note.project not in ("", str(snapshot.root)):
            raise TfdError(
                f"{release.name} has the files of another folder, {note.project}. Give this one a --name of its own, "
                "or add --take-over to go on with those files."
            )


def check_script(release: Release, tasks: Tasks, snapshot: Snapshot, command: Sequence[str]) -> None:
    """A typo must not stop a run that trains. The chart's own trial cannot see a folder on the claim."""
    script = next((word for word in command[1:] if word != "-u"), "")
    checksum = snapshot.entries.get(str(PurePosixPath(script)), {}).get("sha256")
    is_python = command[0] in ("python", "python3") and script.endswith(".py")
    if is_python and checksum and (container := task_container(release, tasks, wait=False)):
        path = release.folder(tasks) / STORE / "files" / checksum
        with (
            contextlib.suppress(UnreachableError, RefusedError),  # the run has just ended
            remote(release.cluster, container, "check", str(path), script) as channel,
        ):
            channel.read()


def delete_jobs(release: Release, tasks: Tasks) -> None:
    """With their pods, from which the new ones would take the old ending."""
    names = [job["metadata"]["name"] for job in tasks.jobs.values()]
    for name in names:
        release.cluster.delete("jobs", name, propagation="Foreground")
    while any(release.cluster.get("jobs", name) for name in names):
        time.sleep(LOOK_SECONDS)


def apply_values(release: Release, layers: Sequence[Values | Path], settings: Sequence[str] = ()) -> None:
    apply = functools.partial(Helm(release.cluster).apply, release.name, TRAINER, layers, settings)
    is_running = (tasks := release.tasks_if_any()) and tasks.leading["status"].get("ready")
    has_notice = is_running and give_notice(release, json.loads(apply("--dry-run=client", "--output=json")))
    apply(*["--no-hooks"] if has_notice else [])


def deploy(
    release: Release, snapshot: Snapshot, command: Sequence[str], in_use: str, apply: Callable[[], None]
) -> None:
    """A run that has a pod gets the files first, and trains on until they are there. New pods wait for them.

    `in_use` is the version that the release has now, and `apply` calls Helm.
    """
    before, place = release.tasks_if_any(), None
    if before and "emptyDir" not in release.storage(before) and task_container(release, before, wait=False):
        place = release.storage(before), release.folder(before)
        upload(release, before, snapshot, in_use)
        if in_use != snapshot.version:
            check_script(release, before, snapshot, command)
    with working(f"{'Upgrading' if before else 'Installing'} {release.name} in {release.cluster.namespace}"):
        apply()
    tasks = release.tasks()
    if claim := release.claim(tasks):
        claim_note.leave(release, claim_note.ClaimNote(claim, str(snapshot.root)))
    # An edit may keep the Jobs, so an ending counts as an old one only if it was there before.
    ending = before and before.leading["metadata"]["uid"] == tasks.leading["metadata"]["uid"] and before.outcome
    if ending == "succeeded":
        return say("Nothing has changed since the run succeeded. To train afresh, add --set run.name=NEW.")
    if ending == "failed":
        with working("Nothing has changed since the run failed. Trying it again"):
            delete_jobs(release, tasks)
            apply()
        tasks = release.tasks()
    if place != (release.storage(tasks), release.folder(tasks)):
        upload(release, tasks, snapshot, in_use, is_awaited=True)
