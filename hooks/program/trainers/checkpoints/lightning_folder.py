"""A fit that resumes takes over the earlier one's checkpoints: it replaces last.ckpt, and deletes the old best."""

from __future__ import annotations

import shutil
from pathlib import Path

from .. import say
from . import inputs, results
from .earlier import copies_of, copy, earlier_folders, set_aside, written_at
from .saves import Saves, StoredSaves

PROGRAMS_KEPT = 2  # Lightning's own default is one checkpoint, so a day of edits must not fill the disk


def best_of(call: StoredSaves) -> dict[str, str]:
    """Where each of its best checkpoints is now, by where Lightning saved it."""
    places = {path: call.place_of(path, at) for path, at in call.record.get("best", {}).items()}
    return {path: place for path, place in places.items() if place}


def last_and_best(call: StoredSaves, *folders: Path) -> list[Path]:
    return [path for path in map(Path, {call.last, *best_of(call).values()}) if path.parent in folders]


def arrange(saves: Saves, folders: list[Path], resumed: Path | None) -> None:
    """`folders` are those in which this fit may replace what is there."""
    try:
        results.keep(saves, lambda call: last_and_best(call, *folders), limit=1)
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
    for folder in folders:
        needed = last_and_best(earlier, folder)
        if not all(map(copies_of, needed)):
            say(f"the earlier checkpoints are kept in {set_aside(needed)}")
            prune(saves, folder)


def prune(saves: Saves, folder: Path) -> None:
    read = [*inputs.copies_in(inputs.record_of(saves)).values(), *inputs.LOADED, *inputs.named_by_the_script(folder)]
    in_use = {path.parent for path in (*map(Path, [*saves.paths[:1], *best_of(saves).values()]), *read)}
    for spare in [*earlier_folders(folder).values()][:-PROGRAMS_KEPT]:
        if spare not in in_use:
            say(f"deleting {spare}, since the checkpoints of {PROGRAMS_KEPT} later programs are kept")
            shutil.rmtree(spare)


def keep_the_inputs(saves: Saves, folders: list[Path], resumed: Path | None) -> None:
    """Most scripts name the checkpoint that they resume from, and do not read it themselves."""
    named = {path for folder in folders for path in inputs.named_by_the_script(folder)} - {resumed}
    read = {path for folder in folders for path in folder.glob("*.ckpt")} & (named | inputs.LOADED)
    for path in read:
        if not copies_of(path):
            set_aside([path])
    inputs.note(inputs.record_of(saves), read)


def put_back_the_best(saves: Saves) -> None:
    """After a rollback, Lightning looks for it where it used to be."""
    for path, place in best_of(saves).items():
        if place != path and (written_at(path) == -1 or copies_of(Path(path))):
            copy(Path(place), Path(path))
