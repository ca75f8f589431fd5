"""Tell whether a Job of capture.onSlowdown has anything to do. Its schedule may also fire when there is nothing."""

from __future__ import annotations

import contextlib
import time
from pathlib import Path

from hooks.common.files import read_json, write_json
from hooks.control.listener import Listener
from hooks.run.slowdown_captures import APART_SECONDS, due, time_of

ANSWER_SECONDS = 10  # a new pod's network may take a moment
LAST = ".slowdown"  # among the records: the time of the last one that was captured


def claim(leader: str, generation: str, records: Path | None) -> str:
    """The capture's label, or nothing. A slowdown is claimed once, even if its capture then fails."""
    brief = Listener(leader, generation).wait_for(bool, ANSWER_SECONDS)
    if not ((event := due(brief, time.time())) and event.slowdown):
        return ""
    if records:
        with contextlib.suppress(OSError):  # then the run's own events bound the rate
            if time_of(event) - read_json(records / LAST, 0) < APART_SECONDS:
                return ""
            write_json(records / LAST, time_of(event))
    return f"the slowdown since step {event.slowdown.step:,}"
