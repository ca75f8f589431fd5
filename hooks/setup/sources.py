"""What a download needs from its source, whether that is a web server or a bucket."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from hooks.errors import HookError

CHUNK_BYTES = 2**20  # also the size of a write: see docs/benchmarks.md before making it smaller
STALL_SECONDS = 60


class PassingError(HookError):
    """Worth another try."""


class Remote(NamedTuple):
    name: str  # its path in the target folder
    key: str
    version: str | None  # None if the source cannot tell whether it has changed
    size: int | None


class Source(Protocol):
    def list(self) -> list[Remote]: ...

    def read(self, remote: Remote) -> Iterator[bytes]: ...


def without_queries(text: str) -> str:
    """A signed URL's query is a secret."""
    return re.sub(r"\?[^\s)]+", "", text)
