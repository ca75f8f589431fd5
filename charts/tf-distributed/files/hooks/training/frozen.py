"""Notice a frozen program, for which its peers would wait for ever."""

from __future__ import annotations

import asyncio
import time

from hooks.training.probe import probe
from hooks.training.processes import descendants


class Pulse:
    """A program is frozen only on evidence: its process is stopped, or a gRPC server that answered has gone silent."""

    def __init__(self, pid: int, port: int, timeout: float) -> None:
        self.pid, self.port, self.timeout = pid, port, timeout
        self.is_grpc: bool | None = None  # not known until something listens

    def beats(self) -> bool:
        stopped = {process.pid for process in descendants() if process.state == "T"}
        if self.pid in stopped:
            return False
        if self.is_grpc is False:  # the port is the program's to use, and more calls could disturb it
            return True
        answer = probe("localhost", self.port, self.timeout)
        if answer == "silent" and (self.is_grpc or stopped):
            return False
        if self.is_grpc is None and answer != "absent":
            self.is_grpc = answer == "answers"
        return True


async def until_frozen(pid: int, port: int, seconds: float) -> None:
    pulse, last_seen = Pulse(pid, port, min(seconds / 2, 5)), time.monotonic()
    while time.monotonic() - last_seen < seconds:
        await asyncio.sleep(seconds / 4)
        if await asyncio.to_thread(pulse.beats):
            last_seen = time.monotonic()
