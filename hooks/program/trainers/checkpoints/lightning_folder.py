"""A fit that resumes takes over the earlier one's checkpoints: it replaces last.ckpt, and deletes the old best."""

from __future__ import annotations

import shutil
from itertools import starmap
from pathlib import Path

from .. import say
from . import inputs, results
from .earlier import contents_of, copies_of, copy, earlier_folders, find, keeping, set_aside, written_at
from .saves import Saves, StoredSaves

PROGRAMS_KEPT = 2  # Lightning's own default is one checkpoint, so a day of edits must not fill the disk


def best_of(call: StoredSaves) -> dict[str, str]:
    """Where each of its best checkpoints is now, by where Lightning saved it."""
    places = {path: find(path, at) for path, at in call.record.get("best", {}).items()}
    return {path: place for path, place in places.items() if place}


def needed_by(call: StoredSaves, *folders: Path) -> list[Path]:
    return [
        path
        for path in map(Path, {call.last, *best_of(call).values(), *filter(None, starmap(find, call.left.items()))})
        if path.parent in folders
    ]


def arrange(saves: Saves, folders: list[Path], taken_over: set[Path], resumed: Path | None) -> None:
    """In `folders`, this fit may write over what is there. It may delete what it has taken over, and any link."""
    with keeping():
        at_risk = set(contents_of(folders))
        results.keep(results.in_place(saves) & {*taken_over, *filter(Path.is_symlink, at_risk)})
        keep_for_a_rollback(saves, folders)
        read = inputs.Inputs(saves, at_risk, resumed)
        for path in read.to_copy:
            if not copies_of(path):
                set_aside([path])
        read.note()
        put_back_the_best(saves)


def keep_for_a_rollback(saves: Saves, folders: list[Path]) -> None:
    """Copy the earlier program's last and best checkpoints, if they are where this fit saves."""
    earlier = saves.of_the_call_before(*folders)
    if not earlier or any(written_at(path) > written_at(earlier.last) for path in saves.paths[:1]):
        return
    for folder in folders:
        needed = needed_by(earlier, folder)
        if not all(map(copies_of, needed)):
            say(f"the earlier checkpoints are kept in {set_aside(needed)}")
            prune(saves, folder)


def prune(saves: Saves, folder: Path) -> None:
    own = map(Path, [*saves.paths[:1], *best_of(saves).values()])
    in_use = {path.parent for path in (*own, *inputs.in_use(saves))}
    for spare in [*earlier_folders(folder).values()][:-PROGRAMS_KEPT]:
        if spare not in in_use:
            say(f"deleting {spare}, since the checkpoints of {PROGRAMS_KEPT} later programs are kept")
            shutil.rmtree(spare)


def put_back_the_best(saves: Saves) -> None:
    """After a rollback, Lightning looks for it where it used to be."""
    for path, place in best_of(saves).items():
        if place != path and (written_at(path) == -1 or copies_of(Path(path))):
            copy(Path(place), Path(path))
