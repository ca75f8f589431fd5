import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec
from problem import RATE, SAVED, rows, train

jax.distributed.initialize()
sharding = NamedSharding(jax.sharding.Mesh(jax.devices(), "batch"), PartitionSpec("batch"))
weights = np.array(SAVED["weights"], np.float32)
loss_and_gradient = jax.jit(jax.value_and_grad(lambda weights, x, y: ((x @ weights - y) ** 2).mean()))


def take_step(step):
    local = rows(step, jax.process_index(), jax.process_count())
    loss, gradient = loss_and_gradient(weights, *jax.make_array_from_process_local_data(sharding, local))
    weights[:] -= RATE * np.asarray(gradient)
    return loss


train(jax.process_index(), take_step, lambda: weights)
