"""Follow a run's steps, and what each interruption has cost it. docs/reference/progress.md has the method.

Times are in seconds since 1970. A round has one stage or more: a stage ends where the count goes back, or another
count takes its place.
"""

from __future__ import annotations

import collections
import time
from collections.abc import Sequence
from datetime import datetime, timezone

from hooks.leader import edits
from hooks.leader.record.goodput import goodput_of, is_later_stage, settled, steps_ahead
from hooks.run import fields
from hooks.run.brief import Goodput, RunEvent, RunProgress, Slowdown
from hooks.run.states import EventKind
from hooks.run.step_report import EXACT, SeenReport, StepReport
from hooks.run.summary import StoredTimeline

KEPT_EVENTS = 100
CAUSE_CHARACTERS = 2000
RATE_SECONDS = 30


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="seconds")


class Timeline(StoredTimeline):
    def __init__(self, began: float) -> None:
        super().__init__(began)
        self.events: Sequence[RunEvent] = []
        self.recent: collections.deque[tuple[float, int]] = collections.deque(maxlen=1000)
        self.last_step_at = 0.0  # or other sign of work, of any task
        self.described: SeenReport | None = None  # the latest with a total or a loss, which one task alone may give
        self.expecting: set[str] = set()  # the tasks that are to take more steps
        self.steps: dict[str, int] = {}  # of each task in this stage

    def take_over(self, stored: StoredTimeline | None, events: Sequence[RunEvent]) -> None:
        vars(self).update(vars(stored) if stored else {}, events=events)
        self.last_step_at = self.report.at if self.report else 0.0

    @property
    def memo(self) -> dict[str, int]:
        return self.past.memo if self.past else {}

    def expects_steps(self) -> bool:
        """Whether a silence is a stall. A restart is expected to step if the last start did."""
        return self.round_is_on and bool(self.expecting or (not self.report and self.past and self.past.expects_steps))

    def note(self, kind: EventKind, cause: str, task: str | None, pauses: bool = True) -> None:
        self.add(RunEvent(iso(time.time()), kind, cause[:CAUSE_CHARACTERS], task, None if pauses else 0), pauses)

    def note_a_slowdown(self, cause: str, task: str | None, slowdown: Slowdown) -> None:
        self.add(RunEvent(iso(time.time()), EventKind.SLOWDOWN, cause, task, slowdown=slowdown), pauses=False)

    def add(self, event: RunEvent, pauses: bool) -> None:
        self.events = [*self.events, event][-KEPT_EVENTS:]
        self.open_since = [*self.open_since, time.time() if pauses else None][-KEPT_EVENTS:]

    def round_ends(self) -> None:
        if self.stalled_since:
            self.stalls += time.time() - self.stalled_since
        self.round_is_on, self.stalled_since = False, None

    def round_starts(self) -> None:
        if self.report or not self.past:  # with no steps to go by, a pause has ended at the last start
            self.open_since = [since if since and since > self.round_started_at else None for since in self.open_since]
        self.stage_ends()
        self.round_started_at, self.round_is_on, self.has_warned = time.time(), True, False
        self.expecting.clear()
        if not self.past:
            self.price_events(time.time(), None)

    def note_the_least(self) -> None:
        if self.report and self.steps:
            self.report.least = min(self.steps.values())

    def stage_ends(self) -> None:
        self.note_the_least()
        if self.report:
            self.stretches, self.repeated, self.setup = settled(self)
            self.past, self.report = self.report, None
        self.stalls, self.round_stalls = self.stalls + self.round_stalls, 0
        self.recent.clear()
        self.steps.clear()
        self.described = None

    def see(self, task: str, heard: StepReport) -> str | None:
        """Return a warning, if this shows that a requested stop has lost steps."""
        report = fields.read(SeenReport, fields.written(heard) | {"task": task, "round": self.round_started_at})
        (self.expecting.add if report.expects_steps else self.expecting.discard)(task)
        if self.stalled_since and (report.at > self.last_step_at + 1 or not self.expects_steps()):
            self.resume(max(report.at - self.stalled_since, 0))
        self.last_step_at = max(self.last_step_at, report.at)
        self.longest_gap = max(self.longest_gap, report.longest_gap)
        if not report.is_training:
            return None
        if not report.stage:
            self.longest_start = max(self.longest_start, report.first_at - self.round_started_at)
        if report.total or report.loss is not None or (self.described and self.described.task == task):
            self.described = report
        if is_followed := not self.report or task == self.report.task or is_further(report, self.report):
            self.follow(report)
            self.say_what_a_resize_changed(report)
        assert self.report
        if report.step is not None and (report.track, report.stage) == (self.report.track, self.report.stage):
            self.steps[task] = report.step
        if not is_followed or is_later_stage(self):
            return None
        lost = None if (ahead := steps_ahead(self)) is None else max(1 - ahead, 0)
        event = self.price_events(self.report.first_at, lost)
        return self.advise(event, lost, self.report) if lost and event else None

    def advise(self, event: RunEvent, lost: int, report: StepReport) -> str | None:
        """Workers need not step together. A program that resumes past the slowest of them has saved all it could."""
        least = self.past.least if self.past else None
        if event.kind is EventKind.FAILURE or self.has_warned or (least is not None and (report.first or 0) > least):
            return None
        self.has_warned = True
        # A changed program may mean to begin afresh. A trainer says itself why it does, or where a changed one resumes.
        is_changed, is_afresh = event.cause == edits.CAUSE, (report.first or 0) <= 1
        if (is_afresh and (is_changed or report.batch)) or (is_changed and report.batch):
            return None
        return (
            f"{lost} step{'s were' if lost > 1 else ' was'} lost although the program was asked to stop "
            f"({event.cause}). To lose none, save on SIGTERM, or call tf_distributed.step() in every process and save "
            "when it returns True, or give `fit` a tf_distributed.KerasCallback."
        )

    def follow(self, report: SeenReport) -> None:
        if (last := self.report) and last.step is not None:
            if report.step is None:  # what has been counted stays counted
                since_step = report.at - last.stepped_at
                self.report = fields.changed(last, at=report.at, since_step=since_step, is_current=False)
                return
            if (report.track, report.stage) != (last.track, last.stage):
                self.stage_ends()
        self.report = report
        if report.step is not None and report.first is not None:
            if not self.recent:
                self.recent.append((report.first_at, report.first))
            if report.step != self.recent[-1][1]:
                self.recent.append((report.stepped_at, report.step))
            while len(self.recent) > 2 and self.recent[1][0] < report.stepped_at - RATE_SECONDS:
                self.recent.popleft()

    def say_what_a_resize_changed(self, report: SeenReport) -> None:
        resizes = [event for event in self.events if event.kind is EventKind.RESIZE]
        if resizes and self.round_is_on and self.past and not report.stage and ". " not in resizes[-1].cause:
            resizes[-1].cause += changed_by_a_resize(self.past, report)

    def resume(self, seconds: float) -> None:
        self.longest_gap = max(self.longest_gap, seconds)
        if self.report:
            self.round_stalls += seconds
        else:
            self.stalls += seconds
        self.stalled_since = None
        for index, event in enumerate(self.events):
            if event.kind is EventKind.STALL and (self.open_since[index] or 0) > self.round_started_at:
                event.pause_seconds, event.steps_lost = round(seconds, 1), 0
                self.open_since[index] = None

    def price_events(self, end: float, lost: int | None) -> RunEvent | None:
        """Share the pause before this round among its events. Return the one that ended the last round."""
        due = [pair for pair in zip(self.events, self.open_since) if pair[1] and pair[1] <= self.round_started_at]
        times = [since or 0 for _, since in due]
        starts = [self.past.at, *times[1:]] if self.past else times
        first = next((event for event, _ in due if event.kind is not EventKind.STALL), None)
        for (event, _), start, stop in zip(due, starts, [*times[1:], end]):
            event.pause_seconds = round(max(stop - start, 0), 1)
            event.steps_lost = lost if event is first or lost is None else 0
        return first

    def goodput(self) -> Goodput | None:
        return None if self.progress().step is None else goodput_of(self, time.time())

    def progress(self) -> RunProgress:
        if not (report := self.report or self.past):
            return RunProgress()
        step, rate = report.step if report.is_current else None, None
        if step is not None and self.recent and (seconds := self.recent[-1][0] - self.recent[0][0]) > 0:
            rate = 0 if self.stalled_since else float(f"{(self.recent[-1][1] - self.recent[0][1]) / seconds:.3g}")
        other = self.described if self.described and self.described.track == report.track else report
        loss, total = other.loss if report.loss is None else report.loss, report.total or other.total
        if step is None or step > (total or 0):
            total = None
        left = round((total - step) / rate) if total and step is not None and rate and self.round_is_on else None
        return RunProgress(step, rate, report.source, iso(report.stepped_at), total, loss, left)


def changed_by_a_resize(before: StepReport, now: StepReport) -> str:
    """A trainer's batch size is for one device."""
    figures = (("global batch", before.batch, now.batch, ""), ("epoch", before.epoch, now.epoch, " steps"))
    changes = [f"the {name} went from {a:,} to {b:,}{unit}" for name, a, b, unit in figures if a and b and a != b]
    return f". With that, {', and '.join(changes)}" if changes else ""


def is_further(report: StepReport, than: StepReport) -> bool:
    """Tasks that are in one loop at one time may have come to it through different stages."""
    overlap = report.first_at <= than.stepped_at and than.first_at <= report.stepped_at
    is_one_loop = overlap and report.loop == than.loop != 0

    def rank(of: StepReport) -> tuple[bool, int, bool, int]:
        return of.step is not None, 0 if is_one_loop else of.stage, of.source == EXACT, of.step or 0

    return rank(report) > rank(than)
