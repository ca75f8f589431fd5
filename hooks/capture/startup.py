"""Wait until a run is past its start-up, since a profile of that says nothing of its steps."""

from __future__ import annotations

import time
from collections.abc import Callable
from datetime import datetime

from hooks.control.listener import Listener
from hooks.report.basis import pod_of
from hooks.run.brief import RunProgress
from hooks.run.status import ShortBrief

LONGEST_START_SECONDS = 900  # the capture Job's deadline has room for this
TICK_SECONDS = 0.1


def is_past_startup(brief: ShortBrief, first: ShortBrief) -> bool:
    """After a restart `progress` is still that of the last round. Only a rate, or a later time, is of this one."""
    progress = brief.progress or RunProgress()
    has_moved = progress.at != (first.progress or RunProgress()).at
    is_stepping = (progress.steps_per_second is not None or has_moved) and not brief.waiting_for
    return bool(is_stepping or brief.stall or brief.has_ended)


def seconds_to_wait(brief: ShortBrief, seconds: float) -> float:
    """How long to wait. A program that has shown steps will show more, and any other may never show one."""
    if brief.progress and brief.progress.at:
        return max(seconds, LONGEST_START_SECONDS)
    ages = (time.time() - datetime.fromisoformat(event.at).timestamp() for event in brief.events)
    return 0 if min([brief.wall_seconds, *ages]) > LONGEST_START_SECONDS else seconds


def step_seconds(brief: ShortBrief) -> float | None:
    rate = brief.progress and brief.progress.steps_per_second
    return 1 / rate if rate else None


def has_a_rate_to_come(brief: ShortBrief) -> bool:
    """It takes a second report of a step."""
    progress = brief.progress or RunProgress()
    return progress.step is not None and progress.steps_per_second is None and not (brief.stall or brief.has_ended)


def those_that_train(targets: list[str], leader: str, generation: str, seconds: float) -> list[str]:
    """For an elastic run, once it has begun a round. If it does not, all of them."""
    brief = Listener(leader, generation).wait_for(lambda brief: brief.state != "pending", seconds)
    return [target for target in targets if pod_of(target) not in brief.absent]


def wait_for_steps(
    leader: str, generation: str, seconds: float, wants_rate: bool, ask_a_worker: Callable[[], float | None]
) -> float | None:
    """Return how many seconds a step takes, if that is known. A worker may know of steps that the leader does not."""
    began, first, has_said = time.monotonic(), None, False
    stepping_since = 0.0
    with Listener(leader, generation).listening() as listener:
        while not (known := ask_a_worker()):
            brief, is_live = listener.heard
            first = first or brief
            if is_live and is_past_startup(brief, first):
                stepping_since = stepping_since or time.monotonic()
                if not (wants_rate and has_a_rate_to_come(brief) and time.monotonic() - stepping_since < seconds):
                    return step_seconds(brief)
            elif time.monotonic() - began >= seconds_to_wait(brief, seconds):
                why = "The run shows no steps" if is_live else "The run's leader does not answer"
                print(f"{why}, so this capture may hold its start-up.", flush=True)
                return None
            if is_live and not has_said:
                print("Waiting for the run to make steps.", flush=True)
                has_said = True
            time.sleep(TICK_SECONDS)
        return known
