"""A run succeeds when its work is done: not before, and not later for what only waits."""

import json
import os
import socket

import pytest

from tests.hooks.task.test_endings import agreed_reason

AT_WORK = {
    "uploading": "with open('/dev/zero', 'rb') as f:\n  for n in range(40): f.read(2**18); time.sleep(0.1)",
    "computing": "end = time.monotonic() + 4\nwhile time.monotonic() < end: pass",
    "stepping": "for n in range(20): print('step', n, 'loss 0.5', flush=True); time.sleep(0.2)",
    "writing": "with open('out.log', 'w') as f:\n  for n in range(20): print(n, file=f, flush=True); time.sleep(0.2)",
}


@pytest.mark.parametrize("work", AT_WORK.values(), ids=AT_WORK)
def test_a_worker_that_is_still_at_work_is_waited_for(cluster, work):
    cluster.configure(stop_grace_seconds=2)
    cluster.start("", "worker-0")
    cluster.start(f"wait_for_log('worker-0 has finished')\n{work}\ntouch('result')", "worker-1")
    assert agreed_reason(cluster, "succeeded") == "the run has succeeded"
    assert (cluster.folder / "result").exists()


def test_a_worker_that_tells_of_new_work_in_words_is_waited_for(cluster):
    cluster.configure(stop_grace_seconds=3)
    cluster.start("", "worker-0")
    cluster.start("for name in 'abcdefghijkl': print('scored task', name, flush=True); time.sleep(0.5)", "worker-1")
    assert agreed_reason(cluster, "succeeded") == "the run has succeeded"


def test_a_worker_that_only_waits_is_stopped_and_named(cluster):
    cluster.configure(stop_grace_seconds=1, stall_seconds=1)
    cluster.start("print('step 1 loss 1'); print('step 2 loss 1')", "worker-0")
    cluster.start("while True: print('waiting for requests', flush=True); time.sleep(0.2)", "worker-1")
    assert agreed_reason(cluster, "succeeded").endswith("worker-1 was only waiting, and was stopped")
    assert cluster.summary()["tasks"]["worker-1"]["outcome"] == "stopped"


def test_a_worker_that_fails_by_itself_after_the_first_has_finished_fails_the_run(cluster):
    cluster.configure(backoff_limit=0)
    cluster.start("task == 'worker-1' and (wait_for_log('worker-0 has finished'), 1 / 0)")
    assert agreed_reason(cluster, "failed").startswith("worker-1 raised ZeroDivisionError")


@pytest.mark.parametrize("first", ["worker-0", "worker-1"])
def test_a_worker_that_has_only_lost_its_peer_at_the_end_does_not(cluster, first):
    cluster.configure(backoff_limit=0)
    cluster.start(f"""
        if task != "{first}":
            wait_for_log("the program exited", "{first}")
        if task == "worker-1":
            raise RuntimeError("Connection closed by peer [10.0.0.1]:2222")
    """)
    assert agreed_reason(cluster, "succeeded").endswith("worker-1 had only lost its peers")


def test_a_connection_that_a_web_server_resets_at_the_end_is_no_lost_peer(cluster):
    cluster.configure(backoff_limit=0)
    cluster.start("""
        import threading, urllib.request
        if task == "worker-1":
            wait_for_log("worker-0 has finished")
            server = socket.create_server(("127.0.0.1", 0))
            def reset():
                with server.accept()[0] as connection:
                    connection.recv(1)  # to close with the rest unread is to reset
            threading.Thread(target=reset).start()
            urllib.request.urlopen(f"http://127.0.0.1:{server.getsockname()[1]}/upload")
    """)
    assert agreed_reason(cluster, "failed").startswith("worker-1 raised ")
    assert "ConnectionResetError" in cluster.text("worker-1.log")


def test_the_worker_that_crashed_is_blamed_and_not_the_one_that_lost_it_and_exited_sooner(cluster):
    cluster.configure(backoff_limit=0)
    cluster.start("""
        if task == "worker-0":
            raise ConnectionResetError()
        wait_for_log("the program exited")
        1 / 0
    """)
    assert agreed_reason(cluster, "failed").startswith("worker-1 raised ZeroDivisionError")


