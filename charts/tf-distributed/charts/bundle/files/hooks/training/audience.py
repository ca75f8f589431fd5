"""Those who only watch the leader: the status Job, and Prometheus."""

from __future__ import annotations

import time

from hooks.training import prometheus
from hooks.training.summary import Summary
from hooks.training.wire import Wire

LOOK_SECONDS, TELL_SECONDS = 0.5, 5
UNSENT_BYTES = 2**20


class Audience:
    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self.wires: set[Wire] = set()
        self.told: object = None
        self.told_at = 0.0

    def answer(self, wire: Wire, path: str) -> None:
        is_scrape = path.partition("?")[0] == "/metrics"
        wire.answer(prometheus.text(self.summary.brief()) if is_scrape else "", prometheus.CONTENT_TYPE)

    async def serve(self, wire: Wire) -> None:
        wire.send("brief", brief=self.summary.brief())
        self.wires.add(wire)
        try:
            async for _ in wire.messages():
                pass
        finally:
            self.wires.remove(wire)

    def tell(self, always: bool = False) -> None:
        waited = time.monotonic() - self.told_at
        if always or waited > TELL_SECONDS or (waited > LOOK_SECONDS and self.summary.state() != self.told):
            self.told, self.told_at = self.summary.state(), time.monotonic()
            for wire in self.wires:
                if wire.writer.transport.get_write_buffer_size() < UNSENT_BYTES:
                    wire.send("brief", brief=self.summary.brief())
