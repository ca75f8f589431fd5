"""The checkpoints in the output folder of Hugging Face's Trainer, which the edits and rollbacks of a program share."""

from __future__ import annotations

import json
import shutil
from pathlib import Path
from typing import Any

from .. import say
from . import inputs, results
from .earlier import LAST_FILE, copies_of, copy, delete, earlier_folders, keeping, set_aside, written_at
from .saves import Saves
from .views import View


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
    older = (each for each in beside if step_of(each) and written_at(each) <= written_at(checkpoint))
    return next(older, Path(stated).absolute())


def with_their_best(*checkpoints: str | Path | None) -> set[Path]:
    given = {Path(each).absolute() for each in checkpoints if each}
    return given | set(filter(None, map(best_of, given)))


def number_of(checkpoint: Path) -> int:
    """-1 unless it is the Trainer's own, as for a script's checkpoint-best."""
    return int(number) if (number := checkpoint.name.removeprefix("checkpoint-")).isdecimal() else -1


def checkpoints_in(folder: Path) -> list[Path]:
    """The oldest first."""
    return sorted((each for each in folder.glob("checkpoint-*") if number_of(each) != -1), key=written_at)


def by_age(found: list[str], best: str | None) -> list[str]:
    """The order in which the Trainer deletes. By its own, a higher number may outlast what it has just saved."""
    found = sorted(found, key=written_at)
    return sorted(found[:-1], key=lambda each: each == str(Path(best or ""))) + found[-1:]


class OutputFolder:
    """As the first rank sees it at the start of a call. `limit` is the script's `save_total_limit`, or 0."""

    def __init__(self, path: Path, saves: Saves, limit: int) -> None:
        self.path, self.saves, self.limit = path, saves, limit
        self.result = saves.result
        if not self.result:
            results.before_training(saves, [path])
        self.earlier, self.own = saves.of_the_call_before(path), self.result or self.latest()
        self.taken: list[str] = []  # the names of the checkpoints that this call may write over

    def latest(self) -> str | None:
        """A kill may have come after the Trainer saved the next one and deleted those on record."""
        found = self.saves.paths
        for path, _ in () if found else self.saves.record.get("checkpoints", [])[:1]:
            found = [str(each) for each in reversed(checkpoints_in(Path(path).parent)) if self.saves.is_new(each)]
        return next(filter(step_of, found), None)

    def is_anothers(self, checkpoint: Path | None) -> bool:
        return bool(self.earlier and str(checkpoint) in self.earlier.paths)

    def show_the_result(self) -> bool:
        """For a call that has finished. After a rollback, it first takes the folder back."""
        if self.earlier and not self.saves.is_of_this_program(self.earlier):
            with keeping():
                View().end([self.path])
                self.take_over(Path(str(self.result)))
        return results.show(self.saves)

    def arrange(self, chosen: Path | None) -> None:
        """For a call that trains on from that checkpoint."""
        if self.result:  # the script has made another choice
            results.before_training(self.saves, [self.path])
        with keeping():
            self.saves.use([self.path])
            if self.limit:
                results.keep({each for each in results.in_place(self.saves) if each.parent == self.path}, self.limit)
            self.take_over(chosen)
        begins_at = step_of(chosen) if chosen else 0
        self.taken = [each.name for each in checkpoints_in(self.path) if number_of(each) > begins_at]

    def take_over(self, chosen: Path | None) -> None:
        if (last := self.last_of_the_call_before()) or not self.own:  # or it is a plain restart
            self.make_room(chosen, last)
        if chosen:
            self.put_back_the_best(chosen)

    def last_of_the_call_before(self) -> Path | None:
        """If it is still in place, and this call has saved nothing since."""
        if not self.earlier or (last := Path(self.earlier.last)).parent != self.path:
            return None
        return None if self.own and written_at(self.own) > written_at(last) else last

    def make_room(self, chosen: Path | None, last: Path | None) -> None:
        """What a rollback or a restart needs is moved away from the Trainer, or copied if this call uses it."""
        found, begins_at = checkpoints_in(self.path), step_of(chosen) if chosen and not self.limit else 0
        at_risk = {each for each in found if step_of(each) > begins_at}
        theirs = {each for each in found if last and last != chosen and written_at(each) <= written_at(last)}
        read, used = inputs.Inputs(self.saves, at_risk, chosen), inputs.in_use(self.saves)
        needed = {*with_their_best(last), *(self.earlier.left if self.earlier and last else ())}
        resumed, for_a_rollback = with_their_best(self.own, chosen), at_risk & needed

        moved = theirs - resumed - used
        copied = {each for each in read.to_copy | for_a_rollback | (at_risk & theirs & used) if not copies_of(each)}
        if last in moved | copied:  # its best belongs beside it
            copied |= for_a_rollback
        if moved or copied:
            say(f"the earlier checkpoints are kept in {set_aside(copied - moved, moved)}")
        read.note()
        if self.limit and last:
            self.prune(resumed | inputs.in_use(self.saves))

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
