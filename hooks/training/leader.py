"""The leader's decisions: when the tasks start, when they start again, and how the run ends.

A round starts when every task is present and idle. It is over when a task that the others need is lost.
"""

from __future__ import annotations

import asyncio
import dataclasses
import time

from hooks.errors import EXIT_FAILED, EXIT_STOPPED
from hooks.plan import EVALUATOR, Plan
from hooks.training.summary import Summary
from hooks.training.wire import Message, Wire, log

# How PreemptionCheckpointHandler exits after saving: 42, or 143 on Google Cloud.
PREEMPTION_CODES = (42, 143)
LONGEST_PAUSE_SECONDS = 30
LINGER_SECONDS = 5


@dataclasses.dataclass
class Member:
    wire: Wire
    address: str
    busy: bool = False
    leaving: bool = False


class Leader:
    def __init__(self, plan: Plan, summary: Summary) -> None:
        self.plan, self.summary = plan, summary
        self.tasks = dict.fromkeys(plan.tasks)
        self.members: dict[str, Member] = {}
        self.cluster: dict[str, list[str]] | None = None  # set while a round is on
        self.succeeded: set[str] = set()
        self.verdict: Message | None = None
        self.told: set[str] = set()
        self.waiting_since = self.not_before = time.monotonic()

    async def serve(self, wire: Wire) -> None:
        """Follow one task from its hello to the end of its connection."""
        messages = wire.messages()
        async for hello in messages:
            task = str(hello.get("task"))
            if hello.get("generation") != self.plan.generation or task not in (*self.tasks, EVALUATOR):
                return
            member = self.join(task, Member(wire, str(hello.get("address"))))
            if task in self.tasks:
                self.summary.describe(task, hello["facts"])
                if hello["failure"] and not self.verdict:
                    self.end(False, f"{task}: {hello['failure']}")
            async for message in messages:
                if self.members.get(task) is not member:
                    return
                if message.get("kind") == "leaving":
                    member.leaving = True
                    self.lose(task, "is being shut down", save=True)
                elif message.get("kind") == "exited":
                    member.busy = False
                    self.exited(task, message)
            if self.members.get(task) is member:
                del self.members[task]
                self.lose(task, "is gone", save=False)

    def join(self, task: str, member: Member) -> Member:
        if task in self.members:
            self.members.pop(task).wire.close()
            self.lose(task, "was replaced", save=False)
        self.members[task] = member
        log(f"{task} has joined")
        member.wire.send("welcome")
        if self.verdict:
            self.tell_verdict(task)
        return member

    def lose(self, task: str, how: str, save: bool) -> None:
        """End the round, unless it can go on without this task."""
        if self.cluster is None or self.verdict or task not in self.tasks or task in self.succeeded:
            return
        if self.plan.is_replaceable(task):
            log(f"{task} {how}; the others go on")
            return
        log(f"{task} {how}; stopping all tasks")
        self.cluster = None
        self.waiting_since = time.monotonic()
        for member in self.members.values():
            if member.busy:
                member.wire.send("stop", save=save)

    def exited(self, task: str, message: Message) -> None:
        self.summary.note_memory(task, message["peak_memory_bytes"])
        if self.cluster is None or self.verdict or self.members[task].leaving:
            return  # it was asked to, or followed the one that failed first
        if message["code"] == 0:
            self.succeeded.add(task)
            log(f"{task} has finished")
            if self.plan.deciders <= self.succeeded:
                missed = self.summary.missed_bounds()
                self.end(not missed, missed or "the run has succeeded")
            return
        preempted = message["code"] in PREEMPTION_CODES
        failures = 0 if preempted else self.summary.count_failure()
        if failures > self.plan.backoff_limit or not self.plan.restarts_in_place:
            tries = f"failure {failures}, and run.backoffLimit is {self.plan.backoff_limit}"
            reason = f"{task} {message['how']} ({tries}). Its last output:\n{message['stderr']}"
            # The Job replaces a pod that exits with any code but EXIT_FAILED.
            self.end(
                False, reason, EXIT_FAILED if failures > self.plan.backoff_limit else EXIT_STOPPED if preempted else 1
            )
            return
        pause = 1 if preempted else min(2 ** (failures - 1) - 1, LONGEST_PAUSE_SECONDS)
        self.not_before = time.monotonic() + pause
        self.lose(task, message["how"], save=preempted)

    def advance(self) -> None:
        """Start whatever can start now."""
        if time.monotonic() < self.not_before:
            return
        present = {task: member for task, member in self.members.items() if task in self.tasks and not member.leaving}
        idle = {task: member for task, member in present.items() if not member.busy}
        if self.cluster is None and len(idle) == len(self.tasks):
            self.cluster = self.plan.cluster({task: member.address for task, member in idle.items()})
            self.succeeded.clear()
            log(f"starting {len(idle)} tasks")
            self.summary.start()
        if self.cluster is not None:
            for task, member in idle.items():
                if task not in self.succeeded:
                    member.busy = True
                    member.wire.send("start", cluster=self.cluster)
        elif time.monotonic() - self.waiting_since > self.plan.start_deadline_seconds:
            missing = [task for task in self.tasks if task not in present]
            if missing:
                self.end(False, self.plan.never_arrived(missing))

    def end(self, ok: bool, reason: str, code: int = EXIT_FAILED) -> None:
        self.verdict = {"ok": ok, "reason": reason, "code": 0 if ok else code}
        for task in self.members:
            self.tell_verdict(task)

    def tell_verdict(self, task: str) -> None:
        assert self.verdict
        self.members[task].wire.send("end", **self.verdict)
        self.told.add(task)

    async def run(self) -> None:
        """Return when the run has ended and the tasks know it."""
        while not self.verdict:
            self.advance()
            await asyncio.sleep(0.05)
        # A task that is just arriving would wait for a leader that has gone; one that is stopping has figures to send.
        start = time.monotonic()
        while (waited := time.monotonic() - start) < LINGER_SECONDS + 2 * self.plan.stop_grace_seconds:
            stopping = any(member.busy for member in self.members.values())
            if not stopping and (self.told >= set(self.tasks) or waited > LINGER_SECONDS):
                break
            await asyncio.sleep(0.05)
        self.summary.end(
            {0: "succeeded", EXIT_FAILED: "failed"}.get(self.verdict["code"], "stopped"), self.verdict["reason"]
        )
