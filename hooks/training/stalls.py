"""Notice that a run's steps have stopped, gather every task's stacks, and say which task holds the others up."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from hooks.plan import Plan
from hooks.training import culprit
from hooks.training.members import Members
from hooks.training.summary import STACKS, Summary
from hooks.training.timeline import iso
from hooks.training.wire import log

LEAST_SECONDS = 60
TIMES_THE_LONGEST = 5
ANSWER_SECONDS = 15


class Stalls:
    def __init__(self, plan: Plan, members: Members, summary: Summary) -> None:
        self.plan, self.members, self.summary, self.timeline = plan, members, summary, summary.timeline
        self.asked: set[str] = set()
        self.asked_at, self.folder = 0.0, Path()
        self.places: dict[str, list[Any]] = {}

    def hear(self, task: str, places: list[Any]) -> None:
        if task in self.asked:
            self.asked.remove(task)
            if not self.members[task].serves:
                self.places[task] = places

    def look(self) -> dict[str, Any] | None:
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
            has_pace = (
                timeline.report and timeline.longest_gap
            )  # else the time to the first step is all there is to go by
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
        self.asked = {task for task, member in self.members.items() if member.busy}
        self.asked_at, self.places = time.monotonic(), {}
        for task in self.asked:
            self.members[task].wire.send("stacks", folder=str(self.folder))

    def announce(self, silence: float) -> None:
        found, step = culprit.find(self.places), self.timeline.progress()["step"]
        after = "" if step is None else f", after step {step}"
        silent = f" {culprit.names(sorted(self.asked))} did not answer." if self.asked else ""
        found["text"] = f"The run is stalled: no step for {silence:.0f} s{after}. {found['text']}{silent}"
        self.summary.stall = {**found, "since": iso(time.time() - silence), "stacks": str(self.folder)}
        self.timeline.note("stall", found["text"], found["task"])
        advice = "" if self.plan.stall_seconds else " Nothing is stopped: run.stallSeconds would restart it."
        log(f"WARNING: {found['text']} The stacks are in {self.folder}.{advice}")
