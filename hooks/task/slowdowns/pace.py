"""Tell from the times of one stage's steps whether they have become slower than their own normal.

It compares the logarithms of the seconds a step, without the highest and the lowest fifth. So an evaluation or a save,
which makes a few steps very long, moves nothing.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

SLOWER, BACK = math.log(1.2), math.log(1.1)
NORMAL_SECONDS, SLOW_SECONDS, LONGEST_PATIENCE = 20, 35, 1800
LEAST_STEPS, LEAST_READINGS = 12, 5
CERTAINTY, FOR_FEW = 4, 15  # standard errors, and more of them divided by the number of readings
KEPT_READINGS, KEPT_EARLY, KEPT_SPANS = 600, 100, 100
Span = tuple[float, float]


@dataclass
class Reading:
    """The steps between two reports."""

    step: int  # at its start
    steps: int
    began: float
    ended: float

    def __post_init__(self) -> None:
        self.level = math.log((self.ended - self.began) / self.steps)


@dataclass
class Slow:
    step: int
    since: float
    ratio: float
    normal: list[Span]
    slow: list[Span]
    before: Sequence[Reading]  # the normal

    def __post_init__(self) -> None:
        self.level = level_of(self.before)


@dataclass
class Back:
    since_step: int
    step: int


def level_of(readings: Sequence[Reading]) -> float:
    levels, cut = sorted(each.level for each in readings), (len(readings) + 1) // 5
    return sum(levels[cut : len(levels) - cut]) / (len(levels) - 2 * cut)


def error_of(readings: Sequence[Reading]) -> float:
    """The standard error of `level_of`, by Yuen's formula."""
    levels, cut = sorted(each.level for each in readings), (len(readings) + 1) // 5
    clipped, kept = [min(max(each, levels[cut]), levels[-1 - cut]) for each in levels], len(levels) - 2 * cut
    mean = sum(clipped) / len(clipped)
    return math.sqrt(sum((each - mean) ** 2 for each in clipped) / (kept * (kept - 1)))


def lasts(readings: Sequence[Reading], seconds: float) -> bool:
    """Time in an evaluation does not count."""
    steps = sum(each.steps for each in readings)
    return len(readings) >= LEAST_READINGS and steps >= LEAST_STEPS and steps * math.exp(level_of(readings)) >= seconds


def latest(readings: Sequence[Reading], seconds: float) -> int:
    """Where the last readings begin that together are enough to judge by. 0 if all are needed."""
    steps, spent = 0, 0.0
    for index in reversed(range(len(readings))):
        steps, spent = steps + readings[index].steps, spent + readings[index].ended - readings[index].began
        if spent >= seconds and steps >= LEAST_STEPS and len(readings) - index >= LEAST_READINGS:
            return index
    return 0


def run_above(levels: Sequence[float], middle: float, reach: float) -> int:
    """How many of the first levels lie above `middle`, on the whole. None weighs more than `reach`."""
    sums = [0.0, *itertools.accumulate(min(max(each - middle, -reach), reach) for each in levels)]
    return sums.index(max(sums))


