"""The leader's I/O: turn what arrives into events for decide.py, and carry its effects out."""

from __future__ import annotations

import asyncio
import contextlib
import copy
import dataclasses
import itertools
import json
import time
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from hooks.common.background import in_background, meanwhile
from hooks.common.log import log
from hooks.leader import effects, events
from hooks.leader.current_rules import CurrentRules
from hooks.leader.decide import admits, decide
from hooks.leader.elastic import fence, workers
from hooks.leader.record.metrics import missed_bounds
from hooks.leader.record.recorder import Recorder
from hooks.leader.record.store import Store, set_up_obstacle
from hooks.leader.record.watchers import Watchers
from hooks.leader.record.writer import Writer
from hooks.leader.sizing import late_newcomers, why_not
from hooks.leader.slowdowns import inquiry
from hooks.leader.stalls import Stalls
from hooks.leader.state import State
from hooks.leader.wire import Wire
from hooks.pod.folder import Pod
from hooks.pod.inputs import difference
from hooks.run import messages
from hooks.run.endings import NAMED, Ending
from hooks.run.messages import Message
from hooks.run.plan import Plan, role_of
from hooks.run.states import Phase

TICK_SECONDS = 0.05


async def open_record(plan: Plan, pod: Pod, store: Store | None) -> Recorder:
    earlier = await in_background(store.take_over) if store else None
    return Recorder(copy.copy(plan), pod.get("launch", ""), earlier, pod.get("job_started_at") or time.time())


