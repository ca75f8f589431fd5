"""Places for checkpoints in which a trainer neither writes, nor deletes, nor sends to a hub.

A checkpoint is known by its path and the time at which it was written, which every copy keeps.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from ... import SAVES
from .. import say
from .calls import digest

Contents = dict[Path, int]  # when each checkpoint was written

CHECKPOINT = re.compile(r"checkpoint-\d+|^.+\.ckpt")
EARLIER = "_earlier-"  # and a number. Beside the checkpoints, for a rollback
AWAY = "away"  # beside SAVES, and so kept until the run has succeeded
LAST_FILE = "trainer_state.json"  # a folder of Hugging Face's Trainer is whole once it has this


def written_at(path: str | Path) -> int:
    """-1 if it is gone."""
    if "://" in str(path):
        return 0
    try:
        files = [*Path(path).glob(LAST_FILE)] or [Path(path)]
        return files[0].stat().st_mtime_ns
    except OSError:
        return -1


def contents_of(folders: Iterable[Path]) -> Contents:
    found = (each for folder in folders for each in folder.glob("*") if CHECKPOINT.fullmatch(each.name))
    return {each: at for each in found if (at := written_at(each)) != -1}


def earlier_folders(folder: Path) -> dict[int, Path]:
    """By their numbers, the oldest first."""
    found = {each.name.removeprefix(EARLIER): each for each in folder.glob(f"{EARLIER}*")}
    return dict(sorted((int(number), each) for number, each in found.items() if number.isdecimal()))


def copies_of(path: Path, at: int | None = None) -> list[Path]:
    """Of the checkpoint that was written there at that time, or else of the one that is there now. The newest first."""
    at = written_at(path) if at is None else at
    places = (folder / path.name for folder in reversed(earlier_folders(path.parent).values()))
    return [each for each in places if written_at(each) == at != -1]


def when_away(path: Path, at: int, saves: Path | None = None) -> Path:
    return (saves or Path(os.environ[SAVES])).with_name(AWAY) / digest(f"{path} {at}") / path.name


def elsewhere(path: Path, at: int, saves: Path | None = None) -> Path | None:
    places = *copies_of(path, at), when_away(path, at, saves)
    return next((each for each in places if written_at(each) == at != -1), None)


def find(path: str | Path, at: int) -> str | None:
    """Where the checkpoint that was written there at that time is now."""
    place = path if written_at(path) == at != -1 else elsewhere(Path(path), at)
    return str(place) if place else None


def copy(source: Path, target: Path, how: Callable[..., object] = shutil.copy2) -> None:
    """A copy that is cut short never counts as whole. `how` copies one file."""
    if not source.is_dir():
        (partial := target.with_name(f".{target.name}.partial")).unlink(missing_ok=True)
        how(source.resolve(), partial)
        partial.replace(target)
        return
    if target.exists():
        delete(target)
    try:
        shutil.copytree(source, target, ignore=shutil.ignore_patterns(LAST_FILE), copy_function=how)
    except OSError:  # it has the source's time all the same
        shutil.rmtree(target, ignore_errors=True)
        raise
    if (source / LAST_FILE).exists():
        copy(source / LAST_FILE, target / LAST_FILE, how)
    shutil.copystat(source, target)


def delete(checkpoint: Path) -> None:
    if checkpoint.is_symlink() or not checkpoint.is_dir():
        checkpoint.unlink()
    else:
        (checkpoint / LAST_FILE).unlink(missing_ok=True)
        shutil.rmtree(checkpoint)


def move(source: Path, target: Path) -> None:
    """A whole folder at the target is from this same move, which was cut short."""
    if not (target / LAST_FILE).exists():
        with contextlib.suppress(OSError):  # a bucket's folders cannot be renamed
            if not source.is_symlink():
                source.rename(target)
                return
        copy(source, target)
    delete(source)


def set_aside(copied: Collection[Path], moved: Collection[Path] = (), beside: Path | None = None) -> Path:
    """Checkpoints of one folder. The newest goes last and marks the place, so that a restart can finish the job."""
    *_, newest = in_order = sorted({*copied, *moved}, key=written_at)
    home = (beside or newest).parent
    folders, mark = earlier_folders(home), f".up-to-{written_at(newest)}"
    begun = (folder for folder in folders.values() if (folder / mark).exists())
    place = next(begun, home / f"{EARLIER}{max(folders, default=0) + 1}")
    place.mkdir(exist_ok=True)
    (place / mark).touch()
    for each in in_order:
        (copy if each in copied else move)(each, place / each.name)
    return place


@contextlib.contextmanager
def keeping() -> Iterator[None]:
    """Training goes on if this block fails."""
    try:
        yield
    except OSError as error:
        say(f"WARNING: this call may write over earlier checkpoints, which cannot be set aside: {error}")
