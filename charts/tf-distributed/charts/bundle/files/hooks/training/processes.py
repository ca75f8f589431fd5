"""The processes that a program has started, as Linux shows them in /proc, and the order in which to stop them."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import os
import signal
import stat
from collections.abc import Collection
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


@dataclasses.dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    group: int
    state: str  # Z has ended, and T is stopped
    handles_sigterm: bool

    @classmethod
    def read(cls, folder: Path) -> Process:
        fields = (folder / "stat").read_bytes().rpartition(b") ")[2].split()
        handled = int(fields[31]) >> (signal.SIGTERM - 1) & 1
        return cls(int(folder.name), int(fields[1]), int(fields[2]), fields[0].decode(), bool(handled))

    def signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(self.pid, number)

    def pipes(self, pattern: str, access: int) -> set[str]:
        """The pipes that it has open for that access, among the descriptors that match the pattern."""
        found = set()
        with contextlib.suppress(OSError):
            for link in Path(f"/proc/{self.pid}/fd").glob(pattern):
                with contextlib.suppress(OSError):
                    if link.lstat().st_mode & access and (name := str(link.readlink())).startswith("pipe:"):
                        found.add(name)
        return found


def adopt_orphans() -> None:
    """Become the parent of whatever loses its own. A container's first process is that anyway, but not a sidecar's."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def below(parent: int, processes: Collection[Process]) -> list[Process]:
    found = [process for process in processes if process.parent == parent]
    for ancestor in found:
        found += [process for process in processes if process.parent == ancestor.pid]
    return found


def descendants() -> list[Process]:
    processes = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):  # it has just ended
            processes.append(Process.read(folder))
    return below(os.getpid(), processes)


def carrying_output(processes: Collection[Process]) -> set[int]:
    """Those that a possible saver prints through, such as `tee`. Without them, its next print would kill it."""
    reads = {process.pid: process.pipes("*", stat.S_IRUSR) for process in processes}
    needed: set[int] = set()
    writers = [process for process in processes if process.handles_sigterm]
    for writer in writers:
        output = writer.pipes("[12]", stat.S_IWUSR)
        for reader in processes:
            if reader == writer or reader.pid in needed or not output & reads[reader.pid]:
                continue
            # A program that reads what its own child prints is no filter.
            if not (reader.handles_sigterm and writer in below(reader.pid, processes)):
                needed.add(reader.pid)
                writers.append(reader)
    return needed


def next_to_ask(processes: Collection[Process], unasked: Collection[int], group: int) -> list[Process]:
    """Which of `unasked` get SIGTERM now.

    The program's own process group comes first. What has left it is a daemon that a save may need, or the child of
    a supervisor such as torchrun, which passes the signal on: a second one would interrupt the save.
    """
    alive = [process for process in processes if process.state != "Z"]
    needed = carrying_output(alive)
    free = [process for process in alive if process.pid not in needed]
    due = [process for process in free if process.pid in unasked]
    return [process for process in due if process.group == group] or (due if due == free else [])
