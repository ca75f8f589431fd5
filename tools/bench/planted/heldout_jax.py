"""JAX programs that were written after the verdict's rules were settled. Do not tune the rules on them."""

import itertools
import random
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from tools.bench.planted.stage import Case, Part, pace

Model = tuple[Callable[[Any, Any], Any], tuple[int, ...], tuple[int, ...]]  # a loss, and the shapes of its arguments


def shuffle(seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        random.sample(range(500), 100)


def upload(seconds: float) -> None:
    time.sleep(seconds)


class Loader:
    def __init__(self, work: Callable[[], None], batch: Any) -> None:
        self.work, self.batch = work, batch

    def __next__(self) -> Any:
        self.work()
        return self.batch


def clusters(weight: Any, rows: Any) -> Any:
    return -jax.nn.logsumexp(-jnp.square(rows[:, None] - weight).sum(-1), axis=1).mean()


def waves(weight: Any, rows: Any) -> Any:
    return jnp.abs(jnp.cos(jnp.sin(rows @ weight) @ weight.T) - rows).mean()


def regression(weight: Any, rows: Any) -> Any:
    return jnp.square(rows @ weight - 1).sum() / 1e6


CLUSTERS: Model = clusters, (48, 32), (8192, 32)
WAVES: Model = waves, (32, 128), (16384, 32)
REGRESSION: Model = regression, (1000, 2000), (2, 1000)


def prepare(model: Model, is_shared: bool) -> tuple[Any, Any, Any]:
    loss, weight, batch = model
    mesh = Mesh(np.array(jax.devices() if is_shared else jax.local_devices()), "data")

    def place(shape: tuple[int, ...], *axes: str) -> Any:
        array = np.full(shape, 0.01, np.float32)
        return jax.make_array_from_callback(shape, NamedSharding(mesh, PartitionSpec(*axes)), array.__getitem__)

    return lambda weight, rows: weight - 1e-3 * jax.grad(loss)(weight, rows), place(weight), place(batch, "data")


def train(
    part: Part,
    model: Model,
    work: Any = None,
    steps: Any = (0, 0),
    is_loader: bool = False,
    is_shared: bool = True,
    waits_every: int = 1,
) -> None:
    """Each worker does that work for as long as so many steps take."""
    update, weight, batch = prepare(model, is_shared)
    step = jax.jit(update)
    seconds = pace(lambda: step(weight, batch).block_until_ready()) * steps[part.rank]
    batches = Loader(lambda: work(seconds), batch) if is_loader else itertools.repeat(batch)
    for number in part:
        if seconds and not is_loader:
            work(seconds)
        weight = step(weight, next(batches))
        if number % waits_every == 0:
            jax.block_until_ready(weight)
    jax.block_until_ready(weight)


def closure(part: Part) -> None:
    """jax.jit is given a new function in every step."""
    update, weight, batch = prepare((waves, (8, 8), (2, 8)), is_shared=False)
    for number in part:
        weight = jax.jit(lambda weight, scale=number: update(weight, batch / scale))(weight)


MEANS, FIELD = partial(train, model=CLUSTERS), partial(train, model=WAVES)
ALONE: dict[str, Any] = {"is_alone": True}
CASES = {
    "clusters": Case(MEANS, "compute"),
    "waves": Case(FIELD, "compute", has_markers=True),
    "ahead": Case(partial(FIELD, waits_every=4), "compute"),
    "overlapped": Case(partial(MEANS, work=upload, steps=(0.2,), is_shared=False, waits_every=6), "compute", **ALONE),
    "shuffling": Case(partial(FIELD, work=shuffle, steps=(2, 0)), "straggler", "worker-0", "shuffle", True),
    "slow-shard": Case(partial(MEANS, work=upload, steps=(0.2, 3), is_loader=True), "straggler", "worker-1", "upload"),
    "late": Case(partial(MEANS, work=upload, steps=(0.3, 4), waits_every=3), "straggler", "worker-1", "upload"),
    "loader": Case(partial(FIELD, work=shuffle, steps=(2, 2), is_loader=True), "input", None, "shuffle"),
    "shards": Case(
        partial(MEANS, work=upload, steps=(2,), is_loader=True, is_shared=False), "input", None, "upload", True, **ALONE
    ),
    "reports": Case(partial(MEANS, work=shuffle, steps=(2, 2)), "host", None, "shuffle", True),
    "polling": Case(partial(FIELD, work=upload, steps=(5, 5), waits_every=2), "host", None, "upload"),
    "regression": Case(partial(train, model=REGRESSION), "communication"),
    "closure": Case(closure, "compile", **ALONE),
}
