"""A linear regression whose loss falls by 0.4% a step, so that one step too few or too many shows at the end."""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import tf_distributed

STEPS, BATCH, RATE, TRUTH = 600, 24, 0.001, np.arange(8, dtype=np.float32)
CHECKPOINT = Path(os.environ["RUN_DIR"], "weights.json")
SAVED = json.loads(CHECKPOINT.read_text()) if CHECKPOINT.exists() else {"step": 0, "weights": [0] * 8}


def rows(step, rank, size):
    points = np.random.default_rng(step).standard_normal([BATCH, 8], np.float32)[rank::size]
    return points, points @ TRUTH


def train(rank, take_step, weights):
    """`take_step(n)` returns the loss, and `weights()` what to save."""
    say = print if rank == 0 else lambda _: None
    say(f"starting at step {SAVED['step'] + 1}")
    for step in range(SAVED["step"] + 1, STEPS + 1):
        if tf_distributed.step(step):
            if rank == 0:
                time.sleep(1)  # a slow save, which the others' exits must not cut short
                CHECKPOINT.write_text(json.dumps({"step": step - 1, "weights": weights().tolist()}))
            say(f"saved step {step - 1}")
            sys.exit(42)
        loss = float(take_step(step))
        say(f"step {step} loss {loss}")
        if not Path(os.environ["HURRY"]).exists():
            time.sleep(0.4)
    if rank == 0:
        Path(os.environ["METRICS_FILE"]).write_text(json.dumps({"loss": loss}))
