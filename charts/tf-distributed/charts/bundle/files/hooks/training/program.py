"""One run of the user's program, with all that it starts: start it, watch it, stop it."""

from __future__ import annotations

import asyncio
import contextlib
import os
import resource
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence

from hooks.plan import Plan
from hooks.training import exits, memory
from hooks.training.frozen import until_frozen
from hooks.training.output import Relay
from hooks.training.processes import Process, descendants, next_to_ask
from hooks.training.steppers import until
from hooks.training.wire import Message
from hooks.training.witness import Witness

INTERRUPT_SECONDS = 3
POLL_SECONDS = 0.05
APART: set[int] = set()  # the process groups that the launcher has started for its own purposes


def spawn(command: Sequence[str], env: Mapping[str, str], descriptors: Sequence[int] = ()) -> subprocess.Popen[bytes]:
    pipe = subprocess.PIPE
    return subprocess.Popen(command, env=env, stdout=pipe, stderr=pipe, start_new_session=True, pass_fds=descriptors)


class Program:
    """Every process below the launcher is the program's, but for the groups in APART, so only one runs at a time."""

    def __init__(self, process: subprocess.Popen[bytes], witness: Witness) -> None:
        self.process, self.steppers = process, witness.steppers
        self.companion: subprocess.Popen[bytes] | None = None
        self.stopping: asyncio.Task[None] | None = None
        self.killed = self.cut_short = self.signalled = False
        self.earlier_kills_for_memory = memory.kills()
        self.interrupted_at: float | None = None
        self.relay = Relay(process, witness.see)

    def accompany(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        """Run a command beside the program, until that has ended."""
        self.companion = subprocess.Popen(command, env=env, start_new_session=True)
        APART.add(self.companion.pid)

    def processes(self) -> list[Process]:
        """Those that have ended are listed one last time, and collected."""
        found = [process for process in descendants() if process.group not in APART]
        for process in found:
            if process.state == "Z" and process.parent == os.getpid() and process.pid != self.process.pid:
                os.waitpid(process.pid, os.WNOHANG)
        return found

    def signal(self, number: int) -> None:
        for process in self.processes():
            process.signal(number)

    def kill(self) -> None:
        """A save that was asked for is never cut short by this."""
        if not self.stopping:
            self.killed = True
            self.signal(signal.SIGKILL)

    def stop(self, grace: float) -> None:
        """Ask it to save and exit."""
        if not self.stopping and not self.killed:
            self.stopping = asyncio.create_task(self.wind_down(grace))

    async def wind_down(self, grace: float) -> None:
        """A program that calls `step` is asked through that, and only what is left of it afterwards gets SIGTERM."""
        start = time.monotonic()
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self.steppers.stop(patience=grace / 4), max(grace, POLL_SECONDS))
        self.steppers.let_exit()
        if self.steppers.all():  # a supervisor such as torchrun is about to end by itself
            await until(lambda: self.process.returncode is not None, 1)
        self.signalled = True
        unasked = {process.pid for process in self.processes()}  # what starts later is a part of the save
        while processes := self.processes():
            for process in next_to_ask(processes, unasked, self.process.pid) if unasked else []:
                unasked.remove(process.pid)
                process.signal(signal.SIGTERM)
            await asyncio.sleep(POLL_SECONDS)
            if self.interrupted_at:
                if time.monotonic() - self.interrupted_at > INTERRUPT_SECONDS:
                    self.signal(signal.SIGKILL)
            elif time.monotonic() - start > grace and any(process.state != "Z" for process in self.processes()):
                self.cut_short = True
                self.interrupt()

    def interrupt(self) -> None:
        """TensorFlow swallows a SIGTERM that the program does not handle, but not SIGINT."""
        if self.stopping and not self.interrupted_at:
            self.steppers.let_exit()
            self.interrupted_at = time.monotonic()
            self.signal(signal.SIGINT)

    async def clear(self) -> None:
        """What the program left behind may hold the port or the GPU."""
        if self.companion:
            self.companion.kill()
            await asyncio.to_thread(self.companion.wait)
            APART.remove(self.companion.pid)
        while self.processes():
            self.signal(signal.SIGKILL)
            await asyncio.sleep(POLL_SECONDS / 5)
        await asyncio.to_thread(self.relay.join, 5)

    async def wait(self, plan: Plan) -> Message:
        """Return how it ended, in the words of an `exited` message."""
        ended = asyncio.create_task(asyncio.to_thread(self.process.wait))
        watchdog = asyncio.create_task(until_frozen(self.process.pid, plan))
        await asyncio.wait([ended, watchdog], return_when=asyncio.FIRST_COMPLETED)
        if frozen := not watchdog.cancel() and not self.stopping:
            self.kill()
        code = await ended
        asked = bool(self.stopping or self.killed) and not frozen
        if code == -signal.SIGTERM:  # a wrapper, perhaps, whose child is saving
            self.stop(plan.stop_grace_seconds)
        if self.stopping:
            await self.stopping
        self.killed = True
        await self.clear()

        code = code if code >= 0 else 128 - code
        how = f"was frozen for {plan.frozen_seconds:g} s" if frozen else exits.describe(code)
        if code and memory.kills() > self.earlier_kills_for_memory:
            how += f", {exits.out_of_memory()}"
        return {
            "code": code,
            "how": how,
            "asked": asked,
            "cut_short": self.cut_short,
            "stderr": self.relay.stderr_tail.decode(errors="replace").strip(),
            "peak_memory_bytes": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024,
        }
