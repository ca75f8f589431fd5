"""A resize and a changed rule, under running launchers."""

import json
import os
import signal

import pytest

from hooks.common.files import write_json
from hooks.control.applied_rules import RULES
from hooks.control.upgrade import must_start_again
from tests.hooks.task.test_warm import project  # noqa: F401
from tools.kube import wait_for

# Notes each start with its size, and each save. A save lasts while the file `hold` is there.
SAVER = """
    def note(what):
        with open("events", "a") as events:
            print(what, file=events)
    def save(*_):
        while os.path.exists(f"hold-{task}"):
            time.sleep(0.02)
        note("saved")
        sys.exit(42)
    signal.signal(signal.SIGTERM, save)
    note(f"of-{len(config['cluster']['worker'])}")
    wait_until("done")
"""


def events(cluster, count):
    return wait_for(f"{count} events", lambda: len(found := cluster.text("events").split()) >= count and found, 60)


@pytest.fixture
def running(cluster):
    cluster.start(SAVER)
    assert events(cluster, 2) == ["of-2"] * 2
    return cluster


def test_the_old_tasks_train_on_until_every_new_one_is_there(running):
    running.upgrade(replicas={"worker": 4})
    running.start(SAVER, "worker-2")
    running.wait_for_log("worker-0", "worker-2 has joined")
    assert "stopping" not in running.text("worker-0.log")
    running.start(SAVER, "worker-3")
    assert events(running, 8) == ["of-2"] * 2 + ["saved"] * 2 + ["of-4"] * 4
    summary = running.summary_with("resizes")
    assert (summary["restarts"], len(summary["resizes"])) == (0, 1)


@pytest.mark.parametrize("failure", [None, "the server answers 404"])
def test_a_run_whose_new_task_never_comes_goes_on_at_its_size_and_says_so(running, failure):
    running.upgrade(replicas={"worker": 3})
    if failure:
        running.hand_over("worker-2", failure=failure)
        running.start(SAVER, "worker-2")
    else:
        running.upgrade(start_deadline_seconds=1)
    (warning,) = running.summary_with("warnings")["warnings"]
    assert "cannot grow yet: worker-2" in warning["text"]
    assert (failure or "did not arrive") in warning["text"]
    os.kill(running.starts("worker-1")[0], signal.SIGKILL)
    assert events(running, 4) == ["of-2"] * 4
    running.touch("done")
    assert set(running.codes()) == {0}


def test_a_smaller_round_starts_only_when_the_removed_task_has_saved_too(running):
    running.touch("hold-worker-1")
    running.upgrade(replicas={"worker": 1})
    running.wait_for_log("worker-0", "the program exited")
    running.launchers["worker-1"].terminate()
    running.wait_for_log("worker-1", "shutting down")
    (running.folder / "hold-worker-1").unlink()
    assert events(running, 5) == ["of-2", "of-2", "saved", "saved", "of-1"]


def test_a_tasks_new_pod_waits_for_its_old_one_to_save(running):
    running.touch("hold-worker-1")
    running.launchers["worker-1"].terminate()
    running.wait_for_log("worker-0", "the program exited")
    running.start(SAVER, "worker-1")
    running.wait_for_log("worker-1", "waiting for the leader to let this task in")
    (running.folder / "hold-worker-1").unlink()
    assert events(running, 6) == ["of-2", "of-2", "saved", "saved", "of-2", "of-2"]


def test_without_the_hook_the_mounted_rules_resize_the_run(running):
    running.launchers["worker-1"].terminate()
    running.configure(replicas={"worker": 1})
    write_json(running.folder / "worker-0.pod/hooks/rules.json", running.rules())
    assert events(running, 5)[-1] == "of-1"


def test_a_resize_gives_the_retries_back(running):
    os.kill(running.starts("worker-1")[0], signal.SIGKILL)
    events(running, 4)
    assert running.summary_with("restarts")["failures"] == 1
    running.upgrade(replicas={"worker": 1})
    events(running, 7)
    assert running.summary_with("resizes")["failures"] == 0


def test_a_changed_limit_restarts_nothing_and_holds_at_once(running):
    running.upgrade(backoff_limit=0)
    os.kill(running.starts("worker-1")[0], signal.SIGKILL)
    assert running.codes() == [4, 4]
    assert events(running, 2) == ["of-2"] * 2


def test_the_grace_of_the_next_generation_holds_for_the_save_that_it_causes(running):
    running.touch("hold-worker-1")
    running.upgrade(generation="two", replicas={"worker": 1}, stop_grace_seconds=1)
    running.launchers["worker-1"].terminate()
    running.wait_for_log("worker-1", "at the end of run.stopGraceSeconds (1 s)")
    assert "resizing" not in running.text("worker-0.log")


def test_a_new_task_imports_the_framework_before_the_others_are_stopped(cluster, project):  # noqa: F811
    program = "import time; began = time.time(); import tensorflow as tf\n"
    program += "print(f'warm: {tf.IMPORTED_AT < began}'); time.sleep(999)"
    project({"train.py": program}, ["-u", "train.py"])
    cluster.wait_for_log("worker-0", "the next restart will be warm")
    cluster.upgrade(replicas={"worker": 2})
    project({}, ["-u", "train.py"], "worker-1")
    cluster.wait_for_log("worker-1", "warm: ")
    assert "warm: True" in cluster.text("worker-1.log")


@pytest.mark.parametrize(
    ("condition", "change", "again"),
    [
        ("Complete", {"replicas": {"worker": 3}}, False),
        ("Complete", {"backoff_limit": 9}, False),
        ("Failed", {"backoff_limit": 9}, True),
        ("Failed", {}, False),
        ("Suspended", {"replicas": {"worker": 3}}, False),
    ],
)
def test_a_changed_rule_starts_only_a_failed_run_again(condition, change, again):
    rules = {"replicas": {"worker": 2}, "backoff_limit": 6}
    status = {"conditions": [{"type": condition, "status": "True"}]}
    assert (
        must_start_again({"metadata": {"annotations": {RULES: json.dumps(rules)}}, "status": status}, rules | change)
        == again
    )
