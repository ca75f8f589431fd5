"""summary.json: what happened in a run, across its restarts and resizes. docs/reference/summary.md has the format."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hooks.run.fields import known
from hooks.run.states import Outcome

FORMAT_VERSION = 1
Size = dict[str, int]  # tasks by role


@dataclass
class Counts:
    """What a leader's successor needs in order to go on counting. Times are in seconds since 1970."""

    used: int = 0  # retries
    first_cause: str = ""
    failed_at: float = -1
    round_started_at: float = 0
    healthy_seconds: float = 0
    brief_stops: int = 0
    asked_size: Size | None = None
    last_size: Size | None = None
    resized_at: float = 0
    attempt_started_at: float = 0  # metrics from before this are an earlier attempt's. 0 until the next round


@dataclass
class Summary:
    started_at: str
    format_version: int = FORMAT_VERSION
    outcome: Outcome = Outcome.RUNNING
    reason: str = ""
    launch: str = ""
    updated_at: str = ""
    stale_after: str | None = None
    wall_seconds: int = 0
    mode: str = ""
    cluster: Size | None = None
    tpu: dict[str, Any] | None = None
    restarts: int = 0
    failures: int = 0
    resizes: list[dict[str, Any]] = field(default_factory=list)
    earlier_resizes: int = 0  # those that `resizes` no longer has room for
    warnings: list[dict[str, str]] = field(default_factory=list)
    last_stop_was_cut: bool = False
    events: list[dict[str, Any]] = field(default_factory=list)
    progress: dict[str, Any] | None = None
    goodput: dict[str, Any] | None = None
    stall: dict[str, Any] | None = None
    waiting_for: list[str] = field(default_factory=list)
    framework: dict[str, Any] | None = None
    tensorflow: str | None = None
    commits: dict[str, str] = field(default_factory=dict)
    working_folder: str | None = None
    tasks: dict[str, dict[str, Any]] = field(default_factory=dict)
    peak_memory_bytes: int = 0
    metrics: dict[str, Any] = field(default_factory=dict)
    captures: list[str] = field(default_factory=list)
    verdicts: list[dict[str, Any]] = field(default_factory=list)
    verdict: str | None = None
    retries: dict[str, Any] = field(default_factory=dict)  # Counts
    timeline: dict[str, Any] | None = None
    unknown: dict[str, Any] = field(default_factory=dict)  # what a newer chart wrote, to be written again

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Summary:
        fields = known(cls, stored)
        unknown = {name: value for name, value in stored.items() if name not in fields}
        return cls(**{**fields, "outcome": Outcome(stored["outcome"]), "unknown": unknown})

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "unknown"} | self.unknown


def state_of(brief: Mapping[str, Any]) -> str:
    if brief["outcome"] != "running":
        return str(brief["outcome"])
    if brief.get("waiting_for") or not brief["cluster"]:
        return "pending"
    return "stalled" if brief.get("stall") else "running"


def resizes_of(brief: Mapping[str, Any]) -> int:
    return len(brief["resizes"]) + int(brief.get("earlier_resizes", 0))