def ordinary_spans(readings: Sequence[Reading]) -> list[Span]:
    """When the steps were at their usual pace, so without the evaluations and saves between them."""
    levels = sorted(each.level for each in readings)
    middle = levels[(len(levels) - 1) // 2]
    most, spans = middle + max(BACK, 2 * (middle - levels[len(levels) // 10])), list[Span]()
    for each in readings:
        if each.level <= most:
            began = spans.pop()[0] if spans and spans[-1][1] == each.began else each.began
            spans.append((began, each.ended))
    return spans[-KEPT_SPANS:]


def without_warm_up(readings: Sequence[Reading]) -> Sequence[Reading]:
    settled = level_of(readings[len(readings) // 2 :])
    rest = readings[run_above([each.level for each in readings], settled + BACK, BACK) :]
    return rest if lasts(rest, NORMAL_SECONDS / 2) else readings


def compare(normal: Sequence[Reading], slow: Sequence[Reading]) -> Slow | None:
    """All three thirds must be slow, and so must the last readings: what has passed already is no news."""
    level = level_of(normal)
    rise, third = level_of(slow) - level, len(slow) // 3
    parts = slow[:third], slow[third:-third], slow[-third:], slow[-LEAST_READINGS:]
    # A few readings may agree by chance, but those of the normal show how much they vary.
    error = max(error_of(slow), error_of(normal) * math.sqrt(len(normal) / len(slow)))
    doubt = (CERTAINTY + FOR_FEW / min(len(normal), len(slow))) * math.hypot(error, error_of(normal))
    if rise < max(SLOWER, doubt) or min(map(level_of, parts)) < level + BACK:
        return None
    return Slow(slow[0].step, slow[0].began, math.exp(rise), ordinary_spans(normal), ordinary_spans(slow), normal)


class Pace:
    """For one stage of one start of the program."""

    def __init__(self) -> None:
        self.readings: list[Reading] = []  # since the pace last changed
        self.early: list[Reading] = []  # the first that there was no more room for, against which a slow drift shows
        self.open: list[Slow] = []
        self.patience: float = SLOW_SECONDS

    def add(self, reading: Reading) -> None:
        self.readings.append(reading)
        if len(self.readings) > KEPT_READINGS:
            self.early += [self.readings.pop(0)][: KEPT_EARLY - len(self.early)]

    def judge(self) -> Sequence[Slow | Back]:
        return self.look_for_the_end() or self.look_for_what_is_left() or self.look_for_a_rise()

    def begin_again(self, index: int) -> None:
        self.readings, self.early = self.readings[index:], []

    def look_for_a_rise(self) -> list[Slow]:
        readings = self.readings
        if not (recent := latest(readings, min(self.patience, self.seconds / 2))):
            return []
        before, now = level_of(without_warm_up(readings[:recent])), level_of(readings[recent:])
        reach = max((now - before) / 2, BACK)
        onset = len(readings) - run_above([each.level for each in reversed(readings)], before + reach, reach)
        found = None
        if onset and self.has_lasted(onset):
            if not lasts(readings[:onset], NORMAL_SECONDS):  # a warm-up may be quick too, while a buffer fills
                self.begin_again(onset)
                return []
            found = compare(without_warm_up(readings[:onset]), readings[onset:])
        if not found and len(self.early) == KEPT_EARLY and onset == len(readings) and self.has_lasted(onset := 0):
            found = compare(without_warm_up(self.early), readings)
        if found:
            self.open.append(found)
            self.begin_again(onset)
        return [found] if found else []

    @property
    def seconds(self) -> float:
        return self.readings[-1].ended - self.readings[0].began if self.readings else 0

    def has_lasted(self, since: int) -> bool:
        rest = self.readings[since:]
        return lasts(rest, self.patience) or len(rest) >= KEPT_READINGS // 2

    def look_for_the_end(self) -> list[Back]:
        if not (self.open and (recent := latest(self.readings, NORMAL_SECONDS))):
            return []
        slow = self.open[-1]
        half = math.log(slow.ratio) / 2
        if level_of(self.readings[recent:]) > slow.level + min(BACK, half / 2):
            return []
        quick = self.quicker_than(slow.level + half, half)
        return self.end(1, quick) if lasts(quick, NORMAL_SECONDS) else []

    def look_for_what_is_left(self) -> list[Slow | Back]:
        """A slowdown that has ended may have hidden a lesser one, of another task or function."""
        if not (self.open and (recent := latest(self.readings, self.patience))):
            return []
        before, now = self.open[-1].level + math.log(self.open[-1].ratio), level_of(self.readings[recent:])
        if before - now < SLOWER:
            return []
        quick = self.quicker_than((before + now) / 2, (before - now) / 2)
        slowest = self.readings[: len(self.readings) - len(quick)]
        has_fallen = lasts(quick, self.patience) and lasts(slowest, 0) and compare(quick, slowest)
        if not (has_fallen and (left := compare(self.open[0].before, quick))):
            return []
        ended, self.open = self.end(len(self.open), quick), [left]
        return [*ended, left]

    def quicker_than(self, level: float, reach: float) -> list[Reading]:
        """The last readings, as far back as they are so on the whole."""
        count = run_above([-each.level for each in reversed(self.readings)], -level, reach)
        return self.readings[len(self.readings) - count :]

    def end(self, count: int, quick: Sequence[Reading]) -> list[Back]:
        """A pace that comes and goes must last twice as long each time, so that it cannot crowd other events out."""
        self.begin_again(-len(quick))
        self.patience = min(2 * self.patience, LONGEST_PATIENCE)
        return [Back(self.open.pop().step, quick[0].step) for _ in range(count)]
