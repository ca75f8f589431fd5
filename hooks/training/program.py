"""One run of the user's program: start it, watch it, stop it."""

from __future__ import annotations

import asyncio
import contextlib
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hooks.training.probe import probe

ERROR_TAIL_BYTES = 2000
INTERRUPT_SECONDS = 3


class Program:
    def __init__(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        self.stderr_tail = b""
        self.was_frozen = False
        self.stopping = False
        # A session of its own, so that signals reach whatever a wrapper script has started.
        self.process = subprocess.Popen(command, env=env, stderr=subprocess.PIPE, start_new_session=True)
        self.relay = threading.Thread(target=self.relay_stderr, daemon=True)
        self.relay.start()

    def relay_stderr(self) -> None:
        assert self.process.stderr
        with self.process.stderr as pipe:
            while chunk := os.read(pipe.fileno(), 65536):
                self.stderr_tail = (self.stderr_tail + chunk)[-ERROR_TAIL_BYTES:]
                sys.stderr.buffer.write(chunk)
                sys.stderr.buffer.flush()

    def signal(self, number: int) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)

    def stop(self, grace: float) -> None:
        """Ask it to save and exit. TensorFlow swallows a SIGTERM that the program does not handle, but not SIGINT."""
        if not self.stopping:
            self.stopping = True
            self.signal(signal.SIGTERM)
            loop = asyncio.get_running_loop()
            loop.call_later(grace, self.signal, signal.SIGINT)
            loop.call_later(grace + INTERRUPT_SECONDS, self.kill)

    def is_responsive(self, port: int, timeout: float) -> bool:
        with contextlib.suppress(OSError):
            if Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(") ")[2].startswith("T"):
                return False
        return probe("localhost", port, timeout) != "silent"

    async def kill_if_frozen(self, port: int, seconds: float) -> None:
        """Its peers would wait for a frozen task for ever."""
        last_seen = time.monotonic()
        while time.monotonic() - last_seen < seconds:
            await asyncio.sleep(seconds / 4)
            if await asyncio.to_thread(self.is_responsive, port, min(seconds / 2, 5)):
                last_seen = time.monotonic()
        self.was_frozen = True
        self.kill()

    def reap(self) -> int:
        code = self.process.wait()
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            os.killpg(self.process.pid, signal.SIGKILL)  # what it left behind may hold the port or the GPU
            while True:
                os.waitpid(-self.process.pid, 0)  # as the container's first process, we inherit them
        self.relay.join(1)
        return code if code >= 0 else 128 - code

    async def wait(self, port: int, frozen_seconds: float) -> dict[str, Any]:
        """Return how it ended, in the words of an `exited` message."""
        watchdog = asyncio.create_task(self.kill_if_frozen(port, frozen_seconds)) if frozen_seconds else None
        code = await asyncio.to_thread(self.reap)
        if watchdog:
            watchdog.cancel()
        return {
            "code": code,
            "how": f"was frozen for {frozen_seconds:g} s" if self.was_frozen else f"exited with code {code}",
            "stderr": self.stderr_tail.decode(errors="replace").strip(),
            "peak_memory_bytes": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024,
        }
