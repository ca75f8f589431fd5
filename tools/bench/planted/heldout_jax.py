"""JAX programs that were written after the verdict's rules were settled. Do not tune the rules on them."""

import itertools
import re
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


def clean(seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        re.sub(r"\s+", " ", "some   untidy \t text " * 20)


def read_shard(seconds: float) -> None:
    time.sleep(seconds)


class Loader:
    def __init__(self, work: Callable[[], None], batch: Any) -> None:
        self.work, self.batch = work, batch

    def __next__(self) -> Any:
        self.work()
        return self.batch


def attention(weight: Any, words: Any) -> Any:
    scores = jax.nn.softmax(jnp.einsum("bqd,bkd->bqk", words @ weight, words))
    return jnp.mean((scores @ words) ** 2)


def scanned(weight: Any, rows: Any) -> Any:
    return jax.lax.scan(lambda state, _: (jax.nn.gelu(state @ weight), None), rows, length=8)[0].mean()


def wide(weight: Any, rows: Any) -> Any:
    return jnp.tanh(rows @ weight).sum()


ATTENTION: Model = attention, (64, 64), (32, 384, 64)
SCANNED: Model = scanned, (96, 96), (8192, 96)
WIDE: Model = wide, (1536, 1536), (2, 1536)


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


def scheduled(part: Part) -> None:
    """The learning rate is a static argument, and new in every step."""
    update, weight, batch = prepare((attention, (8, 8), (2, 8, 8)), is_shared=False)
    step = jax.jit(lambda weight, rows, rate: update(weight, rows * rate), static_argnums=2)
    for number in part:
        weight = step(weight, batch, 1 / number)


CASES = {
    "attention": Case(partial(train, model=ATTENTION), "compute"),
    "scanned": Case(partial(train, model=SCANNED), "compute", has_markers=True),
    "ahead": Case(partial(train, model=SCANNED, waits_every=5), "compute"),
    "overlapped": Case(
        partial(train, model=ATTENTION, work=read_shard, steps=(0.3,), is_loader=True, is_shared=False, waits_every=8),
        *("compute", None, None, True, True),
    ),
    "cleaning": Case(partial(train, model=SCANNED, work=clean, steps=(1.5, 0)), "straggler", "worker-0", "clean"),
    "slow-shard": Case(
        partial(train, model=ATTENTION, work=read_shard, steps=(0.1, 2), is_loader=True),
        *("straggler", "worker-1", "read_shard", True),
    ),
    "late": Case(
        partial(train, model=ATTENTION, work=read_shard, steps=(0, 3), waits_every=4),
        *("straggler", "worker-1", "read_shard"),
    ),
    "loader": Case(partial(train, model=SCANNED, work=clean, steps=(2, 2), is_loader=True), "input", None, "clean"),
    "shards": Case(
        partial(train, model=ATTENTION, work=read_shard, steps=(3,), is_loader=True, is_shared=False, waits_every=4),
        *("input", None, "read_shard", True, True),
    ),
    "reports": Case(partial(train, model=ATTENTION, work=clean, steps=(1.5, 1.5)), "host", None, "clean", True),
    "polling": Case(
        partial(train, model=SCANNED, work=read_shard, steps=(1,), is_shared=False),
        *("host", None, "read_shard", False, True),
    ),
    "wide": Case(partial(train, model=WIDE), "communication"),
    "scheduled": Case(scheduled, "compile", is_alone=True),
}
