"""What single causes need to know of a worker, beyond the parts of its step. Each is over the steps between `edges`."""

from __future__ import annotations

from bisect import bisect
from statistics import median
from typing import TYPE_CHECKING, Any

from hooks.report.model.places import PLACE, Places, entry
from hooks.report.model.profile import (
    MS,
    OPERATIONS,
    Profile,
    length_of,
    lengths_between,
    merged,
    pairs,
    select,
    spans_of,
    total,
    within,
)
from hooks.report.model.timeline import Timeline

if TYPE_CHECKING:
    from hooks.report.model.profile import Track


def step_ms(track: Track, edges: list[float], kind: str) -> float:
    return length_of(within(spans_of(track, kind), edges[0], edges[-1])) / MS / (len(edges) - 1)


def launches(track: Track, edges: list[float]) -> dict[str, float]:
    each: list[float] = []
    for times in select(track, *OPERATIONS).values():
        each += lengths_between(times, edges[0], edges[-1])
    return {"count": round(len(each) / (len(edges) - 1), 1), "median_ms": round(median(each or [0]) / MS, 6)}


def delayed(host: Track, timeline: Timeline, edges: list[float]) -> dict[str, float]:
    """On a CPU, by how much PyTorch's operations are longer in a mean step than at their quickest, and their usual."""
    lost, steps = {"quickest": 0.0, "usual": 0.0}, len(edges) - 1
    for times in select(host, "operation").values() if timeline.is_synchronous else ():
        timed = sorted(pair for pair in pairs(times) if edges[0] <= pair[0] < edges[-1])
        each, is_uneven = divmod(len(timed), steps)
        for turn in range(0 if is_uneven else each):
            alike = sorted(length for _, length in timed[turn::each])
            lost["quickest"] += sum(alike) / steps - alike[0]
            lost["usual"] += sum(alike) / steps - alike[steps // 4]
    return {name: round(max(time, 0) / MS, 3) for name, time in lost.items()}


def collections(host: Track, edges: list[float]) -> dict[str, float]:
    each = [(end - start) / MS for start, end in within(spans_of(host, "gc"), edges[0], edges[-1])]
    return {"count": len(each), "longest_ms": round(max(each, default=0), 3)}


def sync(host: Track, timeline: Timeline, places: Places, edges: list[float]) -> dict[str, Any] | None:
    """The host's waits for a device that is at work. Where the framework marks none, the sampler's bars show them."""
    bars = [times for key, times in select(host, "bar").items() if " 1 0 Main calls " in key]
    waits = [*select(host, "sync", "blocked").values()] or bars
    count, steps = len(within(merged(waits), edges[0], edges[-1])), len(edges) - 1
    if not count:
        return None
    held = within(merged([*waits, *select(host, "copying").values()]), edges[0], edges[-1])
    ms = (timeline.time_in("compute", held) + timeline.time_in("communication", held)) / steps
    operations = select(host, "sync")
    return {
        "count": round(count / steps, 2),
        "ms": round(ms, 3),
        "operation": max(operations, key=lambda name: total(operations[name]), default=None),
        "place": next((it for it in places.sampled("sync", ms) if it["ms"] >= 0.4 * ms), None),
    }


def saves(profile: Profile, places: Places, edges: list[float], ms: float) -> dict[str, Any] | None:
    """By the process's own count, or else by two saves or more in the capture, which take `ms` of its mean step."""
    place = next(iter(places.sampled("checkpoint", ms)), None)
    if profile.saves:
        name, each, steps = profile.saves
        match = PLACE.match(name)
        place = entry(match[1], match[2], match[3], "checkpoint", each / steps) if match else place
        return {"ms": round(each, 3), "steps": round(steps, 2), "place": place}
    seen = places.saving or [start for start, _ in within(spans_of(profile.host, "checkpoint"), edges[0], edges[-1])]
    numbers = sorted({bisect(edges, time) for time in seen})
    if len(numbers) < 2 or numbers[-1] - numbers[0] < 2:  # one save may lie across the start of a step
        return None
    steps = (numbers[-1] - numbers[0]) / (len(numbers) - 1)
    return {"ms": round(ms * (len(edges) - 1) / len(numbers), 3), "steps": round(steps, 2), "place": place}


def cpu(counters: dict[str, float]) -> dict[str, float] | None:
    """The kernel adds up the time for which it stops each core, so that and the time used are what the pod wanted."""
    if not (counters.get("ms") and counters["periods"] and counters["used_ms"] and counters["limit"]):
        return None
    wanted = counters["used_ms"] + counters["throttled_ms"]
    periods = min(counters["throttled"] / counters["periods"], 1)
    return {
        "limit": round(counters["limit"], 3),
        "wanted": round(wanted / max(counters["ms"], 1), 2),
        "periods": round(periods, 3),
        "stopped": round(min(counters["throttled_ms"] / wanted, counters["throttled_ms"] / counters["ms"], periods), 3),
    }
