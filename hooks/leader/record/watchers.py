"""Send the summary's brief to those who watch the run: the reporter, and a capture that waits for steps."""

from __future__ import annotations

import time

from hooks.leader.record.recorder import Recorder
from hooks.leader.wire import Wire
from hooks.run.brief import Brief

LOOK_SECONDS, TELL_SECONDS = 0.5, 5
UNSENT_BYTES = 2**20


class Watchers:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.wires: set[Wire] = set()
        self.told: object = None
        self.told_at = 0.0

    async def serve(self, wire: Wire) -> None:
        wire.send(Brief(self.recorder.brief()))
        self.wires.add(wire)
        try:
            async for _ in wire.messages():
                pass
        finally:
            self.wires.remove(wire)

    def tell(self, always: bool = False) -> None:
        waited = time.monotonic() - self.told_at
        if always or waited > TELL_SECONDS or (waited > LOOK_SECONDS and self.recorder.news() != self.told):
            self.told, self.told_at = self.recorder.news(), time.monotonic()
            for wire in self.wires:
                if wire.writer.transport.get_write_buffer_size() < UNSENT_BYTES:
                    wire.send(Brief(self.recorder.brief()))
