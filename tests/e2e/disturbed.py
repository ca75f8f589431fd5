"""Resize a run up and down, kill a worker, and compare the end with that of a run that was left alone.

The program is given a fixed number of steps (600 or so) of a fixed global batch. It must:

- resume, and from one process of worker-0 print `starting at step N`, `step N loss X` for every step or so, and
  `saved step N` when it has been asked to save and has done it;
- sleep about 0.4 s a step until the path in $HURRY exists, so that it cannot end before it has been disturbed;
- write {"loss": X} to $METRICS_FILE at its end.
"""

import json
import re
import signal

import pytest

from tools.kube import wait_for
from tools.runs import Run

WARM = "the next restart will be warm"


def rounds(run):
    """What worker-0 has printed since each start of its program."""
    return run.log().split("starting at step ")[1:]


def wait_for_round(run, number):
    """Wait until that round has taken steps, and return the first of them."""

    def stepping():
        found = rounds(run)
        assert len(found) <= number, f"the program was started more than {number} times"
        return len(found) == number and found[-1].count(" loss ") > 1 and found[-1]

    return int(re.match(r"\d+", wait_for(f"steps in round {number}", stepping))[0])


def wait_for_standbys(run):
    for task in ("worker-0", "worker-1"):
        wait_for(f"a standby in {task}", lambda task=task: WARM in run.log(task).rpartition("[launcher] starting ")[2])


def final_loss(run):
    assert run.outcome(timeout=400) == "Complete"
    return json.loads((run.shared / run.release / "metrics.json").read_text())["loss"]


def assert_unharmed(namespace, *values, warm=True, tolerance=1e-3, meanwhile=lambda run: None):
    """`tolerance` is relative. `meanwhile` is called once the run trains. Returns the run, which has succeeded."""
    run, calm = Run(namespace), Run(namespace, "calm")
    run.install(*values, {"worker": {"replicas": 2}, "env": {"HURRY": "/shared/hurry"}})
    assert wait_for_round(run, 1) == 1
    calm.install(*values, {"worker": {"replicas": 1}, "env": {"HURRY": "/"}})
    meanwhile(run)

    for number, workers in ((2, 3), (3, 2)):
        run.set(f"worker.replicas={workers}")
        first = wait_for_round(run, number)
        before = rounds(run)[-2]
        (saved,) = map(int, re.findall(r"saved step (\d+)", before))
        assert max(map(int, re.findall(r"step (\d+) loss", before))) <= saved == first - 1

    if warm:
        wait_for_standbys(run)
    run.signal("worker-1", signal.SIGKILL)
    assert wait_for_round(run, 4) > saved
    if warm:
        assert re.findall(r"\[launcher\] starting (warm|cold)", run.log())[-1] == "warm"

    (run.shared / "hurry").touch()
    assert final_loss(run) == pytest.approx(final_loss(calm), rel=tolerance)
    summary = run.summary()
    assert [resize["to"]["worker"] for resize in summary["resizes"]] == [3, 2]
    assert summary["failures"] == 1
    return run
