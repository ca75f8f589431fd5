"""What a reader makes of a file: the times of events, by what they mean.

On the host or a device:
    compute, single, operation   the model's: XLA's or a GPU's; JAX's outside the user's jit; the framework's on a CPU
    running, module              a span in which operations are run
    communication, transfer, input, compile, checkpoint, gc   as the parts of those names
    exact                        operations again, with the times by which they are ranked
    fp32                         the matrix work that does not use the device's faster types
    marker                       a step
On the host:
    call, function, served, python, setup   the framework's: any call; a tf.function; one from another task; and so on
    training                     a span in which the main thread is known to be in the model, and in no loader
    blocked, sync, copying       a wait for a result; for the device, by the operation that needs it; in a copy
    pipeline, loader             input being prepared in the background: by tf.data; by each process of a DataLoader
    sample, bar, traced Main, traced Thread   where Python stands, as model/samples.py reads it
"""

from __future__ import annotations

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    Times = array[float]  # start, duration, start, duration and so on, in picoseconds
    Track = dict[tuple[str, str], Times]  # by meaning and name

Span = tuple[float, float]  # a start and an end
MS = 1e9
OPERATIONS = ("compute", "single", "operation", "communication", "transfer")
# NVIDIA's and AMD's kernels for matrix products and convolutions in fp32. Those for TF32 are named otherwise.
FP32 = re.compile(
    r"^(?!.*(half|fp16|bf16|bfloat16)).*(sgemm|_scudnn|_f32f32_f32f32_f32)|^Cijk_[A-Za-z]+_[A-Za-z]+_SB?_(?!MX)"
)
# What JAX runs outside the user's jit, an operation at a time, as it does to build a model. None of it makes a step.
JAXS_OWN = re.compile(
    r"jit_+(\w*(?<![a-z])init(ial[a-z]*)?(?![a-z])\w*|threefry\w*|random_\w+|(truncated_)?normal|uniform|randint"
    r"|bernoulli|shuffle|broadcast_in_dim|convert_element_type|iota|copy|identity(_fn)?|multi_slice|(un)?stack|reshape"
    r"|transpose|squeeze|concatenate|pad|(dynamic_)?slice|gather|take|where|add|sub(tract)?|mul(tiply)?|(true_)?divide"
    r"|div|square|r?sqrt|(integer_)?pow(er)?|exp|log|tanh|sigmoid|[rg]elu|silu|softmax|maximum|minimum|clip|mean|var"
    r"|std|norm|qr|reduce_\w+|dot(_general)?|matmul|einsum|conv_general_dilated)(\(\d+\))?$"
)


def new_track() -> Track:
    return defaultdict(lambda: array("d"))


def pairs(times: Times) -> Iterator[tuple[float, float]]:
    return zip(times[::2], times[1::2])


def total(times: Times) -> float:
    return float(sum(times[1::2]))


def lengths_between(times: Times, start: float, end: float) -> list[float]:
    """Of the events that begin then."""
    return [length for begun, length in pairs(times) if start <= begun < end]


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


def within(spans: Iterable[Span], start: float, end: float) -> list[Span]:
    """There may be millions, and few need cutting."""
    return [
        span if start <= span[0] and span[1] <= end else (max(span[0], start), min(span[1], end))
        for span in spans
        if span[1] > start and span[0] < end
    ]


def spans_of(track: Track, *kinds: str) -> list[Span]:
    return merged(select(track, *kinds).values())


def length_of(spans: Iterable[Span]) -> float:
    return sum(end - start for start, end in spans)


class Profile:
    def __init__(self) -> None:
        self.host = new_track()
        self.devices: list[Track] = []
        self.device, self.framework = "CPU", ""
        self.may_train = True  # False if it runs eager operations, and none of them changes a variable
        self.is_eager = False  # Python issues each operation, and on a CPU also runs it
        self.lacks_device = False  # it uses an accelerator, whose work was not recorded
        self.edges: list[float] = []  # of the steps, in a format that marks them whole
        self.marked: list[float] = []  # those markers' lengths
        self.rank: int | None = None
        self.ranks = self.workers_in_run = 0
        self.saves: tuple[str, float, float] | None = None  # their place, the ms of each, and the steps between two
        self.cpu: dict[str, float] = {}  # the cgroup's limit, and its counters' sums

    def is_served(self) -> bool:
        """Another task hands it steps, and it joins no collective, as with parameter servers."""
        kinds: Counter[str] = Counter()
        for track in self.host, *self.devices:
            for (kind, _), times in track.items():
                kinds[kind] += int(total(times))
        return kinds["served"] > kinds["function"] / 2 > 0 and not kinds["communication"] and self.device != "TPU"
