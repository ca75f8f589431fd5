"""What a verdict costs: time and memory beside XProf's overview, and the sampler's effect on a step."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tools.bench.verdict_captures import environment
from tools.bench.viewer import STEPS
from tools.paths import LOCAL, ROOT

OVERVIEW = """import sys
from xprof.convert.raw_to_tool_data import xspace_to_tool_data
assert xspace_to_tool_data(sys.argv[1:], "overview_page", {})[0]"""
REPEATS = 3

Row = tuple[str, str, str, str, str]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mib: float


def cost(*command: str | Path) -> Cost:
    with environment() as env:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=ROOT, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} exited with code {process.returncode}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def large_profile(python: Path) -> Path:
    """The viewer benchmark's, which either may be the first to make."""
    kept = LOCAL / "cache" / f"viewer-bench-{STEPS}.xplane.pb"
    if not kept.exists():
        with tempfile.TemporaryDirectory() as folder:
            cost(python, Path(__file__).with_name("viewer_capture.py"), folder, str(STEPS))
            shutil.move(next(Path(folder).rglob("*.xplane.pb")), kept)
    return kept


def compared(measure: str, theirs: Cost, ours: Cost, time_target: str, memory_target: str) -> Iterator[Row]:
    kinds = ("time", ".1f", "s", time_target), ("CPU time", ".1f", "s", ""), ("memory", ",.0f", "MiB", memory_target)
    for (kind, digits, unit, target), base, own in zip(kinds, theirs, ours, strict=True):
        yield f"{measure}: {kind}", f"{base:{digits}} {unit}", f"{own:{digits}} {unit}", f"{own / base:.2f} x", target


def reading(python: Path) -> Iterator[Row]:
    large = large_profile(python)

    def run(workers: int, *command: str | Path) -> Cost:
        with tempfile.TemporaryDirectory() as folder:  # a new one, since XProf keeps its results beside the profile
            for index in range(workers):
                (file := Path(folder, f"worker-{index}.xplane.pb")).symlink_to(large)
            return cost(*command, file if OVERVIEW in command else folder)

    verdict = sys.executable, "-m", "hooks", "report.verdict"
    turns = [(run(1, python, "-c", OVERVIEW), run(1, *verdict)) for _ in range(REPEATS)]
    theirs, ours = (Cost(*map(median, zip(*side, strict=True))) for side in zip(*turns, strict=True))
    size = f"{large.stat().st_size / 1e6:.0f} MB"
    yield from compared(f"{size}, against XProf's overview", theirs, ours, "at most 0.35 x", "at most 0.5 x")
    yield from compared("Ten such workers, against one", ours, run(10, *verdict), "at most 11 x", "at most 1.5 x")


def sampling(python: Path) -> Iterator[Row]:
    for framework, title in ("tensorflow", "TensorFlow"), ("jax", "JAX"):
        with environment() as env:
            command = [str(python), "-m", "tools.bench.planted.overhead", framework]
            result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=True)
        for name, (plain, sampled, ratio) in json.loads(result.stdout).items():
            measure = f"Step during a capture, against {title}'s own: {name}"
            yield measure, f"{plain:.2f} ms", f"{sampled:.2f} ms", f"{ratio:.3f} x", "at most 1.05 x"
