"""Sum up one worker's profile in a few numbers, so that the profile can be let go before the next is read."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from hooks.report.events import Profile, total
from hooks.report.places import Places
from hooks.report.timeline import OPERATIONS, PARTS, Timeline, find_steps, select

TASK = re.compile(r"(?:.*-)?(chief|worker|ps|evaluator)-(?:[0-9a-f]{8}-)?(\d+)(?:[._].*)?")
SUFFIX = ".xplane.pb"


def task_of(file: str) -> str:
    host = file.rpartition("/")[2].removesuffix(SUFFIX)
    match = TASK.fullmatch(host.partition(".")[0])
    return f"{match[1]}-{match[2]}" if match else host


def summarise(profile: Profile) -> tuple[dict[str, Any], Counter[str]]:
    """The worker's entry in the verdict, and each operation's milliseconds in the whole profile, on one device."""
    device = max(profile.devices, key=lambda track: sum(map(total, select(track, "compute").values())), default={})
    operations: Counter[Any] = Counter()
    for track in profile.devices or [profile.host]:
        for name, times in (select(track, "exact") or select(track, *OPERATIONS)).items():
            operations[name] += total(times) / 1e9 / max(len(profile.devices), 1)  # type: ignore[assignment]
    timeline = Timeline(profile, device)
    events, source = find_steps(profile.host, device)
    edges = sorted(events[::2]) if events else []
    timed = sorted(zip(events[::2], events[1::2])) if events and source == "markers" else []
    marked = [duration for _, duration in timed[1:-1]]  # XProf's step time, which leaves out those at the ends
    length = timeline.end - timeline.start
    # Steps that fill little of the profile, or take under a microsecond, do not speak for it.
    has_steps = bool(edges) and edges[-1] - edges[0] >= max(length / 3, len(edges) * 1e6)
    edges = edges if has_steps else [timeline.start, timeline.end]
    places = Places(profile.host, timeline, edges[0], edges[-1])
    splits = [places.correct(timeline.split(*span)) for span in zip(edges, edges[1:])]
    columns = {part: sorted(split[part] for split in splits) for part in PARTS}
    split = {part: round(sum(column) / len(splits), 3) for part, column in columns.items()}
    quarter = len(splits) // 4
    return {
        "device": profile.device,
        "devices": max(len(profile.devices), 1),
        "profile_ms": round(length / 1e9, 3),
        "steps": len(splits) if has_steps else 0,
        "steps_from": source if has_steps else None,
        "step_ms": round((edges[-1] - edges[0]) / len(splits) / 1e9, 3) if has_steps else None,
        "marked_ms": round(sum(marked) / len(marked) / 1e9, 3) if marked else None,
        "split_ms": split,
        "quartiles_ms": {part: [round(ms[quarter], 3), round(ms[~quarter], 3)] for part, ms in columns.items()},
        "functions": places.functions(split),
        "busy": places.busy(),
    }, operations
