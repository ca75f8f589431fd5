"""Retries, and endings on which the exit codes, the pods' messages and the summary agree."""

import os
import signal
import time

import pytest

from hooks.common import memory
from hooks.common.files import write_json
from hooks.task.program import out_of_memory
from tools.waiting import wait_for

PARAMETER_SERVER = {"mode": "parameterServer", "replicas": {"chief": 1, "worker": 1, "ps": 1}, "leader": "chief-0"}


def agreed_reason(cluster, outcome):
    """The summary's reason, which every task has left as its pod's message too."""
    codes, summary = cluster.codes(), cluster.summary()
    assert summary["outcome"] == outcome
    assert set(codes) <= {"succeeded": {0}, "failed": {3, 4}}[outcome]
    for task in cluster.launchers:
        assert cluster.text(f"{task}.message").startswith(summary["reason"])
    return summary["reason"]


def kill_containers(cluster, tasks):
    """As the kernel does. The gate of each next pod finds out how the last one ended."""
    for task in tasks:
        cluster.launchers[task].send_signal(signal.SIGSTOP)
    for task in tasks:
        cluster.launchers[task].kill()
        cluster.launchers[task].wait()
        os.kill(cluster.starts(task)[-1], signal.SIGKILL)
        cluster.hand_over(task, last_pod={"ended_at": time.time(), "how": "ran out of memory"})


@pytest.mark.parametrize("first", [0, 1], ids=["with the leader", "without it"])
def test_containers_that_are_killed_together_use_one_retry(cluster, first):
    cluster.configure(replicas={"worker": 4}, backoff_limit=1)
    killed = cluster.plan.tasks[first:]
    cluster.start("wait_until('never')")
    for attempt in (1, 2):
        for task in cluster.plan.tasks:
            cluster.wait_for_start(task, attempt)
        assert cluster.summary_with("cluster" if attempt == 1 else "restarts")["failures"] == attempt - 1
        kill_containers(cluster, killed)
        cluster.start("wait_until('never')", *killed)
    assert "pod ran out of memory (failure 2, and run.backoffLimit is 1)" in agreed_reason(cluster, "failed")


def test_parameter_server_workers_that_crash_together_use_one_retry(cluster):
    cluster.configure(**PARAMETER_SERVER | {"replicas": {"chief": 1, "worker": 3, "ps": 1}}, backoff_limit=5)
    cluster.start("wait_until('never')")
    workers = [f"worker-{index}" for index in range(3)]
    for task in workers:
        cluster.wait_for_start(task)
    for task in workers:
        os.kill(cluster.starts(task)[0], signal.SIGKILL)
    for task in workers:
        cluster.wait_for_start(task, 2)
    wait_for("the three crashes", lambda: len(cluster.summary().get("events", ())) >= 3, 60)
    assert cluster.summary()["failures"] == 1


def test_a_pod_that_failed_before_the_last_start_is_not_counted_again(cluster):
    cluster.configure(backoff_limit=0)
    cluster.start("attempt == 1 and wait_until('never')")
    for task in cluster.plan.tasks:
        cluster.wait_for_start(task)
    cluster.launchers["worker-1"].terminate()
    cluster.launchers["worker-1"].wait(60)
    cluster.hand_over("worker-1", last_pod={"ended_at": time.time() - 600, "how": "ran out of memory"})
    cluster.start("", "worker-1")
    assert agreed_reason(cluster, "succeeded") == "the run has succeeded"


def test_healthy_running_gives_the_retries_back(cluster):
    cluster.configure(replicas={"worker": 1}, backoff_limit=1, healthy_seconds=1)
    cluster.start("""
        while pathlib.Path("worker-0.log").read_text().count("has its retries back") < attempt - 1:
            time.sleep(0.02)
        sys.exit(attempt < 4)
    """)
    assert cluster.codes() == [0]
    assert cluster.summary()["failures"] == 0
    assert len(cluster.starts("worker-0")) == 4


def test_a_program_that_keeps_stopping_at_once_does_not_run_for_ever(cluster):
    cluster.configure(replicas={"worker": 1}, backoff_limit=1)
    cluster.start("sys.exit(42)")
    assert "exited with code 42 again and again" in agreed_reason(cluster, "failed")
    assert len(cluster.starts("worker-0")) == 12


