"""Remove what a killed program has left in its pod, and would stumble over: a new pod would have none of it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
from pathlib import Path

from hooks.common import files
from hooks.task.processes.family import descendants

LOCK = re.compile(r"(?i)(lock(file)?|\.pid)$")
IPC_RMID = 0


def in_use() -> set[str]:
    """The paths that the launcher's other children, such as a standby, have open or mapped."""
    paths: set[str] = set()
    for process in descendants():
        with contextlib.suppress(OSError):
            paths.update(process.descriptors(access=0o600).values())
            paths.update(re.findall(r" (/.+)$", Path(f"/proc/{process.pid}/maps").read_text("latin-1"), re.MULTILINE))
    return paths


class Leftovers:
    """`memory` is the pod's /dev/shm. In `temporary`, only locks and sockets go: the rest may be a cache or a save."""

    def __init__(self, memory: Path, temporary: Path) -> None:
        self.memory, self.temporary = memory, temporary
        self.from_before = self.entries()

    def entries(self) -> set[Path]:
        found: set[Path] = set()
        with contextlib.suppress(OSError):
            found.update(self.memory.iterdir())
            if not self.temporary.is_mount():  # else other pods may be using it
                found.update(path for path in self.temporary.iterdir() if path.is_socket() or is_a_lock(path))
        return found

    def remove(self) -> None:
        if new := self.entries() - self.from_before:
            used = in_use()
            for path in new:
                if not any(Path(each).is_relative_to(path) for each in used):
                    files.remove(path)
        if self.memory == Path("/dev/shm"):
            remove_system_v_segments()


def is_a_lock(path: Path) -> bool:
    return bool(LOCK.search(path.name)) and path.is_file() and path.stat().st_size < 1024


def remove_system_v_segments() -> None:
    with contextlib.suppress(OSError):
        for line in Path("/proc/sysvipc/shm").read_text().splitlines()[1:]:
            _, segment, _, _, _, _, attached, owner, *_ = map(int, line.split())
            if not attached and owner == os.getuid():
                ctypes.CDLL(None).shmctl(segment, IPC_RMID, None)