@pytest.mark.parametrize("work", AT_WORK.values(), ids=AT_WORK)
def test_a_trainer_that_a_wrapper_has_left_in_the_background_is_waited_for(cluster, work):
    cluster.configure(replicas={"worker": 1}, stop_grace_seconds=2)
    cluster.start(f"{work}\ntouch('result')", shell="sleep 600 & nohup $TRAIN &")
    assert cluster.codes() == [0]
    assert (cluster.folder / "result").exists()


@pytest.mark.parametrize("left", ["(sleep 3; $TRAIN) &", "PAUSE=3 $TRAIN &"])
def test_what_is_left_quiet_has_the_grace_to_begin_its_work(cluster, left):
    cluster.configure(replicas={"worker": 1})
    program = "time.sleep(int(os.environ.get('PAUSE', 0))); touch('result')"
    cluster.start(program, shell=f"for n in 1 2 3 4 5; do echo step $n loss 1; sleep 0.2; done; {left}")
    assert cluster.codes() == [0]
    assert (cluster.folder / "result").exists()


def test_a_client_that_is_left_waiting_for_its_server_has_the_grace_too(cluster):
    cluster.configure(replicas={"worker": 1})
    with socket.create_server(("127.0.0.1", 0)) as server:
        cluster.start("", shell=f"cat < /dev/tcp/127.0.0.1/{server.getsockname()[1]} > answer &")
        cluster.wait_for_log("worker-0", "waiting for what it has left running")
        with server.accept()[0] as connection:
            connection.sendall(b"stored")
    assert (cluster.codes(), cluster.text("answer")) == ([0], "stored")


@pytest.mark.parametrize("then", ["", "while kill -0 $!; do sleep 0.1; done"])
def test_the_crash_of_such_a_trainer_is_the_programs(cluster, then):
    cluster.configure(replicas={"worker": 1}, backoff_limit=0)
    cluster.start("time.sleep(1); sys.exit(7)", shell=f"nohup $TRAIN > train.log 2>&1 & {then}")
    assert agreed_reason(cluster, "failed").startswith("worker-0 exited with code 7")


def test_such_a_trainer_has_ended_only_when_its_last_thread_has(cluster):
    cluster.configure(replicas={"worker": 1}, backoff_limit=0)
    program = """
        import ctypes, threading
        wait_for_log("waiting for what it has left running")
        threading.Timer(0.5, os._exit, [7]).start()
        ctypes.CDLL(None).pthread_exit(None)
    """
    cluster.start(program, shell="nohup $TRAIN > train.log 2>&1 &")
    assert agreed_reason(cluster, "failed").startswith("worker-0 exited with code 7")


@pytest.mark.parametrize(
    ("program", "code"),
    [("1 / 0", 1), ("sys.exit(7)", 7), ("os._exit(3)", 3), ("os.kill(os.getpid(), signal.SIGKILL)", 137)],
)
def test_a_crash_in_a_pipeline_is_a_crash(cluster, program, code):
    cluster.configure(replicas={"worker": 1}, backoff_limit=0)
    cluster.start(program, shell="$TRAIN 2>&1 | tee log")
    how = "raised ZeroDivisionError" if code == 1 else f"exited with code {code}"
    assert agreed_reason(cluster, "failed").startswith(f"worker-0 {how} ")


@pytest.mark.parametrize(
    ("program", "shell"),
    [
        ("os._exit(0)", "$TRAIN | tee log"),
        ("os.execvp('true', ['true'])", "$TRAIN | tee log"),
        ("try: sys.exit(1)\nexcept SystemExit: pass", "$TRAIN | tee log"),
        ("os.fork() or os._exit(1); os.wait()", "$TRAIN | tee log"),
        ("while True: print('line')", "$TRAIN | head -1"),
        ("1 / (attempt - 1)", "$TRAIN | grep found; $TRAIN; true"),
        ("1 / 0", "$TRAIN || true"),
        ("1 / 0", "$TRAIN | tee log || true"),
        ("1 / 0", "$TRAIN & wait $! || true"),
    ],
)
def test_a_pipeline_that_ends_well_is_none_and_nor_is_a_failure_that_the_shell_has_handled(cluster, program, shell):
    cluster.configure(replicas={"worker": 1}, backoff_limit=0)
    cluster.start(program, shell=shell)
    assert cluster.codes() == [0]


