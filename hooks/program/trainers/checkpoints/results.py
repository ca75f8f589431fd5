"""A restart gives a finished call its result from its last checkpoint, which the next call in that folder may replace.

So that call first copies it next to its record, where it lasts until the run has succeeded.
"""

from __future__ import annotations

import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from .. import say
from .earlier import copy, written_at
from .saves import Saves

SPARE = 3  # checkpoints for which room is left, beyond those that the script keeps


def size_of(checkpoint: Path) -> int:
    return sum(each.stat().st_size for each in (checkpoint, *checkpoint.rglob("*")))


def keep(saves: Saves, at_risk: Callable[[Path], bool], needs: Callable[[Path], Collection[Path]], limit: int) -> None:
    """`needs` gives all that a call needs to resume from a checkpoint. The copies take half of the room at most."""
    finished = [call for call in saves.of_the_other_calls() if call.has_ended]
    for call in finished:
        needed = sorted(filter(Path.exists, needs(Path(call.paths[0]))), key=written_at)
        if Path(call.paths[0]).parent == call.result or not any(map(at_risk, needed)):
            continue
        size = sum(map(size_of, needed))
        if shutil.disk_usage(call.file.parent).free > size * (len(finished) + limit + SPARE):
            call.result.mkdir(exist_ok=True)
            for each in needed:
                copy(each, call.result / each.name)
        else:
            say(f"WARNING: there is no room for a copy of {call.paths[0]}, so a restart may train its call again")
