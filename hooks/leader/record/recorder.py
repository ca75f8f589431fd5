"""Keep the run's summary up to date in memory, from what the leader decides and hears."""

from __future__ import annotations

import dataclasses
import json
import time
from datetime import datetime
from typing import Any

from hooks.common.log import log
from hooks.leader import effects
from hooks.leader.record.timeline import Timeline, iso
from hooks.run.endings import Ending
from hooks.run.fields import known
from hooks.run.plan import Plan
from hooks.run.states import Cut, EventKind, Outcome
from hooks.run.summary import Counts, Size, Summary

REFRESH_SECONDS = 30
STALE_SECONDS = 4 * REFRESH_SECONDS
KEPT_WARNINGS, KEPT_RESIZES = 20, 100
PRIVATE = ("tasks", "retries", "timeline", "metrics")  # left out of a brief


def now(offset: float = 0) -> str:
    return iso(time.time() + offset)


class Recorder:
    """`earlier` is the stored summary of an unfinished run, and `began` the start of its first Job."""

    def __init__(self, plan: Plan, launch: str, earlier: dict[str, Any] | None, began: float) -> None:
        self.plan = plan
        self.summary = summary = Summary.from_json(earlier) if earlier else Summary(started_at=now())
        summary.stall, summary.waiting_for = None, []
        if summary.launch != launch:  # an upgrade brings a new budget of retries; a new pod does not
            summary.launch, summary.retries, summary.tasks = launch, {}, {}
        self.counts = Counts(**known(Counts, summary.retries))
        self.timeline = Timeline(**known(Timeline, summary.timeline or {"began": began}))
        self.timeline.events = summary.events
        self.ending: Ending | None = None
        if self.timeline.round_is_on:
            self.timeline.note(EventKind.FAILURE, f"{plan.leader}'s pod was lost", plan.leader)
            self.timeline.round_ends()
            self.counts.attempt_started_at = 0

    def record(self, effect: effects.Record) -> None:
        if isinstance(effect, effects.Warn):
            self.warn(effect.text)
        elif isinstance(effect, effects.Interrupted):
            self.timeline.note(effect.kind, effect.cause, effect.task, effect.pauses)
        elif isinstance(effect, effects.RoundStarted):
            self.start_round(effect.size)
        elif isinstance(effect, effects.RoundEnded):
            self.timeline.round_ends()
            self.summary.last_stop_was_cut = False
        elif isinstance(effect, effects.ProgramExited):
            self.note_exit(effect)
        else:
            self.ending = effect.ending

    def describe(self, task: str, facts: dict[str, Any]) -> None:
        self.summary.tasks.setdefault(task, {}).update(facts)

    def note_exit(self, effect: effects.ProgramExited) -> None:
        summary, exited = self.summary, effect.exited
        peak = max(exited.peak_memory_bytes, summary.tasks.get(effect.task, {}).get("peak_memory_bytes", 0))
        self.describe(effect.task, {"outcome": effect.outcome, "exit": exited.how, "peak_memory_bytes": peak})
        summary.peak_memory_bytes = max(peak, summary.peak_memory_bytes)
        summary.last_stop_was_cut |= exited.cut is not Cut.NO

    def note_progress(self, task: str, report: dict[str, Any]) -> None:
        """A task gives ages, not times, since it has another clock."""
        advice = self.timeline.see(task, report | {key: time.time() - report[key] for key in ("first_at", "at")})
        if advice and not self.summary.last_stop_was_cut:  # then a warning has named the true cause
            self.warn(advice)

    def warn(self, text: str) -> None:
        log(f"WARNING: {text}")
        self.summary.warnings = [*self.summary.warnings, {"at": now(), "text": text}][-KEPT_WARNINGS:]

    def has_warned(self, text: str) -> bool:
        return any(warning["text"].endswith(text) for warning in self.summary.warnings)

    def start_round(self, size: Size) -> None:
        summary = self.summary
        before, summary.cluster = summary.cluster, size
        if before == size:
            summary.restarts += 1
        elif before:
            summary.resizes.append({"at": now(), "from": before, "to": size})
            summary.earlier_resizes += len(summary.resizes[:-KEPT_RESIZES])
            del summary.resizes[:-KEPT_RESIZES]
        self.timeline.round_starts()
        summary.stall, summary.waiting_for = None, []
        for task in summary.tasks.keys() - set(self.plan.tasks):
            del summary.tasks[task]

    def news(self) -> object:
        """What changes when there is news, other than a step."""
        summary, timeline = self.summary, self.timeline
        events = [list(event.values()) for event in timeline.events[-3:]]
        rounds = timeline.round_started_at, not timeline.report, self.counts.used, self.counts.resized_at
        return self.ending, rounds, summary.stall, summary.waiting_for, events, summary.warnings[-1:]

    def bring_up_to_date(self) -> None:
        summary, timeline = self.summary, self.timeline
        leader = summary.tasks.get(self.plan.leader, {})
        summary.outcome = self.ending.outcome if self.ending else Outcome.RUNNING
        summary.reason = self.ending.reason.partition("\n")[0] if self.ending else ""
        summary.updated_at = now()
        summary.stale_after = None if summary.outcome in (Outcome.SUCCEEDED, Outcome.FAILED) else now(STALE_SECONDS)
        summary.wall_seconds = round(time.time() - datetime.fromisoformat(summary.started_at).timestamp())
        summary.failures, summary.events = self.counts.used, timeline.events
        summary.progress, summary.goodput = timeline.progress(), timeline.goodput()
        summary.mode, summary.tpu = self.plan.mode, self.plan.tpu or None
        summary.framework, summary.tensorflow = leader.get("framework"), leader.get("tensorflow")
        summary.commits, summary.working_folder = leader.get("commits", {}), leader.get("working_folder")

    def brief(self) -> dict[str, Any]:
        """The summary without its long parts, for the status and for Prometheus."""
        self.bring_up_to_date()
        brief = {name: value for name, value in self.summary.to_json().items() if name not in PRIVATE}
        return brief | {"outcome": self.summary.outcome.value}

    def snapshot(self) -> str:
        self.bring_up_to_date()
        timeline = {name: value for name, value in dataclasses.asdict(self.timeline).items() if name != "events"}
        self.summary.retries |= dataclasses.asdict(self.counts)
        self.summary.timeline = (self.summary.timeline or {}) | timeline
        return json.dumps(self.summary.to_json())
