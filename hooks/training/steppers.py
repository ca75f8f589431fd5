"""The launcher's side of `tf_distributed.step`, which hooks/program/steps.py explains."""

from __future__ import annotations

import asyncio
import contextlib
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from hooks.program import steps
from hooks.training.processes import Process
from hooks.training.timeline import EXACT, Report

POLL_SECONDS = 0.01


class Steppers:
    """The processes of one start of the program that call `step`."""

    def __init__(self, folder: Path, send: Callable[..., None]) -> None:
        self.folder, self.send = folder, send
        self.known: dict[int, memoryview[float]] = {}
        shutil.rmtree(folder, ignore_errors=True)
        try:
            folder.mkdir()
            self.orders = steps.shared_numbers(folder / "orders")
        except OSError:  # a full disk, on which no process can call either
            self.orders = memoryview(bytearray(64)).cast("d")

    def all(self) -> dict[int, memoryview[float]]:
        with contextlib.suppress(OSError):
            for path in self.folder.glob("[0-9]*"):
                if int(path.name) not in self.known:
                    self.known[int(path.name)] = steps.shared_numbers(path)
        return {pid: numbers for pid, numbers in self.known.items() if numbers[steps.CALLS]}

    def alive(self) -> list[memoryview[float]]:
        found = []
        for pid, numbers in self.all().items():
            with contextlib.suppress(OSError, IndexError):
                found += [numbers] if Process.read(Path(f"/proc/{pid}")).state != "Z" else []
        return found

    def report(self) -> Report | None:
        if not (numbers := max(self.all().values(), key=lambda each: each[steps.STEP], default=None)):
            return None
        return {
            "source": EXACT,
            "track": EXACT,
            "first": int(numbers[steps.FIRST]),
            "first_at": numbers[steps.FIRST_AT],
            "step": int(numbers[steps.STEP]),
            "at": numbers[steps.STEP_AT],
            "longest_gap": numbers[steps.LONGEST_GAP],
            "memo": {},
        }

    def stop_after(self, call: float) -> None:
        if self.orders[steps.ORDER] == steps.HOLD:
            self.orders[steps.LAST_CALL] = call
            self.orders[steps.ORDER] = steps.STOP

    def let_exit(self) -> None:
        self.orders[steps.ORDER] = steps.EXIT

    async def stop(self, patience: float) -> None:
        """Return when none is left that will save. With no word from the leader in `patience`, go on alone."""
        if not self.alive():
            return self.send("held", calls=0)
        self.orders[steps.ORDER] = steps.HOLD
        await asyncio.sleep(POLL_SECONDS)  # by now, a process that missed the order has counted its call
        calls = max(numbers[steps.CALLS] for numbers in self.all().values())
        self.send("held", calls=calls)
        await until(lambda: self.orders[steps.ORDER] != steps.HOLD, patience)
        self.stop_after(calls)
        if self.orders[steps.ORDER] == steps.EXIT:  # the leader has found nothing to save
            return None
        await until(lambda: all(numbers[steps.PHASE] >= steps.EXITING for numbers in self.alive()))
        self.send("saved")
        await until(lambda: all(numbers[steps.PHASE] == steps.IGNORING for numbers in self.alive()))


async def until(condition: Callable[[], bool], seconds: float = float("inf")) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(POLL_SECONDS)
