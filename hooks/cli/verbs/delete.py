"""tfd delete."""

import contextlib
import sys
from typing import Annotated

import typer

from hooks.cli import claim_note, options
from hooks.cli.cluster import Cluster, RefusedError
from hooks.cli.helm import TRAINER, VIEWER, Helm
from hooks.cli.output import TfdError, say, working
from hooks.cli.release import INSTANCE, OF_THE_CHART, Release, Tasks, claim_of, volume_of
from hooks.cli.standing import Standing
from hooks.cli.storage.place import Place, in_the_release, pod_of
from hooks.cli.verbs.viewer import own_viewer
from hooks.control.job_status import ROLE


def in_words(place: Place) -> str:
    folder = place.run_dir.parts[2]
    if claim := claim_of(pod_of(place.copy)):
        return f"in {folder}/ on the claim {claim}"
    return f"in {volume_of(pod_of(place.copy), 'shared')['hostPath']['path']}/{folder} on the node"


def leave_a_note(release: Release, place: Place, tasks: Tasks | None) -> None:
    """With which `get`, `logs` and `status` go on working."""
    if not (claim := claim_of(pod_of(place.copy))):
        return
    template, pod = place.copy["spec"]["jobTemplate"], pod_of(place.copy)
    accounts = [each["metadata"]["name"] for each in release.cluster.find("serviceaccounts", release.selector)]
    if pod.get("serviceAccountName") in accounts:  # it goes with the release
        del pod["serviceAccountName"]
        pod.pop("serviceAccount", None)
    copy = {"metadata": {"name": place.copy["metadata"]["name"]}, "spec": {"jobTemplate": template}}
    status = Standing.read(release, tasks).text if tasks else f"{release.name}: without Jobs\n"
    project = next((note.project for note in claim_note.notes(release)), "")
    claim_note.leave(release, claim_note.ClaimNote(claim, project, status, str(place.run_dir), copy))


def check_nobody_shares(release: Release, claims: list[str]) -> None:
    for cron_job in release.cluster.find("cronjobs", f"{OF_THE_CHART},{ROLE}=copy,{INSTANCE}!={release.name}"):
        if (claim := claim_of(pod_of(cron_job))) in claims:
            other = cron_job["metadata"]["labels"][INSTANCE]
            raise TfdError(f"the run {other} keeps its files on the claim {claim} too. Delete that run first.")


def delete(
    results: Annotated[bool, typer.Option("--results", help="Also delete the claim that the chart made.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before deleting the claim.")] = False,
    name: options.Name = options.NAME,
    namespace: options.Namespace = None,
    context: options.Context = None,
) -> None:
    """Uninstall the run, and keep its results.

    A viewer that `tfd open` installed goes too. `tfd get`, `logs` and `status` work while the claim stays.

    \b
      tfd delete
      tfd delete --results
    """
    release = Release(cluster := Cluster(namespace, context), name)
    helm, tasks, claims = Helm(cluster), release.tasks_if_any(), release.own_claims()
    if not ((exists := helm.revision_of(name, TRAINER)) or (results and claims)):
        raise release.missing()
    place = in_the_release(release, tasks)
    if results and not claims:
        raise TfdError(f"the chart made no claim for {name}, and tfd deletes no other storage. Leave out --results.")
    if results:
        check_nobody_shares(release, claims)
    if results and not yes:
        if not sys.stdin.isatty():
            raise TfdError("--results asks before it deletes, and there is no terminal to ask on. Add --yes.")
        typer.confirm(f"Delete the claim {', '.join(claims)}, with all that any run keeps on it?", abort=True, err=True)
    if place and not results:
        with contextlib.suppress(RefusedError):  # no missing right may keep a run from being deleted
            leave_a_note(release, place, tasks)
    has_viewer = cluster.find("services", f"app.kubernetes.io/name={VIEWER},{INSTANCE}={own_viewer(name)}")
    if releases := [name] * bool(exists) + [own_viewer(name)] * bool(has_viewer):
        with working(f"Uninstalling {' and '.join(releases)}"):
            helm.run("uninstall", *releases)
    if results:
        for claim in claims:
            cluster.delete("persistentvolumeclaims", claim)
        say(f"The claim {', '.join(claims)} goes as soon as no pod mounts it.")
    elif place:
        say(f"The results stay {in_words(place)}, where a new run named {name} finds them.")
        if claims:
            say(f"{release.command('delete --results')} deletes them.")
