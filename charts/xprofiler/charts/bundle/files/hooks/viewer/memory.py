"""Let conversions start only while they fit in the viewer's memory."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

MIB = 2**20
IDLE_BYTES = 640 * MIB  # TensorBoard at rest, in an image that has TensorFlow


def conversion_bytes(profile_bytes: int, trace: bool = False) -> int:
    """The most that was measured, on plugins 2.21.1 and 2.24.4."""
    return 32 * MIB + (36 if trace else 25) * profile_bytes


def verdict_bytes(largest_file_bytes: int) -> int:
    """A verdict reads one file at a time, and takes about 7 times its size."""
    return 32 * MIB + 9 * largest_file_bytes


class Budget:
    """First come, first served, so that small profiles never starve a large one. One that cannot fit runs alone."""

    def __init__(self, limit_bytes: int) -> None:
        self.total = self.free = max(limit_bytes - IDLE_BYTES, 1)
        self.queue: deque[object] = deque()
        self.changed = threading.Condition()

    @contextmanager
    def hold(self, amount: int) -> Iterator[None]:
        amount, ticket = min(amount, self.total), object()
        with self.changed:
            self.queue.append(ticket)
            self.changed.wait_for(lambda: self.queue[0] is ticket and self.free >= amount)
            self.queue.popleft()
            self.free -= amount
            self.changed.notify_all()
        try:
            yield
        finally:
            with self.changed:
                self.free += amount
                self.changed.notify_all()
