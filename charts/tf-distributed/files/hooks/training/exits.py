"""Words for how a process ended."""

from __future__ import annotations

import contextlib
import re
import signal
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")


def cgroup_number(pattern: str, *names: str) -> int:
    """A figure of this container, from the file that cgroup v2 or v1 has it in, or 0."""
    for name in names:
        with contextlib.suppress(OSError):
            if match := re.search(pattern, (CGROUP / name).read_text(), re.MULTILINE):
                return int(match[1])
    return 0


def kills_for_memory() -> int:
    return cgroup_number(r"^oom_kill (\d+)", "memory.events", "memory/memory.oom_control")


def out_of_memory() -> str:
    limit = cgroup_number(r"^(\d+)$", "memory.max", "memory/memory.limit_in_bytes")
    if 0 < limit < 2**60:  # v1 writes "no limit" as a huge number
        return f"having run out of memory at resources.limits.memory ({limit // 2**20}Mi)"
    return "having run out of its node's memory, of which resources.requests.memory reserves too little"


def describe(code: int) -> str:
    """A shell and Kubernetes both report a signal as 128 more than its number."""
    names = {128 + number: number.name for number in signal.Signals}
    return f"exited with code {code}" + (f" ({names[code]})" if code in names else "")
