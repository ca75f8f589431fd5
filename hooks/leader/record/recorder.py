"""Keep the run's summary up to date in memory, from what the leader decides and hears."""

from __future__ import annotations

import time
from datetime import datetime
from typing import Any

from hooks.common.log import log
from hooks.leader import effects
from hooks.leader.record.timeline import CAUSE_CHARACTERS, Timeline, iso
from hooks.run import fields
from hooks.run.brief import Resize, RunBrief, RunProgram, RunWarning, Size, first_numbers
from hooks.run.endings import Ending
from hooks.run.plan import Plan
from hooks.run.states import Cut, EventKind, Outcome
from hooks.run.step_report import StepReport
from hooks.run.summary import Counts, Summary, TaskRecord

REFRESH_SECONDS = 30
STALE_SECONDS = 4 * REFRESH_SECONDS
KEPT_WARNINGS, KEPT_RESIZES = 20, 100


def now(offset: float = 0) -> str:
    return iso(time.time() + offset)


class Recorder:
    """`earlier` is the stored summary of an unfinished run, and `began` the start of its first Job."""

    def __init__(self, plan: Plan, launch: str, earlier: dict[str, Any] | None, began: float) -> None:
        self.plan = plan
        self.summary = summary = fields.read(Summary, earlier) if earlier else Summary(started_at=now())
        summary.stall, summary.waiting_for = None, []
        self.was_left = not earlier or summary.outcome is Outcome.STOPPED  # see events.TookTheLead
        if summary.launch != launch:  # an upgrade brings a new budget of retries; a new pod does not
            summary.launch, summary.retries, summary.tasks = launch, Counts(), {}
        self.counts, self.timeline = summary.retries, Timeline(began)
        self.timeline.take_over(summary.timeline, summary.events)
        summary.timeline = self.timeline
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
        elif isinstance(effect, effects.PodExplained):
            self.explain_pod(effect.task, effect.cause)
        elif isinstance(effect, effects.RoundStarted):
            self.start_round(effect.size)
            self.summary.absent = effect.absent
        elif isinstance(effect, effects.RoundEnded):
            self.timeline.round_ends()
            self.summary.last_stop_was_cut = False
        elif isinstance(effect, effects.ProgramExited):
            self.note_exit(effect)
        else:
            self.ending = effect.ending
            if self.ending.outcome is Outcome.SUCCEEDED:  # its last steps may have come together with its end
                self.summary.stall = None

    def explain_pod(self, task: str, cause: str) -> None:
        last = next((event for event in reversed(self.timeline.events) if event.task == task), None)
        if last and last.cause in (f"{task} is gone", f"{task} was replaced", f"{task}'s pod was lost"):
            last.cause = cause[:CAUSE_CHARACTERS]

    def task(self, name: str) -> TaskRecord:
        return self.summary.tasks.setdefault(name, TaskRecord())

    def describe(self, task: str, facts: dict[str, Any]) -> None:
        if program := facts.pop("program", None):
            self.summary.program = fields.read(RunProgram, program)
        self.summary.tasks[task] = fields.read(TaskRecord, fields.written(self.task(task)) | facts)

    def note_exit(self, effect: effects.ProgramExited) -> None:
        summary, task, exited = self.summary, self.task(effect.task), effect.exited
        task.outcome, task.exit = effect.outcome, exited.how
        task.peak_memory_bytes = max(exited.peak_memory_bytes, task.peak_memory_bytes)
        summary.peak_memory_bytes = max(task.peak_memory_bytes, summary.peak_memory_bytes)
        summary.last_stop_was_cut |= exited.cut is not Cut.NO

    def note_progress(self, task: str, report: StepReport) -> None:
        """A task gives ages, not times, since it has another clock."""
        at = time.time()
        advice = self.timeline.see(task, fields.changed(report, first_at=at - report.first_at, at=at - report.at))
        if advice and not self.summary.last_stop_was_cut:  # then a warning has named the true cause
            self.warn(advice)

    def warn(self, text: str) -> None:
        log(f"WARNING: {text}")
        self.summary.warnings = [*self.summary.warnings, RunWarning(now(), text)][-KEPT_WARNINGS:]

    def has_warned(self, text: str) -> bool:
        return any(warning.text.endswith(text) for warning in self.summary.warnings)

    def start_round(self, size: Size) -> None:
        summary = self.summary
        before, summary.cluster = summary.cluster, size
        if before == size:
            summary.restarts += 1
        elif before:
            summary.resizes.append(Resize(now(), before, size))
            summary.earlier_resizes += len(summary.resizes[:-KEPT_RESIZES])
            del summary.resizes[:-KEPT_RESIZES]
        self.timeline.round_starts()
        summary.stall, summary.waiting_for = None, []
        for task in summary.tasks.keys() - {*self.plan.tasks, self.plan.leader}:
            del summary.tasks[task]

    def news(self) -> object:
        """What changes when there is news, other than a step."""
        summary, timeline = self.summary, self.timeline
        events = fields.to_json(timeline.events[-3:])
        rounds = timeline.round_started_at, not timeline.report, self.counts.used, self.counts.resized_at
        loss = bool(self.counts.divergence), summary.checkpoint_before
        tasks = summary.waiting_for, summary.returned
        return self.ending, rounds, loss, summary.stall, tasks, events, summary.warnings[-1:]

    def bring_up_to_date(self) -> None:
        summary, timeline = self.summary, self.timeline
        leader = summary.tasks.get(self.plan.leader, TaskRecord())
        summary.outcome = self.ending.outcome if self.ending else Outcome.RUNNING
        summary.reason = self.ending.reason.partition("\n")[0] if self.ending else ""
        summary.updated_at = now()
        summary.stale_after = None if summary.has_ended else now(STALE_SECONDS)
        summary.wall_seconds = round(time.time() - datetime.fromisoformat(summary.started_at).timestamp())
        summary.failures, summary.events = self.counts.used, timeline.events
        summary.progress, summary.goodput = timeline.progress(), timeline.goodput()
        if summary.goodput and (absent := self.counts.absent_seconds):
            summary.goodput.workers_share = round(1 - absent / (absent + self.counts.task_seconds), 3)
        if self.ending:
            summary.progress.seconds_left = None
        summary.divergence = self.counts.divergence
        summary.name = self.plan.run_dir.removeprefix("/shared/")
        summary.mode, summary.tpu = self.plan.mode, self.plan.tpu or None
        summary.framework, summary.tensorflow = leader.framework, leader.tensorflow
        summary.commits, summary.working_folder = leader.commits or {}, leader.working_folder

    def brief(self) -> RunBrief:
        self.bring_up_to_date()
        shown: dict[str, Any] = {"metrics": first_numbers(self.summary.metrics)}
        return RunBrief(**fields.known(RunBrief, vars(self.summary)) | shown)

    def snapshot(self) -> str:
        self.timeline.note_the_least()
        self.bring_up_to_date()
        return fields.to_json(self.summary)
