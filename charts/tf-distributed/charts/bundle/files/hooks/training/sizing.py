"""The size of the next round. A run shrinks at once, but grows only when every new task is ready to start."""

from __future__ import annotations

import time

from hooks.plan import Plan, role_of
from hooks.training import verdicts
from hooks.training.members import Members
from hooks.training.summary import Summary
from hooks.training.wire import log

# After a resume or its own eviction, a leader gives new tasks this long before it starts without them.
FIRST_WAIT_SECONDS = 30


class Sizing:
    def __init__(self, plan: Plan, members: Members, summary: Summary) -> None:
        self.plan, self.members, self.summary = plan, members, summary
        self.recipes: dict[str, str] = {}  # by role: how its program imports the framework
        self.impatient_at = time.monotonic() + FIRST_WAIT_SECONDS
        self.warned_of: dict[str, int] | None = None

    def kept(self) -> dict[str, int]:
        """As much of the last round as the values still have room for. Before the first, all that they ask for."""
        last = self.summary.ledger.last_size or self.plan.replicas
        return {role: min(count, last[role]) for role, count in self.plan.replicas.items()}

    def newcomers(self) -> list[str]:
        kept = self.kept()
        return [f"{role}-{index}" for role, count in self.plan.replicas.items() for index in range(kept[role], count)]

    def round_starts(self, size: dict[str, int]) -> None:
        self.summary.ledger.last_size, self.impatient_at = size, 0

    def prepare(self, task: str, cluster: dict[str, list[str]]) -> None:
        """Have a task that has come during a round import the framework while the others train on."""
        if recipe := self.recipes.get(role_of(task)):
            self.members[task].prepared = False
            self.members[task].wire.send("prepare", recipe=recipe, cluster=cluster)

    def next_size(self) -> dict[str, int]:
        members = self.members
        late = [task for task in self.newcomers() if not (members.can_start(task) and members[task].prepared)]
        failed = [task for task in late if task in members and members[task].failure]
        failure = f"{failed[0]}: {members[failed[0]].failure}" if failed else ""
        if not late or (time.monotonic() < self.impatient_at and not failure):
            return self.plan.replicas
        overdue = time.time() - self.summary.ledger.resized_at > self.plan.start_deadline_seconds
        if (failure or overdue) and self.warned_of != self.plan.replicas:
            self.warned_of = self.plan.replicas
            why = failure or verdicts.never_arrived(self.plan, self.summary.launch, late).reason
            self.summary.warn(f"the run goes on as {self.kept()}, and cannot grow yet: {why}")
            self.summary.write()
        return self.kept()

    def note_request(self) -> None:
        """A resize gives the run its retries back, and starts the clock of its deadline again."""
        ledger = self.summary.ledger
        if ledger.asked_size and ledger.asked_size != self.plan.replicas:
            log(f"resizing to {self.plan.replicas}")
            ledger.used, ledger.first_cause, ledger.brief_stops, ledger.resized_at = 0, "", 0, time.time()
            self.warned_of = None
        ledger.asked_size = self.plan.replicas
