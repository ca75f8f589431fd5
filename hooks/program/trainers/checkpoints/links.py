"""Show a folder as it was: what has left it is a link to its copy, and what has come since waits in HELD.

Each program has a record of the folders that it shows, and for whom, so that a kill leaves none of them so for good.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection
from pathlib import Path

from ... import SAVES
from . import SHOWN
from .calls import is_like
from .earlier import EARLIER, HELD, REPLACED, Contents, contents_of, elsewhere, move, when_held, written_at
from .saves import read, write


def own_record() -> Path:
    saves = Path(os.environ[SAVES])
    return saves.with_name(SHOWN) / saves.name


def shown(record: Path) -> dict[str, str]:
    """For whom, by folder. It is for nobody while it changes."""
    return dict(read(record).get("folders", {}))


def mark(record: Path, folders: Collection[str], owner: str) -> None:
    write(record, {"folders": shown(record) | dict.fromkeys(folders, owner)})


def folders_of(contents: Contents, rivals: Collection[Path]) -> set[str]:
    return set(map(str, [*rivals, *(path.parent for path in contents)]))


def show(owner: str, contents: Contents, rivals: Collection[Path]) -> None:
    """In the folders `rivals`, no other checkpoint is left in sight."""
    folders, record = folders_of(contents, rivals), own_record()
    mark(record, folders, "")
    for folder in folders:
        remove_links(Path(folder))
    for path in contents_of(rivals).keys() - contents.keys():
        hold(path)
    for path, at in contents.items():
        if written_at(path) != at and (place := elsewhere(path, at)):
            if os.path.lexists(path):
                hold(path)
            path.symlink_to(place.relative_to(path.parent) if place.parent.parent == path.parent else place)
    mark(record, folders, owner)


def hold(path: Path) -> None:
    when_held(path).parent.mkdir(exist_ok=True)
    move(path, when_held(path))


def remove_links(folder: Path) -> None:
    for link in filter(Path.is_symlink, folder.glob("*")):
        if (place := link.readlink().parent).name.startswith((EARLIER, HELD)) or place.parent.name == REPLACED:
            link.unlink()


def restore(folder: Path) -> None:
    remove_links(folder)
    for held in folder.glob(f"{HELD}/*"):
        move(held, folder / held.name)
    with contextlib.suppress(FileNotFoundError):
        (folder / HELD).rmdir()


def hide(folders: Collection[Path], but: Collection[Path] = ()) -> None:
    """Undo `show` in those, and in those like them."""
    on_show = {each for each in shown(own_record()) if is_like(Path(each), folders) and Path(each) not in but}
    hide_on_record(own_record(), on_show)
    for folder in {*folders} - {*but}:  # another run may have shown it
        restore(folder)


def hide_all(records: Collection[Path]) -> None:
    for record in records:
        hide_on_record(record, shown(record))
        record.unlink(missing_ok=True)


def hide_on_record(record: Path, folders: Collection[str]) -> None:
    if folders:
        mark(record, folders, "")
        for folder in folders:
            restore(Path(folder))
        write(record, {"folders": {folder: owner for folder, owner in shown(record).items() if folder not in folders}})


def records_in(all_saves: Path) -> list[Path]:
    """Of every version of the program."""
    return [each for each in all_saves.glob(f"{SHOWN}/*") if not each.suffix]
