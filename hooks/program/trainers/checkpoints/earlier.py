"""Numbered folders beside a trainer's checkpoints, in which it neither writes, nor deletes, nor sends to a hub.

A checkpoint is known by its name and the time at which it was written, which every copy keeps.
"""

from __future__ import annotations

import shutil
from collections.abc import Collection
from pathlib import Path

EARLIER = "_earlier-"  # and a number
HELD = "_held"  # a folder in which a checkpoint waits until training begins, while inputs.py uses its name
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


def earlier_folders(folder: Path) -> dict[int, Path]:
    """By their numbers, the oldest first."""
    found = {each.name.removeprefix(EARLIER): each for each in folder.glob(f"{EARLIER}*")}
    return dict(sorted((int(number), each) for number, each in found.items() if number.isdecimal()))


def copies_of(path: Path, at: int | None = None) -> list[Path]:
    """Of the checkpoint that was written there at that time, or else of the one that is there now. The newest first."""
    at = written_at(path) if at is None else at
    places = (folder / path.name for folder in reversed(earlier_folders(path.parent).values()))
    return [each for each in places if written_at(each) == at != -1]


def find(path: str, at: int) -> str | None:
    """Where the checkpoint that was written there at that time is, or will be once training begins."""
    is_in_place = at != -1 and at in (written_at(path), written_at(Path(path).with_name(HELD) / Path(path).name))
    return path if is_in_place else next(map(str, copies_of(Path(path), at)), None)


def copy(source: Path, target: Path) -> None:
    """A copy that is cut short never counts as whole."""
    if not source.is_dir():
        shutil.copy2(source, partial := target.with_name(f".{target.name}.partial"))
        partial.replace(target)
        return
    if target.exists():
        delete(target)
    shutil.copytree(source, target, ignore=shutil.ignore_patterns(LAST_FILE))
    if (source / LAST_FILE).exists():
        copy(source / LAST_FILE, target / LAST_FILE)
    shutil.copystat(source, target)


def delete(checkpoint: Path) -> None:
    (checkpoint / LAST_FILE).unlink(missing_ok=True)
    shutil.rmtree(checkpoint)


def move(source: Path, target: Path) -> None:
    """A whole folder at the target is from this same move, which was cut short."""
    if not (target / LAST_FILE).exists():
        try:
            source.rename(target)
            return
        except OSError:  # a bucket's folders cannot be renamed
            copy(source, target)
    delete(source)


def set_aside(copied: Collection[Path], moved: Collection[Path] = ()) -> Path:
    """Checkpoints of one folder. The newest goes last and marks the place, so that a restart can finish the job."""
    *_, newest = in_order = sorted({*copied, *moved}, key=written_at)
    folders, mark = earlier_folders(newest.parent), f".up-to-{written_at(newest)}"
    begun = (folder for folder in folders.values() if (folder / mark).exists())
    place = next(begun, newest.with_name(f"{EARLIER}{max(folders, default=0) + 1}"))
    place.mkdir(exist_ok=True)
    (place / mark).touch()
    for each in in_order:
        (copy if each in copied else move)(each, place / each.name)
    return place
