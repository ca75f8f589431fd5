"""Profile every worker in the same time window, into one session, and say what makes the step slow.

CAPTURE_LABEL names the session, and CAPTURE_DURATION_MS wins over --duration-ms: `kubectl set env` can set those.
"""

from __future__ import annotations

import argparse
import contextlib
import fcntl
import functools
import os
import re
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hooks.capture import bounded_verdict, logdirs, profiler, startup
from hooks.common import libraries
from hooks.common.errors import HookError
from hooks.common.grpc_probe import probe
from hooks.report import xplane
from hooks.report.basis import NOTE

ADVICE = (
    "A worker that ran no operation in the window may be hung, or need a longer capture.durationMs. "
    "Otherwise it may have restarted, be busy with another capture, or be unable to write there."
)
LONGEST_MS = 600_000  # the Job's deadline has room for this, whatever capture.durationMs is
LONGEST_LABEL = 1000


def expand(groups: Iterable[str]) -> list[str]:
    """`2*worker-{}:2222` is worker-0:2222 and worker-1:2222."""
    targets = []
    for group in groups:
        count, _, pattern = group.rpartition("*")
        targets += [pattern.format(index) for index in range(int(count or 1))]
    return targets


def is_scheduled(job: str) -> bool:
    """A CronJob ends the names of its Jobs with the minute for which they were due."""
    match = re.search(r"-capture-(\d+)$", job)
    return bool(match and abs(int(match[1]) * 60 - time.time()) < 86400)


def state_of(target: str) -> str:
    host, _, port = target.rpartition(":")
    return probe(host, int(port), timeout=5)


def wait_for(targets: list[str], seconds: float, may_skip: bool) -> bool:
    """Return False if it may be skipped and no task has a pod. A task has a name in DNS only while it has one."""
    deadline = time.monotonic() + seconds
    with ThreadPoolExecutor(32) as pool:
        while set(states := list(pool.map(state_of, targets))) != {"answers"}:
            if may_skip and set(states) == {"nameless"}:
                return False
            if time.monotonic() > deadline:
                down = ", ".join(target for target, state in zip(targets, states) if state != "answers")
                raise HookError(f"no answer from {down} in {seconds:g} s. Is the run still training?")
            time.sleep(1)
    return True


def file_of(target: str) -> str:
    return f"{target.replace(':', '_')}.xplane.pb"


def inspect(targets: list[str], session: str, logdir: logdirs.Logdir) -> tuple[dict[str, int], dict[str, str]]:
    """The size of each file that is there, and by target, what the viewer would hold against its file."""
    sizes, faults = {}, {}
    for target in targets:
        try:
            with logdir.open(f"{session}/{file_of(target)}") as file:
                file.seek(0, os.SEEK_END)
                sizes[file_of(target)], fault = file.tell(), xplane.fault_in(file)
                fault = fault or ("empty" if xplane.has_only_samples(file) else None)
        except FileNotFoundError:
            fault = "missing"
        except OSError as error:
            fault = f"not readable by the capture's pod: {error}"
        if fault:
            faults[target] = f"its file is {fault}"
    return sizes, faults


def new_session(logdir: str, records: Path | None) -> str:
    """Named as TensorFlow names them, by the second, in which a short capture may have come and gone."""
    while True:
        name = time.strftime("%Y_%m_%d_%H_%M_%S")
        session = f"{logdir.rstrip('/')}/plugins/profile/{name}"
        if not (os.access(session, os.F_OK) or (records and (records / f"{name}.json").exists())):
            return session
        time.sleep(0.1)


@contextlib.contextmanager
def one_at_a_time(folder: Path | None) -> Iterator[None]:
    """Two captures at once both fail, and a CronJob's concurrencyPolicy does not cover those started by hand."""
    with contextlib.ExitStack() as stack:
        if folder:
            with contextlib.suppress(OSError):  # not every file system has locks
                folder.mkdir(parents=True, exist_ok=True)
                fcntl.flock(stack.enter_context((folder / ".lock").open("a")), fcntl.LOCK_EX)
        yield


