"""Which of a program's processes compute."""

from __future__ import annotations

import time

from hooks.task.processes.family import Process

LEAST_CPU = 0.1  # of a core. An idle TensorFlow server takes a tenth of that
SAMPLE_SECONDS = 1


class CpuUse:
    def __init__(self, processes: list[Process]) -> None:
        self.looked_at, self.seconds = time.monotonic(), {process.pid: process.cpu_seconds for process in processes}

    def busy(self, processes: list[Process], share: float = LEAST_CPU) -> set[int]:
        """Those that have used that share of a core since the last answer. None has until SAMPLE_SECONDS are over."""
        if (span := time.monotonic() - self.looked_at) < SAMPLE_SECONDS:
            return set()
        before, self.seconds = self.seconds, {process.pid: process.cpu_seconds for process in processes}
        self.looked_at += span
        return {pid for pid, seconds in self.seconds.items() if seconds - before.get(pid, 0) > share * span}
