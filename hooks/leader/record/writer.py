"""When the summary is stored. One write is under way at a time, so a thousand failures at once cost one or two."""

from __future__ import annotations

import asyncio
import time

from hooks.common.background import in_background
from hooks.common.log import log
from hooks.common.summary_file import OWN
from hooks.leader.record.recorder import REFRESH_SECONDS, Recorder
from hooks.leader.record.store import Store
from hooks.run.fields import to_json

LIVE_SECONDS = 5  # while the step moves
LAST_WRITE_SECONDS = 120  # after which the Job and the pods' messages must do
IN_SHORT = ("outcome", "wall_seconds", "cluster", "restarts", "peak_memory_bytes", "metrics", "progress", "goodput")


class Writer:
    def __init__(self, recorder: Recorder, store: Store) -> None:
        self.recorder, self.store = recorder, store
        self.writing: asyncio.Task[None] | None = None
        self.written_news: object = None
        self.written_at, self.problem = 0.0, ""

    def is_due(self) -> bool:
        waited = time.monotonic() - self.written_at
        if waited < 0.1 + len(self.recorder.summary.tasks) / 1000:
            return False
        has_moved = self.recorder.timeline.last_step_at > time.time() - waited - LIVE_SECONDS
        return waited > (LIVE_SECONDS if has_moved else REFRESH_SECONDS) or self.recorder.news() != self.written_news

    def refresh(self) -> None:
        if self.writing and self.writing.done():
            self.writing.result()
            self.writing = None
        if not self.writing and self.is_due():
            self.writing = asyncio.create_task(self.write())

    async def write(self) -> None:
        recorder = self.recorder
        self.written_news, self.written_at = recorder.news(), time.monotonic()
        since = recorder.counts.attempt_started_at or recorder.counts.round_started_at or time.time()
        findings = await in_background(self.store.write, recorder.snapshot(), since)
        vars(recorder.summary).update(findings.fields)
        # A file that is being written is unreadable for a moment.
        has_lasted = findings.problem == self.problem or recorder.ending
        if findings.problem and has_lasted and not recorder.has_warned(findings.problem):
            recorder.warn(findings.problem)
        self.problem = findings.problem

    async def write_the_last(self) -> None:
        if self.writing:
            await self.writing
        await self.write()
        if self.recorder.news() != self.written_news:
            await self.write()

    async def close(self) -> None:
        try:
            await asyncio.wait_for(self.write_the_last(), LAST_WRITE_SECONDS)
        except asyncio.TimeoutError:
            log(f"cannot write the summary: the storage has not answered for {LAST_WRITE_SECONDS} s")
        else:
            short = {name: getattr(self.recorder.summary, name) for name in IN_SHORT}
            log(f"{self.store.folder / OWN}, in short: {to_json(short)}")
