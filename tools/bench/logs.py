"""A program's output: how fast it passes the launcher, and when it says that a run took its steps."""

import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from tools.kube import Namespace, wait_for
from tools.paths import LOCAL, ROOT

MEGABYTES, REPEATS = 256, 3
BAR = "\r 50%|█████     | {0}/99999 [00:02<00:02, 20.05it/s, loss=0.5]"
OUTPUTS = {
    "a step on each line": "".join(f"step {n} loss 0.1234, lr 0.001, 12 ms a step\n" for n in range(20_000)).encode(),
    "a tqdm bar": "".join(BAR.format(n) for n in range(20_000)).encode(),
    "lines of one letter": b"x\n",
    "long lines of the words that it looks for": b"step loss epoch 1/2 " * 49 + b"\n",
    "random bytes": random.Random(0).randbytes(2**20),
    "no line break": b"x",
}


class Logs:
    """This reads the node's log files, since kubectl would take CPU from what is measured."""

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


def speed(sample: Path, reader: str) -> float:
    """MB a second, as the program sees it."""
    command = [sys.executable, "-m", "tools.bench.watched.relayed", reader, str(sample), str(MEGABYTES)]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    return MEGABYTES * 2**20 / 1e6 / float(done.stderr)


def main() -> None:
    print("| Output | Through the launcher | Through `cat` | Ratio |\n|---|---|---|---|")
    for title, text in OUTPUTS.items():
        with tempfile.NamedTemporaryFile() as file:
            sample = Path(file.name)
            sample.write_bytes((text * (2**20 // len(text) + 1))[: 2**20])
            turns = [(speed(sample, "launcher"), speed(sample, "cat")) for _ in range(REPEATS)]
        ours, cats = map(statistics.median, zip(*turns, strict=True))
        print(f"| {title} | {ours:,.0f} MB/s | {cats:,.0f} MB/s | {ours / cats:.2f} x |", flush=True)
