"""The checkpoints in the output folder of Hugging Face's Trainer, which the edits and rollbacks of a program share."""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import Any

from . import say
from .calls import texts_of_the_script
from .saves import EARLIER, Saves, written_at


def state_of(checkpoint: str | Path) -> dict[str, Any]:
    """Empty unless it is whole: the Trainer writes this file last."""
    try:
        return dict(json.loads(Path(checkpoint, "trainer_state.json").read_bytes()))
    except (OSError, ValueError):
        return {}


def step_of(checkpoint: str | Path) -> int:
    return int(state_of(checkpoint).get("global_step", 0))


def best_of(checkpoint: str | Path) -> Path | None:
    """The checkpoint that this one counts as its best, which may have been set aside with it."""
    if not (stated := state_of(checkpoint).get("best_model_checkpoint")):
        return None
    beside = Path(checkpoint).absolute().with_name(Path(stated).name)
    return beside if beside.exists() else Path(stated).absolute()


def with_their_best(*checkpoints: str | Path | None) -> set[Path]:
    given = {Path(each).absolute() for each in checkpoints if each}
    return given | set(filter(None, map(best_of, given)))


def checkpoints_in(folder: Path) -> list[Path]:
    """The Trainer's own, and not such as a script's checkpoint-best. The oldest first."""
    found = (each for each in folder.glob("checkpoint-*") if each.name.removeprefix("checkpoint-").isdecimal())
    return sorted(found, key=written_at)


def latest(saves: Saves) -> str | None:
    """A kill may have come after the Trainer saved the next one and deleted those on record."""
    found = saves.paths
    for path, _ in () if found else saves.record.get("checkpoints", [])[:1]:
        found = [str(each) for each in reversed(checkpoints_in(Path(path).parent)) if saves.is_new(each)]
    return next(filter(step_of, found), None)


def earlier_folders(folder: Path) -> dict[int, Path]:
    """By their numbers, the oldest first."""
    found = {each.name.removeprefix(EARLIER): each for each in folder.glob(f"{EARLIER}*")}
    return dict(sorted((int(number), each) for number, each in found.items() if number.isdecimal()))


def named_by_the_script(folder: Path, source: object) -> set[Path]:
    """A restart may read these again. `source` is what the model was loaded from."""
    texts = filter(None, (str(source or ""), *texts_of_the_script()))
    paths = [path for text in texts for path in (Path(text).absolute(), folder / text.lstrip("/"))]
    return {each for path in paths for each in (path, path.parent)}


def copy(checkpoint: Path, folder: Path) -> None:
    """Whole or not at all, and with its times, by which the records know it."""
    shutil.copytree(checkpoint, partial := folder / f".{checkpoint.name}.partial", dirs_exist_ok=True)
    partial.rename(folder / checkpoint.name)


def set_aside(last: Path, resumed: set[Path], named: set[Path]) -> None:
    """Move the checkpoints up to that one to where the Trainer neither writes, nor deletes, nor sends to the hub.

    Those from which this call resumes stay. So do those that the script names, of which a copy is set aside.
    """
    folder, folders = last.parent, earlier_folders(last.parent)
    found = [each for each in checkpoints_in(folder) if written_at(each) <= written_at(last) and each not in resumed]
    kept = {(each.name, written_at(each)) for place in folders.values() for each in checkpoints_in(place)}
    if not (theirs := [each for each in found if each not in named or (each.name, written_at(each)) not in kept]):
        return
    (place := folder / f"{EARLIER}{max(folders, default=0) + 1}").mkdir()
    for each in theirs:  # while the last is there, a restart moves the rest
        if each in named:
            copy(each, place)
            say(
                f"WARNING: the program reads {each}, and the Trainer may write over it or delete it before a restart "
                f"reads it again. Read its copy instead: {place / each.name}"
            )
        else:
            each.rename(place / each.name)
    say(f"the earlier program's checkpoints are now in {place}")


def put_back_the_best(checkpoint: Path, folder: Path) -> None:
    """A Trainer that resumes from one that was set aside looks for its best where that used to be."""
    best = best_of(checkpoint)
    if best and best.parent in earlier_folders(folder).values() and not (folder / best.name).exists():
        copy(best, folder)


def prune(folder: Path, limit: int, in_use: set[Path]) -> None:
    """A script's own limit on checkpoints holds for those set aside too, or a day of edits would fill the disk."""
    sets = list(map(checkpoints_in, earlier_folders(folder).values()))
    older = [checkpoint for each in sets[:-1] for checkpoint in each]
    lasts = [checkpoint for each in sets[-limit:] for checkpoint in each[-1:]]
    furthest = max((checkpoint for each in sets for checkpoint in each), key=step_of, default=None)
    for spare in sorted(set(older) - with_their_best(*lasts, furthest) - in_use):
        say(f"deleting {spare}, as save_total_limit asks")
        shutil.rmtree(spare)
        if not any(spare.parent.iterdir()):
            spare.parent.rmdir()
