"""Where a run's time went: its progress, interruptions and goodput. docs/reference/progress.md has the method.

Times are in seconds since 1970. A round has one stage or more: a stage ends where the count goes back, or another
count takes its place.
"""

from __future__ import annotations

import collections
import dataclasses
import time
from datetime import datetime, timezone
from typing import Any

from hooks.run.step_report import DEFAULTS
from hooks.run.step_report import EXACT as EXACT
from hooks.run.step_report import Report as Report

KEPT_EVENTS = KEPT_STRETCHES = 100
CAUSE_CHARACTERS = 2000
RATE_SECONDS = 30


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="seconds")


@dataclasses.dataclass
class Timeline:
    """A leader leaves this in the summary for its successor. A stage joins the past only when the next one starts.

    Add no field: the leader of charts 1.1.0, which a rollback brings back, fails on one. A report may have any.
    """

    began: float
    events: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    open_since: list[float | None] = dataclasses.field(default_factory=list)  # for each event whose pause may grow
    stretches: list[list[float]] = dataclasses.field(default_factory=list)  # kept steps: first, last, seconds
    setup: float | None = None
    repeated: float = 0
    stalls: float = 0
    longest_gap: float = 0
    longest_start: float = 0
    past: Report | None = None  # the last report of the latest stage before this one
    round_started_at: float = 0
    round_is_on: bool = False
    report: Report | None = None  # from the task that is furthest on
    round_stalls: float = 0
    stalled_since: float | None = None
    has_warned: bool = False

    def __post_init__(self) -> None:
        self.past, self.report = (each and DEFAULTS | each for each in (self.past, self.report))
        self.recent: collections.deque[tuple[float, int]] = collections.deque(maxlen=1000)
        self.last_step_at = self.report["at"] if self.report else 0.0  # or other sign of work, of any task
        self.expecting: set[str] = set()  # the tasks that are to take more steps

    def expects_steps(self) -> bool:
        """Whether a silence is a stall. A restart is expected to step if the last start did."""
        return self.round_is_on and bool(
            self.expecting or (not self.report and self.past and self.past["expects_steps"])
        )

    def note(self, kind: str, cause: str, task: str | None, pauses: bool = True) -> None:
        event = {"at": iso(time.time()), "kind": kind, "cause": cause[:CAUSE_CHARACTERS], "task": task}
        self.events = [*self.events, {**event, "pause_seconds": None if pauses else 0, "steps_lost": None}]
        self.events = self.events[-KEPT_EVENTS:]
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

    def stage_ends(self) -> None:
        if self.report:
            self.stretches, self.repeated, self.setup = self.settled()
            self.past, self.report = self.report, None
        self.stalls, self.round_stalls = self.stalls + self.round_stalls, 0
        self.recent.clear()

    def see(self, task: str, report: Report) -> str | None:
        """Return a warning, if this shows that a requested stop has lost steps."""
        report = DEFAULTS | report | {"task": task, "round": self.round_started_at}
        (self.expecting.add if report["expects_steps"] else self.expecting.discard)(task)
        if self.stalled_since and (report["at"] > self.last_step_at + 1 or not self.expects_steps()):
            self.resume(max(report["at"] - self.stalled_since, 0))
        self.last_step_at = max(self.last_step_at, report["at"])
        self.longest_gap = max(self.longest_gap, report["longest_gap"])
        if not report["is_training"]:
            return None
        if not report["stage"]:
            self.longest_start = max(self.longest_start, report["first_at"] - self.round_started_at)
        if self.report and task != self.report["task"] and not is_further(report, self.report):
            return None
        self.follow(report)
        if self.is_later_stage():
            return None
        assert self.report
        lost = max(self.past["step"] + 1 - self.report["first"], 0) if self.past and self.carries_on() else None
        event = self.price_events(self.report["first_at"], lost)
        if not (lost and event and event["kind"] != "failure") or self.has_warned:
            return None
        self.has_warned = True
        return (
            f"{lost} steps were lost although the program was asked to stop ({event['cause']}). To lose none, save "
            "when tf_distributed.step() returns True or on SIGTERM, or give `fit` a tf_distributed.KerasCallback."
        )

    def follow(self, report: Report) -> None:
        if (last := self.report) and last["step"] is not None:
            if report["step"] is None:  # what has been counted stays counted
                since_step = report["at"] - stepped_at(last)
                self.report = last | {"at": report["at"], "since_step": since_step, "is_current": False}
                return
            if (report["track"], report["stage"]) != (last["track"], last["stage"]):
                self.stage_ends()
        self.report = report
        if report["step"] is not None:
            if not self.recent:
                self.recent.append((report["first_at"], report["first"]))
            if report["step"] != self.recent[-1][1]:
                self.recent.append((stepped_at(report), report["step"]))
            while len(self.recent) > 2 and self.recent[1][0] < stepped_at(report) - RATE_SECONDS:
                self.recent.popleft()

    def is_later_stage(self) -> bool:
        return bool(self.past and self.past.get("round") == self.round_started_at)

    def resume(self, seconds: float) -> None:
        self.longest_gap = max(self.longest_gap, seconds)
        if self.report:
            self.round_stalls += seconds
        else:
            self.stalls += seconds
        self.stalled_since = None
        for index, event in enumerate(self.events):
            if event["kind"] == "stall" and (self.open_since[index] or 0) > self.round_started_at:
                event |= {"pause_seconds": round(seconds, 1), "steps_lost": 0}
                self.open_since[index] = None

    def carries_on(self) -> bool:
        """Whether this stage's steps can be compared with the last one's."""
        past, report = self.past, self.report
        if not (past and report and past["track"] == report["track"]) or None in (past["step"], report["step"]):
            return False
        is_another_loop = 0 != past["loop"] != report["loop"] != 0
        if self.is_later_stage():  # to go back is to repeat steps, and to begin again is not
            return not is_another_loop and bool(report["first"] > past["first"])
        return not report["stage"] and not (is_another_loop and report["first"] <= 1)

    def price_events(self, end: float, lost: int | None) -> dict[str, Any] | None:
        """Share the pause before this round among its events. Return the one that ended the last round."""
        due = [pair for pair in zip(self.events, self.open_since) if pair[1] and pair[1] <= self.round_started_at]
        times = [since or 0 for _, since in due]
        starts = [self.past["at"], *times[1:]] if self.past else times
        first = next((event for event, _ in due if event["kind"] != "stall"), None)
        for (event, _), start, stop in zip(due, starts, [*times[1:], end]):
            event["pause_seconds"] = round(max(stop - start, 0), 1)
            event["steps_lost"] = lost if event is first or lost is None else 0
        return first

    def settled(self) -> tuple[list[list[float]], float, float | None]:
        """The kept stretches, and the seconds of repeated steps and of set-up, with this stage counted in."""
        report = self.report
        if not report or report["step"] is None:
            return self.stretches, self.repeated, self.setup
        first, last, carries_on = report["first"], report["step"], self.carries_on()
        kept, repeated = [], self.repeated
        for start, end, seconds in self.stretches:
            if not carries_on:  # counted in another way, so no later step can be said to repeat it
                start = end = min(first, 0) - 1
            share = min(max((first - start) / max(end + 1 - start, 1), 0), 1)  # a program's count may go back
            repeated += seconds * (1 - share)
            kept += [[start, min(end, first - 1), seconds * share]] if share else []
        # The steps up to the first that was seen took time too.
        since = stepped_at(self.past) if self.past and self.is_later_stage() else self.round_started_at
        seconds = max(stepped_at(report) - max(report["first_at"], since) - self.round_stalls, 0)
        unseen = max(first - self.past["step"], 1) if self.past and carries_on else 1
        before = min(unseen * seconds / max(last - first, 1), max(report["first_at"] - since, 0))
        kept.append([first + 1 - unseen, last, seconds + before])
        if len(kept) > KEPT_STRETCHES:
            kept[:2] = [[kept[0][0], max(kept[0][0], kept[1][1]), kept[0][2] + kept[1][2]]]
        return kept, repeated, max(report["first_at"] - before - self.began, 0) if self.setup is None else self.setup

    def goodput(self) -> dict[str, Any] | None:
        stretches, repeated, setup = self.settled()
        if setup is None or step_of(self.report or self.past) is None:
            return None
        # A program that reports seldom is not pausing meanwhile.
        now = self.report["at"] if self.report and self.round_is_on and not self.stalled_since else time.time()
        stalls = self.stalls + self.round_stalls + (now - self.stalled_since if self.stalled_since else 0)
        spent = {"kept": sum(each[2] for each in stretches), "setup": setup, "stalls": stalls, "repeated": repeated}
        spent["pauses"] = max(now - self.began - sum(spent.values()), 0)
        share = spent["kept"] / (sum(spent.values()) or 1)
        return {"share": round(share, 4), "seconds": {name: round(seconds, 1) for name, seconds in spent.items()}}

    def progress(self) -> dict[str, Any]:
        report, rate = self.report or self.past or {}, None
        if step_of(report) is not None and self.recent and (seconds := self.recent[-1][0] - self.recent[0][0]) > 0:
            rate = 0 if self.stalled_since else float(f"{(self.recent[-1][1] - self.recent[0][1]) / seconds:.3g}")
        at = iso(stepped_at(report)) if report else None
        return {"step": step_of(report), "steps_per_second": rate, "source": report.get("source"), "at": at}


def stepped_at(report: Report) -> float:
    return float(report["at"] - report["since_step"])


def step_of(report: Report | None) -> int | None:
    return report["step"] if report and report["is_current"] else None


def is_further(report: Report, than: Report) -> bool:
    """Tasks that are in one loop at one time may have come to it through different stages."""
    overlap = report["first_at"] <= stepped_at(than) and than["first_at"] <= stepped_at(report)
    is_one_loop = overlap and report["loop"] == than["loop"] != 0

    def rank(of: Report) -> tuple[bool, int, bool, int]:
        return of["step"] is not None, 0 if is_one_loop else of["stage"], of["source"] == EXACT, of["step"] or 0

    return rank(report) > rank(than)
