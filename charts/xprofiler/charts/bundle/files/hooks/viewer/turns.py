"""Give each piece of work its turn at the viewer, unless whoever asked has left, or it keeps killing the viewer.

nginx keeps a request that it may cache open after its client has left. So one that had to wait is sent back when its
turn comes, and the turn is kept for a moment. nginx asks again only if the client is still there.
"""

from __future__ import annotations

import math
import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from hooks.viewer.memory import Budget
from hooks.viewer.routes import Refusal
from hooks.viewer.setbacks import Setbacks
from hooks.viewer.web import Request

DEATHS_ALLOWED = 2  # the first may be the doing of what ran beside it
KEPT_SECONDS = 1.0
LEFT = 499  # as nginx logs it


class AskAgain(Exception):
    def __init__(self, turn: str) -> None:
        self.turn = turn


class Work(NamedTuple):
    name: str  # the same for equal work on the same files
    lock: threading.Lock  # of what no other work may use meanwhile
    memory: int
    obituary: str  # what to say if it kills the process that does it


class Turns:
    def __init__(self, budget: Budget) -> None:
        self.budget, self.deaths = budget, Setbacks(DEATHS_ALLOWED)
        self.kept: dict[tuple[str, str], ExitStack] = {}

    @contextmanager
    def take(self, work: Work, request: Request) -> Iterator[None]:
        """A connection that breaks within the block counts as a death."""
        with self.kept.pop((request.turn, work.name), None) or self.wait(work, request):
            self.refuse_if_set_aside(work)
            try:
                yield
            except ConnectionRefusedError:
                raise
            except ConnectionError:
                self.deaths.add(work.name)
                raise Refusal(500, work.obituary) from None
            self.deaths.clear(work.name)

    def wait(self, work: Work, request: Request) -> ExitStack:
        self.refuse_if_set_aside(work)
        with ExitStack() as held:
            waited = work.lock.locked()
            held.enter_context(work.lock)
            if work.memory:
                # After a death it runs alone: a second one is then its own doing, and costs nobody else a page.
                waited |= held.enter_context(self.budget.hold(math.inf if work.name in self.deaths else work.memory))
            if request.has_left():
                raise Refusal(LEFT, "Whoever asked has left.")
            if waited and work.memory and request.headers.get("x-cache-key") and not request.turn:
                raise AskAgain(self.keep(work, held.pop_all()))
            return held.pop_all()

    def keep(self, work: Work, held: ExitStack) -> str:
        turn = secrets.token_hex(8)
        self.kept[turn, work.name] = held
        threading.Timer(KEPT_SECONDS, lambda: self.kept.pop((turn, work.name), ExitStack()).close()).start()
        return turn

    def refuse_if_set_aside(self, work: Work) -> None:
        if seconds := self.deaths.seconds_left(work.name):
            raise Refusal(422, f"{work.obituary} It can be tried again in {math.ceil(seconds / 60)} min.")
