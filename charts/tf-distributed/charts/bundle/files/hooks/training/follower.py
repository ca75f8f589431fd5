"""A task's side of the run: it does what the leader says. The leader's own task is no exception."""

from __future__ import annotations

import asyncio
import contextlib
import math
import time
from collections.abc import Callable, Coroutine
from pathlib import Path

from hooks.errors import EXIT_REPLACE
from hooks.plan import Plan, role_of
from hooks.pod import Pod
from hooks.training import devices, verdicts
from hooks.training.environment import Cluster, program_environment, serves_coordinator_job
from hooks.training.hearing import why_deaf
from hooks.training.logbook import Logbook
from hooks.training.program import INTERRUPT_SECONDS, POLL_SECONDS, Program
from hooks.training.steppers import Steppers
from hooks.training.verdicts import Verdict
from hooks.training.warm import Starter
from hooks.training.wire import Message, Wire, log
from hooks.training.witness import Witness, seconds_between_reports

BUNDLED_SERVER = ["python3", str(Path(__file__).parent.parent), "training.server"]
# How long a task that has already failed tries to tell a leader in its own Job, which its exit would end anyway.
REPORT_SECONDS = 15
ASK_AGAIN_SECONDS = 2


class Follower:
    """`stored_verdict` looks for the verdict of a leader that has gone."""

    def __init__(
        self,
        plan: Plan,
        pod: Pod,
        hello: Message,
        starter: Starter,
        logbook: Logbook,
        stored_verdict: Callable[[], Verdict | None],
    ) -> None:
        self.plan, self.pod, self.hello, self.starter, self.logbook = plan, pod, dict(hello), starter, logbook
        self.stored_verdict = stored_verdict
        self.task: str = hello["task"]
        self.wire: Wire | None = None
        self.program: Program | None = None
        self.witness: Witness | None = None
        self.running: asyncio.Task[None] | None = None
        self.errands: set[asyncio.Task[None]] = set()
        self.doubts: set[str] = set()
        self.has_timed_out = False
        self.leaving_since: float | None = None
        self.was_welcome = False

    def send(self, kind: str, **fields: object) -> None:
        if self.wire:
            self.wire.send(kind, **fields)

    def meanwhile(self, errand: Coroutine[None, None, None]) -> None:
        self.errands.add(task := asyncio.create_task(errand))
        task.add_done_callback(self.errands.remove)

    def obey(self, message: Message) -> None:
        if message["kind"] in ("welcome", "rules"):
            self.plan.adopt(message["rules"])
        elif message["kind"] == "prepare":
            self.meanwhile(self.prepare(message["recipe"], message["cluster"]))
        elif message["kind"] == "start" and not self.leaving_since:
            self.start(message["cluster"], message["memo"])
        elif message["kind"] == "stacks" and self.program and self.witness:
            pids = [process.pid for process in self.program.processes()]
            self.meanwhile(self.witness.keep_stacks(pids, Path(message["folder"], f"{self.task}.txt")))
        elif message["kind"] == "stop":
            self.stop(message["save"])
        elif message["kind"] == "interrupt" and self.program:
            self.program.interrupt()
        elif message["kind"] == "last" and self.program:
            self.program.steppers.stop_after(message["call"])
        elif message["kind"] == "exit" and self.program:
            self.program.steppers.let_exit()

    async def prepare(self, recipe: str, cluster: Cluster) -> None:
        await self.starter.prepare(program_environment(self.plan, self.pod, self.task, cluster), recipe)
        self.send("prepared")

    def start(self, cluster: Cluster, memo: Message) -> None:
        self.starter.share_recipe = lambda recipe: self.send("recipe", recipe=recipe)
        self.hello["last_pod"] = None  # a later leader must not count it again
        env = program_environment(self.plan, self.pod, self.task, cluster)
        self.witness = Witness(self.plan, Steppers(self.pod.state / "steps", self.send), self.logbook, memo, self.send)
        try:
            self.program = Program(self.starter.start(env), self.witness)
        except OSError as error:
            how = f"cannot start {self.starter.command[0]}: {error.strerror}"
            self.send("leaving", failure=how)
            self.send("exited", code=126, how=how, asked=False, cut_short=False, stderr="", peak_memory_bytes=0)
        else:
            if serves_coordinator_job(self.plan, self.task):
                self.program.accompany(BUNDLED_SERVER, env)
            self.running = asyncio.create_task(self.report_exit(self.program, self.witness))

    def report(self, witness: Witness) -> None:
        witness.report()
        for doubt in devices.doubts(self.plan, self.pod, self.hello["facts"]) - self.doubts:
            self.doubts.add(doubt)
            self.send("doubt", text=doubt)
            if self.task != self.plan.leader:  # the leader says it for its own
                log(f"WARNING: {self.task}: {doubt}")

    async def keep_reporting(self, witness: Witness) -> None:
        while True:
            await asyncio.sleep(seconds_between_reports(self.plan))
            self.report(witness)

    async def report_exit(self, program: Program, witness: Witness) -> None:
        reporting = asyncio.create_task(self.keep_reporting(witness))
        result = await program.wait(self.plan)
        reporting.cancel()
        self.report(witness)
        log(f"the program {result['how']}")
        if result["cut_short"] and not self.hello["serves"] and self.task != self.plan.leader:
            log(f"WARNING: {self.task} {self.plan.cut_short()}")  # the leader says it for its own
        self.program = None
        self.send("exited", **result)

    async def report_deafness(self, program: Program) -> None:
        """The leader decides what follows: a peer that is saving may need this program to keep stepping."""
        while program is self.program:
            if not program.signalled:
                await asyncio.sleep(POLL_SECONDS)
                continue
            if why := await asyncio.to_thread(why_deaf, program.processes()):
                return self.send("deaf", why=why) if program is self.program else None
            await asyncio.sleep(ASK_AGAIN_SECONDS)

    def stop(self, save: bool) -> None:
        if self.program and save:
            if not self.program.stopping:
                self.meanwhile(self.report_deafness(self.program))
            gone = time.monotonic() - self.leaving_since if self.leaving_since else 0  # the kubelet counts from then
            self.program.stop(max(self.plan.stop_grace_seconds - gone, 0))
        elif self.program:
            self.program.kill()

    async def idle(self) -> None:
        if self.running:
            await asyncio.wait([self.running])

    async def pause(self) -> None:
        await asyncio.sleep(0.05 + len(self.plan.tasks) / 500)  # a large run must not flood DNS

    async def connect(self, since: float) -> Wire | Verdict:
        host = self.hello["address"] if self.task == self.plan.leader else self.plan.leader_host
        can_hurry = self.hello["failure"] and not self.was_welcome and role_of(self.task) == role_of(self.plan.leader)
        patience, next_look = REPORT_SECONDS if can_hurry else self.plan.start_deadline_seconds, 0.0
        if self.plan.may_be_in_the_queue(self.plan.leader, [self.task]):
            patience = math.inf
        while (waited := time.monotonic() - since) < patience:
            # Until kube-proxy knows the leader's pod, a call gets no answer, and TCP would try again only after 1 s.
            timeout = min(0.1 + waited / 4, 3)
            with contextlib.suppress(OSError, asyncio.TimeoutError):
                return await asyncio.wait_for(Wire.connect(host, self.plan.control_port), timeout)
            if waited >= next_look:
                next_look = waited + 2 + len(self.plan.tasks) / 20
                if verdict := await asyncio.to_thread(self.stored_verdict):
                    return verdict
            await self.pause()
        self.has_timed_out = True
        return self.give_up()

    def give_up(self) -> Verdict:
        if self.hello["failure"]:
            return verdicts.failed(f"{self.task}: {self.hello['failure']}")
        verdict = verdicts.never_arrived(self.plan, self.pod.get("launch", ""), [self.plan.leader])
        # The run may have succeeded without this task. The gate of its next pod can tell.
        return verdict._replace(code=EXIT_REPLACE) if self.plan.is_replaceable(self.task) else verdict

    async def follow(self) -> Verdict | None:
        """Return the run's verdict, or None if the leader goes while this pod is leaving."""
        last_heard, turned_away = time.monotonic(), False
        while not self.leaving_since:
            answer = await self.connect(last_heard)
            if isinstance(answer, Verdict):
                return answer
            self.wire, welcome = answer, False  # another generation's leader hangs up without a word
            self.send("hello", generation=self.plan.generation, **self.hello)
            if self.witness:  # a leader that was killed may not have stored the last steps
                self.witness.report(again=True)
            async for message in self.wire.messages():
                welcome = self.was_welcome = True
                if message["kind"] == "end":
                    return Verdict(message["code"], message["reason"], message["output"])
                self.obey(message)
            self.wire.close()
            self.wire = None
            if welcome:
                log("the leader is gone")
                self.stop(save=False)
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
        self.send("leaving", failure=None)
        if self.running and self.hello["serves"]:  # the leader says when it is no longer needed
            await asyncio.wait([self.running], timeout=self.plan.stop_grace_seconds + INTERRUPT_SECONDS)
        self.stop(save=True)
        await self.idle()
