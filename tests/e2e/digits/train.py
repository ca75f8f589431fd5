"""A Keras classifier for the UCI handwritten digits (Alpaydin and Kaynak), as scikit-learn ships them.

It knows nothing of the chart: it reads TF_CONFIG through TensorFlow, and saves on SIGTERM as on any spot machine.
"""

import argparse
import getpass
import signal
import time

import keras
import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

BATCH, SAVE_EVERY, UPLOAD_SECONDS = 120, 50, 3

parser = argparse.ArgumentParser()
parser.add_argument("--out", required=True)
out = parser.parse_args().out

strategy = tf.distribute.MultiWorkerMirroredStrategy()
signals = []
signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))

digits = load_digits()
images, labels = tf.constant(digits.data / 16, tf.float32), tf.constant(digits.target)
with strategy.scope():
    model = keras.Sequential([keras.Input([64]), keras.layers.Dense(64, activation="relu"), keras.layers.Dense(10)])
    optimizer = keras.optimizers.SGD(0.3)
    optimizer.build(model.trainable_variables)
done = tf.Variable(0)
checkpoint = tf.train.Checkpoint(done=done, weights=[weight.value for weight in model.weights])
manager = tf.train.CheckpointManager(checkpoint, f"{out}/ckpt", max_to_keep=2)
checkpoint.restore(manager.latest_checkpoint)


@tf.function
def train_step(rows, stop):
    def on_replica():
        mine = rows[tf.distribute.get_replica_context().replica_id_in_sync_group :: strategy.num_replicas_in_sync]
        with tf.GradientTape() as tape:
            logits = model(tf.gather(images, mine))
            loss = tf.reduce_sum(tf.nn.sparse_softmax_cross_entropy_with_logits(tf.gather(labels, mine), logits))
        optimizer.apply(tape.gradient(loss, model.trainable_variables, 1 / BATCH), model.trainable_variables)
        return tf.stack([loss / BATCH, stop])

    return strategy.reduce("SUM", strategy.run(on_replica), axis=None)


@tf.function
def barrier():
    return strategy.reduce("SUM", strategy.run(lambda: tf.constant(0.0)), axis=None)


print(f"{getpass.getuser()} resumes after batch {int(done)} on {strategy.num_replicas_in_sync} replicas")
for batch in range(int(done) + 1, 100_000):
    with tf.profiler.experimental.Trace("train", step_num=batch, _r=1):
        rows = np.random.default_rng(batch).choice(len(labels), BATCH)
        loss, stop = train_step(tf.constant(rows), tf.constant(float(len(signals)))).numpy()
    print(f"batch {batch}: cross-entropy {loss:.3f}")
    if stop or batch % SAVE_EVERY == 0:
        if strategy.extended.should_checkpoint:
            time.sleep(UPLOAD_SECONDS if stop else 0)
            done.assign(batch)
            manager.save()
            print(f"checkpoint of batch {batch}")
        barrier()
    if stop:
        raise SystemExit("preempted")
    time.sleep(0.05)