def test_the_first_failure_and_its_signal_are_named_when_later_ones_differ(cluster):
    cluster.start("""
        task == "worker-0" and wait_until("never")
        os.kill(os.getpid(), signal.SIGSEGV) if attempt == 1 else sys.exit("the checkpoint is torn")
    """)
    assert agreed_reason(cluster, "failed") == (
        "worker-1 exited with code 1 at worker-1.py:18 (failure 2, and run.backoffLimit is 1). "
        "The first failure: worker-1 exited with code 139 (SIGSEGV)."
    )
    assert cluster.text("worker-0.message").endswith("the checkpoint is torn")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"memory.events": "oom 9\noom_kill 2\noom_group_kill 0\n", "memory.max": "2147483648\n"}, "(2048Mi)"),
        ({"memory.events": "oom_kill 2\n", "memory.max": "max\n"}, "on its node"),
        ({"memory/memory.oom_control": "oom_kill_disable 0\noom_kill 2\n"}, "on its node"),
    ],
)
def test_a_lack_of_memory_is_read_from_either_cgroup_version(tmp_path, monkeypatch, files, words):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "CGROUP", tmp_path)
    assert memory.kills() == 2
    assert words in out_of_memory()


def test_a_parameter_server_run_with_no_worker_left_fails_by_name(cluster):
    cluster.configure(**PARAMETER_SERVER)
    cluster.start("wait_until('never')")
    cluster.wait_for_start("worker-0")
    cluster.upgrade(start_deadline_seconds=1)
    (worker := cluster.launchers.pop("worker-0")).terminate()
    assert worker.wait(60) == 143
    assert agreed_reason(cluster, "failed").startswith("worker-0 did not arrive within run.startDeadlineSeconds")


def test_a_worker_that_comes_after_the_run_has_succeeded_succeeds_too(cluster):
    cluster.configure(**PARAMETER_SERVER)
    cluster.start("wait_until('done')")
    cluster.wait_for_start("worker-0")
    cluster.launchers["worker-0"].terminate()
    cluster.launchers["worker-0"].wait(60)
    cluster.touch("done")
    assert cluster.launchers["chief-0"].wait(60) == 0
    cluster.start("", "worker-0")
    agreed_reason(cluster, "succeeded")
    assert len(cluster.starts("worker-0")) == 1


def test_a_chief_that_comes_after_the_workers_have_given_up_fails_with_their_reason(cluster):
    cluster.configure(replicas={"chief": 1, "worker": 1}, leader="chief-0", start_deadline_seconds=1)
    write_json(cluster.folder / ".waiting/chief-0.json", {"launch": "first", "obstacle": "the server answers 503"})
    cluster.start("", "worker-0")
    assert cluster.codes() == [3]
    cluster.configure(start_deadline_seconds=1000)
    cluster.start("", "chief-0")
    reason = agreed_reason(cluster, "failed")
    assert reason.startswith("chief-0 did not arrive")
    assert reason.endswith("chief-0: the server answers 503")


def test_a_command_that_one_task_cannot_run_fails_every_role(cluster):
    cluster.configure(replicas={"chief": 1, "worker": 1}, leader="chief-0")
    cluster.start("wait_until('never')", "chief-0")
    (cluster.folder / "run.sh").write_text("echo this has no first line")
    (cluster.folder / "run.sh").chmod(0o755)
    cluster.start("", "worker-0", command=["./run.sh"])
    assert agreed_reason(cluster, "failed") == "worker-0: cannot start ./run.sh: Exec format error"


def test_only_the_leader_fails_a_job_at_once_and_only_for_a_pod_that_never_came(cluster):
    cluster.configure(replicas={"worker": 3})
    cluster.start("", "worker-0", "worker-1")
    for task in cluster.launchers:
        cluster.wait_for_log("worker-0", f"{task} has joined")
    cluster.upgrade(start_deadline_seconds=1)
    assert cluster.codes() == [3, 4]


def test_at_its_deadline_a_run_saves_and_fails_by_that_name(cluster):
    cluster.start("""
        signal.signal(signal.SIGTERM, lambda *_: (touch(f"{task}.saved"), sys.exit(42)))
        touch(f"{task}.ready")
        wait_until("never")
    """)
    for task in cluster.plan.tasks:
        cluster.wait_for_file(f"{task}.ready")
    cluster.upgrade(deadline_seconds=1)
    assert agreed_reason(cluster, "failed") == "the run was not done after run.deadlineSeconds (1 s)"
    assert len(list(cluster.folder.glob("*.saved"))) == 2
