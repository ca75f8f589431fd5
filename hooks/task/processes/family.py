"""The processes that a program has started, as Linux shows them in /proc."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import os
import signal
import stat
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
APART: set[int] = set()  # the process groups that the launcher has started for its own purposes
STANDBYS: dict[int, int] = {}  # by the pid of its proxy, each that runs in another Python's place in this round
TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")


@dataclasses.dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    group: int
    state: str  # Z has ended, and T is stopped
    handles_sigterm: bool
    cpu_seconds: float

    @classmethod
    def read(cls, folder: Path) -> Process:
        fields = (folder / "stat").read_bytes().rpartition(b") ")[2].split()
        handled = int(fields[31]) >> (signal.SIGTERM - 1) & 1
        cpu = (int(fields[11]) + int(fields[12])) / TICKS_A_SECOND
        # Linux shows Z once the first thread has gone, but gives the exit code only after the last.
        state = "R" if fields[0] == b"Z" and int(fields[17]) > 1 else fields[0].decode()
        return cls(int(folder.name), int(fields[1]), int(fields[2]), state, bool(handled), cpu)

    @property
    def executable(self) -> str:
        """Its name, such as python3.11 for a script that Python runs."""
        with contextlib.suppress(OSError):
            return Path(f"/proc/{self.pid}/exe").readlink().name
        return ""

    def io_bytes(self, *counters: str) -> int:
        """The sum of those in /proc/PID/io."""
        with contextlib.suppress(OSError):
            lines = (line.split(": ") for line in Path(f"/proc/{self.pid}/io").read_text().splitlines())
            return sum(int(count) for name, count in lines if name in counters)
        return 0

    def signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(self.pid, number)

    def pipes(self, pattern: str, access: int) -> set[str]:
        """The pipes that it has open for that access, among the descriptors that match the pattern."""
        return {target for target in self.descriptors(pattern, access).values() if target.startswith("pipe:")}

    def descriptors(self, pattern: str = "*", access: int = stat.S_IWUSR) -> dict[Path, str]:
        """Each one's link in /proc, and what that names."""
        found = {}
        with contextlib.suppress(OSError):
            for link in Path(f"/proc/{self.pid}/fd").iterdir():
                with contextlib.suppress(OSError):
                    if (pattern == "*" or link.match(pattern)) and link.lstat().st_mode & access:
                        found[link] = str(link.readlink())
        return found


def is_alive(pid: int) -> bool:
    with contextlib.suppress(OSError, IndexError):
        return Process.read(Path(f"/proc/{pid}")).state != "Z"
    return False


def adopt_orphans() -> None:
    """Become the parent of whatever loses its own. A container's first process is that anyway, but not a sidecar's."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def below(parent: int, processes: Collection[Process]) -> list[Process]:
    children = defaultdict(list)
    for process in processes:
        children[process.parent].append(process)
    found = children[parent]
    for ancestor in found:
        found += children[ancestor.pid]
    return found


def descendants() -> list[Process]:
    processes = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):  # it has just ended
            processes.append(Process.read(folder))
    return below(os.getpid(), without_proxies(processes))


def without_proxies(processes: list[Process]) -> list[Process]:
    """A standby shows with its proxy's parent and group, as after a cold start. Once it has ended, the proxy shows."""
    found = {process.pid: process for process in processes}
    for pid, standby in STANDBYS.copy().items():
        if all(each in found and found[each].state != "Z" for each in (pid, standby)):
            proxy = found.pop(pid)
            for each in [each for each in found.values() if each.group == standby]:
                parent = proxy.parent if each.pid == standby else each.parent
                found[each.pid] = dataclasses.replace(each, parent=parent, group=proxy.group)
    return list(found.values())


class Family:
    """A program's processes: every one below the launcher but for the groups in APART, so only one runs at a time."""

    def __init__(self, first: int) -> None:
        self.started = {first}  # by the launcher, each with a group of its own, and a Popen that collects it
        self.failed_orphans: dict[int, int] = {}  # by pid, with the exit code

    def members(self) -> list[Process]:
        """Those that have ended are listed one last time, and collected."""
        found = [process for process in descendants() if process.group not in APART]
        collected = {*self.started, *STANDBYS.values()}
        for process in found:
            is_orphan = process.state == "Z" and process.parent == os.getpid() and process.pid not in collected
            if is_orphan and (code := os.waitstatus_to_exitcode(os.waitpid(process.pid, os.WNOHANG)[1])):
                self.failed_orphans[STANDBYS.get(process.pid, process.pid)] = code
        return found

    def alive(self) -> list[Process]:
        return [process for process in self.members() if process.state != "Z"]

    def signal(self, number: int) -> None:
        for process in self.members():
            process.signal(number)
