"""A requested stop lets the program save, however it was started, and a healthy program is left alone."""

import os
import socket
import threading
from pathlib import Path

import pytest

from hooks.program import sigterm
from hooks.task.processes import sigterm_check
from hooks.task.processes.family import Process
from tools.ports import free_port
from tools.waiting import wait_for

# The save prints, runs a command, and lasts until the test ends it.
SAVER = """
    def save(*_):
        with open(f"{task}.signals", "a") as signals:
            signals.write("x")
        touch(f"{task}.saving")
        wait_until("may-finish")
        print("saving", flush=True)
        subprocess.run(["touch", f"{task}.saved"], check=True)
        sys.exit(int(os.environ.get("CODE", 42)))
    signal.signal(signal.SIGTERM, save)
    touch(f"{task}.ready")
    wait_until("never")
"""
RELAY = "import subprocess, sys; [print(line) for line in subprocess.Popen(sys.argv[1:], stdout=-1).stdout]"
SUPERVISOR = """import signal, subprocess, sys
child = subprocess.Popen(sys.argv[1:], start_new_session=True)
signal.signal(signal.SIGTERM, lambda *_: child.terminate())
child.wait()"""
WRAPPERS = {
    "a list": "$TRAIN; touch next-command",
    "a chain": "CODE=0 $TRAIN && touch next-command",
    "a loop": "while true; do $TRAIN; touch next-command; done",
    "tee": "$TRAIN | tee log; touch next-command",
    "filters": "$TRAIN 2>&1 | cat | while read -r line; do echo $line; done | gzip > log.gz",
    "a redirection": "exec > >(tee log); $TRAIN; touch next-command",
    "input from a pipe": "yes | $TRAIN",
    "another session": "setsid --wait $TRAIN | tee log",
    "a monitor beside it": "sleep 1000 & (setsid sleep 1000 &); $TRAIN; touch next-command",
    "a Python that relays": f"python3 -c '{RELAY}' $TRAIN",
    "a supervisor": f"python3 -c '{SUPERVISOR}' $TRAIN; touch next-command",
}


SPAWNER = """import ctypes, subprocess, sys
subprocess.run(sys.argv[1:], preexec_fn=lambda: ctypes.CDLL(None).prctl(1, 2))"""  # as torch.multiprocessing.spawn
WRAPPERS["a parent whose end interrupts it"] = f"python3 -c '{SPAWNER}' $TRAIN; touch next-command"


def test_a_wrappers_exit_trap_runs_after_the_save(cluster):
    cluster.configure(replicas={"worker": 1})
    cluster.start(SAVER, shell="trap 'cp worker-0.saved copied' EXIT; $TRAIN; touch next-command")
    cluster.wait_for_file("worker-0.ready")
    cluster.launchers["worker-0"].terminate()
    cluster.wait_for_file("worker-0.saving")
    cluster.touch("may-finish")
    assert cluster.codes() == [143]
    assert [(cluster.folder / name).exists() for name in ("copied", "next-command")] == [True, False]


def is_alive(pid):
    return Path(f"/proc/{pid}").exists()


@pytest.mark.parametrize("shell", WRAPPERS.values(), ids=WRAPPERS)
def test_a_slow_save_behind_a_wrapper_is_waited_for_and_asked_for_once(cluster, shell):
    cluster.configure(backoff_limit=0)
    cluster.start(SAVER, shell=shell)
    for task in cluster.plan.tasks:
        cluster.wait_for_file(f"{task}.ready")
    cluster.launchers["worker-0"].terminate()
    for task in cluster.plan.tasks:
        cluster.wait_for_file(f"{task}.saving")
    cluster.touch("may-finish")
    assert cluster.launchers["worker-0"].wait(60) == 143
    assert sorted(path.stem for path in cluster.folder.glob("*.saved")) == cluster.plan.tasks
    assert [cluster.text(f"{task}.signals") for task in cluster.plan.tasks] == ["x", "x"]
    assert not (cluster.folder / "next-command").exists()
    summary = cluster.summary()
    assert (summary["outcome"], summary["failures"], summary["warnings"]) == ("stopped", 0, [])


def test_an_upload_that_the_save_leaves_running_is_waited_for(cluster):
    cluster.configure(replicas={"worker": 1})
    cluster.start("""
        upload = f"while kill -0 {os.getpid()}; do sleep 0.1; done; touch uploaded"
        signal.signal(signal.SIGTERM, lambda *_: (subprocess.Popen(["sh", "-c", upload]), sys.exit(42)))
        touch("ready")
        wait_until("never")
    """)
    cluster.wait_for_file("ready")
    cluster.launchers["worker-0"].terminate()
    assert cluster.codes() == [143]
    assert (cluster.folder / "uploaded").exists()


