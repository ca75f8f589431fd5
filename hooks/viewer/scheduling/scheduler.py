"""Give each piece of work a slot in the viewer, unless whoever asked has left, or it keeps killing the viewer.

nginx keeps a request that it may cache open after its client has left. So one that had to wait is sent back when its
slot is free, and the slot is reserved for a moment. nginx asks again only if the client is still there.
"""

from __future__ import annotations

import math
import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from hooks.viewer.scheduling.backoff import Backoff
from hooks.viewer.scheduling.memory import MemoryBudget
from hooks.viewer.web.messages import Request
from hooks.viewer.web.routes import Refusal

CRASHES_ALLOWED = 2  # the first may be the doing of what ran beside it
RESERVED_SECONDS = 1.0
LEFT = 499  # as nginx logs it


class SlotReserved(Exception):
    def __init__(self, ticket: str) -> None:
        self.ticket = ticket


class Work(NamedTuple):
    name: str  # the same for equal work on the same files
    lock: threading.Lock  # of what no other work may use meanwhile
    memory: int
    crash_message: str  # what to say if it kills the process that does it


class Scheduler:
    def __init__(self, budget: MemoryBudget) -> None:
        self.budget, self.crashes = budget, Backoff(CRASHES_ALLOWED)
        self.reserved: dict[tuple[str, str], ExitStack] = {}

    @contextmanager
    def slot(self, work: Work, request: Request) -> Iterator[None]:
        """A connection that breaks within the block counts as a crash."""
        with self.reserved.pop((request.ticket, work.name), None) or self.wait(work, request):
            self.refuse_during_backoff(work)
            try:
                yield
            except ConnectionRefusedError:
                raise
            except ConnectionError:
                self.crashes.add(work.name)
                raise Refusal(500, work.crash_message) from None
            self.crashes.clear(work.name)

    def wait(self, work: Work, request: Request) -> ExitStack:
        self.refuse_during_backoff(work)
        with ExitStack() as held:
            waited = work.lock.locked()
            held.enter_context(work.lock)
            if work.memory:
                # After a crash it runs alone: a second one is then its own doing, and costs nobody else a page.
                waited |= held.enter_context(self.budget.hold(math.inf if work.name in self.crashes else work.memory))
            if request.has_left():
                raise Refusal(LEFT, "Whoever asked has left.")
            if waited and work.memory and request.headers.get("x-cache-key") and not request.ticket:
                raise SlotReserved(self.reserve(work, held.pop_all()))
            return held.pop_all()

    def reserve(self, work: Work, held: ExitStack) -> str:
        ticket = secrets.token_hex(8)
        self.reserved[ticket, work.name] = held
        threading.Timer(RESERVED_SECONDS, lambda: self.reserved.pop((ticket, work.name), ExitStack()).close()).start()
        return ticket

    def refuse_during_backoff(self, work: Work) -> None:
        if seconds := self.crashes.seconds_left(work.name):
            raise Refusal(422, f"{work.crash_message} It can be tried again in {math.ceil(seconds / 60)} min.")
