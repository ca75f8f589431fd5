"""Checkpoints that a script reads from its own output folder, such as a teacher, and that its trainer will replace.

A restart must train with the same ones. So from its first line until training begins, each is a link to a copy that
the first start made, and what the trainer has saved under that name waits in HELD.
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
from .earlier import EARLIER, HELD, copies_of, move
from .saves import Saves, read, write

LOADED: set[Path] = set()  # by this process, with `from_pretrained` or `load_from_checkpoint`


def with_their_folders(*texts: object) -> set[Path]:
    """A script may name one file of a checkpoint."""
    paths = [Path(os.path.abspath(str(text))) for text in texts]
    return {each for path in paths for each in (path, path.parent)}


def note_load(path: object) -> None:
    if isinstance(path, (str, os.PathLike)):
        with contextlib.suppress(OSError):  # the working folder is gone
            LOADED.update(with_their_folders(path))


def named_by_the_script(folder: Path) -> set[Path]:
    """Paths that a restart may read again."""
    texts = filter(None, texts_of_the_script())
    return with_their_folders(*(each for text in texts for each in (text, folder / text.lstrip("/"))))


def record_of(saves: Saves) -> Path:
    return saves.file.parent / INPUTS / saves.file.name


def copies_in(record: Path) -> dict[Path, Path]:
    """By the path that the script reads."""
    return {Path(path): Path(copy) for path, copy in read(record).get("copies", {}).items()}


def note(record: Path, checkpoints: Iterable[Path], rivals: str = "") -> None:
    """`rivals` is a pattern for those that a script which searches the folder could find in their place."""
    if copies := {str(each): str(copies_of(each)[0]) for each in checkpoints}:
        write(record, {"copies": copies, "rivals": rivals})
    for path, copy in copies.items():
        say(f"training may replace {path}, so until it ends, a restart reads that from its copy: {copy}")


def show_all(records: str) -> None:
    """The first pod does, and the others wait for it."""
    for record in Path(records).glob("*.json"):
        (wait_for if ranks.workers() and ranks.meeting()[0] else show)(record)


def is_a_link_to_a_copy(path: Path) -> bool:
    return path.is_symlink() and str(path.readlink()).startswith(EARLIER)


def show(record: Path) -> None:
    rivals = read(record).get("rivals")
    try:
        for path, copy in copies_in(record).items():
            copy.stat()
            for each in {path, *(path.parent.glob(rivals) if rivals else ())}:
                if os.path.lexists(each) and not is_a_link_to_a_copy(each):
                    (held := each.with_name(HELD)).mkdir(exist_ok=True)
                    move(each, held / each.name)
            if not path.is_symlink():
                path.symlink_to(copy.relative_to(path.parent))
            say(f"until training begins, {path} is a link to {copy}, which is what the first start read there")
    except OSError as error:
        say(f"WARNING: the program may read another checkpoint than its first start did: {error}")
        record.unlink()


def wait_for(record: Path) -> None:
    while any(copy.exists() and not is_a_link_to_a_copy(path) for path, copy in copies_in(record).items()):
        time.sleep(0.1)


def hide(folder: Path) -> None:
    """Undo `show`, also for a version of the program that never got to train."""
    for link in filter(is_a_link_to_a_copy, folder.glob("*")):
        link.unlink()
    for held in folder.glob(f"{HELD}/*"):
        move(held, folder / held.name)
    with contextlib.suppress(FileNotFoundError):
        (folder / HELD).rmdir()


def forget(saves: Saves) -> None:
    """Once the call has ended, a later stage may read what it has saved."""
    record_of(saves).unlink(missing_ok=True)
