"""A restart does not train a finished call again, and the script may then read the checkpoints which that call left.

So they are kept until the run has succeeded, whoever deletes or replaces them. If any has gone, the call trains again.
"""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from .. import say
from . import INPUTS, skips
from .calls import is_like
from .earlier import (
    AWAY,
    LAST_FILE,
    Contents,
    contents_of,
    copy,
    elsewhere,
    find,
    keeping,
    when_away,
    written_at,
)
from .saves import Saves
from .views import View

SPARE = 3  # checkpoints for which room is left, beyond those that the script keeps


def size_of(path: Path) -> int:
    return sum(each.stat().st_size for each in (path, *path.rglob("*")))


def in_place(saves: Saves) -> set[Path]:
    """What the other calls have left in this one's folders, and is still there."""
    calls = (call for call in saves.of_the_other_calls() if call.shares(saves.folders))
    return {path for call in calls if call.paths for path, at in call.contents.items() if written_at(path) == at}


def link(saves: Saves) -> None:
    """Keep what a finished call has left at no cost, if the storage has hard links."""
    due = {path: at for path, at in saves.left.items() if written_at(path) == at and not elsewhere(path, at)}
    with contextlib.suppress(OSError):
        (away := saves.file.parent.with_name(AWAY)).mkdir(exist_ok=True)
        for path, at in due.items() if shutil.disk_usage(away).free > sum(map(size_of, [away, *due])) else ():
            (place := when_away(path, at)).parent.mkdir(exist_ok=True)
            copy(path, place, os.link)


def keep(checkpoints: Iterable[Path], limit: int = 1) -> None:
    """Before a later call replaces them. All that is kept takes half of the room at most."""
    for path in checkpoints:
        if elsewhere(path, at := written_at(path)):
            continue
        (place := when_away(path, at)).parent.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(place.parent).free > size_of(place.parents[1]) + size_of(path) * (limit + SPARE):
            copy(path, place)
        else:
            say(f"WARNING: there is no room to keep {path}, so a restart may train its call again")


def before_writing_over(saves: Saves, checkpoint: Path) -> None:
    """No save must go through a link into another checkpoint, and one that is cut short must not pass for whole."""
    with keeping():
        keep({checkpoint} & in_place(saves))
    for file in filter(Path.is_file, [checkpoint / LAST_FILE, checkpoint, *checkpoint.rglob("*")]):
        if file.is_symlink() or file.stat().st_nlink > 1 or file.name == LAST_FILE:
            file.unlink()


def folders_of_later_calls(saves: Saves, folders: Collection[Path]) -> set[Path]:
    calls = [call for call in saves.of_the_other_calls() if call.number > saves.number]
    return {folder for call in calls for folder in call.folders if is_like(folder, folders)}


def shown_like(view: View, folders: Collection[Path]) -> list[Path]:
    return [each for each in view.owners if is_like(each, folders)]


def left_in_this_round(view: View, folders: Collection[Path]) -> Contents:
    """By the call before, if any later one's checkpoints are away."""
    return contents_of(each for each in folders if not view.owners.get(each, INPUTS).startswith(INPUTS))


def show(saves: Saves) -> bool:
    """Have the folders hold what this finished call left there, until the next one. False if they cannot."""
    view, later = View(), folders_of_later_calls(saves, saves.folders)
    rivals = {*later, *saves.folders} if later and not skips.follow(saves) else set()
    skips.start_again_if_any(saves, saves.folders)
    now = left_in_this_round(view, saves.folders)
    due = {path: at if find(path, at) else now.get(path, at) for path, at in saves.contents.items()}
    try:
        if not rivals:
            view.end(shown_like(view, saves.folders))
            due = {path: at for path, at in due.items() if not path.exists()} | saves.left
        if rivals or any(written_at(path) != at for path, at in due.items()):
            view.show(saves.file.name, due, rivals)
        skips.expect(saves) if later else view.make_permanent(saves.folders)
    except OSError as error:
        say(f"WARNING: this finished call trains again, since its checkpoints cannot be put back: {error}")
        return False
    if rivals:
        say(f"this call has finished before, and the checkpoints of later ones wait in {view.saves.with_name(AWAY)}")
    return True


def before_training(saves: Saves, folders: Collection[Path]) -> None:
    """Have them hold what this call is to go on with: nothing of later calls, nor of its own if it begins again."""
    folders = {*folders, *saves.folders}
    view, later = View(), folders_of_later_calls(saves, folders)
    skips.start_again_if_any(saves, folders)
    with keeping():
        if skips.follow(saves) or not (later or "ended_at" in saves.record):
            view.end(shown_like(view, folders))
            return
        view.end([each for each in shown_like(view, folders) if view.owners[each].startswith(INPUTS)])
        at_first = dict(saves.found.items() & contents_of(folders).items()) | left_in_this_round(view, folders)
        view.show(saves.file.name, saves.contents if saves.paths else at_first, later | folders)
        skips.expect(saves) if later else view.make_permanent(shown_like(view, folders))
