"""Capturing right after an install or an upgrade, as people do, while the program still builds its model."""

import pytest

from hooks.report.comparison import compare
from hooks.report.verdict import verdict_on_folder
from tools.runs import Run

PROGRAM = """
import itertools, time, tensorflow as tf
strategy = tf.distribute.MultiWorkerMirroredStrategy()
def augment():
    time.sleep({seconds})
for _ in range(150):
    weight = tf.Variable(tf.random.normal([256, 256]))
    time.sleep(0.1)
train = tf.function(lambda: weight.assign_sub(1e-3 * tf.tanh(weight @ weight)))
for step in itertools.count():
    augment()
    print(f"step {{step}} loss {{train()[0, 0]}}")
"""


@pytest.mark.slow
def test_a_capture_waits_for_steps_and_so_a_fix_shows_as_one(namespace):
    run, verdicts = Run(namespace), []
    for seconds in 0.2, 0.05:
        run.install({"script": PROGRAM.format(seconds=seconds)})
        outcome, log = run.capture()
        assert (outcome, "may hold its start-up" in log) == ("Complete", False), log
        assert "`augment`" in log.splitlines()[-1], log
        verdicts.append(verdict_on_folder(run.shared / "train/logs"))
    assert compare(verdicts[1], verdicts[0])["against"]["ratio"] < 0.7
