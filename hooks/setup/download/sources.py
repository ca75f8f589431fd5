"""What a download needs from its source, whether that is a web server or a bucket."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, Protocol

CHUNK_BYTES = 2**20  # also the size of a write: see docs/reference/benchmarks.md before making it smaller
STALL_SECONDS = 60


class FolderMarkerError(Exception):
    """What was listed as an object stands for a folder."""


class Remote(NamedTuple):
    name: str  # its path in the target folder
    key: str
    version: str | None  # None if the source cannot tell whether it has changed
    size: int | None
    listed: bool = False  # found under a prefix, and not named by the URL


class Source(Protocol):
    def list(self) -> Iterator[Remote]: ...

    def tag(self, remote: Remote) -> str | None:
        """A text that changes whenever the object does, if the source has one. After `read`, it is of what was read."""

    def read(self, remote: Remote) -> Iterator[bytes]: ...
