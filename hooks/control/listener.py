"""Follow a run's leader from another pod."""

from __future__ import annotations

import contextlib
import json
import socket
import time
from typing import Any

from hooks.run import messages
from hooks.run.summary import resizes_of, state_of

SILENT_SECONDS = 30  # a leader sends a brief every few seconds
# What is kept of a brief. The rest, such as the program's metrics, may be too large for a ConfigMap.
KEPT = "launch outcome reason updated_at wall_seconds cluster restarts progress goodput stall waiting_for verdict"
KEPT_LISTS = {"events": 8, "warnings": 4}
Brief = dict[str, Any]


def shortened(brief: Brief) -> Brief:
    lists = {key: brief.get(key, [])[-most:] for key, most in KEPT_LISTS.items()}
    return {key: brief.get(key) for key in KEPT.split()} | lists | {"resizes": resizes_of(brief)}


class Listener:
    """The leader's last brief, and whether that leader is still speaking."""

    def __init__(self, leader: str, generation: str) -> None:
        self.leader, self.generation = leader, generation
        self.heard: tuple[Brief, bool] = ({}, False)

    def listen(self) -> None:
        host, _, port = self.leader.rpartition(":")
        with (
            contextlib.suppress(OSError, ValueError, LookupError, TypeError),
            socket.create_connection((host, int(port)), timeout=2) as connection,
        ):
            connection.settimeout(SILENT_SECONDS)
            connection.sendall(messages.Watch(self.generation).line())
            for line in connection.makefile("rb"):
                self.heard = shortened(json.loads(line)["brief"]), True
        self.heard = self.heard[0], False

    def run(self) -> None:
        while True:
            self.listen()
            time.sleep(1)

    def news(self) -> object:
        """What should not wait for the next renewal when it changes."""
        brief, live = self.heard
        has_step = (brief.get("progress") or {}).get("step") is not None
        return live, has_step, brief and state_of(brief), [brief.get(key) for key in ("cluster", *KEPT_LISTS)]
