"""The launcher's side of `tf_distributed.step`, which hooks/program/steps.py explains."""

from __future__ import annotations

import asyncio
import ctypes
import os
import struct
import tempfile
import time
from collections.abc import Callable
from typing import IO

from hooks.program import SHARED_MEMORY, steps
from hooks.run.messages import Held, Message, Saved
from hooks.task.processes.family import is_alive

POLL_SECONDS = 0.01
Numbers = tuple[float, ...]


def file_in_memory() -> IO[bytes]:
    """Conda's Python has no os.memfd_create, and a C library from before 2018 has none at all."""
    if create := getattr(ctypes.CDLL(None), "memfd_create", None):
        return os.fdopen(create(b"steps", 0), "r+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0, dir="/dev/shm")


class StepChannel:
    """The processes of one start of the program that call `step`."""

    def __init__(self, send: Callable[[Message], None]) -> None:
        self.send = send
        self.memory = file_in_memory()
        self.memory.write(bytes(steps.RECORD.size))
        self.variables = {SHARED_MEMORY: f"/proc/{os.getpid()}/fd/{self.memory.fileno()}"}
        self.order = steps.TRAIN

    def records(self) -> list[Numbers]:
        size = os.fstat(self.memory.fileno()).st_size // steps.RECORD.size * steps.RECORD.size
        return list(steps.RECORD.iter_unpack(os.pread(self.memory.fileno(), size, 0)))

    def write(self, record: int, field: int, number: float) -> None:
        os.pwrite(self.memory.fileno(), struct.pack("d", number), record * steps.RECORD.size + field * 8)

    def give_order(self, order: int) -> None:
        self.order = order
        self.write(0, steps.ORDER, order)

    def all(self) -> dict[int, Numbers]:
        """By pid, those that have ended too."""
        return {int(numbers[steps.PID]): numbers for numbers in self.records()[1:] if numbers[steps.CALLS]}

    def crashed(self) -> dict[int, int]:
        """By pid, the record of each process that waits to be ended: see hooks/program/crashes.py."""
        records = enumerate(self.records())
        return {int(numbers[steps.PID]): i for i, numbers in records if i and numbers[steps.PHASE] == steps.CRASHED}

    def end_the_crashed(self) -> None:
        for record in self.crashed().values():
            self.write(record, steps.MAY_END, 1)

    def alive(self) -> list[Numbers]:
        crashed = self.crashed()
        return [numbers for pid, numbers in self.all().items() if pid not in crashed and is_alive(pid)]

    def waiting_to_exit(self) -> list[int]:
        return [int(numbers[steps.PID]) for numbers in self.alive() if numbers[steps.PHASE] == steps.EXITING]

    def any_in(self, *phases: int) -> bool:
        return any(numbers[steps.PHASE] in phases for numbers in self.alive())

    def stop_after(self, call: float) -> None:
        if self.order == steps.HOLD:
            self.write(0, steps.LAST_CALL, call)
            self.give_order(steps.STOP)

    def let_exit(self) -> None:
        self.give_order(steps.EXIT)

    async def ask(self, seconds: float) -> None:
        """Return when every process has had the answer True.

        With no word from the leader in `seconds`, go on alone. One that is behind has as long again to catch up.
        """
        if self.alive():
            self.give_order(steps.HOLD)
            await asyncio.sleep(POLL_SECONDS)  # by now, a process that missed the order has counted its call
        self.send(Held(calls := max((numbers[steps.CALLS] for numbers in self.alive()), default=0)))
        if calls:
            await until(lambda: self.order != steps.HOLD, seconds)
            self.stop_after(calls)
            await until(lambda: self.order == steps.EXIT or not self.any_in(steps.TRAINING), seconds)
            if self.order == steps.STOP:
                self.give_order(steps.HURRY)
            await until(lambda: self.order == steps.EXIT or not self.any_in(steps.TRAINING))

    async def wait_for_the_save(self) -> None:
        """Return when they have saved and gone, or have ignored the answer. The leader lets them go together."""
        if self.order == steps.HURRY:
            await until(lambda: not self.any_in(steps.SAVING))
            self.send(Saved())
            await until(lambda: not self.any_in(steps.EXITING))


async def until(condition: Callable[[], bool], seconds: float = float("inf")) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(POLL_SECONDS)
