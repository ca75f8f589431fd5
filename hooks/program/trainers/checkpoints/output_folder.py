"""The checkpoints in the output folder of Hugging Face's Trainer, which the edits and rollbacks of a program share."""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import Any

from .. import say
from . import inputs
from .earlier import LAST_FILE, copies_of, copy, delete, earlier_folders, set_aside, written_at
from .saves import Saves


def state_of(checkpoint: str | Path) -> dict[str, Any]:
    """Empty unless it is whole."""
    try:
        return dict(json.loads(Path(checkpoint, LAST_FILE).read_bytes()))
    except (OSError, ValueError):
        return {}


def step_of(checkpoint: str | Path) -> int:
    return int(state_of(checkpoint).get("global_step", 0))


def best_of(checkpoint: Path) -> Path | None:
    """The checkpoint that this one counts as its best, which may have been set aside with it."""
    if not (stated := state_of(checkpoint).get("best_model_checkpoint")):
        return None
    beside = (each.with_name(Path(stated).name) for each in (checkpoint, *copies_of(checkpoint)))
    return next(filter(step_of, beside), Path(stated).absolute())


def with_their_best(*checkpoints: str | Path | None) -> set[Path]:
    given = {Path(each).absolute() for each in checkpoints if each}
    return given | set(filter(None, map(best_of, given)))


def checkpoints_in(folder: Path) -> list[Path]:
    """The Trainer's own, and not such as a script's checkpoint-best. The oldest first."""
    found = (each for each in folder.glob("checkpoint-*") if each.name.removeprefix("checkpoint-").isdecimal())
    return sorted(found, key=written_at)


class OutputFolder:
    """As the first rank sees it at the start of a call. `limit` is the script's `save_total_limit`, or 0."""

    def __init__(self, path: Path, saves: Saves, limit: int) -> None:
        self.path, self.saves, self.limit = path, saves, limit
        if saves.record.get("ended_at") not in [*map(step_of, saves.paths)]:  # or a later call's input is on show
            inputs.hide(path)
        self.earlier, self.own = saves.of_an_earlier_program(path), self.latest()

    def latest(self) -> str | None:
        """A kill may have come after the Trainer saved the next one and deleted those on record."""
        found = self.saves.paths
        for path, _ in () if found else self.saves.record.get("checkpoints", [])[:1]:
            found = [str(each) for each in reversed(checkpoints_in(Path(path).parent)) if self.saves.is_new(each)]
        return next(filter(step_of, found), None)

    def is_an_earlier_programs(self, checkpoint: Path | None) -> bool:
        return bool(self.earlier and str(checkpoint) in self.earlier.paths)

    def arrange(self, chosen: Path | None, source: object) -> None:
        """For a call that begins from `chosen`, with a model that was loaded from `source`."""
        try:
            self.make_room(chosen, inputs.named_by_the_script(self.path, source))
            if chosen:
                self.put_back_the_best(chosen)
        except OSError as error:
            say(f"WARNING: this call may write over earlier checkpoints, which cannot be set aside: {error}")

    def last_of_the_earlier_program(self) -> Path | None:
        """If it is still in place, and this call has saved nothing since."""
        if not self.earlier or (last := Path(self.earlier.last)).parent != self.path:
            return None
        return None if self.own and written_at(self.own) > written_at(last) else last

    def make_room(self, chosen: Path | None, named: set[Path]) -> None:
        """What a rollback or a restart needs is moved away from the Trainer, or copied if this call uses it."""
        found, last = checkpoints_in(self.path), self.last_of_the_earlier_program()
        record, begins_at = inputs.record_of(self.saves), step_of(chosen) if chosen else 0
        used = with_their_best(self.own, chosen) | named
        is_left_behind = last and last != chosen
        theirs = {each for each in found if last and is_left_behind and written_at(each) <= written_at(last)}
        at_risk = {each for each in found if step_of(each) > (0 if self.limit else begins_at)}
        read = set() if self.own or record.exists() else at_risk & named
        moved, for_a_rollback = theirs - used, at_risk & (with_their_best(last) | (theirs & named))
        copied = {each for each in (read | for_a_rollback) - moved if not copies_of(each)}
        if last in moved | copied:  # its best belongs beside it
            copied |= (at_risk & with_their_best(last)) - moved
        if moved or copied:
            say(f"the earlier checkpoints are kept in {set_aside(copied, moved)}")
        inputs.note(record, read)
        if self.limit and last:
            self.prune(used | {*inputs.copies_in(record).values()})

    def put_back_the_best(self, checkpoint: Path) -> None:
        """A Trainer that resumes from one that was set aside looks for its best where that used to be."""
        if (best := best_of(checkpoint)) and best.parent in earlier_folders(self.path).values():
            place = self.path / best.name
            if written_at(place) != written_at(best) and (not step_of(place) or copies_of(place)):
                copy(best, place)

    def prune(self, in_use: set[Path]) -> None:
        """A script's own limit on checkpoints holds for those set aside too, or a day of edits would fill the disk."""
        sets = list(map(checkpoints_in, earlier_folders(self.path).values()))
        older = [checkpoint for each in sets[:-1] for checkpoint in each]
        lasts = [checkpoint for each in sets[-self.limit :] for checkpoint in each[-1:]]
        furthest = max((checkpoint for each in sets for checkpoint in each), key=step_of, default=None)
        for spare in sorted(set(older) - with_their_best(*lasts, furthest) - in_use):
            say(f"deleting {spare}, as save_total_limit asks")
            delete(spare)
            if not checkpoints_in(spare.parent):
                shutil.rmtree(spare.parent)
