"""Sum up one worker's profile in a few numbers, so that the profile can be let go before the next is read."""

from __future__ import annotations

from collections import Counter
from statistics import median
from typing import Any

from hooks.report.model import measures
from hooks.report.model.places import Places
from hooks.report.model.profile import (
    MS,
    OPERATIONS,
    Profile,
    length_of,
    lengths_between,
    select,
    spans_of,
    total,
    within,
)
from hooks.report.model.steps import Steps, find_steps
from hooks.report.model.timeline import Timeline
from hooks.report.parts import PARTS


def operations_in(profile: Profile, start: float, end: float, steps: int) -> Counter[Any]:
    """Each operation's milliseconds in one of those steps, on one device."""
    found: Counter[Any] = Counter()
    tracks = profile.devices or [profile.host]
    for track in tracks:
        for name, times in (select(track, "exact") or select(track, *OPERATIONS)).items():
            picoseconds = sum(lengths_between(times, start, end))
            found[name] += picoseconds / MS / len(tracks) / steps  # type: ignore[assignment]
    return found


def summarise(profile: Profile, may_step: bool) -> tuple[dict[str, Any], Counter[str]]:
    """The worker's entry in the verdict, and its operations. With no steps, the whole profile stands for one."""
    device = max(
        profile.devices, key=lambda track: sum(map(total, select(track, "compute", "single").values())), default={}
    )
    timeline = Timeline(profile, device)
    steps = find_steps(profile, device, timeline) if may_step else Steps([], None, [], False)
    edges, marked = steps.edges or [timeline.start, timeline.end], steps.marked
    places = Places(profile, timeline, edges[0], edges[-1])
    splits = [places.correct(timeline.split(*span)) for span in zip(edges, edges[1:])]
    columns = {part: sorted(split[part] for split in splits) for part in PARTS}
    split = {part: round(sum(column) / len(splits), 3) for part, column in columns.items()}
    window = edges[0], edges[-1]
    in_calls = timeline.time_in("host", within(spans_of(profile.host, "call", "function"), *window)) / len(splits)
    shows_input = bool(select(profile.host, "input", "pipeline")) or split["input"] > 0 or in_calls > split["host"] / 2
    collectives = measures.step_ms(device or profile.host, edges, "communication")
    working = length_of(within(timeline.working, *window)) / (edges[-1] - edges[0] or 1)
    quarter = len(splits) // 4
    return {
        "rank": profile.rank,
        "device": profile.device,
        "lacks_device": profile.lacks_device,
        "devices": max(len(profile.devices), 1),
        "is_served": timeline.is_served,
        "profile_ms": round((timeline.end - timeline.start) / MS, 3),
        "steps": len(splits) if steps.edges else 0,
        "steps_from": steps.source,
        "has_setup": steps.has_setup,
        "step_ms": round((edges[-1] - edges[0]) / len(splits) / MS, 3) if steps.edges else None,
        "median_step_ms": round(median(end - start for start, end in zip(edges, edges[1:])) / MS, 3),
        "marked_ms": round(sum(marked) / len(marked) / MS, 3) if marked else None,
        "split_ms": split,
        "quartiles_ms": {part: [round(ms[quarter], 3), round(ms[~quarter], 3)] for part, ms in columns.items()},
        "medians_ms": {part: round(median(ms), 3) for part, ms in columns.items()},
        "device_idle": round(1 - working, 4) if device else None,
        "in_collectives": round(collectives / (sum(split.values()) or 1), 3),
        "hidden_communication": round(max(1 - split["communication"] / collectives, 0), 3) if collectives else 0,
        "fp32_ms": round(measures.step_ms(device, edges, "fp32"), 3),
        "delayed_ms": measures.delayed(profile.host, timeline, edges),
        "launches": measures.launches(device or profile.host, edges),
        "sync": measures.sync(profile.host, timeline, places, edges) if device else None,
        "saves": measures.saves(profile, places, edges, split["checkpoint"]),
        "collections": measures.collections(profile.host, edges),
        "cpu": measures.cpu(profile.cpu),
        "samples": sum(places.looks.values()),
        # Only the sampler tells a loader in Python from the rest. tf.data and a DataLoader have their own events.
        "tells_input_from_host": not places.may_be_the_loop if places.is_sampled else shows_input,
        "functions": places.functions(split),
        "busy": places.busy(),
        "loading": places.loading_meanwhile(),
    }, operations_in(profile, edges[0], edges[-1], len(splits))
