"""What a task's launcher sees of its program, for the leader: its steps, and on request its stacks."""

from __future__ import annotations

import asyncio
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hooks.plan import Plan
from hooks.training import stacks
from hooks.training.logbook import Logbook
from hooks.training.progress import Reader
from hooks.training.steppers import Steppers
from hooks.training.timeline import Report
from hooks.training.wire import log


def seconds_between_reports(plan: Plan) -> float:
    """The leader hears fewer than 500 a second, at any size."""
    return 0.5 + sum(plan.replicas.values()) / 500


class Witness:
    """For one start of the program."""

    def __init__(
        self, plan: Plan, steppers: Steppers, logbook: Logbook, memo: dict[str, Any], send: Callable[..., None]
    ) -> None:
        self.plan, self.steppers, self.logbook, self.send = plan, steppers, logbook, send
        self.reader, self.pattern = Reader(memo), ""
        self.last: Report | None = None
        self.take_pattern()

    def take_pattern(self) -> None:
        if self.pattern != self.plan.progress_pattern:
            self.pattern, reader = self.plan.progress_pattern, Reader(self.reader.memo)
            try:
                reader.pattern = re.compile(self.pattern) if self.pattern else None
            except (re.error, OverflowError) as error:
                self.send("warning", text=f"run.progressPattern is ignored, as it is no regular expression: {error}")
            self.reader = reader

    def see(self, stream: int, chunk: bytes) -> None:
        self.logbook.add(chunk)
        if not self.steppers.known:
            self.reader.feed(stream, chunk)

    def report(self, again: bool = False) -> None:
        """With ages, not times, since the leader has another clock."""
        self.take_pattern()
        if (report := self.steppers.report() or self.reader.report()) and (again or report != self.last):
            self.last, now = report, time.monotonic()
            self.send("progress", report=report | {key: now - report[key] for key in ("first_at", "at")})

    async def keep_stacks(self, pids: list[int], path: Path) -> None:
        text, places = await asyncio.to_thread(stacks.take, self.steppers.all().keys() & pids or pids)
        if text:  # a restart waits for the answer, so that the stacks are kept; a disk that hangs must not hold it up
            writer = threading.Thread(target=store, args=(path, text), daemon=True)
            writer.start()
            await asyncio.to_thread(writer.join, 2)
        self.send("stacks", places=places)


def store(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    except OSError as error:
        log(f"cannot keep the stacks in {path}: {error.strerror}\n{text}")
