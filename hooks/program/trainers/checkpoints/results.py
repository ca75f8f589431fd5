"""A restart gives a finished call its result from its last checkpoint, which the next call in that folder may replace.

So that call first copies it next to its record, where it lasts until the run has succeeded.
"""

from __future__ import annotations

import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from .. import say
from .earlier import copy, written_at
from .saves import Saves, StoredSaves

SPARE = 3  # checkpoints for which room is left, beyond those that the script keeps


def size_of(checkpoint: Path) -> int:
    return sum(each.stat().st_size for each in (checkpoint, *checkpoint.rglob("*")))


def keep(saves: Saves, at_risk: Callable[[StoredSaves], Collection[Path]], limit: int) -> None:
    """`at_risk` gives what to copy of a finished call. The copies take half of the room at most."""
    finished = [call for call in saves.of_the_other_calls() if call.has_ended]
    for call in finished:
        if not (needed := sorted(filter(Path.exists, at_risk(call)), key=written_at)):
            continue
        if shutil.disk_usage(call.file.parent).free > sum(map(size_of, needed)) * (len(finished) + limit + SPARE):
            call.result.mkdir(exist_ok=True)
            for each in needed:
                copy(each, call.result / each.name)
        else:
            say(f"WARNING: there is no room for a copy of {needed[-1]}, so a restart may train its call again")
