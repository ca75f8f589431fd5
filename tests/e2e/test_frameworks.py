"""Programs written as each framework's guide has it, none of them a bundled example."""

import base64
import re
import subprocess
from pathlib import Path

import pytest

from tests.e2e.disturbed import assert_unharmed
from tools.kube import wait_for
from tools.paths import VALUES
from tools.runs import Run

slow = pytest.mark.slow
JAX, PYTORCH = VALUES / "local/jax.yaml", VALUES / "local/pytorch.yaml"


def is_captured(run):
    outcome, log = run.capture()
    assert (outcome, "Captured 2 workers" in log) == ("Complete", True), log


@pytest.mark.parametrize(
    ("values", "command", "version"),
    [
        pytest.param({}, "python3 on_tensorflow.py", "2.22.0", id="tensorflow", marks=slow),
        pytest.param(JAX, "python3 on_jax.py", "0.10.2", id="jax"),
        pytest.param(PYTORCH, "python3 on_pytorch.py", "2.13.0", id="pytorch", marks=slow),
        pytest.param(PYTORCH, "torchrun --nproc-per-node=2 on_pytorch.py", "2.13.0", id="torchrun", marks=slow),
    ],
)
def test_a_resized_and_killed_run_ends_as_one_that_was_left_alone(namespace, values, command, version):
    archive = subprocess.check_output(["tar", "cz", "-C", Path(__file__).with_name("regression"), "."])
    program = {"code": base64.b64encode(archive).decode(), "command": command.split()}
    program["capture"] = {"durationMs": 2000}  # a window that falls between two steps is empty
    run = assert_unharmed(namespace, values, program, meanwhile=is_captured if values == JAX else lambda _: None)
    assert run.summary()["framework"]["version"].partition("+")[0] == version
    assert "ChildFailedError" not in run.log()


# It knows nothing of the chart, and has a profiler server of its own.
FROM_THE_GUIDE = """
import os, time
import jax
from jax.experimental import multihost_utils
jax.distributed.initialize()
print("one of", multihost_utils.process_allgather(jax.numpy.ones(1)).sum())
jax.profiler.start_server(9999)
while True:
    multihost_utils.sync_global_devices("step")
    if jax.process_index() == 1 and os.path.exists("/shared/crash"):
        os.remove("/shared/crash")
        raise ValueError("bad batch")
    time.sleep(0.1)
"""


@slow
def test_jax_holds_up_neither_the_restart_after_a_crash_nor_a_stop_that_it_cannot_hear(namespace):
    run = Run(namespace)
    rules = {"stopGraceSeconds": 1000, "frozenSeconds": 8}
    run.install(JAX, {"script": FROM_THE_GUIDE, "run": rules, "env": {"http_proxy": "http://127.0.0.1:9"}})
    run.wait_for_log("one of 2")
    run.wait_for_log("the next restart will be warm")
    (run.shared / "crash").touch()
    run.wait_for_log("one of 2.*one of 2", timeout=200)  # JAX itself would wait for 300 s
    assert re.findall(r"\] (\S+ .*) at script.py:.* \(failure", run.log()) == ["worker-1 raised ValueError"]
    run.set("run.suspend=true")
    wait_for("the stop, long before the grace is over", lambda: run.summary()["outcome"] == "stopped")
    assert run.summary()["warnings"][0]["text"].endswith("it has no SIGTERM handler")


HANDLER_BEFORE_THE_STRATEGY = """
import pathlib, signal, sys, time
import tensorflow as tf
signal.signal(signal.SIGTERM, lambda *_: (pathlib.Path("saved").touch(), sys.exit(42)))
tf.distribute.MultiWorkerMirroredStrategy()
print("training")
while True:
    time.sleep(0.1)
"""


@slow
def test_a_handler_that_tensorflow_has_replaced_is_called_all_the_same(namespace):
    run = Run(namespace)
    run.install({"script": HANDLER_BEFORE_THE_STRATEGY})
    run.wait_for_log("training\n")
    run.wait_for_log("training\n", "worker-1")
    run.set("run.suspend=true")
    wait_for("the stop", lambda: run.summary()["outcome"] == "stopped")
    assert (list(run.shared.rglob("saved")) != [], run.summary()["warnings"]) == (True, [])


SAVES_AT_THE_SYNC_POINT = """
import itertools, sys, time
import jax
from jax.experimental import multihost_utils
jax.distributed.initialize()
for step in itertools.count():
    multihost_utils.sync_global_devices("step")
    print("stepping")
    if multihost_utils.reached_preemption_sync_point(step):
        time.sleep(3)
        open(f"/shared/saved-{jax.process_index()}", "w").close()
        sys.exit(42)
    time.sleep(0.1)
"""
SAVES_ON_SIGTERM = """
import os, signal, sys, time
import torch
torch.distributed.init_process_group()
asked = []
signal.signal(signal.SIGTERM, lambda *_: asked.append(True))
print("stepping")
while not asked:
    time.sleep(0.1)
time.sleep(35 * (os.environ["RANK"] == "0"))  # longer than torchrun would wait
open(f"/shared/saved-{os.environ['RANK']}", "w").close()
sys.exit(42)
"""


@slow
@pytest.mark.parametrize(
    ("values", "command", "script"),
    [(JAX, "python3", SAVES_AT_THE_SYNC_POINT), (PYTORCH, "torchrun", SAVES_ON_SIGTERM)],
    ids=["jax", "torchrun"],
)
def test_a_program_that_saves_in_its_frameworks_own_way_gets_the_time(namespace, values, command, script):
    run = Run(namespace)
    run.install(values, {"script": script, "command": [command, "/opt/chart/run/script.py"]})
    for task in ("worker-0", "worker-1"):
        run.wait_for_log("stepping", task)
    run.set("run.suspend=true")
    wait_for("both saves", lambda: len(list(run.shared.glob("saved-*"))) == 2)
    wait_for("the stop", lambda: run.summary()["outcome"] == "stopped")
    assert (run.summary()["failures"], run.summary()["warnings"]) == (0, [])
