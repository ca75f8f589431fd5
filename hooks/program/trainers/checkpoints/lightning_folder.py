"""A fit that resumes takes over the earlier one's checkpoints: it replaces last.ckpt, and deletes the old best."""

from __future__ import annotations

import shutil
from pathlib import Path

from .. import say
from .earlier import copies_of, copy, earlier_folders, find, set_aside, written_at
from .saves import Saves

PROGRAMS_KEPT = 2  # Lightning's own default is one checkpoint, so a day of edits must not fill the disk


def keep_for_a_rollback(saves: Saves, folders: list[Path]) -> None:
    """Copy the earlier program's last and best checkpoints, if they are where this fit saves."""
    earlier, own = saves.of_an_earlier_program(*folders), [Path(path) for path in saves.paths[:1]]
    if not earlier or any(written_at(path) > written_at(earlier.last) for path in own):
        return
    best = [path for path, at in earlier.record.get("best", {}).items() if written_at(path) == at != -1]
    in_use = [*own, *(Path(find(*each) or "") for each in saves.record.get("best", {}).items())]
    for folder in folders:
        needed = [path for path in map(Path, (earlier.last, *best)) if path.parent == folder]
        if not all(map(copies_of, needed)):
            say(f"the earlier program's checkpoints have a copy in {set_aside(needed)}")
            for spare in [*earlier_folders(folder).values()][:-PROGRAMS_KEPT]:
                if spare not in (path.parent for path in in_use):
                    say(f"deleting {spare}, since the checkpoints of {PROGRAMS_KEPT} later programs are kept")
                    shutil.rmtree(spare)


def put_back_the_best(saves: Saves) -> None:
    """After a rollback, Lightning looks for it where it used to be."""
    for path, at in saves.record.get("best", {}).items():
        is_free = written_at(path) == -1 or copies_of(Path(path))
        if (found := find(path, at)) and found != path and is_free:
            copy(Path(found), Path(path))
