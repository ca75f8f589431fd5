"""Which faults are worth another try, and for how long."""

from __future__ import annotations

import contextlib
import itertools
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from hooks.common.errors import HookError
from hooks.common.files import write_json

T = TypeVar("T")
PAUSES_SECONDS = (0.5, 2, 5, 10, 20, 30)  # the last one repeats
FEW_TRIES = 5

# pip, dulwich and obstore tell faults apart only in words.
STATUS = re.compile(r"(?:status code:|http resp|HTTP error|too many) (\d{3})\b|\b(\d{3}) (?:Client|Server) Error")
UNREACHABLE = re.compile(r"NewConnectionError|NameResolutionError|ConnectTimeout|ConnectError|kind: Connect\b")
INTERRUPTED = re.compile(
    r"timed ?out|TimeoutError|Incomplete(Read|Message|Body)|incomplete-download|ProtocolError|body error|kind: Request"
    r"|Connection (reset|aborted|broken)|Broken pipe|unexpectedly closed|UNEXPECTED_EOF",
    re.IGNORECASE,
)


class PassingError(HookError):
    """The server was there, and could not serve just now."""


class UnreachableError(PassingError):
    """No server answered. That is an outage if the address has worked before, and may be a typo if not."""


class CancelledError(Exception):
    """Another set-up step has failed, or the pod is stopping."""


def fault_of_status(status: int) -> type[HookError]:
    return PassingError if status in (408, 429) or status >= 500 else HookError


def fault_in(text: str, otherwise: type[HookError] = UnreachableError) -> type[HookError]:
    """The kind of fault that a client's message tells of."""
    text = re.sub(r"\S*/\S*", "", text)  # a URL may hold any word
    if status := STATUS.search(text):
        return fault_of_status(int(status[1] or status[2]))
    if UNREACHABLE.search(text):
        return UnreachableError
    return PassingError if INTERRUPTED.search(text) else otherwise


def without_secrets(text: str) -> str:
    """A URL may hold a password, and a signed URL's query is a secret."""
    return re.sub(r"(\?|%3F)\S+", "", re.sub(r"://[^/\s]*@", "://", text))


@dataclass
class Retrier:
    """Tries again until `deadline`. Without one, it tries once."""

    deadline: float | None = None
    has_trained: bool = False
    note: Path | None = None  # where the leader looks for the reason that a task is late
    launch: str | None = None
    cancelled: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        self.reasons: dict[object, str] = {}
        self.lock = threading.Lock()

    def note_reason(self, key: object, reason: str | None) -> None:
        """Note the newest of the reasons for which threads are waiting."""
        with self.lock, contextlib.suppress(OSError):
            self.reasons.pop(key, None)
            if reason:
                self.reasons[key] = reason
            if self.note and self.reasons:
                write_json(self.note, {"launch": self.launch, "obstacle": next(reversed(self.reasons.values()))})
            elif self.note:
                self.note.unlink()

    def retrying(self, setup_step: str, subject: str, action: Callable[[], T], few_tries: int = FEW_TRIES) -> T:
        """Return what `action` does. A host that cannot be reached gets `few_tries`, unless the run has trained."""
        key, failures, unreachable = object(), 0, 0
        pauses = itertools.chain(PAUSES_SECONDS, itertools.repeat(PAUSES_SECONDS[-1]))
        try:
            while True:
                try:
                    return action()
                except PassingError as error:
                    unreachable = unreachable + 1 if isinstance(error, UnreachableError) else 0
                    if self.deadline is None or (unreachable >= few_tries and not self.has_trained):
                        raise HookError(str(error)) from None
                    reason, failures = without_secrets(f"set-up step {setup_step} ({subject}): {error}"), failures + 1
                    self.note_reason(key, reason)
                    if (pause := min(next(pauses), self.deadline - time.time())) <= 0:
                        failures = 0  # the reason stands, and so does its note
                        raise HookError(f"{error} (tried until run.startDeadlineSeconds)") from None
                print(f"{reason}; trying again in {pause:.2g} s", flush=True)
                if self.cancelled.wait(pause):
                    raise CancelledError
        finally:
            if failures:
                self.note_reason(key, None)
