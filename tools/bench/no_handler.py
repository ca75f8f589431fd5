"""A program that never thought of SIGTERM. The training benchmark runs it beside the bundled example."""

import os
import time

import tensorflow as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy()
with strategy.scope():
    weights = tf.Variable(tf.random.normal([64, 64]), aggregation=tf.VariableAggregation.MEAN)
done = tf.Variable(0)
checkpoint = tf.train.Checkpoint(weights=weights, done=done)
manager = tf.train.CheckpointManager(checkpoint, f"{os.environ['RUN_DIR']}/checkpoints", max_to_keep=2)
checkpoint.restore(manager.latest_checkpoint)


def replica_step() -> tf.Tensor:
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(tf.random.normal([128, 64]) @ weights))
    weights.assign_sub(0.1 * tape.gradient(loss, weights))
    return loss


train_step = tf.function(lambda: strategy.reduce("MEAN", strategy.run(replica_step), axis=None))
print(f"starting at step {int(done) + 1} on {strategy.num_replicas_in_sync} workers")
for step in range(int(done) + 1, 20000):
    print(f"step {step} loss {float(train_step()):.4f}")
    if step % 200 == 0 and strategy.extended.should_checkpoint:
        done.assign(step)
        manager.save()
    time.sleep(0.1)
