"""Tell output that shows work, of any kind, from output that a hung program could print as well.

This never asks what the step is, so a wrong guess at that cannot make a stall.
"""

from __future__ import annotations

import re

from hooks.task.progress.step_formats import FRACTION, NUMBER, process_in

KEPT_KINDS = 500
BAR = re.compile(r"(?:\| |^|: )([\d.]{1,15}[kmgt]?)(?:/[\w.?]{1,15}|[a-z]{1,15}| [a-z]{1,15}) \[(\d+:[\d:]+<?\??)")
FRESH_BAR = "00:00<?"
NAMED_NUMBER = re.compile(
    r"(?:(?<!s/)(?<!since last )step|iter|iteration|epoch|batch|update|episode|loss\w{0,20})['\"]? ?[:=#]?[ \['\"]{0,9}"
    rf"((?:{NUMBER})(?:\.\d+)?)(?![\d.]| ?(?:[mun]?s|secs?|seconds?|min|minutes?)\b)"
)
WORK = re.compile(r"step|iter|epoch|batch|loss|train|eval|val|test")
IDLE = re.compile(
    r"beat|alive|watchdog|monitor|\b(?:still|since|wait|idle|uptime|retry|retries|attempt|tick|ping|poll|warn|error)"
)
INTEGER = re.compile(r"(?<![\w.:/-])\d{1,9}(?![\w%]|[.:-]\d|/\d+/| (?:[mun]?s|secs?|seconds?|min|[kmgt]i?b)\b)")
WORDS = re.compile(r"\b[a-z]{2,}\b")


class Activity:
    """A line shows work if its numbers differ from those of the last line of its kind. Times and sizes are left out."""

    def __init__(self) -> None:
        self.named: dict[tuple[str, ...], list[object]] = {}
        self.unnamed: dict[tuple[str, ...], tuple[list[int], float]] = {}  # with when the kind first came

    def shows_work(self, line: str, is_whole: bool, now: float, stepped_at: float) -> bool:
        bar = BAR.search(line) if " [" in line else None
        if not (is_whole or bar or "/step" in line or "eta:" in line):  # any other line may end in half a number
            return False
        is_idle = IDLE.search(line)
        numbers: list[object] = [bar[1]] if bar else []
        numbers += NAMED_NUMBER.findall(line)
        if not is_idle and "/" in line and (WORK.search(line) or "eta:" in line):
            numbers += FRACTION.findall(line)
        kind = (process_in(line), *WORDS.findall(line)[:8])
        for kinds in (self.named, self.unnamed):
            if len(kinds) > KEPT_KINDS:
                del kinds[next(iter(kinds))]
        if numbers:
            last, self.named[kind] = self.named.pop(kind, None), numbers
            return numbers != last or bool(bar and bar[2] == FRESH_BAR)
        return not is_idle and self.counts_up(kind, [int(each) for each in INTEGER.findall(line)], now, stepped_at)

    def counts_up(self, kind: tuple[str, ...], numbers: list[int], now: float, stepped_at: float) -> bool:
        """Such a count may be a heartbeat's. That runs beside the steps, while a later stage begins after them."""
        if not numbers:
            return False
        last, since = self.unnamed.pop(kind, (numbers, now))
        self.unnamed[kind] = numbers, since
        return numbers > last and since > stepped_at
