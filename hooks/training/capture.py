"""Profile every worker in the same time window, into one session."""

from __future__ import annotations

import argparse
import contextlib
import fcntl
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hooks.errors import HookError
from hooks.files import write_json
from hooks.training.probe import probe


def expand(groups: Iterable[str]) -> list[str]:
    """`2*worker-{}:2222` is worker-0:2222 and worker-1:2222."""
    targets = []
    for group in groups:
        count, _, pattern = group.rpartition("*")
        targets += [pattern.format(index) for index in range(int(count or 1))]
    return targets


def answers(target: str) -> bool:
    host, _, port = target.rpartition(":")
    return probe(host, int(port), timeout=5) == "answers"


def wait_for(targets: list[str], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    with ThreadPoolExecutor(32) as pool:
        while down := [target for target, up in zip(targets, pool.map(answers, targets)) if not up]:
            if time.monotonic() > deadline:
                raise HookError(f"no answer from {', '.join(down)} in {seconds:g} s. Is the run still training?")
            time.sleep(1)


def without_a_file(targets: list[str], sizes: dict[str, int]) -> list[str]:
    return [target for target in targets if not sizes.get(f"{target.replace(':', '_')}.xplane.pb")]


def capture(targets: list[str], logdir: str, duration_ms: int) -> str:
    """Return the session's folder. The workers write the files; TensorFlow reports success if any one does."""
    import tensorflow as tf

    def names(folder: str) -> set[str]:
        return {name.rstrip("/") for name in tf.io.gfile.listdir(folder)} if tf.io.gfile.exists(folder) else set()

    sessions = f"{logdir.rstrip('/')}/plugins/profile"
    before = names(sessions)
    # The delay lets the request reach every worker before the window opens.
    options = tf.profiler.experimental.ProfilerOptions(delay_ms=1000)
    try:
        tf.profiler.experimental.client.trace(
            ",".join(f"grpc://{target}" for target in targets), logdir, duration_ms, options=options
        )
    except tf.errors.OpError as error:
        raise HookError(f"no profile came from {', '.join(targets)}: {error.message}") from None
    new = names(sessions) - before
    session = f"{sessions}/{max(new)}" if new else sessions
    sizes = {name: tf.io.gfile.stat(f"{session}/{name}").length for name in names(session)} if new else {}
    if missing := without_a_file(targets, sizes):
        raise HookError(
            f"no profile from {', '.join(missing)} in {session}. "
            "The worker may have restarted, be busy with another capture, or be unable to write there."
        )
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
        wait_for(targets, options.wait_seconds)
        session = capture(targets, options.logdir, options.duration_ms)
    if options.records:
        write_json(options.records / f"{session.rpartition('/')[2]}.json", {"session": session})
    print(f"Captured {len(targets)} workers into {session}")
