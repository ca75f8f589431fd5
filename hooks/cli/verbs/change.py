"""tfd scale, suspend and resume: each is an upgrade of one value."""

from typing import Annotated

import typer

from hooks.cli import options
from hooks.cli.cluster import Cluster
from hooks.cli.deploy import apply_values
from hooks.cli.helm import Helm, Values
from hooks.cli.output import say, working
from hooks.cli.release import Release


def upgrade(release: Release, values: Values, news: str) -> None:
    if not Helm(release.cluster).revision_to_upgrade(release.name):
        raise release.missing()
    with working(f"Upgrading {release.name} in {release.cluster.namespace}"):
        apply_values(release, [values])
    if (tasks := release.tasks_if_any()) and tasks.outcome == "succeeded":
        return say(f"{release.name} has succeeded already, so this holds from its next {release.command('run')}.")
    say(f"{news} {release.command('status')} shows how far that is.")


def scale(
    workers: Annotated[int, typer.Argument(min=1, metavar="N", help="The number of workers.")],
    name: options.Name = options.NAME,
    namespace: options.Namespace = None,
    context: options.Context = None,
) -> None:
    """Change the number of workers.

    The program is asked to save, and starts again at the new size.

    \b
      tfd scale 4
    """
    release = Release(Cluster(namespace, context), name)
    upgrade(release, {"worker": {"replicas": workers}}, f"The size of {name} is set to {workers}.")


def suspend(
    name: options.Name = options.NAME, namespace: options.Namespace = None, context: options.Context = None
) -> None:
    """Have the run save and stop, and free its pods."""
    upgrade(Release(Cluster(namespace, context), name), {"run": {"suspend": True}}, f"{name} is asked to stop.")


def resume(
    name: options.Name = options.NAME, namespace: options.Namespace = None, context: options.Context = None
) -> None:
    """Start a suspended run again."""
    upgrade(Release(Cluster(namespace, context), name), {"run": {"suspend": False}}, f"{name} is asked to start.")
