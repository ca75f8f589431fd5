"""Capture a large profile of real training steps. The viewer benchmark runs this in the trainer image."""

import sys

import tensorflow as tf

logdir, steps = sys.argv[1], int(sys.argv[2])
weights = [tf.Variable(tf.random.normal([16, 16])) for _ in range(40)]


@tf.function
def train(batch: tf.Tensor) -> None:
    with tf.GradientTape() as tape:
        for layer in weights:
            batch = tf.tanh(batch @ layer)
        loss = tf.reduce_mean(batch**2)
    for layer, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
        layer.assign_sub(0.01 * gradient)


train(tf.ones([8, 16]))
with tf.profiler.experimental.Profile(logdir):
    for step in range(steps):
        with tf.profiler.experimental.Trace("train", step_num=step, _r=1):
            train(tf.ones([8, 16]))
