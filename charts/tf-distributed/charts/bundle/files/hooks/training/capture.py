"""Profile every worker in the same time window, into one session."""

from __future__ import annotations

import argparse
import contextlib
import fcntl
import re
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO, cast

from hooks import xplane
from hooks.errors import HookError
from hooks.files import write_json
from hooks.training.probe import probe

ADVICE = (
    "A worker that ran no operation in the window may be hung, or need a longer capture.durationMs. "
    "Otherwise it may have restarted, be busy with another capture, or be unable to write there."
)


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


def faults(targets: list[str], session: str, open_file: Callable[[str], BinaryIO | None]) -> list[str]:
    """What the viewer would hold against each worker's profile."""
    found = []
    for target in targets:
        if file := open_file(f"{session}/{target.replace(':', '_')}.xplane.pb"):
            with file:
                fault = xplane.fault_in(file)
        else:
            fault = "missing"
        found += [f"{target} (its file is {fault})"] if fault else []
    return found


def capture(targets: list[str], logdir: str, duration_ms: int) -> str:
    """Return the session's folder. The workers write the files; TensorFlow reports success if any one does."""
    import tensorflow as tf

    def names(folder: str) -> set[str]:
        return {name.rstrip("/") for name in tf.io.gfile.listdir(folder)} if tf.io.gfile.exists(folder) else set()

    def open_file(path: str) -> BinaryIO | None:
        return cast(BinaryIO, tf.io.gfile.GFile(path, "rb")) if tf.io.gfile.exists(path) else None

    sessions = f"{logdir.rstrip('/')}/plugins/profile"
    try:
        before = names(sessions)
        # The delay lets the request reach every worker before the window opens.
        options = tf.profiler.experimental.ProfilerOptions(delay_ms=1000)
        addresses = ",".join(f"grpc://{target}" for target in targets)
        tf.profiler.experimental.client.trace(addresses, logdir, duration_ms, options=options)
        new = names(sessions) - before
        session = f"{sessions}/{max(new)}" if new else sessions
        unusable = faults(targets, session, open_file)
    except (tf.errors.OpError, RuntimeError) as error:
        raise HookError(f"no profile from {', '.join(targets)} in {logdir}: {error}. {ADVICE}") from None
    if unusable:
        raise HookError(f"no profile from {', '.join(unusable)} in {session}. {ADVICE}")
    return session


@contextlib.contextmanager
def taking_turns(folder: Path | None) -> Iterator[None]:
    """Two captures at once both fail, and a CronJob's concurrencyPolicy does not cover those started by hand."""
    with contextlib.ExitStack() as stack:
        if folder:
            with contextlib.suppress(OSError):  # not every file system has locks
                folder.mkdir(parents=True, exist_ok=True)
                fcntl.flock(stack.enter_context((folder / ".lock").open("a")), fcntl.LOCK_EX)
        yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logdir", required=True, help="a folder that both the workers and this program can reach")
    parser.add_argument("--duration-ms", type=int, default=2000)
    parser.add_argument("--wait-seconds", type=float, default=120, help="how long workers may take to answer")
    parser.add_argument("targets", nargs="+", help="HOST:PORT, or COUNT*HOST:PORT with {} for the index")
    parser.add_argument("--records", type=Path, help="a folder in which to note the session, for the run's summary")
    parser.add_argument("--job", default="", help="this Job's name, which tells whether a schedule started it")
    options = parser.parse_args()
    targets = expand(options.targets)
    with taking_turns(options.records):
        if not wait_for(targets, options.wait_seconds, may_skip=is_scheduled(options.job)):
            print("Nothing to capture: no task has a pod. The run has ended, or has yet to start.")
            return
        session = capture(targets, options.logdir, options.duration_ms)
    if options.records:
        write_json(options.records / f"{session.rpartition('/')[2]}.json", {"session": session})
    print(f"Captured {len(targets)} workers into {session}")
