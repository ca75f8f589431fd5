import tensorflow as tf
from problem import RATE, SAVED, rows, train

strategy = tf.distribute.MultiWorkerMirroredStrategy()
rank, size = strategy.cluster_resolver.task_id, strategy.num_replicas_in_sync
weights = tf.Variable(SAVED["weights"], dtype=tf.float32)


def replica_step(x, y):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((tf.linalg.matvec(x, weights) - y) ** 2)
    return tf.distribute.get_replica_context().all_reduce("MEAN", [loss, tape.gradient(loss, weights)])


@tf.function
def take_step(x, y):
    loss, gradient = strategy.experimental_local_results(strategy.run(replica_step, (x, y)))[0]
    weights.assign_sub(RATE * gradient)
    return loss


train(rank, lambda step: take_step(*rows(step, rank, size)), weights.numpy)
