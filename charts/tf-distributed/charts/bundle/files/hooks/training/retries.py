"""The run's budget of retries: what uses one, what gives them back, and how long to pause."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterable

from hooks.plan import Plan

LONGEST_PAUSE_SECONDS = 30
# A program that keeps stopping by itself within this long of its start gets nowhere.
BRIEF_SECONDS = 60
FREE_BRIEF_STOPS = 10


@dataclasses.dataclass
class Ledger:
    """What a leader leaves in the summary for its successor. Times are in seconds since 1970."""

    used: int = 0
    first_cause: str = ""
    failed_at: float = -1
    round_started_at: float = 0
    healthy_seconds: float = 0
    brief_stops: int = 0
    asked_size: dict[str, int] | None = None
    last_size: dict[str, int] | None = None
    resized_at: float = 0


class Retries:
    def __init__(self, plan: Plan, ledger: Ledger) -> None:
        self.plan, self.ledger = plan, ledger
        self.started_alone: dict[str, float] = {}

    def round_starts(self) -> None:
        self.ledger.round_started_at, self.started_alone = time.time(), {}

    def tasks_start(self, tasks: Iterable[str]) -> None:
        self.started_alone |= dict.fromkeys(tasks, time.time())

    def started_at(self, task: str) -> float:
        return self.started_alone.get(task, self.ledger.round_started_at)

    def ran_for(self, seconds: float) -> bool:
        """Return whether that has earned the retries back."""
        self.ledger.healthy_seconds += seconds
        if not (self.ledger.used and 0 < self.plan.healthy_seconds <= self.ledger.healthy_seconds):
            return False
        self.ledger.used, self.ledger.first_cause = 0, ""
        return True

    def charge(self, task: str, cause: str) -> None:
        """One event is one retry: a task that has not started since the last failure is a part of that one."""
        if self.ledger.failed_at < self.started_at(task):
            self.ledger.used += 1
            self.ledger.first_cause = self.ledger.first_cause or cause
            self.ledger.failed_at, self.ledger.healthy_seconds = time.time(), 0

    def stop_is_free(self, task: str) -> bool:
        """Count a stop that nobody asked for."""
        brief = time.time() - self.started_at(task) < min(BRIEF_SECONDS, self.plan.healthy_seconds or BRIEF_SECONDS)
        self.ledger.brief_stops = self.ledger.brief_stops + 1 if brief else 0
        return self.ledger.brief_stops <= FREE_BRIEF_STOPS

    @property
    def exhausted(self) -> bool:
        return self.ledger.used > self.plan.backoff_limit

    @property
    def pause(self) -> float:
        return min((1 << max(self.ledger.used - 1, 0)) - 1, LONGEST_PAUSE_SECONDS)

    def explain(self, cause: str) -> str:
        first = self.ledger.first_cause
        count = f"failure {self.ledger.used}, and run.backoffLimit is {self.plan.backoff_limit}"
        return f"{cause} ({count})." + (f" The first failure: {first}." if first and first != cause else "")
