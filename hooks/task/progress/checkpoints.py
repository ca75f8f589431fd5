"""What only the launcher can do for hooks/program/trainers/checkpoints/, since it sees the program and the run end."""

from __future__ import annotations

import contextlib
import dataclasses
import shutil
from pathlib import Path

from hooks.program.frameworks.base import SAVED_AND_STOPPED
from hooks.program.trainers.checkpoints import skips
from hooks.program.trainers.checkpoints.views import views_in
from hooks.run.messages import Exited


def judge(exited: Exited, state: Path) -> Exited:
    """A program that has missed a checkpoint because it was away has neither succeeded nor failed."""
    error = (exited.failure.what if exited.failure else "") if exited.code else None
    with contextlib.suppress(OSError):
        if not exited.asked and skips.has_missed_any(state, error):
            return dataclasses.replace(exited, code=SAVED_AND_STOPPED, how=skips.WHY, failure=None)
    return exited


def end(all_saves: Path, has_succeeded: bool) -> None:
    """No checkpoint stays away. To run a program again after its success is to begin again."""
    with contextlib.suppress(OSError):
        for view in views_in(all_saves):
            view.end(view.owners, is_final=has_succeeded)
        if has_succeeded:
            shutil.rmtree(all_saves, ignore_errors=True)
