"""Count the program's steps, and while a profile is being taken, note when each one ended.

They are told by calls of `tf_distributed.step`, by PyTorch's optimizers, and by the step that Orbax is offered.
Each of those is a source.
"""

from __future__ import annotations

import _thread
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

CALLS, ORBAX = 0, 1  # an optimizer's is its id
MOST_SOURCES = 1000  # a program may make an optimizer for every sample


class Loop:
    def __init__(self) -> None:
        self.counts: dict[int, int] = {}
        self.times: dict[int, tuple[float, ...]] = {}  # of each source's last four steps
        self.thread: int | None = None
        self.edges: list[tuple[int, int, int]] | None = None  # source, number and time.time_ns(), during a profile
        self.between_steps: Callable[[], None] | None = None

    def note(self, source: int, number: int | None = None) -> None:
        """A step has ended. Without a number, they are counted."""
        if len(self.counts) > MOST_SOURCES:
            self.counts, self.times = {}, {}
        if number is not None and number == self.counts.get(source):  # as during an evaluation
            return
        if number is None:
            number = self.counts.get(source, 0) + 1
        self.counts[source], self.thread = number, _thread.get_ident()
        self.times[source] = (*self.times.get(source, ())[-3:], time.monotonic())
        if (edges := self.edges) is not None:
            edges.append((source, number, time.time_ns()))
        if then := self.between_steps:
            then()

    def step_seconds(self) -> float:
        """Of the slowest source that is still at work, by the middle of its last three. 0 if that is not known."""
        times = list(self.times.copy().values())
        latest = max((each[-1] for each in times), default=0)
        gaps = [(each[-1], sorted(b - a for a, b in zip(each, each[1:]))) for each in times if len(each) > 2]
        middles = [(last, gap[(len(gap) - 1) // 2]) for last, gap in gaps]
        return max((gap for last, gap in middles if latest - last <= 2 * gap), default=0)


def steps_since(counts: dict[int, int], now: dict[int, int]) -> int:
    """By `step`'s numbers, or else by the optimizer that has taken the fewest."""
    before = {source: now[source] if source in (CALLS, ORBAX) else 0 for source in now} | counts
    taken = {source: now[source] - before[source] for source in now if now[source] > before[source]}
    return taken.get(CALLS) or min(taken.values(), default=0)


def step_edges(edges: list[tuple[int, int, int]]) -> list[tuple[int, int]]:
    """The number and start of each step, by the source that marks whole rounds of the loop.

    That is `step`, unless a trainer has left calls out. Of several optimizers it is the one that steps least often,
    such as a GAN's generator, and of those that step alike, the last of a round.
    """
    sources: dict[int, list[tuple[int, int]]] = {}
    for source, number, at in edges:
        sources.setdefault(source, []).append((number, at))
    calls = sources.pop(CALLS, [])
    if len(calls) > 1 and all(b[0] - a[0] == 1 for a, b in zip(calls, calls[1:])):
        return calls
    most = max(map(len, sources.values()), default=0)
    regular = [each for each in sources.values() if len(each) >= min(most, 4)]
    fewest = min(map(len, regular), default=0)
    order = list(shared().counts)  # as they first stepped
    alike = [source for source in sources if sources[source] in regular and len(sources[source]) <= fewest + 1]
    last = max(alike, key=lambda source: order.index(source) if source in order else -1, default=None)
    return calls if last is None or most < 2 else sources[last]


def shared() -> Loop:
    """The program's `tf_distributed` is a second copy of the package that sitecustomize.py has loaded."""
    found: Loop = getattr(sys.modules.get("_tf_distributed.profiling.loop"), "own", own)
    return found


own = Loop()
