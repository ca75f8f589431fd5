"""Real launchers of an elastic run: the survivors get dense ranks, and no two groups write at once."""

import os
import signal
from pathlib import Path

import pytest

from hooks.common.errors import EXIT_REPLACE
from hooks.leader.elastic.fence import STALE_SECONDS, Fence
from hooks.run.plan import LONE_LEADER
from tools.kube import wait_for
from tools.ports import free_port

# The launchers' programs are told apart by rank here, since that is all that TF_CONFIG gives.
SAVES_AT_A_STOP = """
def note(word):
    with open("notes", "a") as notes:
        print(word, sys.argv[0][:-3], os.environ["RANK"], os.environ["WORLD_SIZE"], file=notes)
signal.signal(signal.SIGTERM, lambda *_: note("saved") or sys.exit(42))
note("started")
wait_until("finish")
"""
SAVES_SLOWLY = """
if os.environ["WORLD_SIZE"] == "2" and task == "worker-0" and attempt == 1:
    with open("checkpoint", "wb") as file:
        touch("saving")
        while not os.path.exists("storage is done"):
            file.write(bytes(100)), file.flush(), time.sleep(0.05)
        touch("saved")
    wait_until("never")
if attempt > 1 and not os.path.exists("saved"):
    touch("overlap")
wait_until("finish")
"""


@pytest.fixture
def elastic(cluster):
    cluster.configure(leader=LONE_LEADER, framework="pytorch", replicas={"worker": 3}, min_workers=2)
    return cluster


def test_the_survivors_of_worker_0_save_and_go_on_and_the_run_grows_back(elastic):
    def notes(count):
        wait_for(f"{count} notes", lambda: elastic.text("notes").count("\n") >= count, 60)
        return elastic.text("notes").splitlines()

    elastic.start(SAVES_AT_A_STOP)
    notes(3)
    elastic.launchers["worker-0"].terminate()
    assert sorted(notes(8)[3:6]) == ["saved worker-0 0 3", "saved worker-1 1 3", "saved worker-2 2 3"]
    assert sorted(notes(8)[6:]) == ["started worker-1 0 2", "started worker-2 1 2"]
    wait_for("the summary", lambda: elastic.summary().get("absent") == ["worker-0"], 60)
    elastic.launchers["worker-0"].wait(60)
    elastic.start(SAVES_AT_A_STOP, "worker-0")
    assert sorted(notes(13)[10:]) == ["started worker-0 0 3", "started worker-1 1 3", "started worker-2 2 3"]
    elastic.touch("finish")
    assert elastic.codes() == [0] * 4
    summary = elastic.summary()
    assert [resize["to"]["worker"] for resize in summary["resizes"]] == [2, 3]
    assert (summary["outcome"], summary["failures"], summary["absent"]) == ("succeeded", 0, [])


def test_a_worker_that_cannot_reach_the_leader_asks_for_a_new_pod_and_does_not_fail_its_job(elastic):
    elastic.configure(replicas={"worker": 1})
    elastic.start(SAVES_AT_A_STOP)
    wait_for("the summary", elastic.summary, 60)
    elastic.configure(replicas={"worker": 2}, control_port=free_port(), start_deadline_seconds=1)
    elastic.start(SAVES_AT_A_STOP, "worker-1")
    assert elastic.launchers["worker-1"].wait(60) == EXIT_REPLACE


def test_a_leader_that_has_a_successor_stops_its_programs_and_ends(elastic):
    elastic.start(SAVES_AT_A_STOP)
    wait_for("the programs", lambda: elastic.text("notes").count("started") == 3, 60)
    programs = [elastic.starts(task)[0] for task in elastic.plan.tasks]
    leader = elastic.launchers[LONE_LEADER]
    leader.send_signal(signal.SIGSTOP)  # so that the workers have only the storage to go by
    try:
        assert Fence(elastic.folder).take_the_lead() == 2
        wait_for("their end", lambda: not any(Path(f"/proc/{pid}").exists() for pid in programs), 60)
    finally:
        leader.send_signal(signal.SIGCONT)
    assert leader.wait(60) == 143
    assert "another leads the run now" in elastic.text("leader-0.log")
    assert elastic.text("notes").count("started") == 3


def test_a_new_leader_waits_for_a_save_of_the_last_ones_workers(elastic):
    elastic.configure(replicas={"worker": 2}, min_workers=1)
    elastic.start(SAVES_SLOWLY)
    elastic.wait_for_file("saving")
    elastic.summary_with("cluster")
    elastic.launchers[LONE_LEADER].kill()
    elastic.launchers[LONE_LEADER].wait(60)
    elastic.configure(replicas={"worker": 1})
    saver = elastic.launchers.pop("worker-0")
    elastic.start(SAVES_SLOWLY, LONE_LEADER, "worker-0")  # as if its pod had been replaced too
    elastic.wait_for_log(LONE_LEADER, "waiting for a program that has lost its leader")
    elastic.touch("storage is done")
    elastic.wait_for_start("worker-0", 2)
    saver.terminate()
    assert not (elastic.folder / "overlap").exists()


def test_a_run_of_a_fixed_size_waits_for_a_save_of_the_elastic_one_that_it_replaces(elastic):
    elastic.configure(replicas={"worker": 2}, min_workers=1, has_shared_storage=True)
    elastic.start(SAVES_SLOWLY)
    elastic.wait_for_file("saving")
    elastic.summary_with("cluster")
    elastic.launchers[LONE_LEADER].kill()
    elastic.launchers.pop(LONE_LEADER).wait(60)
    saver = elastic.launchers.pop("worker-0")
    elastic.configure(replicas={"worker": 1}, min_workers=0, leader="worker-0", control_port=free_port())
    elastic.start(SAVES_SLOWLY, "worker-0")
    elastic.wait_for_log("worker-0", "waiting for a program that has lost its leader")
    elastic.touch("storage is done")
    elastic.wait_for_start("worker-0", 2)
    saver.terminate()
    assert not (elastic.folder / "overlap").exists()


def test_a_launcher_that_died_while_it_was_stopping_holds_nobody_up_for_long(tmp_path):
    fence = Fence(tmp_path)
    fence.take_the_lead()
    assert not fence.is_anyone_stopping(0)
    for count, now in (0, 0), (1, 100), (1, 100 + STALE_SECONDS):
        fence.say_stopping("worker-1", count)
        assert fence.is_anyone_stopping(now)
    assert not fence.is_anyone_stopping(101 + STALE_SECONDS)
    assert os.listdir(fence.folder) == ["leader.json"]  # noqa: PTH208
