"""Three workers that reduce a number at each step. At each start, worker 1 hangs in the next of four ways."""

import ctypes
import json
import os
import sys
import threading
import time
from pathlib import Path

framework, index = sys.argv[1], json.loads(os.environ["TF_CONFIG"])["task"]["index"]

if framework == "tensorflow":
    import tensorflow as tf

    strategy = tf.distribute.MultiWorkerMirroredStrategy()

    def train_step():
        return strategy.reduce("SUM", strategy.run(lambda: tf.constant(1.0)), axis=None)

    def mismatched_collective():
        with tf.device("CPU:0"):
            tf.raw_ops.CollectiveReduceV2(
                input=1.0, group_size=3, group_key=77, instance_key=77, ordering_token=[], merge_op="Add", final_op="Id"
            )

elif framework == "jax":
    import jax
    from jax._src.distributed import global_state
    from jax.experimental import multihost_utils

    jax.distributed.initialize()

    def train_step():
        return multihost_utils.process_allgather(1.0).sum()

    def mismatched_collective():
        global_state.client.wait_at_barrier("evaluation", 10**7)

else:
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    other_group = dist.new_group()

    def train_step():
        dist.all_reduce(total := torch.ones(1))
        return total

    def mismatched_collective():
        dist.barrier(other_group)


def long_sleep():
    time.sleep(10**4)


def held_lock():
    lock = threading.Lock()
    with lock, lock:
        pass


def stuck_native_call():
    ctypes.PyDLL(None).pause()  # it keeps the interpreter's lock, and any signal to this thread would end it


done = Path(f"/tmp/hangs-{index}")
done.touch()
hangs = [long_sleep, held_lock, mismatched_collective, stuck_native_call][len(done.read_text()) :]
for step in range(1, 7):
    if step == 5 and index == 1 and hangs:
        done.write_text(done.read_text() + ".")
        hangs[0]()
    print(f"step {step} loss {float(train_step())}")
