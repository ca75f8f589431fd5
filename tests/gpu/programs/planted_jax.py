"""Healthy programs, and programs with one fault each, which goes when the test says so."""

import itertools
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pace

WIDTH, BATCH = 4096, 16384
weights = [jax.random.normal(jax.random.key(index), (WIDTH, WIDTH), jnp.bfloat16) / 64 for index in range(4)]
batch = jax.random.normal(jax.random.key(9), (BATCH, WIDTH), jnp.bfloat16)


def loss_of(weights, rows):
    for each in weights:
        rows = jax.nn.gelu(rows @ each)
    return jnp.square(rows.astype(jnp.float32)).mean()


@jax.jit
def update(weights, rows, shift):
    loss, gradients = jax.value_and_grad(loss_of)(weights, rows[:BATCH] + shift)
    return [each - 1e-5 * gradient for each, gradient in zip(weights, gradients, strict=True)], loss


def learn(rows=batch, shift=0.0):
    weights[:], loss = update(weights, rows, shift)
    return loss


def train(step):
    for number in itertools.count(1):
        pace.step(number, step(number))


def healthy():
    train(lambda _: learn())


def healthy_with_item():
    train(lambda _: np.float32(learn().item()))


def input_in_the_loop():
    def decode():
        end = time.perf_counter() + (0 if pace.is_fixed() else 0.04)
        while time.perf_counter() < end:
            pass
        return 0.0

    def shifts():
        while True:
            yield decode()

    for number, shift in enumerate(shifts(), 1):
        pace.step(number, learn(shift=shift))


def launch():
    def smooth(row):
        for _ in range(0 if pace.is_fixed() else 600):
            row = jnp.tanh(row) + row
        return row

    row = batch[0]
    train(lambda _: learn(shift=smooth(row)))


def sync():
    """The host's work would hide behind the GPU's, if it did not wait for each loss."""

    def log_loss(loss):
        return loss if pace.is_fixed() else float(loss)

    def step(_):
        pace.work(0.005)
        log_loss(loss := learn())
        return loss

    train(step)


def transfer():
    def upload():
        return resident if pace.is_fixed() else jax.device_put(on_the_host)

    on_the_host = np.asarray(resident := jnp.tile(batch, (2, 1))).copy()
    train(lambda _: learn(upload()))


def host():
    def score():
        return sum([index * index % 7 for index in range(0 if pace.is_fixed() else 800_000)])

    def step(_):
        score()
        return learn()

    train(step)


def checkpoint():
    import orbax.checkpoint

    def save_state():
        saver.save(Path("state").resolve(), {"weights": weights[0]}, force=True)

    def step(number):
        if number % pace.ROUND == 0 and not pace.is_fixed():
            save_state()
        return learn()

    saver = orbax.checkpoint.PyTreeCheckpointer()
    train(step)


def recompile():
    def summarise(number):
        return total(np.ones(1 if pace.is_fixed() else 1 + number, np.float32))

    def step(number):
        summarise(number)
        return learn()

    total = jax.jit(lambda row: jnp.tanh(row).sum())
    train(step)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
