"""Slow a `fit` down, and print what tests/e2e/disturbed.py looks for."""

import json
import os
import pathlib
import sys
import time


def observe(history, batch, logs=None):
    done = int(history.model.optimizer.iterations.numpy())
    if hasattr(history, "is_observed"):
        print(f"step {done} loss {float(history.model.get_metrics_result()['loss'])}", flush=True)
    else:
        print(f"starting at step {done + 1}", flush=True)
    history.is_observed = True
    time.sleep(0 if pathlib.Path(os.environ["HURRY"]).exists() else 0.4)


def begin():
    """By now the program has imported its Keras, whose every `fit` has a History."""
    keras = sys.modules.get("tf_keras") or sys.modules["keras"]
    keras.callbacks.History.on_train_batch_begin = observe


def end(history):
    losses = history.history["loss"]
    assert len(losses) == int(sys.argv[1]) and losses[-1] < losses[0] / 2, losses
    if json.loads(os.environ["TF_CONFIG"])["task"]["index"] == 0:
        pathlib.Path(os.environ["METRICS_FILE"]).write_text(json.dumps({"loss": losses[-1]}))
