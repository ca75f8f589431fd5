"""Leave alone what keeps failing, but never for good: the cause may lie elsewhere, and pass."""

from __future__ import annotations

import time

FIRST_PAUSE_SECONDS = 60
LONGEST_PAUSE_SECONDS = 6 * 3600


class Backoff:
    """After `tries` failures in a row comes a pause, which each further failure doubles."""

    def __init__(self, tries: int) -> None:
        self.tries = tries
        self.failures: dict[str, tuple[int, float]] = {}  # how many, and when the last was

    def __contains__(self, name: str) -> bool:
        return name in self.failures

    def add(self, name: str) -> None:
        self.failures[name] = self.failures.get(name, (0, 0))[0] + 1, time.monotonic()

    def clear(self, name: str) -> None:
        self.failures.pop(name, None)

    def seconds_left(self, name: str) -> float:
        count, last = self.failures.get(name, (0, 0))
        if count < self.tries:
            return 0
        pause: float = min(FIRST_PAUSE_SECONDS * 2 ** (count - self.tries), LONGEST_PAUSE_SECONDS)
        return max(last + pause - time.monotonic(), 0)
