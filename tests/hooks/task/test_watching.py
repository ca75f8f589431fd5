"""What the summary says of a run's steps, events and stalls, and what is kept of its output."""

import json
import os
import signal
import socket

import pytest
import requests

from tools.kube import wait_for

# It saves at every tenth step, and on a request only if SAVES is set.
TRAIN = """
asked = []
if os.environ.get("SAVES"):
    signal.signal(signal.SIGTERM, lambda *_: asked.append(1))
done = int(pathlib.Path("saved").read_text()) if attempt > 1 else 0
for n in range(done + 1, 10**6):
    print(f"step {n} loss 0.5", flush=True)
    if n == 1:  # a step has the time at which it is read
        wait_for_log("step 1 loss", task)
    while n == 15 and attempt == 1 and not asked:
        touch(f"{task}.at-15")
        time.sleep(0.02)
    if task == "worker-0" and (n == 10 or asked):
        pathlib.Path("saved").write_text(str(n))
    if asked:
        sys.exit(42)
    if n == 30:
        wait_until("finish")
        break
    time.sleep(0.02)
"""
HANGS = {
    "a sleep": "time.sleep(1000)",
    "a lock": "lock.acquire(); lock.acquire()",
    "native code that holds the interpreter": "ctypes.PyDLL(None).sleep(1000); touch('woken')",
}
HANGING = """
import ctypes, threading
lock = threading.Lock()
def augment():
    %s
def all_reduce():
    ours.recv(1)
ours, theirs = socket.socketpair()
touch(f"{task}.ready")
for peer in ("worker-0", "worker-1"):
    wait_until(f"{peer}.ready")
for n in range(1, 6):
    print(f"step {n} loss 0.5", flush=True)
def heartbeat():
    for beat in range(10**4):
        print(f"heartbeat {beat}, step 5", flush=True)
        time.sleep(0.1)
if attempt == 1:
    threading.Thread(target=heartbeat, daemon=True).start()
    augment() if task == "worker-1" else all_reduce()
"""
# Each is a healthy program, with its last step. Its second part outlasts run.stallSeconds.
MISLEADING = {
    "a bar over files, and a count of samples": (
        r"""
        for n in range(501):
            print(f"\r{n // 5}%|#####| {n}/500 [00:01<00:00, 240.00it/s]", end="", file=sys.stderr, flush=True)
        for seen in range(64, 2560, 64):
            print(f"\nTrain Epoch: 1 [{seen}/2560]\tLoss: 0.5", flush=True)
            time.sleep(0.1)
        """,
        None,
    ),
    "a count that goes back, and a stray line": (
        """
        for n, pace in [(n, 0) for n in range(1, 1001)] + [(n, 0.1) for n in range(801, 841)]:
            print(f"step {n} loss 0.5", flush=True)
            time.sleep(pace)
        print("the teacher has global_step=90000, loss 0.1")
        """,
        840,
    ),
    "three stages, of which the last only prints": (
        """
        stage = "import time, tf_distributed\\nfor n in range(1, %d): tf_distributed.step(n); time.sleep(%f)"
        for steps, pace in ((3000, 0), (10, 0.1)):
            subprocess.run([sys.executable, "-c", stage % (steps, pace)], check=True)
        for n in range(1, 36):
            print(f"step {n} loss 0.5", flush=True)
            time.sleep(0.1)
        """,
        35,
    ),
}


def at_15(cluster):
    for task in cluster.plan.tasks:
        cluster.wait_for_file(f"{task}.at-15")
    wait_for("step 15", lambda: cluster.summary_with("progress")["progress"]["step"] == 15)


def finish(cluster):
    cluster.touch("finish")
    assert set(cluster.codes()) == {0}
    summary = cluster.summary()
    assert summary["progress"]["step"] == 30
    return summary


def test_a_crash_is_an_event_with_its_task_pause_and_lost_steps(cluster):
    cluster.start(TRAIN)
    at_15(cluster)
    os.kill(cluster.starts("worker-1")[0], signal.SIGKILL)
    summary = finish(cluster)
    (event,) = summary["events"]
    assert (event["kind"], event["task"], event["steps_lost"]) == ("failure", "worker-1", 5)
    assert "SIGKILL" in event["cause"] and event["pause_seconds"] > 0
    seconds = summary["goodput"]["seconds"]
    assert seconds["repeated"] > 0 and seconds["kept"] > 0 and seconds["stalls"] == 0
    assert not summary["warnings"]


def test_a_new_leader_carries_the_record_on(cluster):
    cluster.start(TRAIN)
    at_15(cluster)
    cluster.launchers["worker-0"].kill()
    os.kill(cluster.starts("worker-0")[0], signal.SIGKILL)
    cluster.wait_for_log("worker-1", "the leader is gone")
    cluster.start(TRAIN, "worker-0")
    (event,) = finish(cluster)["events"]
    assert (event["task"], event["steps_lost"]) == ("worker-0", 5)


@pytest.mark.parametrize("saves", ["yes", ""])
def test_losing_steps_at_a_requested_stop_gets_a_warning_with_the_fix(cluster, monkeypatch, saves):
    monkeypatch.setenv("SAVES", saves)
    cluster.start(TRAIN)
    at_15(cluster)
    cluster.upgrade(replicas={"worker": 1})
    cluster.wait_for_start("worker-0", 2)
    summary = finish(cluster)
    (event,) = summary["events"]
    assert (event["cause"], event["steps_lost"]) == ("resized from 2 workers to 1 worker", 0 if saves else 5)
    assert any("KerasCallback" in warning["text"] for warning in summary["warnings"]) != bool(saves)


