"""`step(n)`: tell the launcher where the program is, and learn from it when to save and stop.

Each process shares a few numbers with its launcher, in mapped files, so a step costs no system call. To stop, every
launcher holds its processes at their next call and reports how many calls they have made. The leader picks the highest,
and all go on to that one. No collective is needed, so this is the same in every framework.
"""

from __future__ import annotations

import atexit
import contextlib
import mmap
import os
import time
from pathlib import Path

from . import STATE
from .frameworks import step_marker

# What a process writes, in steps/PID. Times are time.monotonic().
CALLS, FIRST, FIRST_AT, STEP, STEP_AT, LONGEST_GAP, PHASE = range(7)
TRAINING, SAVING, EXITING, IGNORING = range(4)
# What the launcher writes, in steps/orders.
ORDER, LAST_CALL = range(2)
TRAIN, HOLD, STOP, EXIT = range(4)
POLL_SECONDS = 0.002


def shared_numbers(path: Path) -> memoryview[float]:
    with path.open("a+b") as file:
        file.truncate(64)
        return memoryview(mmap.mmap(file.fileno(), 64)).cast("d")


class Line:
    """One process's line to its launcher."""

    def __init__(self, folder: Path) -> None:
        self.orders, self.own = shared_numbers(folder / "orders"), shared_numbers(folder / str(os.getpid()))

    def must_stop_before(self, n: int) -> bool:
        own, now = self.own, time.monotonic()
        if own[PHASE] != TRAINING:
            own[PHASE] = IGNORING  # so the launcher sends SIGTERM after all
            return True
        if not own[CALLS]:
            own[FIRST] = own[STEP] = n
        else:
            own[LONGEST_GAP] = max(own[LONGEST_GAP], now - own[STEP_AT])
        if own[CALLS] < 2:  # the first step, which may compile, belongs to the start
            own[FIRST_AT] = now
        own[STEP_AT] = now
        own[CALLS] += 1
        while self.orders[ORDER] == HOLD:
            time.sleep(POLL_SECONDS)
        if self.orders[ORDER] == TRAIN or own[CALLS] <= self.orders[LAST_CALL]:
            own[STEP] = n
            return False
        own[PHASE] = SAVING
        atexit.register(self.wait_for_the_others, os.getpid())
        return True

    def wait_for_the_others(self, pid: int) -> None:
        """A process that exited now could take another down in the middle of its save."""
        if pid == os.getpid() and self.own[PHASE] == SAVING:
            self.own[PHASE] = EXITING
            while self.orders[ORDER] != EXIT:
                time.sleep(POLL_SECONDS)


class Steps:
    def __init__(self) -> None:
        self.pid = 0
        self.line: Line | None = None
        self.marker = contextlib.ExitStack()
        atexit.register(self.marker.close)

    def step(self, n: int, *, mark: bool = True) -> bool:
        """Call this before step `n`, in every process that trains.

        It returns True, in all of them at the same step, if the program should save and exit instead of going on.
        Outside a pod it only marks the step for the profiler, which `mark=False` leaves to someone else.
        """
        n = int(n)
        self.marker.close()
        if self.pid != os.getpid():
            self.pid, self.line = os.getpid(), None
            with contextlib.suppress(KeyError, OSError):
                self.line = Line(Path(os.environ[STATE], "steps"))
        if self.line and self.line.must_stop_before(n):
            return True
        if mark:
            self.marker.enter_context(step_marker(n))
        return False


step = Steps().step
