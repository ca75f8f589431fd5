"""TensorFlow programs that were written after the verdict's rules were settled. Do not tune the rules on them."""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tools.bench.planted.stage import Case, Part, pace

strategy, keras = tf.distribute.MultiWorkerMirroredStrategy(), tf.keras
Model = tuple[Callable[[Any], Any], Any]  # a step, and a batch for it


def tokenize(seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        json.loads(json.dumps({"words": ["a", "few", "short", "words"] * 5}))


def download(seconds: float) -> None:
    time.sleep(seconds)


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


def convolution(is_shared: bool = True, images: int = 24, **options: Any) -> Model:
    filters = [tf.Variable(tf.random.normal([3, 3, 16, 16], stddev=0.05)) for _ in range(3)]

    def loss(batch: Any) -> Any:
        for kernel in filters:
            batch = tf.nn.relu(tf.nn.conv2d(batch, kernel, 1, "SAME"))
        return tf.reduce_mean(batch)

    return trainer(filters, loss, is_shared, **options), tf.random.normal([images, 48, 48, 16])


def recurrence(is_shared: bool = True, **options: Any) -> Model:
    cell = tf.Variable(tf.random.normal([128, 128], stddev=0.05))

    def loss(batch: Any) -> Any:
        return tf.reduce_mean(tf.foldl(lambda state, word: tf.tanh(state @ cell + word), batch))

    return trainer([cell], loss, is_shared, **options), tf.random.normal([12, 1024, 128])


def embedding() -> Model:
    table = tf.Variable(tf.zeros([40_000, 64]))
    return trainer([table], lambda words: tf.reduce_sum(tf.gather(table, words)), True), tf.range(64)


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
        source = tf.data.Dataset.range(10**9).map(lambda index: tf.numpy_function(decode, [index], tf.int64))
    batches = iter(source.map(lambda _: batch).prefetch(1)) if source is not None else None
    for number in part:
        if batches is None and seconds and number % every == 0:
            work(seconds)
        step(batch if batches is None else next(batches))


def unbalanced(part: Part) -> None:
    train(part, partial(convolution, images=(48, 8)[part.rank]))


def resized(part: Part) -> None:
    """The pipeline is slow with no Python in it."""
    step, batch = convolution(is_shared=False, images=4)
    large = tf.random.normal([4, 500, 500, 16])
    images = tf.data.Dataset.from_tensors(large).repeat()
    images = images.map(lambda image: tf.image.resize(image, batch.shape[1:3], "lanczos3", antialias=True))
    for _, image in zip(part, images.prefetch(1), strict=False):
        step(image)


def rebuilt(part: Part) -> None:
    step, batch = recurrence(is_shared=False)
    for _ in part:
        tf.function(lambda rows: step.python_function(rows))(batch[:3, :16])


def fit(part: Part, seconds: float = 0) -> None:
    class Files(keras.utils.PyDataset):  # type: ignore[name-defined, misc]
        def __len__(self) -> int:
            return 10**5

        def __getitem__(self, index: int) -> Any:
            download(seconds)
            return np.ones([32, 32, 32, 3], np.float32), np.zeros(32)

    def ends(*_: Any, **_logs: Any) -> None:
        model.stop_training = not part.goes_on()

    layers = keras.layers
    model = keras.Sequential([layers.Conv2D(32, 3), layers.Conv2D(32, 3), layers.Flatten(), layers.Dense(1)])
    model.compile("sgd", "mae")
    model.fit(Files(), verbose=0, callbacks=[keras.callbacks.LambdaCallback(on_train_batch_end=ends)])


def stuck(part: Part) -> None:
    while not (part.folder / "stop").exists():
        part.goes_on()
        download(0.02)


ALONE: dict[str, Any] = {"is_alone": True}
CASES = {
    "convolution": Case(partial(train, model=convolution), "compute"),
    "recurrence": Case(partial(train, model=recurrence), "compute", has_markers=True),
    "compiled": Case(partial(train, model=partial(recurrence, False, jit_compile=True)), "compute", **ALONE),
    "fed": Case(partial(train, model=convolution, work=download, steps=(0.2, 0.2), via="function"), "compute"),
    "logging": Case(partial(train, model=convolution, work=tokenize, steps=(0.3, 0), every=10), "compute"),
    "fit": Case(fit, "compute", **ALONE),
    "tokenizing": Case(
        partial(train, model=convolution, work=tokenize, steps=(0, 1.5)), "straggler", "worker-1", "tokenize"
    ),
    "saving": Case(
        partial(train, model=recurrence, work=download, steps=(6, 0), every=4),
        "straggler",
        "worker-0",
        "download",
        True,
    ),
    "far-storage": Case(
        partial(train, model=recurrence, work=download, steps=(3, 0.2), via="function"),
        *("straggler", "worker-0", "download"),
    ),
    "unbalanced": Case(unbalanced, "straggler", "worker-0", has_markers=True),
    "records": Case(
        partial(train, model=convolution, work=tokenize, steps=(3, 3), via="generator"), "input", None, "tokenize"
    ),
    "resized": Case(resized, "input", has_markers=True, **ALONE),
    "fit-files": Case(partial(fit, seconds=0.3), "input", None, "download", **ALONE),
    "metrics": Case(partial(train, model=recurrence, work=tokenize, steps=(1.5, 1.5)), "host", None, "tokenize", True),
    "uploads": Case(partial(train, model=convolution, work=download, steps=(4, 4), every=3), "host", None, "download"),
    "embedding": Case(partial(train, model=embedding), "communication", has_markers=True),
    "rebuilt": Case(rebuilt, "compile", has_markers=True, **ALONE),
    "stuck": Case(stuck, "unknown", **ALONE),
}