@pytest.mark.parametrize("stopped", ["worker-0", "worker-1"])
def test_a_save_that_outlasts_the_grace_is_named_in_the_log_and_the_summary(cluster, stopped):
    cluster.configure(stop_grace_seconds=1)
    cluster.start(SAVER, shell="$TRAIN | tee log")
    for task in cluster.plan.tasks:
        cluster.wait_for_file(f"{task}.ready")
    cluster.launchers[stopped].terminate()
    assert cluster.launchers[stopped].wait(60) == 143
    cluster.launchers["worker-0"].terminate()
    cluster.launchers["worker-0"].wait(60)
    warnings = sorted(warning["text"] for warning in cluster.summary()["warnings"])
    for task, warning in zip(cluster.plan.tasks, warnings, strict=True):
        assert warning.startswith(f"{task} was still running at the end of run.stopGraceSeconds (1 s)")
        cluster.wait_for_log(task, f"WARNING: {warning}")


def test_the_others_may_save_when_a_leader_that_has_finished_is_evicted(cluster):
    cluster.configure(success_rule="all")
    cluster.start("", "worker-0")
    cluster.start(SAVER, "worker-1")
    cluster.touch("may-finish")
    cluster.wait_for_file("worker-1.ready")
    cluster.wait_for_log("worker-0", "worker-0 has finished")
    cluster.launchers["worker-0"].terminate()
    cluster.wait_for_file("worker-1.saved")


def test_servers_stay_until_the_chief_has_saved_what_they_hold(cluster):
    cluster.configure(mode="parameterServer", replicas={"chief": 1, "worker": 1, "ps": 1}, leader="chief-0")
    cluster.start(SAVER, "chief-0")
    server = """
        signal.signal(signal.SIGTERM, lambda *_: (os.rename("chief-0.saved", "chief-0.saved"), touch(task), sys.exit()))
        touch(f"{task}.ready")
        wait_until("never")
    """
    cluster.start(server, "worker-0", "ps-0", flags=["--server"])
    for task in cluster.plan.tasks:
        cluster.wait_for_file(f"{task}.ready")
    for task in ("ps-0", "worker-0", "chief-0"):
        cluster.launchers[task].terminate()
        cluster.wait_for_log(task, "shutting down")
    cluster.touch("may-finish")
    assert cluster.codes() == [143] * 3
    assert [(cluster.folder / task).exists() for task in ("ps-0", "worker-0")] == [True, True]


def test_what_a_crashed_program_leaves_behind_is_gone_before_it_starts_again(cluster):
    cluster.configure(replicas={"worker": 1})
    cluster.start("""
        if attempt == 1:
            pathlib.Path("daemon").write_text(str(subprocess.Popen(["sleep", "60"], start_new_session=True).pid))
            sys.exit(1)
        wait_until("never")
    """)
    cluster.wait_for_start("worker-0", 2)
    assert not is_alive(cluster.text("daemon"))


@pytest.mark.parametrize("reply", [None, b"HTTP/1.1 505 Not Supported\r\n\r\n"])
def test_a_program_that_listens_with_something_other_than_grpc_is_not_taken_for_frozen(cluster, reply):
    cluster.configure(replicas={"worker": 1}, frozen_seconds=1, port=free_port(), backoff_limit=0)
    cluster.start(f"""
        server = socket.create_server(("127.0.0.1", {cluster.plan.port}))
        first, _ = server.accept()
        {reply} and first.sendall({reply})
        time.sleep(3)  # its work, for three times run.frozenSeconds
    """)
    assert cluster.codes() == [0]


def test_a_grpc_server_that_goes_silent_is_frozen(cluster):
    cluster.configure(replicas={"worker": 1}, frozen_seconds=4, port=free_port(), backoff_limit=0)
    cluster.start(f"""
        server = socket.create_server(("127.0.0.1", {cluster.plan.port}))
        first, _ = server.accept()
        first.sendall(bytes([0, 0, 0, 4, 0, 0, 0, 0, 0]))
        wait_until("never")
    """)
    assert cluster.codes() == [4]
    assert cluster.summary()["reason"].startswith("worker-0 was frozen for 4 s")


def test_a_server_that_is_stopped_behind_a_wrapper_is_frozen(cluster):
    cluster.configure(replicas={"worker": 1}, frozen_seconds=1, port=free_port(), backoff_limit=0)
    cluster.start("os.kill(os.getpid(), signal.SIGSTOP)", shell="$TRAIN | cat")
    cluster.wait_for_start("worker-0")
    program = Path(f"/proc/{cluster.starts('worker-0')[0]}")
    wait_for("its stop", lambda: Process.read(program).state == "T", 60)
    # A port that is silent before the stop would be taken for one that is not gRPC.
    with socket.create_server(("127.0.0.1", cluster.plan.port)):
        assert cluster.codes() == [4]
    assert cluster.summary()["reason"].startswith("worker-0 was frozen for 1 s")


def test_a_program_still_answers_after_the_launcher_has_given_up_on_one_answer(monkeypatch):
    given_up = threading.Event()
    monkeypatch.setattr(sigterm, "answer", lambda: given_up.wait() and "it has no SIGTERM handler")
    sigterm.answer_questions()
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(sigterm.address(os.getpid()))
    given_up.set()
    assert sigterm_check.ask(os.getpid()) == "it has no SIGTERM handler"
