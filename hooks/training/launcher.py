"""Run one task's program, in step with the other tasks of its run."""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import json
import os
import shutil
import signal
import time
from pathlib import Path

from hooks.errors import EXIT_STOPPED, HookError
from hooks.training.environment import program_environment
from hooks.training.leader import Leader, never_arrived
from hooks.training.plan import EVALUATOR, Plan
from hooks.training.program import Program
from hooks.training.wire import LINE_LIMIT, Message, Wire, log


class Launcher:
    """Does what the leader says. The leader's own task is no exception: it connects to itself."""

    def __init__(self, plan: Plan, task: str, address: str, command: list[str]) -> None:
        self.plan, self.task, self.address, self.command = plan, task, address, command
        self.wire: Wire | None = None
        self.program: Program | None = None
        self.running: asyncio.Task[None] | None = None

    def start(self, cluster: dict[str, list[str]]) -> None:
        env = program_environment(self.plan, self.task, cluster)
        self.program = Program(self.command, env)
        self.running = asyncio.create_task(self.report_exit(self.program))

    async def report_exit(self, program: Program) -> None:
        result = await program.wait(self.plan.port, self.plan.frozen_seconds)
        log(f"the program {result['how']}")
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

    async def connect(self, deadline: float) -> Wire:
        host = self.address if self.task == self.plan.leader else self.plan.leader_host
        while time.monotonic() < deadline:
            await asyncio.sleep(0.1 + len(self.plan.tasks) / 500)  # a large run must not flood DNS
            with contextlib.suppress(OSError, asyncio.TimeoutError):
                wire = await Wire.connect(host, self.plan.control_port)
                wire.send("hello", generation=self.plan.generation, task=self.task, address=self.address)
                return wire
        raise HookError(never_arrived([self.plan.leader], self.plan))

    async def follow(self) -> Message:
        """Return the leader's verdict."""
        last_heard = time.monotonic()
        while True:
            self.wire = await self.connect(last_heard + self.plan.start_deadline_seconds)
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
                last_heard = time.monotonic()
            if self.program:
                log("the leader is gone")
                self.stop(save=False)
                await self.idle()

    async def finish(self, verdict: Message, is_server: bool) -> None:
        if verdict["ok"] and not is_server:
            await self.idle(self.plan.stop_grace_seconds)  # it may be just behind the task that decided
        self.stop(save=verdict["ok"] and not is_server)
        await self.idle()

    async def leave(self) -> None:
        log("shutting down: the program is asked to save and exit")
        if self.wire:
            self.wire.send("leaving")
        self.stop(save=True)
        await self.idle()


async def failure_of_the_run(plan: Plan, address: str) -> Message:
    """For the evaluator, which outlives a run that succeeds but would wait for ever on one that fails."""
    with contextlib.suppress(HookError):
        verdict = await Launcher(plan, EVALUATOR, address, []).follow()
        if not verdict["ok"]:
            return verdict
    return await asyncio.Future()


async def launch(plan: Plan, options: argparse.Namespace) -> int:
    task = f"{options.role}-{options.index}"
    launcher = Launcher(plan.alone(task) if task == EVALUATOR else plan, task, options.address, options.command)
    leader = Leader(launcher.plan) if task == launcher.plan.leader else None

    async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        wire = Wire(reader, writer)
        with contextlib.closing(wire), contextlib.suppress(asyncio.CancelledError):
            if leader:
                await leader.serve(wire)
            else:
                async for _ in wire.messages():  # only the liveness probe calls here
                    break

    await asyncio.start_server(accept, options.listen, plan.control_port, limit=LINE_LIMIT, backlog=1024)
    terminated = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminated.set)
    leading = asyncio.create_task(leader.run()) if leader else None
    termination = asyncio.create_task(terminated.wait())
    verdicts = [asyncio.create_task(launcher.follow())]
    if task == EVALUATOR:
        verdicts.append(asyncio.create_task(failure_of_the_run(plan, options.address)))

    await asyncio.wait([termination, *verdicts], return_when=asyncio.FIRST_COMPLETED)
    verdict = next((waiter.result() for waiter in verdicts if waiter.done()), None)
    for waiter in verdicts:
        waiter.cancel()
    if verdict is None:
        await launcher.leave()
        return EXIT_STOPPED
    await launcher.finish(verdict, options.server)
    if leading:
        await leading
    return conclude(verdict)


def conclude(verdict: Message) -> int:
    if not verdict["ok"]:
        raise HookError(verdict["reason"])
    log(verdict["reason"])
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plan", type=Path, required=True, help="the run's plan.json")
    parser.add_argument("--role", required=True)
    parser.add_argument("--index", type=int, required=True)
    parser.add_argument("--address", required=True, help="this pod's IP address")
    parser.add_argument("--listen", help="the address to listen on (default: all)")
    parser.add_argument("--server", action="store_true", help="the program never ends, and has nothing to save")
    parser.add_argument("--verdict", type=Path, help="where training.gate writes that the run is already over")
    parser.add_argument("command", nargs="+", help="the program and its arguments, after --")
    options = parser.parse_args()

    if options.verdict and options.verdict.exists():
        verdict = json.loads(options.verdict.read_text())
        if options.role != "evaluator" or not verdict["ok"]:
            return conclude(verdict)
    if not shutil.which(options.command[0]):
        raise HookError(f"the command {options.command[0]!r} is not in the image (PATH is {os.environ.get('PATH')})")
    return asyncio.run(launch(Plan.load(options.plan), options))
