"""Notice that a run's steps have stopped, gather every task's stacks, and say which task holds the others up."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

from hooks.common.log import log
from hooks.leader import culprit
from hooks.leader.record.store import STACKS
from hooks.leader.record.timeline import Timeline, iso
from hooks.run.brief import Stall
from hooks.run.messages import Position
from hooks.run.plan import Plan
from hooks.run.states import EventKind
from hooks.run.summary import Summary

LEAST_SECONDS = 60
TIMES_THE_LONGEST = 5
ANSWER_SECONDS = 15


class Stalls:
    """`ask_tasks` has the tasks keep their stacks in a folder, and returns which were asked."""

    def __init__(self, plan: Plan, summary: Summary, timeline: Timeline, ask_tasks: Callable[[Path], set[str]]) -> None:
        self.plan, self.summary, self.timeline, self.ask_tasks = plan, summary, timeline, ask_tasks
        self.asked: set[str] = set()
        self.asked_at, self.folder = 0.0, Path()
        self.places: dict[str, list[Position]] = {}

    def hear(self, task: str, places: list[Position] | None) -> None:
        """None stands for a server's, which always waits."""
        if task in self.asked:
            self.asked.remove(task)
            if places is not None:
                self.places[task] = places

    def look(self) -> Stall | None:
        """Return the stall, once it has lasted for run.stallSeconds. A run that has shown no step never stalls."""
        timeline, limit = self.timeline, self.plan.stall_seconds
        if self.summary.stall and not timeline.stalled_since:
            self.summary.stall = None
            log("the stall is over")
        if not timeline.expects_steps():
            return None
        # A restart may take as long to its first step as any start has.
        since = max(timeline.last_step_at, 0 if timeline.report else timeline.round_started_at + timeline.longest_start)
        silence = time.time() - since
        if not timeline.stalled_since:
            # With no pace, the time to the first step is all there is to go by.
            has_pace = timeline.report and timeline.longest_gap
            longest = max(timeline.longest_gap, 0 if has_pace else timeline.longest_start)
            if silence > max(LEAST_SECONDS, TIMES_THE_LONGEST * longest) or 0 < limit < silence:
                timeline.stalled_since = since
                self.ask()
        elif not self.summary.stall:
            if not self.asked or time.monotonic() - self.asked_at > ANSWER_SECONDS:
                self.announce(silence)
        elif 0 < limit < silence:
            return self.summary.stall
        return None

    def ask(self) -> None:
        self.folder = Path(self.plan.run_dir, STACKS, time.strftime("%Y%m%d-%H%M%S", time.gmtime()))
        self.asked, self.asked_at, self.places = self.ask_tasks(self.folder), time.monotonic(), {}

    def announce(self, silence: float) -> None:
        found, step = culprit.find(self.places), self.timeline.progress().step
        after = "" if step is None else f", after step {step}"
        silent = f" {culprit.names(sorted(self.asked))} did not answer." if self.asked else ""
        found.text = f"The run is stalled: no step for {silence:.0f} s{after}. {found.text}{silent}"
        found.since, found.stacks = iso(time.time() - silence), str(self.folder)
        self.summary.stall = found
        self.timeline.note(EventKind.STALL, found.text, found.task)
        advice = "" if self.plan.stall_seconds else " Nothing is stopped: run.stallSeconds would restart it."
        log(f"WARNING: {found.text} The stacks are in {self.folder}.{advice}")
