"""What a worker was doing at each moment."""

from __future__ import annotations

from array import array
from collections.abc import Iterable
from typing import TYPE_CHECKING

from hooks.report.events import Profile

if TYPE_CHECKING:
    from hooks.report.events import Times, Track

PARTS = ("compute", "communication", "input", "compile", "host", "transfer", "idle")
# "operation" is TensorFlow's own, on the CPU. A "single" one is run by JAX outside the user's jit.
OPERATIONS = ("compute", "single", "operation", "communication", "transfer")
TICKS = 2**21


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


class Timeline:
    """A byte for each tick, which names one of PARTS. Where two things go on at once, the later layer counts."""

    def __init__(self, profile: Profile, device: Track) -> None:
        host, self.is_served = profile.host, profile.is_served()
        layers = [  # a device that idles while the framework is busy waits for the host
            ("idle", host, ("blocked",)),
            ("host" if device else "compute", host, ("call", "function", "running")),
            ("communication", host if self.is_served else {}, ("function",)),  # while nothing runs, it waits for a ps
            ("host" if device else "compute", host if self.is_served else {}, ("running",)),
            ("compile", host, ("compile",)),
            ("host", host, ("python",)),
            ("compute", device, ("module", "running")),
            ("transfer", device, ("transfer",)),
            ("communication", host, ("communication",)),
            ("compute", {} if device else host, ("operation",)),
            ("input", host, ("input",)),  # after TensorFlow's operations on the CPU, which may be the pipeline's own
            ("input", device, ("input",)),
            ("communication", device, ("communication",)),
            ("compute", device or host, ("compute", "single")),
        ]
        painted = [(part, merged(select(track, *kinds).values())) for part, track, kinds in layers]
        known = [spans for _, spans in painted if spans] + [merged(select(host, "sample").values())]
        self.start = min((spans[0][0] for spans in known if spans), default=0.0)
        self.end = max((spans[-1][1] for spans in known if spans), default=0.0)
        self.tick = max(self.end - self.start, 1) / TICKS
        # With no sign of Python, another task hands out the steps, as with parameter servers.
        self.has_python = bool(select(host, "call", "function")) and not self.is_served
        self.ticks = bytearray([PARTS.index("host" if self.has_python else "idle")]) * (TICKS + 1)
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
