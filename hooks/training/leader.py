"""The leader's decisions: when the tasks start, when they start again, and how the run ends.

A round starts when every task is present and idle. It is over when a task that the others need is lost.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable

from hooks.errors import EXIT_FAILED, EXIT_FAILED_TOGETHER, EXIT_REPLACE, EXIT_STOPPED
from hooks.inputs import difference
from hooks.plan import Plan, role_of
from hooks.pod import Pod
from hooks.training import verdicts
from hooks.training.audience import Audience
from hooks.training.members import Member, Members
from hooks.training.program import INTERRUPT_SECONDS
from hooks.training.retries import BRIEF_SECONDS, Retries
from hooks.training.rulebook import Rulebook
from hooks.training.sizing import Sizing
from hooks.training.stalls import Stalls
from hooks.training.summary import Summary
from hooks.training.verdicts import Verdict
from hooks.training.wire import Message, Wire, log

# How PreemptionCheckpointHandler exits after saving: 42, or 143 on Google Cloud.
PREEMPTION_CODES = (42, 143)
TICK_SECONDS = 0.05
LINGER_SECONDS = 5  # how long an ending waits for a task that may be about to arrive


def in_words(size: dict[str, int]) -> str:
    return ", ".join(f"{count} {role}{'s' * (count > 1 and role != 'ps')}" for role, count in size.items())


class Leader:
    def __init__(self, plan: Plan, pod: Pod, summary: Summary) -> None:
        self.plan, self.summary, self.members = plan, summary, Members()
        self.retries, self.rulebook = Retries(plan, summary.ledger), Rulebook(plan, pod)
        self.sizing = Sizing(plan, self.members, summary)
        self.timeline, self.stalls, self.audience = (
            summary.timeline,
            Stalls(plan, self.members, summary),
            Audience(summary),
        )
        self.inputs: dict[str, str] = pod.get("inputs", {})
        self.job_started_at: float = pod.get("job_started_at") or time.time()
        self.size = self.sizing.kept()  # of the round that is on, or else of the next
        self.tasks = dict.fromkeys(plan.sized(self.size).tasks)
        self.ran = set(plan.sized(summary.ledger.last_size or {}).tasks)  # in the latest round
        self.cluster: dict[str, list[str]] | None = None  # set while a round is on
        self.saving = False  # whether the last round's programs may save before they stop
        self.succeeded: set[str] = set()
        self.verdict: Verdict | None = None
        self.announced = False
        self.complete_at = self.not_before = time.monotonic()  # when it last had the tasks that it needs

    async def serve(self, wire: Wire) -> None:
        """Follow one task from its hello to the end of its connection."""
        messages = wire.messages()
        async for hello in messages:
            if hello.get("kind") == "http":
                return self.audience.answer(wire, hello["path"])
            if hello.get("kind") == "rules":
                self.rulebook.tell(hello["generation"], hello["rules"])
                self.pass_rules_on()
                return wire.send("welcome")
            task = str(hello.get("task"))
            if hello.get("generation") != self.plan.generation or self.is_still_saving(task):
                return
            if hello.get("kind") == "watch":
                return await self.audience.serve(wire)
            member = self.join(task, wire, hello)
            async for message in messages:
                if self.members.get(task) is not member:
                    return
                self.hear(task, message)
            if self.members.get(task) is member:
                del self.members[task]
                self.lose(task, "is gone", save=False)

    def is_still_saving(self, task: str) -> bool:
        """After a quick shrink and growth, a task's new pod can come before its old one has gone."""
        return bool((earlier := self.members.get(task)) and earlier.leaving_since and earlier.busy)

    def pass_rules_on(self) -> None:
        for member in self.members.values():
            member.wire.send("rules", rules=self.rulebook.rules)

    def join(self, task: str, wire: Wire, hello: Message) -> Member:
        if task in self.members:
            self.members.pop(task).wire.close()
            self.lose(task, "was replaced", save=False)
        failure = hello["failure"] or difference(self.inputs, hello["facts"].pop("inputs", {}))
        self.members[task] = member = Member(wire, hello["address"], hello["serves"], failure)
        log(f"{task} has joined")
        wire.send("welcome", rules=self.rulebook.rules)
        if self.announced:
            self.tell_verdict(task)
        elif role_of(task) in self.plan.replicas:
            self.summary.describe(task, hello["facts"])
            last_pod = hello["last_pod"]
            if task not in self.tasks:
                if self.cluster and not member.failure:
                    self.sizing.prepare(task, self.cluster)
            elif last_pod and last_pod["ended_at"] >= int(self.retries.started_at(task)) and not self.verdict:
                self.fail(task, f"{task}'s pod {last_pod['how']}")
        return member

    def hear(self, task: str, message: Message) -> None:
        member = self.members[task]
        if message["kind"] == "leaving":
            member.leaving_since, member.failure = time.monotonic(), message["failure"]
            self.lose(task, "is being shut down", save=True)
        elif message["kind"] == "recipe":
            self.sizing.recipes[role_of(task)] = message["recipe"]
        elif message["kind"] == "prepared":
            member.prepared = True
        elif message["kind"] == "progress" and task in self.ran:
            self.note_progress(task, message["report"])
        elif message["kind"] == "stacks":
            self.stalls.hear(task, message["places"])
        elif message["kind"] == "warning" and task == self.plan.leader:
            self.summary.warn(message["text"])
        elif message["kind"] == "doubt":
            self.summary.warn_once(task, message["text"])
        elif message["kind"] == "held":
            member.calls, member.awaits = message["calls"], "last" if message["calls"] else ""
        elif message["kind"] == "saved":
            member.awaits = "exit"
        elif message["kind"] == "deaf":
            member.deaf = message["why"]
        elif message["kind"] == "exited":
            self.exited(task, message)

    def note_progress(self, task: str, report: Message) -> None:
        now = time.time()
        if warning := self.timeline.see(task, report | {key: now - report[key] for key in ("first_at", "at")}):
            self.summary.warn(warning)

    def lose(self, task: str, how: str, save: bool) -> None:
        """End the round, unless it can go on without this task."""
        if self.cluster is None or task not in self.tasks or (task in self.succeeded and task != self.plan.leader):
            return
        self.timeline.note("stop" if save else "failure", f"{task} {how}", task, not self.plan.is_replaceable(task))
        if self.plan.is_replaceable(task):
            log(f"{task} {how}; the others go on")
        else:
            log(f"{task} {how}; stopping all tasks")
            self.end_round(save)

    def end_round(self, save: bool) -> None:
        if self.cluster is not None:
            self.cluster, self.saving = None, save
            self.timeline.round_ends()
            self.stop_programs()

    def stop_programs(self) -> None:
        if self.cluster is None:
            self.members.stop_all(self.saving)
        else:
            self.members.stop_those_leaving()
        self.members.agree_on_the_last_step()
        if (warning := self.members.interrupt_if_none_will_save()) and not self.verdict:
            self.summary.warn(warning)

    def exited(self, task: str, message: Message) -> None:
        member, code, how = self.members[task], message["code"], message["how"]
        member.has_exited()
        stopped = message["asked"] or code in PREEMPTION_CODES
        self.summary.note_exit(task, "stopped" if stopped else "failed" if code else "succeeded", message)
        if message["cut_short"] and not member.serves:
            self.summary.warn(f"{task} {self.plan.cut_short()}")
        if self.cluster is None or self.verdict or message["asked"] or member.leaving_since:
            return  # it was asked to, or followed the one that failed first
        if code == 0:
            self.succeeded.add(task)
            log(f"{task} has finished")
            if self.plan.sized(self.size).deciders <= self.succeeded:
                missed = self.summary.missed_bounds()
                self.end(verdicts.failed(missed) if missed else verdicts.SUCCEEDED)
            return
        if stopped and self.retries.stop_is_free(task):
            self.not_before = time.monotonic() + 1
        else:
            loop = f" again and again, each time within {BRIEF_SECONDS} s of its start" if stopped else ""
            self.fail(task, f"{task} {how}{loop}", message["stderr"])
        if not self.plan.restarts_in_place:
            self.end(Verdict(EXIT_STOPPED if stopped else EXIT_REPLACE, f"{task} {how}", message["stderr"]))
        self.lose(task, how, save=stopped)

    def fail(self, task: str, cause: str, output: str = "") -> None:
        self.retries.charge(task, cause)
        self.not_before = time.monotonic() + self.retries.pause
        if self.retries.exhausted:
            self.end(verdicts.failed(self.retries.explain(cause), output))
        else:
            log(self.retries.explain(cause))
            self.summary.write()

    def resize(self) -> None:
        self.sizing.note_request()
        if (size := self.sizing.next_size()) != self.size:
            if self.ran:
                self.timeline.note("resize", f"resized from {in_words(self.size)} to {in_words(size)}", None)
            self.end_round(save=True)
            self.size, self.tasks = size, dict.fromkeys(self.plan.sized(size).tasks)

    def start_programs(self) -> None:
        """A round starts only when no program of the last is running, so that two never meet."""
        if self.cluster is None and not self.members.are_busy() and all(map(self.members.can_start, self.tasks)):
            addresses = {task: self.members[task].address for task in self.tasks}
            self.cluster = self.plan.sized(self.size).cluster(addresses)
            self.succeeded.clear()
            log(f"starting {len(self.tasks)} tasks")
            self.retries.round_starts()
            self.sizing.round_starts(self.size)
            self.ran = set(self.tasks)
            self.summary.start(self.size)
        if self.cluster is not None:
            idle = [task for task in self.tasks if self.members.can_start(task) and not self.members[task].busy]
            starting = [task for task in idle if task not in self.succeeded]
            self.retries.tasks_start(starting)
            for task in starting:
                self.summary.describe(task, {"outcome": None})
                self.members[task].start(self.cluster, (self.timeline.past or {}).get("memo", {}))

    def missing(self) -> list[str]:
        """The absent tasks that the run is waiting for. A round goes on while it has any of its replaceable tasks."""
        absent = [task for task in self.tasks if task not in self.members]
        if self.cluster is None:
            return absent
        if any(self.plan.is_replaceable(task) and task in self.tasks for task in self.members):
            return []
        return [task for task in absent if self.plan.is_replaceable(task) and task not in self.succeeded]

    def end_if_it_cannot_go_on(self, seconds: float) -> None:
        for task, member in self.members.items():
            if member.failure and task in self.tasks:
                self.end(verdicts.failed(f"{task}: {member.failure}"))
        missing = self.missing()
        self.summary.waiting_for = missing[:10]
        one_of_each_role = {role_of(task): task for task in missing}.values()
        if self.members and any(self.plan.may_be_in_the_queue(task, self.members) for task in one_of_each_role):
            self.complete_at, self.job_started_at = time.monotonic(), self.job_started_at + seconds
        elif not missing:
            self.complete_at = time.monotonic()
        elif time.monotonic() - self.complete_at > self.plan.start_deadline_seconds:
            self.end(verdicts.never_arrived(self.plan, self.summary.launch, missing))
        if 0 < self.plan.deadline_seconds < time.time() - max(self.job_started_at, self.summary.ledger.resized_at):
            self.end(
                verdicts.failed(f"the run was not done after run.deadlineSeconds ({self.plan.deadline_seconds:g} s)")
            )
            self.end_round(save=True)

    def restart_if_stalled(self) -> None:
        if stall := self.stalls.look():
            task = stall["task"] or self.plan.leader
            where = stall["text"].partition(". ")[2].rstrip(".")
            cause = f"no step for run.stallSeconds ({self.plan.stall_seconds:g} s): {where}"
            self.timeline.note("failure", cause, stall["task"])
            self.end_round(save=False)
            self.fail(task, cause)
            if not self.plan.restarts_in_place:
                self.end(Verdict(EXIT_REPLACE, cause))

    def advance(self, seconds: float) -> None:
        if self.rulebook.has_changed():
            self.pass_rules_on()
        self.resize()
        self.stop_programs()
        if self.cluster is not None and self.retries.ran_for(seconds):
            log(f"no failure for run.healthySeconds ({self.plan.healthy_seconds:g} s): the run has its retries back")
            self.summary.write()
        self.end_if_it_cannot_go_on(seconds)
        self.restart_if_stalled()
        if not self.verdict and time.monotonic() >= self.not_before:
            self.start_programs()
        self.summary.refresh()
        self.audience.tell()

    def end(self, verdict: Verdict) -> None:
        """The first verdict stands. It is stored at once, in case this pod is lost while the programs stop."""
        if not self.verdict:
            self.verdict = verdict
            self.summary.write(verdict)

    def tell_verdict(self, task: str) -> None:
        """A Job that fails at once deletes its running pods, with their logs. It has to only if some never came."""
        assert self.verdict
        verdict, role = self.verdict, role_of(task)
        if verdict.code == EXIT_FAILED:
            whole = all(other in self.members for other in self.plan.tasks if role_of(other) == role)
            if whole or (role == role_of(self.plan.leader) and task != self.plan.leader):
                verdict = verdict._replace(code=EXIT_FAILED_TOGETHER)
        self.members[task].wire.send("end", **verdict._asdict())

    async def wait_until(self, condition: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            self.stop_programs()
            self.audience.tell()
            await asyncio.sleep(TICK_SECONDS)

    def is_leaving(self) -> bool:
        return bool((own := self.members.get(self.plan.leader)) and own.leaving_since and not own.failure)

    async def run(self) -> None:
        """Return when the run has ended or this pod is leaving, and every program has stopped."""
        last = time.monotonic()
        while not self.verdict and not self.is_leaving():
            before, last = last, time.monotonic()
            self.advance(last - before)
            await asyncio.sleep(TICK_SECONDS + len(self.tasks) / 10_000)  # each turn looks at every task

        grace, succeeded = self.plan.stop_grace_seconds, self.verdict == verdicts.SUCCEEDED
        if succeeded:  # the others may be just behind the task that decided
            await self.wait_until(lambda: not self.members.are_busy(servers=False) or self.is_leaving(), grace)
        self.end_round(save=succeeded)
        await self.wait_until(lambda: not self.members.are_busy(), grace + INTERRUPT_SECONDS + 2)
        if not self.verdict:
            self.summary.end(Verdict(EXIT_STOPPED, "the leader's pod was shut down"))
            return self.audience.tell(always=True)

        await self.wait_until(lambda: self.tasks.keys() <= self.members.keys() or self.is_leaving(), LINGER_SECONDS)
        if succeeded:
            others = [task for task in self.tasks if not (task in self.members and self.members[task].serves)]
            self.verdict = verdicts.succeeded({task: self.summary.outcome_of(task) for task in others})
        self.summary.end(self.verdict)
        self.audience.tell(always=True)
        self.announced = True
        for task in self.members:
            self.tell_verdict(task)
