"""When a run took its steps. This reads the node's log files, since kubectl would take CPU from what is measured."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import pairwise

from tools.kube import Namespace, wait_for
from tools.paths import LOCAL


class Logs:
    def __init__(self, namespace: Namespace) -> None:
        self.pattern = f"{namespace.name}_*/tensorflow/*.log"
        self.texts: dict[str, str] = {}  # by pod, also for those that have gone
        self.pause = 0.0

    def times(self, pattern: str, since: float) -> list[float]:
        """The times that the pattern's one group finds."""
        for path in (LOCAL / "cluster/state/log/pods").glob(self.pattern):
            with suppress(FileNotFoundError):
                self.texts[str(path)] = path.read_text()
        stamps = (stamp for text in self.texts.values() for stamp in re.findall(pattern, text, re.DOTALL))
        return sorted(at for stamp in stamps if (at := datetime.fromisoformat(stamp).timestamp()) > since)

    def wait_for(self, words: str, since: float, count: int = 1) -> float:
        """Seconds from `since` until that many lines have started with the words."""

        def found() -> list[float]:
            return self.times(rf"(?:^|\n)(\S+) std\w+ F {re.escape(words)}", since)[count - 1 :]

        return wait_for(repr(words), found)[0] - since

    def first_step(self, since: float) -> float:
        """Seconds from `since` to the first step of the next start."""
        first = r"starting at step.*?\n(\S+) stdout F step \d+ loss"
        return wait_for("a first step", lambda: self.times(first, since))[0] - since

    @contextmanager
    def restart(self) -> Iterator[None]:
        """Wait for the restart that the block causes, and set `pause` to the longest gap between two steps."""
        start = time.time()
        yield
        self.first_step(start)
        steps = self.times(r"\n(\S+) stdout F step \d+ loss", 0)
        self.pause = max(later - earlier for earlier, later in pairwise(steps) if later > start)

    def steps_repeated(self, workers: int) -> int:
        """By the last start on that many workers, in the log of a pod that was kept."""
        pattern = rf"step (\d+) loss(?:(?!loss).)*starting at step (\d+) on {workers} workers"
        last, first = [found for text in self.texts.values() for found in re.findall(pattern, text, re.DOTALL)][-1]
        return int(last) + 1 - int(first)
