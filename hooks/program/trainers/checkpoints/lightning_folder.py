"""A fit that resumes takes over the earlier one's checkpoints: it replaces last.ckpt, and deletes the old best."""

from __future__ import annotations

import shutil
from pathlib import Path

from .. import say
from . import inputs, results
from .earlier import copies_of, copy, earlier_folders, find, set_aside, written_at
from .saves import Saves

PROGRAMS_KEPT = 2  # Lightning's own default is one checkpoint, so a day of edits must not fill the disk
LOADED: set[Path] = set()  # by `load_from_checkpoint`


def arrange(saves: Saves, folders: list[Path], resumed: Path | None) -> None:
    """`folders` are those in which this fit may replace what is there."""
    try:
        if not saves.has_ended:
            results.keep(saves, lambda path: path.parent in folders, lambda path: [path], limit=1)
        keep_for_a_rollback(saves, folders)
        if not (saves.paths or inputs.record_of(saves).exists()):
            keep_the_inputs(saves, folders, resumed)
        put_back_the_best(saves)
    except OSError as error:
        say(f"WARNING: this call may write over earlier checkpoints, which cannot be set aside: {error}")


def keep_for_a_rollback(saves: Saves, folders: list[Path]) -> None:
    """Copy the earlier program's last and best checkpoints, if they are where this fit saves."""
    earlier = saves.of_the_call_before(*folders)
    if not earlier or any(written_at(path) > written_at(earlier.last) for path in saves.paths[:1]):
        return
    best = [path for path, at in earlier.record.get("best", {}).items() if written_at(path) == at != -1]
    for folder in folders:
        needed = [path for path in map(Path, (earlier.last, *best)) if path.parent == folder]
        if not all(map(copies_of, needed)):
            say(f"the earlier checkpoints are kept in {set_aside(needed)}")
            prune(saves, folder)


def prune(saves: Saves, folder: Path) -> None:
    best = (find(path, at) for path, at in saves.record.get("best", {}).items())
    read = [*inputs.copies_in(inputs.record_of(saves)).values(), *LOADED, *inputs.named_by_the_script(folder)]
    in_use = {Path(path).parent for path in (*saves.paths[:1], *best, *read) if path}
    for spare in [*earlier_folders(folder).values()][:-PROGRAMS_KEPT]:
        if spare not in in_use:
            say(f"deleting {spare}, since the checkpoints of {PROGRAMS_KEPT} later programs are kept")
            shutil.rmtree(spare)


def keep_the_inputs(saves: Saves, folders: list[Path], resumed: Path | None) -> None:
    """Most scripts name the checkpoint that they resume from, and do not read it themselves."""
    read = {
        path
        for folder in folders
        for path in {*folder.glob("*.ckpt")} & (LOADED | (inputs.named_by_the_script(folder) - {resumed}))
    }
    for path in read:
        copies_of(path) or set_aside([path])
    inputs.note(inputs.record_of(saves), read)


def put_back_the_best(saves: Saves) -> None:
    """After a rollback, Lightning looks for it where it used to be."""
    for path, at in saves.record.get("best", {}).items():
        is_free = written_at(path) == -1 or copies_of(Path(path))
        if (found := find(path, at)) and found != path and is_free:
            copy(Path(found), Path(path))
