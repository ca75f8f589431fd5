"""What a worker was doing at each moment, and where its steps begin."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from hooks.report.events import Profile, total

if TYPE_CHECKING:
    from hooks.report.events import Times, Track

PARTS = ("compute", "communication", "input", "compile", "host", "idle")
OPERATIONS = ("compute", "operation", "communication")  # "operation" is TensorFlow's own, on the CPU
TICKS = 2**21
FEWEST_STEPS = 3


def select(track: Track, *kinds: str) -> dict[str, Times]:
    found: dict[str, Times] = {}
    for (kind, name), times in track.items():
        if kind in kinds and times:
            found[name] = found[name] + times if name in found else times
    return found


def merged(series: Iterable[Times]) -> list[tuple[float, float]]:
    """The spans in which any of these events goes on."""
    starts, ends = array("d"), array("d")
    for times in series:
        starts.extend(times[::2])
        ends.extend(map(float.__add__, times[::2], map(abs, times[1::2])))
    spans, begun, ended = [], None, 0.0
    for start, end in zip(sorted(starts), sorted(ends)):
        if begun is None:
            begun = start
        elif start > ended:
            spans.append((begun, ended))
            begun = start
        ended = end
    return spans if begun is None else [*spans, (begun, ended)]


def repeated(operations: dict[str, Times]) -> Times | None:
    """An operation that runs once a step: of those that take 1% of the time together, the least frequent."""
    weights: Counter[int] = Counter()
    for times in operations.values():
        weights[len(times) // 2] += int(total(times))
    least = sum(weights.values()) / 100
    count = min((count for count in weights if count > FEWEST_STEPS and weights[count] >= least), default=0)
    return max((times for times in operations.values() if len(times) // 2 == count), key=total, default=None)


def find_steps(host: Track, device: Track) -> tuple[Times | None, str]:
    """One event of each step, and how it was found."""
    for track in device, host:
        if len(markers := select(track, "marker").get("", array("d"))) > 2 * FEWEST_STEPS:
            return markers, "markers"
    for calls in select(device, "module"), select(host, "function"):
        heaviest = max(calls.values(), key=total, default=array("d"))
        if len(heaviest) > 2 * FEWEST_STEPS and total(heaviest) >= sum(map(total, calls.values())) / 4:
            return heaviest, "calls"
    anchor = repeated(select(device or host, *OPERATIONS))
    # In a capture of only a few calls, what repeats much more often is a loop inside the step.
    called = select(host, "function") or {name: it for name, it in select(host, "call").items() if "Pjit" in name}
    count = max((len(merged([times])) for times in called.values()), default=0)
    is_inner = anchor and 0 < count <= FEWEST_STEPS and len(anchor) // 2 > 2 * (count + 1)
    return None if is_inner else anchor, "operations"


class Timeline:
    """A byte for each tick, which names one of PARTS. Where two things go on at once, the later layer counts."""

    def __init__(self, profile: Profile, device: Track) -> None:
        host = profile.host
        layers = [  # a device that idles while the framework is busy waits for the host
            ("host" if device else "compute", host, ("call", "function", "running")),
            ("compile", host, ("compile",)),
            ("host", host, ("python",)),
            ("compute", device, ("module", "running")),
            ("communication", host, ("communication",)),
            ("compute", {} if device else host, ("operation",)),
            ("input", host, ("input",)),  # after TensorFlow's operations on the CPU, which may be the pipeline's own
            ("input", device, ("input",)),
            ("communication", device, ("communication",)),
            ("compute", device or host, ("compute",)),
        ]
        painted = [(part, merged(select(track, *kinds).values())) for part, track, kinds in layers]
        known = [spans for _, spans in painted if spans] + [merged(select(host, "sample").values())]
        self.start = min((spans[0][0] for spans in known if spans), default=0.0)
        self.end = max((spans[-1][1] for spans in known if spans), default=0.0)
        self.tick = max(self.end - self.start, 1) / TICKS
        # With no sign of Python, another task hands out the steps, as with parameter servers.
        self.ticks = bytearray([PARTS.index("host" if select(host, "call", "function") else "idle")]) * (TICKS + 1)
        origin, tick, ticks = self.start, self.tick, self.ticks
        for part, spans in painted:
            colour = bytes([PARTS.index(part)])
            for start, end in spans:
                first, last = int((start - origin) / tick), int((end - origin) / tick)
                ticks[first:last] = colour * (last - first)

    def index(self, time: float) -> int:
        return min(max(int((time - self.start) / self.tick), 0), TICKS)

    def at(self, time: float) -> str:
        return PARTS[self.ticks[self.index(time)]]

    def split(self, start: float, end: float) -> dict[str, float]:
        """In milliseconds."""
        span = self.index(start), self.index(end)
        return {part: self.ticks.count(colour, *span) * self.tick / 1e9 for colour, part in enumerate(PARTS)}
