"""A task's side of the run: it does what the leader says. The leader's own task is no exception."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import math
import time
from pathlib import Path

from hooks.common.background import in_background, meanwhile
from hooks.common.errors import EXIT_REPLACE, HookError
from hooks.common.log import log
from hooks.leader.elastic.partition_guard import PartitionGuard
from hooks.leader.record.store import has_a_leader, set_up_obstacle, stored_ending
from hooks.leader.wire import Wire
from hooks.pod.folder import Pod
from hooks.program import FIXED_SIZE
from hooks.program.ranks import PROCESSES
from hooks.run import endings, messages
from hooks.run.endings import Ending
from hooks.run.messages import ClusterSpec, Hello, Message
from hooks.run.plan import Plan, role_of
from hooks.run.states import Cut
from hooks.task import devices
from hooks.task.edits.switch import Switch
from hooks.task.environment import program_environment, serves_coordinator_job
from hooks.task.facts import collect
from hooks.task.failures.cause import under_way
from hooks.task.image_folder import ImageFolder
from hooks.task.leftovers import Leftovers
from hooks.task.processes.sigterm_check import why_ignored
from hooks.task.processes.step_channel import StepChannel
from hooks.task.processes.stop import POLL_SECONDS, Stage
from hooks.task.program import Program
from hooks.task.progress import checkpoints, training
from hooks.task.progress.kept_log import KeptLog
from hooks.task.progress.monitor import Monitor, seconds_between_reports
from hooks.task.warm import Starter

BUNDLED_SERVER = ["python3", str(Path(__file__).parent.parent), "task.server"]
# How long a task that has already failed tries to tell a leader in its own Job, which its exit would end anyway.
REPORT_SECONDS = 15
ASK_AGAIN_SECONDS = 2


@dataclasses.dataclass
class Equipment:
    """What a launcher keeps from one start of its program to the next."""

    pod: Pod
    starter: Starter
    kept_log: KeptLog
    leftovers: Leftovers | None
    switch: Switch
    image_folder: ImageFolder | None = None


class Follower:
    """`run_dir` is where a leader that has gone may have left the run's ending."""

    def __init__(self, plan: Plan, hello: Hello, equipment: Equipment, run_dir: Path | None) -> None:
        self.plan, self.hello, self.equipment, self.run_dir = plan, dataclasses.replace(hello), equipment, run_dir
        self.task, self.pod, self.starter = hello.task, equipment.pod, equipment.starter
        self.guard = PartitionGuard(plan, self.task)
        self.wire: Wire | None = None
        self.program: Program | None = None
        self.monitor: Monitor | None = None
        self.running: asyncio.Task[None] | None = None
        self.warnings: set[str] = set()
        self.training: messages.Training | None = None  # as the leader has heard it in this round
        self.has_timed_out = self.was_welcome = False
        self.leaving_since: float | None = None

    def send(self, message: Message) -> None:
        if isinstance(message, messages.Progress) and self.program:
            self.program.work.note_progress(message.report)
        if self.wire:
            self.wire.send(message)

    def obey(self, message: Message) -> None:
        if isinstance(message, (messages.Welcome, messages.Rules)):
            self.plan.adopt(message.rules)
        elif isinstance(message, messages.Refresh):
            self.equipment.switch.offers.refresh()
        elif isinstance(message, messages.Prepare):
            meanwhile(self.prepare(message.recipe, message.cluster))
        elif isinstance(message, messages.Start) and self.leaving_since:
            self.send(messages.Exited(0, "was not started", asked=True))
        elif isinstance(message, messages.Start):
            self.start(message)
        elif self.program and self.monitor:
            self.pass_on(message, self.program, self.monitor)

    def pass_on(self, message: Message, program: Program, monitor: Monitor) -> None:
        if isinstance(message, messages.KeepStacks):
            pids = [process.pid for process in program.family.alive()]
            meanwhile(monitor.keep_stacks(pids, Path(message.folder, f"{self.task}.txt")))
        elif isinstance(message, messages.WhatHasGrown):
            meanwhile(monitor.watch.answer(message.slower))
        elif isinstance(message, messages.Finish):
            meanwhile(self.report_when_it_only_waits(program))
        elif isinstance(message, messages.Stop):
            self.stop(message.save)
        elif isinstance(message, messages.Interrupt):
            program.stop.give_up_asking()
        elif isinstance(message, messages.LastCall):
            program.step_channel.stop_after(message.call)
        elif isinstance(message, messages.MayExit):
            program.stop.let_exit()

    async def prepare(self, recipe: str, cluster: ClusterSpec) -> None:
        await self.starter.prepare(program_environment(self.plan, self.pod, self.task, cluster), recipe)
        self.send(messages.Prepared())

    async def change_to(self, version: str) -> bool:
        """Return whether that version of the program is in place."""
        try:
            if await self.equipment.switch.to(version, self.starter):
                self.warnings.clear()
                self.send(messages.Runs(collect.program(self.pod, self.starter.command)))
        except (HookError, OSError) as error:
            self.send(messages.CannotStart(f"cannot put the edit in place: {error}"))
            return False
        return True

    def start(self, order: messages.Start) -> None:
        self.starter.share_recipe = lambda recipe: self.send(messages.Recipe(recipe))
        self.hello.last_pod = None  # a later leader must not count it again
        self.training = None
        training.forget(self.pod.state)
        step_channel = StepChannel(self.send)
        env = program_environment(self.plan, self.pod, self.task, order.cluster, order.absent) | step_channel.variables
        self.monitor = Monitor(self.plan, step_channel, self.equipment.kept_log, order.memo, self.send)
        try:
            self.program = Program(self.starter.start(env), self.monitor, self.plan, self.pod.state, PROCESSES in env)
        except OSError as error:
            self.send(messages.CannotStart(f"cannot start {self.starter.command[0]}: {error.strerror}"))
        else:
            if serves_coordinator_job(self.plan, self.task):
                self.program.start_beside(BUNDLED_SERVER, env)
            self.running = asyncio.create_task(self.report_exit(self.program, self.monitor))

    def warn(self, text: str) -> None:
        if self.task != self.plan.leader:  # the leader says it for its own
            log(f"WARNING: {text}")

    def report(self, monitor: Monitor) -> None:
        monitor.report()
        if (found := training.report(self.plan, self.pod.state)) and found != self.training:
            self.training = found
            self.send(found)
        with contextlib.suppress(FileNotFoundError):
            if reason := (self.pod.state / FIXED_SIZE).read_text():
                (self.pod.state / FIXED_SIZE).unlink()
                self.send(messages.FixedSize(reason))
        for warning in devices.doubts(self.plan, self.pod, self.hello.facts) - self.warnings:
            self.warnings.add(warning)
            self.send(messages.TaskWarning(warning))
            self.warn(f"{self.task}: {warning}")

    async def keep_reporting(self, monitor: Monitor) -> None:
        told = None
        while True:
            await asyncio.sleep(seconds_between_reports(self.plan))
            self.report(monitor)
            monitor.look_for_a_slowdown()
            if (failure := under_way(self.pod.state)) != told:
                self.send(messages.Failing(told := failure, self.program.last_step() if self.program else None))

    async def report_exit(self, program: Program, monitor: Monitor) -> None:
        reporting = asyncio.create_task(self.keep_reporting(monitor))
        monitor.watch.listen(self.pod.state)
        exited = await program.wait()
        monitor.watch.close()
        reporting.cancel()
        self.report(monitor)
        log(f"the program {exited.how}")
        if exited.cut is not Cut.NO and not self.hello.serves:
            self.warn(endings.cut_short(self.plan, self.task, exited.cut))
        if program.stop.cut_files:
            self.send(messages.TaskWarning(warning := endings.may_be_cut(program.stop.cut_files)))
            self.warn(f"{self.task}: {warning}")
        if self.equipment.image_folder:
            await in_background(self.equipment.image_folder.keep)
        if self.equipment.leftovers:
            await in_background(self.equipment.leftovers.remove)
        exited = await in_background(checkpoints.judge, exited, self.pod.state)
        self.program = None
        self.send(exited)

    async def report_when_it_only_waits(self, program: Program) -> None:
        await program.work.until_it_only_waits(self.plan, is_a_server=self.plan.is_replaceable(self.task))
        if program is self.program:
            self.send(messages.OnlyWaiting())

    async def report_ignored_sigterm(self, program: Program) -> None:
        """The leader decides what follows: a peer that is saving may need this program to keep stepping."""
        while program is self.program:
            if program.stop.stage is not Stage.SIGNALLING:
                await asyncio.sleep(POLL_SECONDS)
                continue
            if why := await in_background(why_ignored, program.family.alive()):
                return self.send(messages.IgnoresSigterm(why)) if program is self.program else None
            await asyncio.sleep(ASK_AGAIN_SECONDS)

    def stop(self, save: bool) -> None:
        if self.program and not save:
            self.program.stop.kill()
        elif self.program and not self.program.stop.has_begun:
            meanwhile(self.report_ignored_sigterm(self.program))
            self.program.stop.ask(self.leaving_since)

    async def idle(self) -> None:
        if self.running:
            await self.running

    async def pause(self) -> None:
        await asyncio.sleep(0.05 + len(self.plan.tasks) / 500)  # a large run must not flood DNS

    async def connect(self, since: float) -> Wire | Ending:
        host = self.hello.address if self.task == self.plan.leader else self.plan.leader_host
        can_hurry = self.hello.failure and not self.was_welcome and role_of(self.task) == role_of(self.plan.leader)
        most_seconds, next_look = REPORT_SECONDS if can_hurry else self.plan.start_deadline_seconds, 0.0
        if self.plan.may_be_in_the_queue(self.plan.leader, [self.task]):
            most_seconds = math.inf
        while (waited := time.monotonic() - since) < most_seconds:
            # Until kube-proxy knows the leader's pod, a call gets no answer, and TCP would try again only after 1 s.
            timeout = min(0.1 + waited / 4, 3)
            with contextlib.suppress(OSError, asyncio.TimeoutError):
                return await asyncio.wait_for(Wire.connect(host, self.plan.control_port), timeout)
            if waited >= next_look:
                next_look = waited + 2 + len(self.plan.tasks) / 20
                if ending := await in_background(stored_ending, self.run_dir, self.pod.get("launch", "")):
                    return ending
            await self.pause()
        self.has_timed_out = True
        return await in_background(self.give_up)

    def give_up(self) -> Ending:
        if self.plan.is_elastic and self.task != self.plan.leader and has_a_leader(Path(self.plan.run_dir)):
            return Ending(EXIT_REPLACE, f"{self.task} cannot reach the leader, and the run goes on without it")
        if self.hello.failure:
            return endings.failed(f"{self.task}: {self.hello.failure}")
        obstacle = set_up_obstacle(Path(self.plan.run_dir), self.pod.get("launch", ""), [self.plan.leader])
        ending = endings.failed(endings.never_arrived(self.plan, [self.plan.leader], obstacle))
        # The run may have succeeded without this task. The gate of its next pod can tell.
        return ending._replace(code=EXIT_REPLACE) if self.plan.is_replaceable(self.task) else ending

    async def follow(self) -> Ending | None:
        """Return the run's ending, or None if the leader goes while this pod is leaving."""
        last_heard, turned_away = time.monotonic(), False
        while not self.leaving_since:
            answer = await self.connect(last_heard)
            if isinstance(answer, Ending):
                return answer
            self.wire, welcome = answer, False  # another generation's leader hangs up without a word
            self.hello.versions = self.equipment.switch.offers.versions
            self.send(self.hello)
            if self.monitor:  # a leader that was killed may not have stored the last steps
                self.monitor.report(again=True)
            async for message in self.wire.messages():
                welcome = self.was_welcome = True
                if isinstance(message, messages.End):
                    return Ending(message.code, message.reason, message.output)
                if isinstance(message, messages.Welcome) and not await self.guard.admits(self.wire, message):
                    break
                if not isinstance(message, messages.Start) or await self.change_to(message.version):
                    self.obey(message)
            self.wire.close()
            self.wire = None
            if welcome:
                log("the leader is gone")
                self.stop(save=False)
                if self.program and self.running:
                    await self.guard.say_that_it_stops(self.running, self.program.family.signal)
                await self.idle()
                last_heard = time.monotonic()
            elif not turned_away:
                log("waiting for the leader to let this task in")
            turned_away = not welcome
            await self.pause()
        return None

    async def leave(self) -> None:
        log("shutting down")
        self.leaving_since = time.monotonic()
        self.send(messages.Leaving())
        if self.running and self.hello.serves:  # the leader says when it is no longer needed
            await asyncio.wait([self.running], timeout=self.plan.longest_stop_seconds)
        self.stop(save=True)
        await self.idle()