class Leader:
    """With no store it keeps no record, as the evaluator's does."""

    def __init__(self, pod: Pod, recorder: Recorder, store: Store | None) -> None:
        self.recorder, self.store, self.plan = recorder, store, recorder.plan
        self.current_rules = CurrentRules(copy.copy(self.plan), pod)
        self.epoch = time.time() - time.monotonic()  # so that setting the node's clock ends no wait
        began = pod.get("job_started_at") or self.now()
        self.state = State(self.plan, self.current_rules.rules, recorder.counts, self.now(), began)
        self.inputs: dict[str, str] = pod.get("inputs", {})
        self.wires: dict[str, Wire] = {}
        self.writer, self.watchers = store and Writer(recorder, store), Watchers(recorder)
        self.stalls = Stalls(self.plan, recorder.summary, recorder.timeline, self.ask_for_stacks)
        self.inquiry = inquiry.Inquiry(recorder, self.ask_those_that_train)
        self.checking: asyncio.Task[None] | None = None
        self.fence = fence.Fence(Path(self.plan.run_dir))
        if number := pod.get("leader_number"):
            self.handle(events.TookTheLead(number, was_left=recorder.was_left))

    def now(self) -> float:
        return self.epoch + time.monotonic()

    def handle(self, event: events.Event) -> None:
        for effect in decide(self.state, event, self.now()):
            self.carry_out(effect)

    def carry_out(self, effect: effects.Effect) -> None:
        if isinstance(effect, effects.Send):
            self.send(effect.tasks, effect.message)
        elif isinstance(effect, effects.StartPrograms):
            for task in effect.tasks:
                self.recorder.task(task).outcome = None
            memo = self.recorder.timeline.memo
            self.send(effect.tasks, messages.Start(effect.cluster, memo, effect.absent, effect.version))
        elif isinstance(effect, effects.TrustRules):
            self.current_rules.tell(self.plan.generation, effect.rules)
        elif isinstance(effect, effects.CheckBounds):
            self.checking = asyncio.create_task(self.check_bounds())
        elif isinstance(effect, effects.WaitForStrays):
            meanwhile(self.wait_for_strays(effect))
        elif isinstance(effect, effects.Log):
            log(effect.text)
        else:
            self.recorder.record(effect)

    async def wait_for_strays(self, order: effects.WaitForStrays) -> None:
        await asyncio.sleep(order.seconds)
        with contextlib.suppress(OSError):
            for look in itertools.count():
                if not await in_background(self.fence.is_anyone_stopping, self.now()):
                    break
                if not look:
                    log("waiting for a program that has lost its leader, and may be saving")
                await asyncio.sleep(fence.LOOK_SECONDS / 4)
        self.handle(events.NoneIsStopping(order.ticket))

    def send(self, tasks: Sequence[str], message: Message) -> None:
        line = message.line()
        for task in tasks:
            self.wires[task].send_line(line)

    async def serve(self, wire: Wire) -> None:
        """Follow one connection to the control port."""
        arriving = wire.messages()
        async for first in arriving:
            if isinstance(first, messages.Hello) and admits(self.state, first):
                await self.follow_task(first, wire, arriving)
            elif isinstance(first, messages.Watch) and first.generation == self.plan.generation:
                await self.watchers.serve(wire)
            elif isinstance(first, messages.Notice) and (why := why_not(self.state, first)):
                wire.send(messages.Refusal(why))
            elif isinstance(first, messages.Notice):
                self.handle(first)
                goes_on = self.state.is_open or self.state.phase in (Phase.LEAVING, Phase.LEFT)
                wire.send(messages.Welcome({}) if goes_on else messages.TooLate())
            elif isinstance(first, messages.Rules):
                self.current_rules.tell(first.generation, first.rules)
                self.handle(messages.Rules(self.plan.generation, self.current_rules.rules))
                wire.send(messages.Welcome({}))
            return

    async def follow_task(self, hello: messages.Hello, wire: Wire, arriving: AsyncIterator[Message]) -> None:
        task, mix = hello.task, difference(self.inputs, hello.facts.pop("inputs", {}))
        if earlier := self.wires.get(task):
            earlier.close()
        self.wires[task] = wire
        if self.plan.is_elastic:
            meanwhile(wire.give_up_after(fence.SILENT_SECONDS))
        if (role_of(task) in self.plan.replicas or task == self.plan.leader) and self.state.phase is not Phase.ENDED:
            self.recorder.describe(task, hello.facts)
        self.handle(dataclasses.replace(hello, failure=hello.failure or mix))
        async for message in arriving:
            if self.wires.get(task) is not wire:
                return
            self.hear(task, message)
        if self.wires.get(task) is wire:
            del self.wires[task]
            self.handle(events.Disconnected(task, wire.was_silent))

    def hear(self, task: str, message: Message) -> None:
        """What is only for the record takes no decision."""
        is_own = task == (next(iter(self.state.tasks)) if self.plan.is_elastic else self.plan.leader)
        if isinstance(message, messages.Progress):
            if self.state.has_run(task):
                self.recorder.note_progress(task, message.report)
                self.handle(events.Heard(task, message))
        elif isinstance(message, messages.Stacks):
            self.stalls.hear(task, None if self.state.members[task].serves else message.places)
        elif isinstance(message, inquiry.HEARD):
            self.inquiry.hear(task, message, self.now())
        elif isinstance(message, messages.Runs):
            if is_own:
                self.recorder.describe(task, {"program": message.program})
        elif isinstance(message, messages.FixedSize):
            self.state.size_fixed_by = message.library
        elif isinstance(message, messages.CommonWarning):
            if is_own:
                self.recorder.warn(message.text)
        elif isinstance(message, messages.TaskWarning):
            if is_own or not self.recorder.has_warned(message.text):  # each task says it in its own log
                self.recorder.warn(f"{task}: {message.text}")
        else:
            self.handle(events.Heard(task, message))

    def ask_for_stacks(self, folder: Path) -> set[str]:
        busy = [task for task, member in self.state.members.items() if member.is_busy]
        self.send(busy, messages.KeepStacks(str(folder)))
        return set(busy)

    def ask_those_that_train(self, message: Message) -> set[str]:
        busy = [task for task, member in self.state.members.items() if member.is_busy and not member.serves]
        self.send(busy, message)
        return set(busy)

    async def check_bounds(self) -> None:
        missed, since = "", self.state.counts.attempt_started_at
        if self.store and self.plan.bounds:
            missed = await in_background(missed_bounds, self.plan.bounds, self.store.metrics_file, since)
        checkpoint = None
        if self.store and self.state.counts.divergence:
            checkpoint = await in_background(self.store.checkpoint_before, json.loads(self.recorder.snapshot()))
        self.handle(events.BoundsChecked(missed, checkpoint))

    async def look_for_obstacles(self) -> None:
        while True:
            tasks = [*self.state.missing, *late_newcomers(self.state)][:NAMED]
            place = Path(self.plan.run_dir), self.recorder.summary.launch
            self.handle(events.SetUpObstacle(await in_background(set_up_obstacle, *place, tasks) if tasks else ""))
            await asyncio.sleep(1)

    def tick(self) -> None:
        if self.checking and self.checking.done():
            self.checking.result()
        if self.current_rules.has_changed():
            self.handle(messages.Rules(self.plan.generation, self.current_rules.rules))
        if not self.state.deciders_have_finished and (stall := self.stalls.look()):
            self.handle(events.Stalled(stall.text.partition(". ")[2].rstrip("."), stall.task))
        if slow := self.inquiry.look(self.now()):
            self.handle(events.Slowed(slow))
        self.handle(events.Tick())
        self.recorder.summary.waiting_for = self.state.missing[:NAMED]
        self.recorder.summary.absent = workers.absent(self.state, self.recorder.summary.absent)
        self.recorder.summary.returned = workers.returned(self.state)[:NAMED]

    async def run(self) -> Ending | None:
        """Return when every program has stopped: the run's ending, or None if this pod is leaving it unfinished."""
        looking = asyncio.create_task(self.look_for_obstacles())
        with contextlib.ExitStack() as later:
            later.callback(looking.cancel)
            self.tick()
            while self.state.phase not in (Phase.ENDED, Phase.LEFT):
                if self.writer:
                    self.writer.refresh()
                self.watchers.tell()
                await asyncio.sleep(TICK_SECONDS + len(self.state.tasks) / 10_000)  # a tick looks at every task
                self.tick()
        self.watchers.tell(always=True)
        if self.writer:
            await self.writer.close()
            self.watchers.tell(always=True)  # with the last metrics
        return self.state.ending
