"""A task's side of the run: it does what the leader says. The leader's own task is no exception."""

from __future__ import annotations

import asyncio
import contextlib
import time
from pathlib import Path

from hooks.errors import HookError
from hooks.plan import Plan
from hooks.pod import Pod
from hooks.training.environment import Cluster, program_environment, serves_coordinator_job
from hooks.training.program import Program
from hooks.training.wire import Message, Wire, log

BUNDLED_SERVER = ["python3", str(Path(__file__).parent.parent), "training.server"]
# How long a task that has already failed tries to tell the leader.
REPORT_SECONDS = 15


class Follower:
    def __init__(self, plan: Plan, pod: Pod, hello: Message, command: list[str]) -> None:
        self.plan, self.pod, self.hello, self.command = plan, pod, hello, command
        self.task: str = hello["task"]
        self.wire: Wire | None = None
        self.program: Program | None = None
        self.running: asyncio.Task[None] | None = None

    def start(self, cluster: Cluster) -> None:
        env = program_environment(self.plan, self.pod, self.task, cluster)
        server = Program(BUNDLED_SERVER, env) if serves_coordinator_job(self.plan, self.task) else None
        try:
            self.program = Program(self.command, env)
        except OSError as error:
            raise HookError(f"cannot start {self.command[0]}: {error}") from None
        self.running = asyncio.create_task(self.report_exit(self.program, server))

    async def report_exit(self, program: Program, server: Program | None) -> None:
        result = await program.wait(self.plan.port, self.plan.frozen_seconds)
        log(f"the program {result['how']}")
        if server:
            server.kill()
            await asyncio.to_thread(server.reap)
        self.program = None
        if self.wire:
            self.wire.send("exited", **result)

    def stop(self, save: bool) -> None:
        if self.program and save:
            self.program.stop(self.plan.stop_grace_seconds)
        elif self.program and not self.program.stopping:  # never cut a save short
            self.program.kill()

    async def idle(self, timeout: float | None = None) -> None:
        if self.running:
            await asyncio.wait([self.running], timeout=timeout)

    async def pause(self) -> None:
        await asyncio.sleep(0.05 + len(self.plan.tasks) / 500)  # a large run must not flood DNS

    async def connect(self, since: float) -> Wire:
        host = self.hello["address"] if self.task == self.plan.leader else self.plan.leader_host
        patience = REPORT_SECONDS if self.hello["failure"] else self.plan.start_deadline_seconds
        while (waited := time.monotonic() - since) < patience:
            # Until kube-proxy knows the leader's pod, a call gets no answer, and TCP would try again only after 1 s.
            timeout = min(0.1 + waited / 4, 3)
            with contextlib.suppress(OSError, asyncio.TimeoutError):
                wire = await asyncio.wait_for(Wire.connect(host, self.plan.control_port), timeout)
                wire.send("hello", generation=self.plan.generation, **self.hello)
                return wire
            await self.pause()
        raise HookError(self.hello["failure"] or self.plan.never_arrived([self.plan.leader]))

    async def follow(self) -> Message:
        """Return the leader's verdict."""
        last_heard = time.monotonic()
        while True:
            self.wire = await self.connect(last_heard)
            welcome = False  # another generation's leader hangs up without a word
            async for message in self.wire.messages():
                welcome = True
                if message["kind"] == "start":
                    self.start(message["cluster"])
                elif message["kind"] == "stop":
                    self.stop(message["save"])
                elif message["kind"] == "end":
                    return message
            self.wire.close()
            if welcome:
                log("the leader is gone")
                self.stop(save=False)
                await self.idle()
                last_heard = time.monotonic()
            await self.pause()

    async def finish(self, gently: bool) -> None:
        if gently:
            await self.idle(self.plan.stop_grace_seconds)  # it may be just behind the task that decided
        self.stop(save=gently)
        await self.idle()

    async def leave(self) -> None:
        log("shutting down")
        if self.wire:
            self.wire.send("leaving")
        self.stop(save=True)
        await self.idle()
