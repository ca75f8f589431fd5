"""A fit that resumes takes over the earlier one's checkpoints: it replaces last.ckpt, and deletes the old best."""

from __future__ import annotations

import contextlib
import shutil
import sys
from collections.abc import Iterable
from itertools import starmap
from pathlib import Path
from typing import Any

from .. import say
from . import inputs, results
from .calls import digest
from .earlier import contents_of, copies_of, copy, delete, earlier_folders, find, keeping, set_aside, written_at
from .saves import Saves, StoredSaves, in_full

PROGRAMS_KEPT = 2  # Lightning's own default is one checkpoint, so a day of edits must not fill the disk


def storage_of(path: str) -> Any:
    """Lightning's own way to a disk or a bucket."""
    return sys.modules["fsspec"].core.url_to_fs(path)[0]


def sizes_of(call: StoredSaves) -> list[int]:
    return [storage.size(path) for path in call.paths if (storage := storage_of(path)).isfile(path)]


def describe(savers: list[Any]) -> dict[str, Any]:
    """For a call's record, at each of its saves."""

    def with_times(paths: Iterable[str]) -> dict[str, int]:
        return {path: written_at(path) for path in map(in_full, filter(None, paths))}

    return {
        "folder": next((str(saver.dirpath) for saver in savers), None),
        "best": with_times(saver.best_model_path for saver in savers if saver.monitor),
        "last": with_times(saver.last_model_path for saver in savers),
    }


def last_files(call: StoredSaves) -> dict[str, int]:
    """When each last.ckpt of its savers was written."""
    return dict(call.record.get("last", {}))


def stop_name(call: StoredSaves) -> str:
    """For this call in this version of the program. It must not begin with "last", or `test` could take it for that."""
    return f"stop-{digest(f'{call.file.parent.name}/{call.file.stem}')}.ckpt"


def stop_meant_by(given: object, found: str | None, folders: list[Path], earlier: StoredSaves) -> str | None:
    """With "last" or the earlier call's last.ckpt, a script means that call's stop, if nothing has followed it.

    `found` is the file that Lightning takes `given` for.
    """
    stop, named = earlier.paths[0], in_full(given)
    is_meant = Path(stop).parent in folders if given == "last" else last_files(earlier).get(named) == written_at(named)
    if not (is_meant and Path(stop).name == stop_name(earlier)):
        return None
    with contextlib.suppress(FileNotFoundError):
        times = [storage_of(path).modified(path) for path in (stop, found or stop)]
        return stop if times[0] >= times[1] else None
    return None


def best_and_last_of(call: StoredSaves) -> dict[str, str]:
    """Where each of those checkpoints is now, by where Lightning saved it."""
    places = {path: find(path, at) for path, at in (call.record.get("best", {}) | last_files(call)).items()}
    return {path: place for path, place in places.items() if place}


def needed_by(call: StoredSaves, *folders: Path) -> list[Path]:
    needed = {call.last, *best_and_last_of(call).values(), *filter(None, starmap(find, call.left.items()))}
    return [path for path in map(Path, needed) if path.parent in folders]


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
        put_back(saves)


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
    if saves.paths and not saves.is_of_this_program(earlier):  # in a rollback, "last" must not find the edit's
        for path, at in last_files(earlier).items() - last_files(saves).items():
            if written_at(path) == at and copies_of(Path(path)):
                delete(Path(path))


def prune(saves: Saves, folder: Path) -> None:
    own = map(Path, [*saves.paths[:1], *best_and_last_of(saves).values()])
    in_use = {path.parent for path in (*own, *inputs.in_use(saves))}
    for spare in [*earlier_folders(folder).values()][:-PROGRAMS_KEPT]:
        if spare not in in_use:
            say(f"deleting {spare}, since the checkpoints of {PROGRAMS_KEPT} later programs are kept")
            shutil.rmtree(spare)


def put_back(saves: Saves) -> None:
    """After a rollback, Lightning looks for its best and last checkpoints where they used to be."""
    for path, place in best_and_last_of(saves).items():
        if place != path and (written_at(path) == -1 or copies_of(Path(path))):
            copy(Path(place), Path(path))
