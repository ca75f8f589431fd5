"""Follow a run's leader from another pod."""

from __future__ import annotations

import contextlib
import json
import socket
import threading
import time
from collections.abc import Callable, Iterator

from hooks.run import fields
from hooks.run.brief import Brief
from hooks.run.protocol import Watch
from hooks.run.status import ShortBrief, shortened

SILENT_SECONDS = 30  # a leader sends a brief every few seconds
LOOK_SECONDS = 0.05


class Listener:
    """The leader's last brief, and whether that leader is still speaking."""

    def __init__(self, leader: str, generation: str) -> None:
        self.leader, self.generation = leader, generation
        self.heard = ShortBrief(), False

    def listen(self) -> None:
        host, _, port = self.leader.rpartition(":")
        with (
            contextlib.suppress(OSError, ValueError, TypeError, AttributeError),
            socket.create_connection((host, int(port)), timeout=2) as connection,
        ):
            connection.settimeout(SILENT_SECONDS)
            connection.sendall(Watch(self.generation).line())
            for line in connection.makefile("rb"):
                self.heard = shortened(fields.read(Brief, json.loads(line)).brief), True
        self.heard = self.heard[0], False

    @contextlib.contextmanager
    def listening(self) -> Iterator[Listener]:
        """In the background, to one leader after another."""
        done = threading.Event()

        def keep_listening() -> None:
            while not done.is_set():
                self.listen()
                done.wait(1)

        threading.Thread(target=keep_listening, daemon=True).start()
        try:
            yield self
        finally:
            done.set()

    def wait_for(self, is_wanted: Callable[[ShortBrief], object], seconds: float) -> ShortBrief:
        """The first such brief, or an empty one."""
        deadline = time.monotonic() + seconds
        with self.listening():
            while time.monotonic() < deadline:
                if (brief := self.heard[0]) and is_wanted(brief):
                    return brief
                time.sleep(LOOK_SECONDS)
        return ShortBrief()

    def news(self) -> object:
        """What should not wait for the next renewal when it changes."""
        brief, live = self.heard
        has_step = bool(brief.progress and brief.progress.step is not None)
        loss = bool(brief.divergence), brief.checkpoint_before
        size = brief.cluster, brief.absent, brief.returned
        return live, has_step, brief and brief.state, size, brief.events, brief.warnings, loss
