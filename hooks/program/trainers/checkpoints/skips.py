"""A script may make one finished call again, skip the next, and then read that one's checkpoints, which are away.

That shows only afterwards. It then starts again, and from then on the first call hides none of the later ones.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Collection
from pathlib import Path

from ... import STATE
from ...frameworks.base import SAVED_AND_STOPPED
from .. import say
from .saves import Saves, StoredSaves
from .views import View

EXPECTED = "round.shown"  # in STATE: the record of the last call for which this pod has put checkpoints away
WHY = "has skipped a finished call while that one's checkpoints were away"


def note(call: StoredSaves) -> None:
    call.file.with_suffix(".skips").touch()


def follow(call: StoredSaves) -> bool:
    """Whether the script is known to skip what comes after that call."""
    return call.file.with_suffix(".skips").exists()


def expect(saves: Saves) -> None:
    Path(os.environ[STATE], EXPECTED).write_text(str(saves.file))


def hiding(state: Path) -> tuple[StoredSaves, View] | None:
    """The call for which checkpoints are away."""
    if not (state / EXPECTED).exists():
        return None
    call = StoredSaves(Path((state / EXPECTED).read_text()))
    view = View(call.file.parent)
    return (call, view) if call.file.name in view.owners.values() and view.missing() and not follow(call) else None


def start_again_if_any(saves: Saves, folders: Collection[Path]) -> None:
    """Between that call and this one."""
    if (found := hiding(Path(os.environ[STATE]))) and found[0].shares(folders):
        between = (call for call in saves.of_the_other_calls() if found[0].number < call.number < saves.number)
        if any(call.shares(folders) for call in between):
            note(found[0])
            say(f"the script {WHY}, so it starts again")
            sys.exit(SAVED_AND_STOPPED)


def has_missed_any(state: Path, error: str | None) -> bool:
    """For the launcher, when the program has succeeded or raised that error."""
    if (found := hiding(state)) and (error is None or any(each.name in error for each in found[1].missing())):
        note(found[0])
        return True
    return False
