"""tfd get."""

import io
from pathlib import Path
from typing import Annotated

import typer

from hooks.cli import options
from hooks.cli.cluster import Cluster
from hooks.cli.output import EXIT_INTERRUPTED, say
from hooks.cli.release import Release
from hooks.cli.storage.access import copy_container
from hooks.cli.storage.channel import FRAME_BYTES, remote
from hooks.cli.storage.download import unpack
from hooks.cli.storage.place import place_of
from hooks.control.status_text import count


def get(
    path: Annotated[str, typer.Argument(help="A file or folder. The default is the run's whole folder.")] = "",
    to: Annotated[Path | None, typer.Option(file_okay=False, help="The default is ./NAME-results.")] = None,
    name: options.Name = options.NAME,
    namespace: options.Namespace = None,
    context: options.Context = None,
) -> None:
    """Copy results to this machine.

    PATH is looked for in the program's working folder, and then in the run's folder. Files of the same name are
    replaced. The default folder gets a .gitignore, so that the next `tfd run` does not send it back.

    \b
      tfd get
      tfd get checkpoints/last --to ~/models
    """
    release = Release(Cluster(namespace, context), name)
    place, results = place_of(release, tasks := release.tasks_if_any()), Path(f"{name}-results")
    # Named runs must not replace each other's files. A path that goes up is in the one that it names.
    of_the_run = Path(path).parts[1:-1][:1] if path.startswith("../") else place.run_dir.parts[3:]
    folder = to or results.joinpath(*(part for part in of_the_run if part != ".."))
    with (
        copy_container(release, place) as container,
        remote(release.cluster, container, "send", str(place.run_dir), path) as channel,
    ):
        (stream := io.BufferedReader(channel, FRAME_BYTES)).peek()  # a wrong path fails here, and leaves no folder
        folder.mkdir(parents=True, exist_ok=True)
        if not to:
            (results / ".gitignore").write_text("*\n")
        try:
            files = unpack(stream, folder)
        except KeyboardInterrupt:
            say(f"\nInterrupted, so {folder} lacks some files. Repeat the command to get them.")
            raise typer.Exit(EXIT_INTERRUPTED) from None
    say(f"Copied {count(files, 'file')} to {folder / Path(path).name}")
    if not path and (folder / "working-folder").is_dir():
        say(f"What the program saved under a relative path is in {folder / 'working-folder'}")
    if tasks and not tasks.outcome and not tasks.is_suspended:
        say(f"{name} has not ended, so a file may be incomplete, or an earlier program's.")
