"""A restart does not train a finished call again, and the script may then read the checkpoints which that call left.

So a later call keeps those that it replaces, until the run has succeeded. If there is no room, the call trains again.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from .. import say
from . import links
from .calls import is_like
from .earlier import HELD, LAST_FILE, copy, elsewhere, keeping, move, set_aside, when_replaced, written_at
from .saves import Saves

SPARE = 3  # checkpoints for which room is left, beyond those that the script keeps


def size_of(path: Path) -> int:
    return sum(each.stat().st_size for each in (path, *path.rglob("*")))


def in_place(saves: Saves) -> set[Path]:
    """What the other calls have left, and is still there."""
    left = {item for call in saves.of_the_other_calls() if call.paths for item in call.contents.items()}
    return {path for path, at in left if written_at(path) == at}


def keep(checkpoints: Iterable[Path], limit: int = 1, how: Callable[[Path, Path], None] = copy) -> None:
    """All that is kept takes half of the room at most."""
    for path in checkpoints:
        place = when_replaced(path, at := written_at(path))
        place.parent.mkdir(parents=True, exist_ok=True)
        if elsewhere(path, at):
            continue
        if shutil.disk_usage(place.parent).free > size_of(place.parents[1]) + size_of(path) * (limit + SPARE):
            how(path, place)
        else:
            say(f"WARNING: there is no room to keep {path}, so a restart may train its call again")


def before_writing_over(saves: Saves, checkpoint: Path) -> None:
    """If that save is cut short, what is there must not pass for whole."""
    with keeping():
        keep({checkpoint} & in_place(saves), how=move)
    if checkpoint.is_dir():
        (checkpoint / LAST_FILE).unlink(missing_ok=True)


def show(saves: Saves) -> bool:
    """Have the folders hold what this finished call left there, until the next one trains. False if they cannot."""
    calls = [call for call in saves.of_the_other_calls() if call.number > saves.number]
    later = {folder for call in calls for folder in call.folders if is_like(folder, saves.folders)}
    try:
        links.hide(saves.folders, but=later)
        for path, at in saves.contents.items():
            if path.parent not in later:
                put_back(saves, path, at)
        if later or any(written_at(path) != at for path, at in saves.contents.items()):
            links.show(saves.file.name, saves.contents, later)
    except OSError as error:
        say(f"WARNING: this finished call trains again, since its checkpoints cannot be put back: {error}")
        return False
    if later:
        say(f"this call has finished before. Until the next one trains, later checkpoints wait in {HELD}/")
    return True


def put_back(saves: Saves, path: Path, at: int) -> None:
    """For good: it is the last call in its folder, and one before it has trained again."""
    if written_at(path) != at == written_at(place := when_replaced(path, at)):
        keep({path} & in_place(saves), how=move)
        if os.path.lexists(path):
            set_aside([], [path])
        move(place, path)
