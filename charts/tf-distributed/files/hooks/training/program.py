"""One run of the user's program, with all that it starts: start it, watch it, stop it."""

from __future__ import annotations

import asyncio
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence

from hooks.training import exits
from hooks.training.frozen import until_frozen
from hooks.training.processes import Process, descendants, next_to_ask
from hooks.training.wire import Message

ERROR_TAIL_BYTES = 2000
INTERRUPT_SECONDS = 3
POLL_SECONDS = 0.05


class Program:
    """Every process below the launcher is the program's, so only one runs at a time.

    `companion` is a command that runs beside it, and ends after it.
    """

    def __init__(self, command: Sequence[str], env: Mapping[str, str], companion: Sequence[str] = ()) -> None:
        self.stderr_tail = b""
        self.stopping: asyncio.Task[None] | None = None
        self.killed = self.cut_short = False
        self.earlier_kills_for_memory = exits.kills_for_memory()
        self.process = subprocess.Popen(command, env=env, stderr=subprocess.PIPE, start_new_session=True)
        self.companion = subprocess.Popen(companion, env=env, start_new_session=True) if companion else None
        self.relay = threading.Thread(target=self.relay_stderr, daemon=True)
        self.relay.start()

    def relay_stderr(self) -> None:
        assert self.process.stderr
        with self.process.stderr as pipe:
            while chunk := os.read(pipe.fileno(), 65536):
                self.stderr_tail = (self.stderr_tail + chunk)[-ERROR_TAIL_BYTES:]
                sys.stderr.buffer.write(chunk)
                sys.stderr.buffer.flush()

    def processes(self) -> list[Process]:
        """Those that have ended are listed one last time, and collected."""
        found = [process for process in descendants() if not (self.companion and process.pid == self.companion.pid)]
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
        start = time.monotonic()
        unasked = {process.pid for process in self.processes()}  # what starts later is a part of the save
        while processes := self.processes():
            for process in next_to_ask(processes, unasked, self.process.pid) if unasked else []:
                unasked.remove(process.pid)
                process.signal(signal.SIGTERM)
            await asyncio.sleep(POLL_SECONDS)
            waited = time.monotonic() - start
            if waited > grace + INTERRUPT_SECONDS:
                self.signal(signal.SIGKILL)
            elif waited > grace and not self.cut_short and any(process.state != "Z" for process in self.processes()):
                self.cut_short = True
                self.signal(signal.SIGINT)  # TensorFlow swallows a SIGTERM that the program does not handle

    async def clear(self) -> None:
        """What the program left behind may hold the port or the GPU."""
        if self.companion:
            self.companion.kill()
            await asyncio.to_thread(self.companion.wait)
        while self.processes():
            self.signal(signal.SIGKILL)
            await asyncio.sleep(POLL_SECONDS / 5)
        await asyncio.to_thread(self.relay.join, 1)

    async def wait(self, port: int, frozen_seconds: float, grace: float) -> Message:
        """Return how it ended, in the words of an `exited` message."""
        ended = asyncio.create_task(asyncio.to_thread(self.process.wait))
        frozen = False
        if frozen_seconds:
            watchdog = asyncio.create_task(until_frozen(self.process.pid, port, frozen_seconds))
            await asyncio.wait([ended, watchdog], return_when=asyncio.FIRST_COMPLETED)
            if frozen := not watchdog.cancel() and not self.stopping:
                self.kill()
        code = await ended
        asked = bool(self.stopping or self.killed) and not frozen
        if code == -signal.SIGTERM:  # a wrapper, perhaps, whose child is saving
            self.stop(grace)
        if self.stopping:
            await self.stopping
        self.killed = True
        await self.clear()

        code = code if code >= 0 else 128 - code
        how = f"was frozen for {frozen_seconds:g} s" if frozen else exits.describe(code)
        if code and exits.kills_for_memory() > self.earlier_kills_for_memory:
            how += f", {exits.out_of_memory()}"
        return {
            "code": code,
            "how": how,
            "asked": asked,
            "cut_short": self.cut_short,
            "stderr": self.stderr_tail.decode(errors="replace").strip(),
            "peak_memory_bytes": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024,
        }
