"""Train a small classifier on any number of workers, with checkpoints that survive a resize.

It shows the three things that a program needs in order to get the most from the chart: resume from the
last checkpoint, save on SIGTERM, and mark its steps for the profiler.
"""

import argparse
import os
import signal
import sys
import threading
import time

import tensorflow as tf

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=20000)
parser.add_argument("--batch-size", type=int, default=128, help="for each worker")
parser.add_argument("--checkpoint-every", type=int, default=200, metavar="STEPS")
parser.add_argument("--log-every", type=int, default=20, metavar="STEPS")
parser.add_argument("--pause", type=float, default=0.02, metavar="SECONDS", help="between steps, to spare a small node")
options = parser.parse_args()
run_dir = os.environ["RUN_DIR"]

FEATURES, CLASSES = 64, 10
SAVED_AND_STOPPED = 42  # the chart restarts a program that exits so, without counting a failure

strategy = tf.distribute.MultiWorkerMirroredStrategy()
is_leader = strategy.extended.should_checkpoint

# After the strategy is made, because TensorFlow installs a SIGTERM handler of its own there.
stop_requested = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop_requested.set())

with strategy.scope():
    hidden = tf.Variable(tf.random.normal([FEATURES, 256], stddev=0.1))
    output = tf.Variable(tf.random.normal([256, CLASSES], stddev=0.1))
steps_done = tf.Variable(0, dtype=tf.int64)
checkpoint = tf.train.Checkpoint(hidden=hidden, output=output, steps_done=steps_done)
checkpoints = tf.train.CheckpointManager(checkpoint, f"{run_dir}/checkpoints", max_to_keep=2)
checkpoint.restore(checkpoints.latest_checkpoint)


def replica_step(step: tf.Tensor, stop: tf.Tensor) -> tuple[list[tf.Tensor], tf.Tensor, tf.Tensor]:
    context = tf.distribute.get_replica_context()
    # The data: random points, labelled by a fixed random projection that the model has to find.
    seed = tf.stack([step, tf.cast(context.replica_id_in_sync_group, tf.int64)])
    points = tf.random.stateless_normal([options.batch_size, FEATURES], seed)
    labels = tf.argmax(points @ tf.random.stateless_normal([FEATURES, CLASSES], [-1, -1]), axis=1)
    with tf.GradientTape() as tape:
        logits = tf.nn.relu(points @ hidden) @ output
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
    # `stop` travels with the gradients, so that all workers stop at the same step.
    local = [*tape.gradient(loss, [hidden, output]), loss, tf.identity(stop)]
    *gradients, loss, stop = context.all_reduce("MEAN", local)
    return gradients, loss, stop


@tf.function
def train_step(step: tf.Tensor, stop: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    gradients, loss, stop = strategy.experimental_local_results(strategy.run(replica_step, (step, stop)))[0]
    for variable, gradient in zip([hidden, output], gradients):
        variable.assign_sub(0.2 * gradient)
    return loss, stop > 0


@tf.function
def wait_for_all() -> tf.Tensor:
    return strategy.reduce("SUM", strategy.run(lambda: tf.constant(0.0)), axis=None)


def save(step: int) -> None:
    if is_leader:
        steps_done.assign(step)
        checkpoints.save(step)
    wait_for_all()  # a worker that exited now would take the leader down in the middle of its save


first_step = int(steps_done) + 1
print(f"starting at step {first_step} on {strategy.num_replicas_in_sync} workers", flush=True)
scalars = tf.summary.create_file_writer(f"{run_dir}/logs") if is_leader else tf.summary.create_noop_writer()

for step in range(first_step, options.steps + 1):
    with tf.profiler.experimental.Trace("train", step_num=step, _r=1):
        loss, stop = train_step(tf.constant(step, tf.int64), tf.constant(float(stop_requested.is_set())))
    if step == first_step or step % options.log_every == 0 or stop:
        print(f"step {step} loss {float(loss):.4f}", flush=True)
        with scalars.as_default():
            tf.summary.scalar("loss", loss, step)
    if stop or step % options.checkpoint_every == 0 or step == options.steps:
        save(step)
    if stop:
        print(f"saved step {step}", flush=True)
        sys.exit(SAVED_AND_STOPPED)
    time.sleep(options.pause)
print(f"finished at step {options.steps}", flush=True)
