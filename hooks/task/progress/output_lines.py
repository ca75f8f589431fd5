"""Cut a program's output into lines, and only as many as can be read without slowing the program.

Past that allowance the output is skimmed, a few times a second: only the last line with each keyword is read.
What is too much even for that is dropped unseen.
"""

from __future__ import annotations

import collections
import dataclasses
import re
from collections.abc import Iterator, Sequence

LINE_BYTES = 1000  # the rest of a longer line is not read
LINES_A_SECOND, LINES_AT_ONCE = 1000, 3000
BYTES_A_LINE = 100  # a longer line uses more of the allowance
SKIM_SECONDS, BACKLOG_BYTES = 0.04, 2**19
ENDS = (b"\n", b"\r", b"\b")
BREAKS = re.compile(rb"[\r\n\x08]+")
ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@dataclasses.dataclass
class Line:
    text: str
    is_whole: bool  # a bar's line has no end until the next one begins


@dataclasses.dataclass
class Gap:
    """Lines with these keywords were passed over."""

    keywords: list[bytes]


def decode(raw: bytes, is_whole: bool = True) -> Line:
    return Line(ESCAPES.sub("", raw[:LINE_BYTES].decode(errors="replace")), is_whole)


def line_start(data: bytes, position: int) -> int:
    start = 0
    for end in ENDS:
        start = data.rfind(end, start, position) + 1 or start
    return start


def skim(data: bytes, keywords: Sequence[bytes]) -> Iterator[Line | Gap]:
    """`data` is whole lines. Only searches in C touch all of it."""
    lowered, starts, missed = data.lower(), {line_start(data, len(data) - 2)}, []
    for keyword in keywords:
        if (position := lowered.rfind(keyword)) >= 0:
            starts.add(start := line_start(data, position))
            if lowered.rfind(keyword, 0, start) >= 0:
                missed.append(keyword)
    if missed:
        yield Gap(missed)
    for start in sorted(starts):
        yield decode(BREAKS.split(data[start : start + LINE_BYTES], maxsplit=1)[0])


@dataclasses.dataclass
class Stream:
    unfinished: bytes = b""
    backlog: bytearray = dataclasses.field(default_factory=bytearray)
    has_overflowed: bool = False
    skimmed_at: float = 0


class Splitter:
    """`keywords` are in lower case. Their owner may change them at any line."""

    def __init__(self, keywords: list[bytes]) -> None:
        self.keywords = keywords
        self.streams: dict[int, Stream] = collections.defaultdict(Stream)
        self.allowance, self.filled_at = float(LINES_AT_ONCE), 0.0

    def add(self, number: int, chunk: bytes, now: float) -> Iterator[Line | Gap]:
        stream = self.streams[number]
        stream.backlog += chunk
        if len(stream.backlog) > BACKLOG_BYTES:
            del stream.backlog[:-BACKLOG_BYTES]
            stream.has_overflowed = True
        if now - stream.skimmed_at >= SKIM_SECONDS:
            yield from self.split(stream, now)

    def catch_up(self, now: float) -> Iterator[Line | Gap]:
        for stream in self.streams.values():
            if stream.backlog:
                yield from self.split(stream, now)

    def split(self, stream: Stream, now: float) -> Iterator[Line | Gap]:
        self.allowance = min(self.allowance + (now - self.filled_at) * LINES_A_SECOND, LINES_AT_ONCE)
        self.filled_at, before, data = now, stream.unfinished, stream.unfinished + stream.backlog
        if stream.has_overflowed:  # it begins in the middle of a line
            yield Gap(list(self.keywords))
            data = data[min((at for end in ENDS if (at := data.find(end, len(before))) >= 0), default=len(data)) :]
        end, cut = line_start(data, len(data)), 0
        stream.unfinished, stream.backlog, stream.has_overflowed = data[end : end + LINE_BYTES], bytearray(), False
        if (most := int(self.allowance)) > 0:
            head = data[: min(end, most * BYTES_A_LINE)]
            *lines, rest = BREAKS.split(head, maxsplit=most)
            cut = len(head) - len(rest)
            self.allowance -= max(len(lines), len(head) / BYTES_A_LINE)
            yield from map(decode, filter(None, lines))
        if cut < end:
            stream.skimmed_at = now
            yield from skim(data[cut:end], self.keywords)
        if stream.unfinished and (end or stream.unfinished != before):
            yield decode(stream.unfinished, is_whole=False)
