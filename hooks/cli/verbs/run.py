"""tfd run."""

import enum
import functools
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from hooks.cli import options, values
from hooks.cli.cluster import Cluster
from hooks.cli.deploy import apply_values, check_project, deploy
from hooks.cli.follow import Follower, follow, pod_to_show
from hooks.cli.helm import Helm
from hooks.cli.output import EXIT_INTERRUPTED, TfdError, say, some_of, working
from hooks.cli.project import snapshot as snapshots
from hooks.cli.release import Release
from hooks.cli.standing import cause_of_failure, tell_the_ending
from hooks.install.stored_code import WAITING, version_in


class Framework(str, enum.Enum):
    PYTORCH = "pytorch"
    JAX = "jax"
    TENSORFLOW = "tensorflow"


def check_order(usage: typer.Context, command: list[str]) -> None:
    """A namespace that went to the program would start the run in another."""
    own = {name for option in usage.command.params for name in option.opts if name.startswith("-")}
    if "--" not in sys.argv and (late := [word for word in command if word.partition("=")[0] in own]):
        raise TfdError(f"{late[0]} comes after the command. Give tfd's options first, then `--`, then the command.")


def say_what_was_not_sent(ignored: list[str], cause: str) -> None:
    """Of the paths that a failure's words hold."""
    if named := [path for path in ignored if re.search(rf"""['"/]{re.escape(path)}['"/]""", cause)]:
        say(f"{some_of(named)} was not sent, as .gitignore says. To send it, put the line !{named[0]} in .tfdignore.")


def run(
    usage: typer.Context,
    command: Annotated[list[str], typer.Argument(metavar="COMMAND", help="What each worker runs.")],
    name: options.Name = options.NAME,
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many pods train. A new run has 1.")
    ] = None,
    gpus: Annotated[int | None, typer.Option(min=0, metavar="N", help="NVIDIA GPUs for each worker.")] = None,
    image: Annotated[str | None, typer.Option(help="The default is the framework's.")] = None,
    framework: Annotated[
        Framework | None, typer.Option(help="The default comes from imports and requirements.")
    ] = None,
    files: options.Files = None,
    settings: options.Settings = None,
    detach: Annotated[bool, typer.Option("--detach", help="Return once the folder is sent.")] = False,
    take_over: Annotated[
        bool, typer.Option("--take-over", help="Go on with a run that was started in another folder.")
    ] = False,
    print_values: Annotated[bool, typer.Option("--print-values", help="Run, and also print its Helm values.")] = False,
    namespace: options.Namespace = None,
    context: options.Context = None,
) -> None:
    """Send this folder, train, and show the log.

    Run it again after an edit. The program saves and starts again, with the run's options and files. Hugging Face's
    Trainer and Lightning then begin at step 0, and name the checkpoint to go on from. To keep earlier results apart,
    add --set run.name=NEW.

    Ctrl-C leaves the run training. The exit code is 0 if the run succeeds, 1 if it fails, 3 if it is suspended, and
    130 after Ctrl-C.

    \b
      tfd run -- python3 train.py
      tfd run --workers 2 --gpus 4 -- python3 train.py --lr 3e-4
      tfd run --name big -f cluster.yaml --set storage.size=100Gi --detach -- bash train.sh
    """
    check_order(usage, command)
    release = Release(Cluster(namespace, context), name)
    helm, named = Helm(release.cluster), framework.value if framework else None
    with working("Reading this folder"):
        snapshot = snapshots.take(Path.cwd())
    for link in snapshot.left_out:
        say(f"{link} is not sent, since it is a link that leaves this folder")
    if not take_over:
        check_project(release, snapshot)
    revision = helm.revision_to_upgrade(name)
    earlier = helm.values(name, revision) if revision else {}
    if snapshot.ignored and not revision:
        say(f"Not sent, as .gitignore says: {some_of(snapshot.ignored)}")
    given = values.Given(earlier, files or [], settings or [])
    first = values.defaults(snapshot, command, given, named, is_new=not revision)
    last = values.chosen(snapshot, command, given, workers, gpus, image, named)
    apply = functools.partial(apply_values, release, [first, *(files or []), last], settings or [])
    follower = Follower(release.cluster, hidden=WAITING)
    if not detach and (before := release.tasks_if_any()):
        follower.pass_over(pod_to_show(release, before))
    try:
        deploy(release, snapshot, command, version_in(str(earlier.get("code")).encode()) or "", apply)
    except KeyboardInterrupt:
        say(f"\nInterrupted. Repeat the command to finish, or end the run with {release.command('delete')}.")
        raise typer.Exit(EXIT_INTERRUPTED) from None
    if print_values:
        print(helm.run("get", "values", name, "--output=yaml"), end="", flush=True)
    way_back = f"{release.command('logs -f')} shows its log, and {release.command('delete')} ends it."
    if detach:
        return say(f"{name} is in the cluster. {way_back}")
    try:
        tasks = follow(release, follower)
    except KeyboardInterrupt:
        say(f"\n{name} goes on. {way_back}")
        raise typer.Exit(EXIT_INTERRUPTED) from None
    code = tell_the_ending(release, tasks)
    if tasks.outcome == "failed":
        say_what_was_not_sent(snapshot.ignored, cause_of_failure(release, tasks))
    raise typer.Exit(code)
