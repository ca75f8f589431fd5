"""TensorFlow programs that were written after the verdict's rules were settled. Do not tune the rules on them."""

import csv
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tools.bench.planted.stage import Case, Part, pace

strategy, keras = tf.distribute.MultiWorkerMirroredStrategy(), tf.keras
Model = tuple[Callable[[Any], Any], Any]  # a step, and a batch for it


def parse(seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        [float(cell) for row in csv.reader(["0.5,1e3,7"] * 30) for cell in row]


def copy(seconds: float) -> None:
    for _ in range(4):
        time.sleep(seconds / 4)


def trainer(weights: list[Any], loss: Callable[[Any], Any], is_shared: bool, **options: Any) -> Any:
    def gradients(batch: Any) -> Any:
        with tf.GradientTape() as tape:
            value = loss(batch)
        found = [tf.convert_to_tensor(gradient) for gradient in tape.gradient(value, weights)]
        return tf.distribute.get_replica_context().all_reduce("SUM", found) if is_shared else found

    def update(batch: Any) -> None:
        found = strategy.run(gradients, (batch,)) if is_shared else gradients(batch)
        for weight, gradient in zip(weights, found, strict=True):
            weight.assign_sub(1e-4 * gradient)

    return tf.function(update, **options)


def experts(is_shared: bool = True, rows: int = 6, **options: Any) -> Model:
    gate, weights = tf.Variable(tf.random.normal([64, 6])), tf.Variable(tf.random.normal([6, 64, 64], stddev=0.1))

    def loss(batch: Any) -> Any:
        answers = tf.nn.elu(tf.einsum("bd,edh->beh", batch, weights))
        return tf.reduce_mean(tf.square(answers * tf.nn.softmax(batch @ gate)[..., None]))

    return trainer([gate, weights], loss, is_shared, **options), tf.random.normal([rows * 1024, 64])


def coder(is_shared: bool = True, **options: Any) -> Model:
    kernel = tf.Variable(tf.random.normal([4, 4, 8, 24], stddev=0.05))

    def loss(batch: Any) -> Any:
        code = tf.nn.softplus(tf.nn.conv2d(batch, kernel, 2, "SAME"))
        return tf.nn.l2_loss(tf.nn.conv2d_transpose(code, kernel, batch.shape, 2) - batch) / 1e6

    return trainer([kernel], loss, is_shared, **options), tf.random.normal([32, 64, 64, 8])


def linear() -> Model:
    weight = tf.Variable(tf.zeros([1500, 1500]))
    return trainer([weight], lambda row: tf.nn.l2_loss(row @ weight), True), tf.ones([1, 1500])


def train(
    part: Part, model: Callable[[], Model], work: Any = None, steps: Any = (0, 0), every: int = 1, via: str = ""
) -> None:
    """Each worker does that work for as long as so many steps take."""
    step, batch = model()
    seconds = pace(lambda: step(batch)) * steps[part.rank]

    def records() -> Iterator[Any]:
        while True:
            work(seconds)
            yield 0

    def decode(index: Any) -> Any:
        work(seconds)
        return index

    source = None
    if via == "generator":
        source = tf.data.Dataset.from_generator(records, output_signature=tf.TensorSpec([], tf.int32))
    elif via:
        source = tf.data.Dataset.range(10**9).map(lambda index: tf.py_function(decode, [index], tf.int64), 1)
    batches = iter(source.map(lambda _: batch).prefetch(2)) if source is not None else None
    for number in part:
        if batches is None and seconds and number % every == 0:
            work(seconds)
        step(batch if batches is None else next(batches))


def unbalanced(part: Part) -> None:
    train(part, partial(experts, rows=(12, 2)[part.rank]))


def strings(part: Part) -> None:
    """The pipeline is slow with no Python in it."""
    step, batch = experts(is_shared=False, rows=1)
    texts = tf.data.Dataset.from_tensors(tf.fill([60_000], "1 2 3")).repeat()
    data = texts.map(lambda text: batch * tf.reduce_min(tf.strings.to_number(tf.strings.split(text).values)))
    for _, rows in zip(part, data, strict=False):
        step(rows)


def shrinking(part: Part) -> None:
    step, batch = experts(is_shared=False, rows=1)
    for number in part:
        step(batch[number:])


def fit(part: Part, seconds: float = 0) -> None:
    class Files(keras.utils.PyDataset):  # type: ignore[name-defined, misc]
        def __len__(self) -> int:
            return 10**5

        def __getitem__(self, index: int) -> Any:
            copy(seconds)
            return np.ones([48, 256, 16], np.float32), np.zeros(48)

    def ends(*_: Any, **_logs: Any) -> None:
        model.stop_training = not part.goes_on()

    layers = keras.layers
    model = keras.Sequential(
        [layers.Conv1D(64, 7), layers.BatchNormalization(), layers.GlobalMaxPool1D(), layers.Dense(1)]
    )
    model.compile("adamw", "log_cosh")
    model.fit(Files(), verbose=0, callbacks=[keras.callbacks.LambdaCallback(on_train_batch_end=ends)])


def stuck(part: Part) -> None:
    while not (part.folder / "stop").exists():
        part.goes_on()
        copy(0.02)


ALONE: dict[str, Any] = {"is_alone": True}
EXPERTS, CODER = partial(train, model=experts), partial(train, model=coder)
CASES = {
    "experts": Case(EXPERTS, "compute"),
    "coder": Case(CODER, "compute", has_markers=True),
    "compiled": Case(partial(train, model=partial(experts, False, jit_compile=True)), "compute", **ALONE),
    "fed": Case(partial(EXPERTS, work=copy, steps=(0.3, 0.1), via="function"), "compute", has_markers=True),
    "logging": Case(partial(CODER, work=parse, steps=(0, 0.4), every=8), "compute"),
    "fit": Case(fit, "compute", **ALONE),
    "parsing": Case(partial(CODER, work=parse, steps=(0.2, 2)), "straggler", "worker-1", "parse"),
    "saving": Case(partial(EXPERTS, work=copy, steps=(6, 0), every=3), "straggler", "worker-0", "copy", True),
    "far-storage": Case(partial(CODER, work=copy, steps=(5, 0.2), via="function"), "straggler", "worker-0", "copy"),
    "unbalanced": Case(unbalanced, "straggler", "worker-0", has_markers=True),
    "records": Case(partial(EXPERTS, work=parse, steps=(5, 5), via="generator"), "input", None, "parse"),
    "strings": Case(strings, "input", has_markers=True, **ALONE),
    "fit-files": Case(partial(fit, seconds=0.3), "input", None, "copy", **ALONE),
    "metrics": Case(partial(CODER, work=parse, steps=(2, 2)), "host", None, "parse", True),
    "uploads": Case(partial(EXPERTS, work=copy, steps=(5, 5), every=3), "host", None, "copy"),
    "linear": Case(partial(train, model=linear), "communication", has_markers=True),
    "shrinking": Case(shrinking, "compile", has_markers=True, **ALONE),
    "stuck": Case(stuck, "unknown", **ALONE),
}
