"""The TensorFlow programs on which the verdict's rules were settled."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tools.bench.planted.stage import Case, Part, spin

strategy = tf.distribute.MultiWorkerMirroredStrategy()


def augment(seconds: float) -> None:
    end = spin(seconds)
    while time.thread_time() < end:
        sum(range(200))


def fetch(seconds: float) -> None:
    time.sleep(seconds)


def dense(width: int = 128, is_shared: bool = True, ballast: int = 1) -> Any:
    weights = [tf.Variable(tf.random.normal([width, width], stddev=0.05)) for _ in range(3)]

    def gradients(batch: tf.Tensor) -> Any:
        with tf.GradientTape() as tape:
            for layer in weights:
                batch = tf.tanh(batch @ layer)
            loss = tf.reduce_mean(batch**2)
        found = tape.gradient(loss, weights)
        extra = tf.fill([ballast], loss)
        return tf.distribute.get_replica_context().all_reduce("MEAN", [*found, extra]) if is_shared else found

    @tf.function
    def train(batch: tf.Tensor) -> tf.Tensor:
        found = strategy.run(gradients, (batch,)) if is_shared else gradients(batch)
        for layer, gradient in zip(weights, found, strict=False):
            layer.assign_sub(0.01 * gradient)
        return found[-1]

    return train


def loop(part: Part, work: Any = None, seconds: Any = (0, 0), rows: Any = (2048, 2048), **model: Any) -> None:
    train, batch = dense(**model), tf.random.normal([rows[part.rank], 128])
    for _ in part:
        if seconds[part.rank]:
            work(seconds[part.rank])
        train(batch)


def piped(part: Part, work: Any, seconds: Any, is_generator: bool = True, **model: Any) -> None:
    batch = np.ones([2048, 128], np.float32)

    def batches() -> Iterator[Any]:
        while True:
            work(seconds[part.rank])
            yield batch

    def prepare(_: Any) -> Any:
        work(seconds[part.rank])
        return batch

    if is_generator:
        data = tf.data.Dataset.from_generator(batches, output_signature=tf.TensorSpec(batch.shape))
    else:
        data = tf.data.Dataset.range(10**9).map(lambda index: tf.py_function(prepare, [index], tf.float32))
    train, source = dense(**model), iter(data.prefetch(2))
    for _ in part:
        train(next(source))


def yielding(part: Part) -> None:
    def results(train: Any) -> Iterator[Any]:
        for _ in part:
            augment(0.05)
            yield train(tf.ones([2048, 128]))

    for _ in results(dense(is_shared=False)):
        pass


def retraced(part: Part) -> None:
    train = dense(is_shared=False)
    for step in part:
        train(tf.ones([64 + step, 128]))


def eager(part: Part) -> None:
    train, batch = dense(512, is_shared=False).python_function, tf.ones([256, 512])
    for _ in part:
        train(batch)


def fitted(part: Part, seconds: float = 0) -> None:
    keras = tf.keras

    def ends(*_: Any, **_logs: Any) -> None:
        model.stop_training = not part.goes_on()
        fetch(seconds)

    model = keras.Sequential([keras.layers.Dense(512, "relu"), keras.layers.Dense(512, "relu"), keras.layers.Dense(1)])
    model.compile("adam", "mse")
    data = tf.data.Dataset.from_tensors((tf.ones([1024, 128]), tf.ones([1024, 1]))).repeat()
    callback = keras.callbacks.LambdaCallback(on_train_batch_end=ends)
    model.fit(data, steps_per_epoch=10**6, verbose=0, callbacks=[callback])


def hung(part: Part) -> None:
    for _ in part:
        fetch(0.01)


ALONE: dict[str, Any] = {"is_alone": True}
CASES = {
    "healthy": Case(loop, "compute"),
    "healthy-marked": Case(loop, "compute", has_markers=True),
    "healthy-piped": Case(partial(piped, work=fetch, seconds=(0.002, 0.002)), "compute"),
    "healthy-eager": Case(eager, "compute", **ALONE),
    "healthy-keras": Case(fitted, "compute", **ALONE),
    "straggler-busy": Case(partial(loop, work=augment, seconds=(0, 0.05)), "straggler", "worker-1", "augment"),
    "straggler-sleep": Case(partial(loop, work=fetch, seconds=(0.06, 0)), "straggler", "worker-0", "fetch", True),
    "straggler-paused": Case(
        partial(loop, work=fetch, seconds=(0.02, 0.06), rows=(128, 128)), "straggler", "worker-1", "fetch", True
    ),
    "straggler-compute": Case(partial(loop, rows=(1024, 12288)), "straggler", "worker-1"),
    "straggler-input": Case(partial(piped, work=fetch, seconds=(0, 0.15)), "straggler", "worker-1", "fetch"),
    "input-generator": Case(partial(piped, work=fetch, seconds=(0.15, 0.15)), "input", None, "fetch", True),
    "input-function": Case(
        partial(piped, work=augment, seconds=(0.06,), is_generator=False, is_shared=False),
        *("input", None, "augment"),
        **ALONE,
    ),
    "host-busy": Case(partial(loop, work=augment, seconds=(0.05, 0.05)), "host", None, "augment"),
    "host-short": Case(
        partial(loop, work=augment, seconds=(0.003,), rows=(64,), is_shared=False), "host", None, "augment", **ALONE
    ),
    "host-generator": Case(yielding, "host", None, "augment", **ALONE),
    "host-keras": Case(partial(fitted, seconds=0.08), "host", None, "fetch", **ALONE),
    "communication": Case(partial(loop, rows=(64, 64), ballast=2_000_000), "communication"),
    "compile": Case(retraced, "compile", **ALONE),
    "no-operations": Case(hung, "unknown", **ALONE),
}