def test_the_step_that_a_program_marks_wins_over_what_it_prints(cluster):
    cluster.start("""
        import tf_distributed
        for n in range(1, 8):
            tf_distributed.step(n)
            print(f"step {n * 100} loss 1")
    """)
    assert cluster.codes() == [0, 0]
    progress = cluster.summary()["progress"]
    assert (progress["step"], progress["source"]) == (7, "tf_distributed.step")


def test_a_pattern_that_is_none_gets_a_warning_and_ends_nothing(cluster):
    cluster.configure(progress_pattern="update (")
    cluster.start("print('step 4 loss 1')")
    assert cluster.codes() == [0, 0]
    assert "run.progressPattern" in cluster.summary()["warnings"][0]["text"]


@pytest.mark.parametrize("hang", HANGS)
def test_a_hang_is_named_by_task_and_function_and_restarts_only_by_the_users_rule(cluster, hang):
    cluster.configure(stall_seconds=2)
    cluster.start(HANGING % HANGS[hang])
    assert cluster.codes() == [0, 0]
    summary = cluster.summary()
    stall, failure = summary["events"]
    assert (stall["kind"], stall["task"], failure["task"], summary["failures"]) == ("stall", "worker-1", "worker-1", 1)
    line = cluster.text("worker-1.py").splitlines().index(f"    {HANGS[hang]}") + 1
    assert f"worker-1 stands in `augment` (worker-1.py:{line}), while worker-0 is in `all_reduce`" in stall["cause"]
    assert stall["cause"] in cluster.text("worker-0.log")
    (folder,) = (cluster.folder / "task-stacks").iterdir()
    assert "in augment" in (folder / "worker-1.txt").read_text()
    assert "in all_reduce" in (folder / "worker-0.txt").read_text()
    assert summary["goodput"]["seconds"]["stalls"] >= 2
    assert not (cluster.folder / "woken").exists()


def test_a_program_that_prints_no_step_never_stalls(cluster):
    cluster.configure(stall_seconds=1)
    cluster.start("time.sleep(3)")
    assert cluster.codes() == [0, 0]
    summary = cluster.summary()
    assert (summary["restarts"], summary["events"]) == (0, [])
    assert summary["progress"]["step"] is summary["goodput"] is None


@pytest.mark.parametrize("output", MISLEADING)
def test_a_healthy_program_whose_output_misleads_is_not_killed(cluster, output):
    program, step = MISLEADING[output]
    cluster.configure(replicas={"worker": 1}, stall_seconds=2, backoff_limit=0)
    cluster.start(program)
    assert cluster.codes() == [0]
    summary = cluster.summary()
    assert (summary["events"], summary["warnings"], summary["progress"]["step"]) == ([], [], step)


def test_output_is_passed_on_unchanged_and_kept_across_pods(cluster):
    text = bytes(range(256)) + b"\rno end of line"
    program = f"os.write(1, {text!r}); wait_until('finish')"
    cluster.start(program)
    wait_for("the output", lambda: text in (cluster.folder / "worker-1.log").read_bytes())
    cluster.launchers["worker-1"].terminate()
    cluster.launchers["worker-1"].wait(60)
    cluster.touch("finish")
    cluster.start(program, "worker-1")
    assert cluster.codes() == [0, 0]
    kept = (cluster.folder / "task-logs/worker-1.log").read_bytes()
    assert kept.count(text) == 2 and b"[launcher] shutting down" in kept


def test_kept_output_is_bounded_and_has_the_end(cluster):
    cluster.configure(replicas={"worker": 1})
    cluster.start("""
        while not os.path.exists("task-logs/worker-0.log.1"):
            os.write(1, b"x" * 2**20)
            time.sleep(0.1)
        print("last words")
    """)
    assert cluster.codes() == [0]
    files = sorted((cluster.folder / "task-logs").iterdir())
    assert len(files) == 2 and all(file.stat().st_size < 2**22 + 100 for file in files)
    assert b"last words" in files[0].read_bytes()


@pytest.mark.parametrize("fault", ["full", "hanging", "off"])
def test_a_disk_that_takes_no_output_does_not_hold_the_program_up(cluster, fault):
    cluster.configure(replicas={"worker": 1}, keep_logs=fault != "off")
    kept = cluster.folder / "task-logs/worker-0.log"
    kept.parent.mkdir()
    if fault == "full":
        kept.symlink_to("/dev/full")
    elif fault == "hanging":
        os.mkfifo(kept)
    cluster.start("for _ in range(8): os.write(1, b'x' * 2**20)")
    assert cluster.codes() == [0]
    assert cluster.text("worker-0.log").count("x") >= 2**23
    assert os.path.lexists(kept) == (fault != "off")


def test_the_leader_serves_metrics_and_tells_a_watcher_the_ending(cluster):
    cluster.start(TRAIN.replace("attempt == 1", "False"))
    cluster.wait_for_start("worker-0")
    url = f"http://127.0.0.1:{cluster.plan.metrics_port}/metrics"
    wait_for("the step", lambda: "\ntf_distributed_step 30\n" in requests.get(url, timeout=30).text)
    with socket.create_connection(("127.0.0.1", cluster.plan.control_port)) as line, line.makefile() as briefs:
        line.sendall(json.dumps({"kind": "watch", "generation": cluster.plan.generation}).encode() + b"\n")
        assert json.loads(briefs.readline())["brief"]["outcome"] == "running"
        cluster.touch("finish")
        assert json.loads(briefs.readlines()[-1])["brief"]["outcome"] == "succeeded"
