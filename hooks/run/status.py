"""status.json, in a run's ConfigMap. The next reporter carries on from it, also that of an earlier chart."""

from __future__ import annotations

from dataclasses import dataclass, field

from hooks.run.brief import Overview, RunBrief, Size, first_numbers
from hooks.run.fields import Sparse, known

KEPT_EVENTS, KEPT_WARNINGS = 8, 4
RENEW_SECONDS = 15


@dataclass(init=False)
class ShortBrief(Sparse, Overview):
    """What a ConfigMap has room for. Until a leader has spoken it is empty, or has only the run's ending."""

    resizes: int | None = None


def shortened(brief: RunBrief) -> ShortBrief:
    short = ShortBrief(**known(Overview, vars(brief)), resizes=brief.all_resizes)
    short.events, short.warnings = brief.events[-KEPT_EVENTS:], brief.warnings[-KEPT_WARNINGS:]
    short.metrics = first_numbers(brief.metrics)
    return short


@dataclass
class Status:
    state: str = ""
    reason: str = ""
    waiting: list[str] = field(default_factory=list)
    size: Size = field(default_factory=dict)
    brief: ShortBrief = field(default_factory=ShortBrief)
    note: str = ""
    written_at: str = ""
