"""A hang is named by task and function, and only the user's own rule restarts anything."""

import re
from pathlib import Path

import pytest

from tools.kube import wait_for
from tools.runs import Run

SILENT_EVALUATION = """
import os, time
for step in range(1, 9):
    print(f"step {step} loss 0.5")
    while step == 4 and not os.path.exists("/shared/evaluated"): time.sleep(0.1)  # one line, for all to stand in
    time.sleep(0.5)
"""
PRINTS_NOTHING = """
import os, time
while not os.path.exists("/shared/evaluated"):
    time.sleep(0.1)
"""


@pytest.mark.slow
@pytest.mark.parametrize("framework", ["tensorflow", "jax", "pytorch"])
def test_each_kind_of_hang_is_named_by_task_function_and_line(namespace, framework):
    run, script = Run(namespace), (Path(__file__).parent / "hanging/train.py").read_text()
    values = {"framework": framework, "image": {"repository": f"localhost/{framework}"}, "worker": {"replicas": 3}}
    run.install(values, {"script": script, "args": [framework], "run": {"stallSeconds": 15, "backoffLimit": 20}})
    assert run.outcome(timeout=900) == "Complete"

    summary = run.summary()
    stalls = [event for event in summary["events"] if event["kind"] == "stall"]
    functions = ["long_sleep", "held_lock", "mismatched_collective", "stuck_native_call"]
    # On a busy machine a cold start can outlast run.stallSeconds too. It stands in none of these.
    pattern = rf"(\S+) stands in `({'|'.join(functions)})` \(script.py:(\d+)\)"
    named = list(filter(None, (re.search(pattern, event["cause"]) for event in stalls)))
    assert [match.group(1, 2) for match in named] == [("worker-1", name) for name in functions], stalls
    for match in named:
        above = "\n".join(script.splitlines()[: int(match[3])])
        assert re.findall(r"def (\w+)", above)[-1] == match[2]
        assert match[0] in run.log()
    assert 4 <= summary["failures"] <= len(stalls)
    assert len(list(run.shared.glob("train/task-stacks/*/worker-?.txt"))) >= 12


def test_a_long_silent_evaluation_is_reported_but_not_restarted_and_nor_is_a_silent_program(namespace):
    run, silent, python = Run(namespace), Run(namespace, "silent"), {"image": {"repository": "localhost/python"}}
    silent.install(python, {"script": PRINTS_NOTHING, "run": {"stallSeconds": 5}})
    run.install(python, {"script": SILENT_EVALUATION})
    run.wait_for_log(r"stalled: no step for \d+ s, after step 4. Every task stands in `<module>` \(script.py:\d\)")
    wait_for("the summary to say so", lambda: run.summary()["stall"])
    status = ["get", "configmap", "train-status", "--output=jsonpath={.data}"]
    wait_for("the status to say so", lambda: "Every task stands in" in namespace.kubectl(*status))

    for each in (run, silent):
        (each.shared / "evaluated").touch()
        assert each.outcome() == "Complete"
        assert (each.summary()["restarts"], each.summary()["stall"]) == (0, None)
    (event,) = run.summary()["events"]
    assert (event["kind"], event["steps_lost"]) == ("stall", 0) and event["pause_seconds"] >= 60
    assert not silent.summary()["events"]