def test_monitors_that_a_wrapper_leaves_hold_the_ending_up_only_for_the_grace(cluster):
    cluster.configure(replicas={"worker": 1}, stop_grace_seconds=2)
    monitor = "python3 -uc 'import time\nwhile True: print(time.time()); time.sleep(0.2)' > gpu.log"
    steps = "for n in range(10): print('step', n, 'loss 0.5'); time.sleep(0.2)"
    cluster.start(steps, shell=f"{monitor} & (while date; do sleep 0.3; done) & $TRAIN")
    assert cluster.codes() == [0]


@pytest.mark.parametrize(
    ("companion", "crash", "code"),
    [("threading.Thread", "1 / 0", 1), ("threading.Thread", "sys.exit(5)", 5), ("multiprocessing.Process", "1 / 0", 1)],
)
def test_a_crash_beside_a_thread_or_a_child_that_goes_on_is_a_crash(cluster, companion, crash, code):
    cluster.configure(backoff_limit=0, replicas={"worker": 1})
    program = f"import multiprocessing, threading\n{companion}(target=time.sleep, args=(600,)).start()\n{crash}"
    cluster.start(program, shell="$TRAIN; exit $?")
    how = "raised ZeroDivisionError" if code == 1 else f"exited with code {code}"
    assert agreed_reason(cluster, "failed").startswith(f"worker-0 {how} ")


def test_a_thread_may_finish_the_work_after_the_main_one_has_caught_errors_and_ended(cluster):
    cluster.configure(backoff_limit=0, replicas={"worker": 1})
    cluster.start("""
        import threading
        try:
            sys.exit(1)
        except SystemExit:
            pass
        threading.Timer(4, touch, ["result"]).start()
    """)
    assert cluster.codes() == [0]
    assert (cluster.folder / "result").exists()


def test_a_restart_finds_no_segment_lock_or_socket_of_the_killed_program(cluster):
    for name in ("shm", "tmp"):
        (cluster.folder / name).mkdir()
    cluster.touch("shm/from-set-up")
    cluster.configure(replicas={"worker": 1})
    program = """
        pathlib.Path(f"found-{attempt}").write_text(json.dumps(sorted(os.listdir("shm") + os.listdir("tmp"))))
        if attempt == 1:
            os.makedirs("shm/nccl/ring")
            socket.socket(socket.AF_UNIX).bind("tmp/server")
            list(map(touch, ["shm/cache", "tmp/libtpu_lockfile", "tmp/checkpoint"]))
            os.kill(os.getpid(), signal.SIGKILL)
    """
    cluster.start(program, flags=["--shm=shm", "--tmp=tmp"])
    assert cluster.codes() == [0]
    assert json.loads(cluster.text("found-2")) == ["checkpoint", "from-set-up"]


@pytest.mark.parametrize(("stop", "outcome"), [(1, "failed"), (42, "succeeded")])
def test_metrics_from_before_a_crash_pass_no_bound_and_those_from_before_a_save_do(cluster, stop, outcome):
    cluster.configure(replicas={"worker": 1}, bounds={"accuracy": {"min": 0.9}})
    cluster.start(
        f"attempt == 1 and (pathlib.Path('metrics.json').write_text('{{\"accuracy\": 1}}'), sys.exit({stop}))"
    )
    assert ("has written no metrics" in agreed_reason(cluster, outcome)) == (outcome == "failed")


def test_the_evaluator_is_not_held_to_the_bounds(cluster):
    cluster.configure(replicas={"worker": 1}, bounds={"accuracy": {"min": 0.9}})
    cluster.start("", "evaluator-0")
    assert cluster.codes() == [0]


def test_metrics_that_would_block_a_reader_are_refused(cluster):
    cluster.configure(replicas={"worker": 1})
    os.mkfifo(cluster.folder / "pipe")
    cluster.start("os.utime('pipe'); os.rename('pipe', 'metrics.json')")
    assert cluster.codes() == [0]
    assert "it must be a file of at most 256 KiB" in cluster.summary()["warnings"][0]["text"]
