"""The JAX programs on which the verdict's rules were settled."""

import multiprocessing
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tools.bench.planted.stage import Case, Part, spin


def augment(seconds: float) -> None:
    end = spin(seconds)
    while time.thread_time() < end:
        sum(range(200))


def fetch(seconds: float) -> None:
    time.sleep(seconds)


def dense(is_shared: bool = True, ballast: int = 1) -> tuple[Any, Any]:
    def loss(weights: Any, batch: Any) -> Any:
        for layer in weights:
            batch = jnp.tanh(batch @ layer)
        return jnp.mean(batch**2)

    def train(weights: Any, batch: Any) -> Any:
        value, found = jax.value_and_grad(loss)(weights, batch)
        extra = jnp.arange(ballast) * value
        if is_shared:
            found, extra = jax.lax.pmean((found, extra), "workers")
        return [layer - 0.01 * gradient for layer, gradient in zip(weights, found, strict=True)], extra.max()

    weights = [np.full([1, 128, 128], 0.01, np.float32) for _ in range(3)]
    return jax.pmap(train, "workers") if is_shared else jax.jit(train), weights


def loop(
    part: Part, work: Any = None, seconds: Any = (0, 0), rows: int = 2048, waits: bool = True, **model: Any
) -> None:
    (train, weights), batch = dense(**model), np.ones([1, rows, 128], np.float32)
    for _ in part:
        if seconds[part.rank]:
            work(seconds[part.rank])
        weights, loss = train(weights, batch)
        if waits:
            loss.block_until_ready()
    jax.block_until_ready(weights)


def batches(work: Any, seconds: float) -> Iterator[Any]:
    while True:
        work(seconds)
        yield np.ones([1, 2048, 128], np.float32)


def piped(part: Part, work: Any, seconds: float) -> None:
    train, weights = dense()
    for _, batch in zip(part, batches(work, seconds), strict=False):
        weights, _loss = train(weights, batch)
    jax.block_until_ready(weights)


def prefetched(part: Part, seconds: float) -> None:
    ready: queue.Queue[Any] = queue.Queue(2)

    def produce() -> None:
        for batch in batches(fetch, seconds):
            ready.put(batch)

    threading.Thread(target=produce, daemon=True).start()
    train, weights = dense(is_shared=False)
    for _ in part:
        weights, loss = train(weights, ready.get())
        float(loss)


def from_a_process(part: Part, seconds: float) -> None:
    """Each worker's loader is as slow as the other's, and worker 1's is behind."""
    ours, theirs = multiprocessing.Pipe()
    program = f"""import time, multiprocessing.connection as connection
pipe = connection.Connection({theirs.fileno()})
for _ in range({0 if part.rank else 50}): pipe.send(0)
while True: time.sleep({seconds}), pipe.send(0)"""

    def received() -> Iterator[Any]:
        while True:
            yield np.full([1, 2048, 128], ours.recv(), np.float32)

    train, weights = dense()
    with subprocess.Popen([sys.executable, "-c", program], pass_fds=[theirs.fileno()]) as loader:
        for _, batch in zip(part, received(), strict=False):
            weights, loss = train(weights, batch)
            loss.block_until_ready()
        loader.kill()


def yielding(part: Part) -> None:
    def losses(train: Any, weights: Any) -> Iterator[float]:
        for _ in part:
            augment(0.05)
            weights, loss = train(weights, np.ones([1, 2048, 128], np.float32))
            yield float(loss)

    sum(losses(*dense(is_shared=False)))


def recompiled(part: Part) -> None:
    train, weights = dense(is_shared=False)
    for step in part:
        weights, _ = train(weights, np.ones([1, 64 + step, 128], np.float32))


CASES = {
    "healthy": Case(loop, "compute"),
    "healthy-marked": Case(loop, "compute", has_markers=True),
    "healthy-async": Case(partial(loop, waits=False, is_shared=False), "compute", is_alone=True),
    "healthy-prefetched": Case(partial(prefetched, seconds=0.001), "compute", is_alone=True),
    "straggler-busy": Case(partial(loop, work=augment, seconds=(0, 0.05)), "straggler", "worker-1", "augment", True),
    "straggler-async": Case(
        partial(loop, work=fetch, seconds=(0.25, 0), waits=False), "straggler", "worker-0", "fetch"
    ),
    "input-generator": Case(partial(piped, work=fetch, seconds=0.25), "input", None, "fetch"),
    "input-queue": Case(partial(prefetched, seconds=0.2), "input", None, "fetch", True, is_alone=True),
    "input-process": Case(partial(from_a_process, seconds=0.4), "input", None, "received"),
    "host-generator": Case(yielding, "host", None, "augment", is_alone=True),
    "host": Case(partial(loop, work=augment, seconds=(0.05, 0.05)), "host", None, "augment"),
    "host-async": Case(partial(loop, work=fetch, seconds=(0.2, 0.2), waits=False), "host", None, "fetch"),
    "communication": Case(partial(loop, rows=64, ballast=2_000_000), "communication", has_markers=True),
    "compile": Case(recompiled, "compile", is_alone=True),
}
