"""Checkpoints that a script reads from its own output folder, such as a teacher, and that its Trainer will replace.

A restart must train with the same ones. So from its first line until it calls `train`, each is a link to a copy that
the first start made, and what the Trainer has saved under that name waits in HELD.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterable
from pathlib import Path

from ... import ranks
from .. import say
from . import INPUTS
from .calls import texts_of_the_script
from .earlier import copies_of, earlier_folders, move
from .saves import Saves, read, write

HELD = "_held"


def named_by_the_script(folder: Path, source: object) -> set[Path]:
    """Paths that a restart may read again. `source` is what the model was loaded from."""
    texts = filter(None, (str(source or ""), *texts_of_the_script()))
    paths = [Path(os.path.abspath(each)) for text in texts for each in (text, folder / text.lstrip("/"))]
    return {each for path in paths for each in (path, path.parent)}


def record_of(saves: Saves) -> Path:
    return saves.file.parent / INPUTS / saves.file.name


def copies_in(record: Path) -> dict[Path, Path]:
    """By the path that the script reads."""
    return {Path(path): Path(copy) for path, copy in read(record).get("copies", {}).items()}


def note(record: Path, checkpoints: Iterable[Path]) -> None:
    if copies := {str(each): str(copies_of(each)[0]) for each in checkpoints}:
        write(record, {"copies": copies})
    for path, copy in copies.items():
        say(f"the Trainer may replace {path}, which the program names. A restart reads its copy, {copy}")


def show_all(records: str) -> None:
    """The first pod does, and the others wait for it."""
    for record in Path(records).glob("*.json"):
        (wait_for if ranks.workers() and ranks.meeting()[0] else show)(record)


def show(record: Path) -> None:
    try:
        for path, copy in copies_in(record).items():
            copy.stat()
            if not path.is_symlink():
                if path.exists():
                    (held := path.with_name(HELD)).mkdir(exist_ok=True)
                    move(path, held / path.name)
                path.symlink_to(copy.relative_to(path.parent))
            say(f"until training begins, {path} is a link to {copy}, which is what the first start read there")
    except OSError as error:
        say(f"WARNING: the program may read another checkpoint than its first start did: {error}")
        record.unlink()


def wait_for(record: Path) -> None:
    while any(copy.exists() and not path.is_symlink() for path, copy in copies_in(record).items()):
        time.sleep(0.1)


def hide(folder: Path) -> None:
    """Undo `show`, also for a version of the program that never got to train."""
    places = earlier_folders(folder).values()
    for link in filter(Path.is_symlink, folder.glob("checkpoint-*")):
        if folder / link.readlink().parent in places:
            link.unlink()
    for held in folder.glob(f"{HELD}/*"):
        move(held, folder / held.name)
    with contextlib.suppress(FileNotFoundError):
        (folder / HELD).rmdir()


def forget(record: Path) -> None:
    """Once the call has ended, a later stage may read what it has saved."""
    record.unlink(missing_ok=True)
