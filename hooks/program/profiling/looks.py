"""Look where this process's threads stand, without favouring the moments at which they are in native code."""

from __future__ import annotations

import _thread
import gc
import sys
from _functools import partial
from _operator import methodcaller
from itertools import accumulate, repeat, takewhile
from time import monotonic, sleep  # as they are before gevent or a mock replaces them

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import FrameType
    from typing import Any, TypeVar

    T = TypeVar("T")

REST, AIM, SWITCH = 0.02, 0.005, 0.0002  # seconds
IS_POSSIBLE = "t" not in sys.abiflags  # free-threaded: reading another thread's frames could crash it

usual: list[float] = []  # the switch interval, during a look
alone = _thread.allocate_lock()  # a second look would take the first one's interval for the program's
call = methodcaller("__call__")


def without_collecting(native: Callable[[], T]) -> T:
    """Python 3.11 may collect garbage as it makes a frame's object, and a finalizer may then let that frame's thread
    run on. That ends in a deadlock, or in a crash over a frame that has gone.

    So the collector is turned off and on again, with no Python in between at which the program could see or change it.
    """
    was_on: list[bool] = []
    note = partial(was_on.extend, map(call, [gc.isenabled]))
    restore = partial(list, map(call, map({True: gc.enable, False: gc.disable}.get, was_on)))
    try:
        result: T = list(map(call, (note, gc.disable, native, restore)))[2]
    finally:
        restore()  # which has nothing left to do, unless an audit hook has refused
    return result


def frames() -> dict[int, FrameType]:
    return without_collecting(sys._current_frames) if IS_POSSIBLE else {}


def outwards(frame: FrameType | None) -> list[FrameType]:
    """A frame and its callers. Never read `f_back` of another thread's frame in any other way."""
    callers: Iterator[Any] = accumulate(repeat("f_back"), getattr, initial=frame)
    walk: Callable[[], list[FrameType]] = partial(list, takewhile(bool, callers))
    return without_collecting(walk)


def relax() -> None:
    if usual and abs(sys.getswitchinterval() - SWITCH) < 2e-6:  # unless the program has just set its own
        sys.setswitchinterval(usual[0] + 5e-7)  # Python rounds down to microseconds
    usual.clear()


def after_a_fork() -> None:
    """It may have come in the middle of a look."""
    global alone
    alone = _thread.allocate_lock()
    relax()


def look(describe: Callable[[int, FrameType], str | None], at_once: bool = False, aim: float = AIM) -> dict[int, str]:
    """Python lets a thread in at once only while the others are in native code, and otherwise after 5 ms.

    Shorter stretches of Python would never be seen, so for a moment before each look it is asked to be quicker.
    """
    with alone:
        usual.append(sys.getswitchinterval())
        sys.setswitchinterval(SWITCH)
        try:
            if not at_once:
                sleep(aim * (hash(str(monotonic())) % 100) / 100)  # uneven, so as not to keep time with the step
        finally:
            relax()
        return {thread: name for thread, frame in frames().items() if (name := describe(thread, frame))}
