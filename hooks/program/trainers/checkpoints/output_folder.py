"""The checkpoints in the output folder of Hugging Face's Trainer, which the edits and rollbacks of a program share."""

from __future__ import annotations

import functools
import json
import shutil
from pathlib import Path
from typing import Any

from .. import say
from . import inputs, results
from .earlier import LAST_FILE, copies_of, copy, delete, earlier_folders, set_aside, written_at
from .saves import Saves, StoredSaves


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


def checkpoints_in(folder: Path) -> list[Path]:
    """The Trainer's own, and not such as a script's checkpoint-best. The oldest first."""
    found = (each for each in folder.glob("checkpoint-*") if each.name.removeprefix("checkpoint-").isdecimal())
    return sorted(found, key=written_at)


def result_among(at_risk: set[Path], call: StoredSaves) -> set[Path]:
    """A finished call's last and best checkpoints stay together."""
    return both if (both := with_their_best(call.paths[0])) & at_risk else set()


def by_age(found: list[str], best: str | None) -> list[str]:
    """The order in which the Trainer deletes. By its own, a higher number may outlast what it has just saved."""
    found = sorted(found, key=written_at)
    return sorted(found[:-1], key=lambda each: each == str(Path(best or ""))) + found[-1:]


class OutputFolder:
    """As the first rank sees it at the start of a call. `limit` is the script's `save_total_limit`, or 0."""

    def __init__(self, path: Path, saves: Saves, limit: int) -> None:
        self.path, self.saves, self.limit = path, saves, limit
        self.has_its_result = any(map(self.is_its_result, saves.paths[:1]))
        if not self.has_its_result:  # or a later call's input may be on show
            inputs.hide(path)
        self.earlier, self.own = saves.of_the_call_before(path), self.latest()

    def is_its_result(self, checkpoint: str) -> bool:
        return self.saves.record.get("ended_at") == step_of(checkpoint) and not self.is_replaced(Path(checkpoint))

    def latest(self) -> str | None:
        """A kill may have come after the Trainer saved the next one and deleted those on record."""
        found = self.saves.paths
        for path, _ in () if found else self.saves.record.get("checkpoints", [])[:1]:
            found = [str(each) for each in reversed(checkpoints_in(Path(path).parent)) if self.saves.is_new(each)]
        return next((each for each in found if step_of(each) and not self.is_replaced(Path(each))), None)

    def is_replaced(self, checkpoint: Path) -> bool:
        """Whether this finished call must train again, or a later call's checkpoint would be read as its own."""
        if not self.saves.has_ended:
            return False
        if (best := best_of(checkpoint)) and written_at(best) > written_at(checkpoint):
            return True
        moved = {self.path / each.name for each in with_their_best(checkpoint) if not self.is_in_place(each)}
        return bool(moved and moved & inputs.named_by_the_script(self.path))

    def is_in_place(self, checkpoint: Path) -> bool:
        return written_at(self.path / checkpoint.name) == written_at(checkpoint)

    def is_anothers(self, checkpoint: Path | None) -> bool:
        return bool(self.earlier and str(checkpoint) in self.earlier.paths)

    def arrange(self, chosen: Path | None) -> None:
        """For a call that begins from that checkpoint."""
        trains = not (self.has_its_result and chosen and str(chosen) == self.own)
        if not trains and (not self.earlier or self.saves.is_of_this_program(self.earlier)):
            return
        last = self.last_of_the_call_before()
        try:
            if last or not self.own:  # or it is a plain restart
                begins_at = step_of(chosen) if chosen and not self.limit else 0
                at_risk = {each for each in checkpoints_in(self.path) if step_of(each) > begins_at}
                if trains:
                    results.keep(self.saves, functools.partial(result_among, at_risk), self.limit)
                self.make_room(chosen, last, at_risk)
            if chosen:
                self.put_back_the_best(chosen)
        except OSError as error:
            say(f"WARNING: this call may write over earlier checkpoints, which cannot be set aside: {error}")

    def last_of_the_call_before(self) -> Path | None:
        """If it is still in place, and this call has saved nothing since."""
        if not self.earlier or (last := Path(self.earlier.last)).parent != self.path:
            return None
        return None if self.own and written_at(self.own) > written_at(last) else last

    def make_room(self, chosen: Path | None, last: Path | None, at_risk: set[Path]) -> None:
        """What a rollback or a restart needs is moved away from the Trainer, or copied if this call uses it."""
        record = inputs.record_of(self.saves)
        named = (spelled_out := inputs.named_by_the_script(self.path)) | inputs.LOADED
        used, theirs = with_their_best(self.own, chosen) | named, set()
        if last and last != chosen:
            theirs = {each for each in checkpoints_in(self.path) if written_at(each) <= written_at(last)}
        read = set() if self.own or record.exists() else at_risk & named
        moved, for_a_rollback = theirs - used, at_risk & (with_their_best(last) | (theirs & named))
        copied = {each for each in (read | for_a_rollback) - moved if not copies_of(each)}
        if last in moved | copied:  # its best belongs beside it
            copied |= (at_risk & with_their_best(last)) - moved
        if moved or copied:
            say(f"the earlier checkpoints are kept in {set_aside(copied, moved)}")
        inputs.note(record, read, rivals="checkpoint-[0-9]*" if read - spelled_out - {chosen} else "")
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