def label_and_length(default_ms: int) -> tuple[str, int]:
    label, length = os.environ.get("CAPTURE_LABEL", ""), os.environ.get("CAPTURE_DURATION_MS", "")
    if len(label) > LONGEST_LABEL:
        raise HookError(f"CAPTURE_LABEL has {len(label)} characters. Use at most {LONGEST_LABEL}.")
    if length and not (re.fullmatch(r"[0-9]{1,9}", length) and 0 < int(length) <= LONGEST_MS):
        raise HookError(
            f"CAPTURE_DURATION_MS is {length[:40]!r}. Give a whole number of milliseconds from 1 to {LONGEST_MS}, "
            "such as 5000. For a longer capture, set capture.durationMs."
        )
    return label.encode(errors="replace").decode(), int(length or default_ms)


def ensure_libraries(on_runs_image: bool) -> None:
    try:
        libraries.ensure("capture")
    except HookError as error:
        if not on_runs_image:
            raise
        raise HookError(
            "the run's image lacks grpcio or protobuf, which come with TensorFlow. Add them to `image`, or set "
            f"PIP_INDEX_URL in `env` to an index that this pod can reach. pip said:{str(error).partition('said:')[2]}"
        ) from None


def keep(note: dict[str, Any], files: dict[str, Any], logdir: logdirs.Logdir, records: Path | None) -> None:
    """Write the label and the verdict beside the profiles, and for the run's summary."""
    notes = [(logdir, f"{note['session']}/{NOTE}", {**note, "format": 1, **files})]
    if records:
        notes.append((logdirs.Volume(), f"{records}/{note['session'].rpartition('/')[2]}.json", note))
    for place, path, value in notes:
        try:
            place.write_json(path, value)
        except OSError as error:  # the profiles are there all the same
            print(f"Cannot write {path}: {error}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logdir", required=True, help="a folder that both the workers and this program can reach")
    parser.add_argument("--duration-ms", type=int, default=2000)
    parser.add_argument("--wait-seconds", type=float, default=120, help="how long workers may take to answer")
    parser.add_argument("--leader", help="HOST:PORT of the run's leader, which says when the run makes steps")
    parser.add_argument("--generation", default="", help="the run's")
    parser.add_argument("targets", nargs="+", help="HOST:PORT, or COUNT*HOST:PORT with {} for the index")
    parser.add_argument("--records", type=Path, help="a folder in which to note the session, for the run's summary")
    parser.add_argument("--job", default="", help="this Job's name, which tells whether a schedule started it")
    parser.add_argument("--hooks-image", action="store_true", help="this is not the run's image, and has no TensorFlow")
    parser.add_argument("--refuse", metavar="REASON", help="fail at once: the run's framework cannot be captured")
    options = parser.parse_args()
    if options.refuse:
        raise HookError(options.refuse)
    if options.duration_ms < 1:
        raise HookError(f"--duration-ms is {options.duration_ms}. Give 1 or more.")
    label, duration_ms = label_and_length(options.duration_ms)
    targets = expand(options.targets)
    with one_at_a_time(options.records):
        answer = functools.partial(wait_for, targets, options.wait_seconds, may_skip=is_scheduled(options.job))
        if (has_tasks := answer()) and options.leader:
            startup.wait_for_steps(options.leader, options.generation, options.wait_seconds)
            has_tasks = answer()  # the run may have restarted or ended meanwhile
        if not has_tasks:
            print("Nothing to capture: no task has a pod. The run has ended, or has yet to start.")
            return
        ensure_libraries(on_runs_image=not options.hooks_image)
        session = new_session(options.logdir, options.records)
        refusals = profiler.record(targets, session, duration_ms)
        logdir = logdirs.reach(session, has_tensorflow=not options.hooks_image)
        sizes, faults = inspect(targets, session, logdir)
        note: dict[str, Any] = {"session": session, "label": label}
        files = {"files": sizes, "expected": list(map(file_of, targets))}
        if sizes:
            keep(note, files, logdir, None if faults else options.records)
    if faults:
        named = ", ".join(f"{target} ({refusals.get(target, fault)})" for target, fault in faults.items())
        raise HookError(f"no profile from {named} in {session}. {ADVICE}")
    print(f"Captured {len(targets)} workers into {session}", flush=True)
    verdict, text = bounded_verdict.verdict_on(session, sizes, logdir)
    if verdict:
        keep({**note, "verdict": verdict}, files, logdir, options.records)
    print(text)
