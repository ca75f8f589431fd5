"""The capture Job, a launcher's port and a program, around a stand-in for PyTorch's profiler."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from hooks.capture import length, logdirs, pytorch, take
from hooks.common.errors import HookError
from hooks.task.profiles import port, room
from tests.hooks.capture import fake_kineto
from tests.hooks.capture.traces import Trace
from tools.kube import wait_for
from tools.local_capture import capture, local_pod
from tools.paths import BIN, ROOT
from tools.ports import free_port
from tools.standins.gcs import OBJECT_USER, Gcs
from tools.standins.metadata import Metadata
from tools.standins.web import serving

PRELUDE = """import os, pathlib, sys, threading, time, torch
is_recorded, optimizer = torch._C._autograd._profiler_enabled, torch.Optimizer()
def touch(name): pathlib.Path(name).touch()
def think(): time.sleep(0.03)
def steps():
    for step in range(10**6):
        if os.path.exists("end"): return
        touch(f"warm.{os.getpid()}") if step == 4 else None
        yield step
def train(): think(), torch.add(), optimizer.step()
"""
PLAIN = "for _ in steps(): train()"


class Pods:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.processes, self.session = folder, stack, [], folder / "session"
        fake_kineto.install(folder / "site-packages")

    def add(self, *programs, **variables):
        """A pod with a process for each program, once each is past its first steps."""
        pod = self.stack.enter_context(local_pod(self.folder / f"state{len(self.processes)}"))
        for program in programs:
            rank = len(self.processes)
            (script := self.folder / f"train{rank}.py").write_text(PRELUDE + textwrap.dedent(program))
            path = f"{pod.env['PYTHONPATH']}:{self.folder}/site-packages"
            env = {**os.environ, **pod.env, "PYTHONPATH": path, "RANK": str(rank), **variables}
            process = subprocess.Popen([BIN / "python3.9", script], cwd=self.folder, env=env, stderr=subprocess.PIPE)
            self.stack.enter_context(process)
            self.stack.callback(process.kill)
            self.processes.append(process)
            wait_for("steps", lambda it=process: (self.folder / f"warm.{it.pid}").exists() or it.poll() is not None)
        return pod

    def traces(self, *pods, ms=300):
        return [Trace(path) for path in capture(pods, self.session, ms)]

    def faults(self, pod):
        return pytorch.record([pod.target], str(self.session), 100, logdirs.Volume())[pod.target].faults

    def end(self):
        (self.folder / "end").touch()
        assert {(each.communicate(timeout=30)[1], each.returncode) for each in self.processes} == {(b"", 0)}


@pytest.fixture
def pods(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Pods(tmp_path, stack)


@pytest.fixture
def job(tmp_path, monkeypatch, capsys):
    def job(*arguments):
        monkeypatch.setattr(sys, "argv", ["capture", "--way=pytorch", f"--logdir={tmp_path}/logs", *arguments])
        take.main()
        return capsys.readouterr().out

    return job


def test_the_job_stores_a_trace_for_each_rank_and_lists_them(pods, job, tmp_path):
    first, second = pods.add(PLAIN, PLAIN), pods.add(PLAIN)
    assert "Captured 2 workers" in job("--duration-ms=500", first.target, second.target)
    (session,) = tmp_path.glob("logs/plugins/profile/*")
    note, hosts = json.loads((session / "capture.json").read_text()), [first.target] * 2 + [second.target]
    assert note["expected"] == [f"{it.replace(':', '_')}.rank{rank}.pt.trace.json.gz" for rank, it in enumerate(hosts)]
    assert note["files"] == {path.name: path.stat().st_size for path in session.iterdir() if path.suffix != ".json"}
    for trace in (Trace(session / name) for name in note["files"]):
        assert trace.in_each_step("aten::add") == trace.in_each_step("Optimizer.step") == {1}
        bar = trace.named("Main runs think (train")[0]
        assert (bar["cat"], bar["args"], bar["tid"] != trace.steps[0]["tid"]) == ("tf_distributed", {"bar": 1}, True)
    assert not list(tmp_path.glob("state*/round.trace*"))
    pods.end()


def test_a_loop_that_shows_the_leader_no_steps_is_captured_at_once(pods, job):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        leader = f"--leader=127.0.0.1:{silent.getsockname()[1]}"
        assert job(leader, "--wait-seconds=20", "--duration-ms=50", pods.add(PLAIN).target).startswith("Captured")


def test_by_default_a_capture_fits_its_length_to_the_steps_that_a_process_takes(pods, job, monkeypatch):
    monkeypatch.setattr(length, "SHORTEST_MS", 1)
    pod = pods.add(PLAIN)
    assert job(pod.target).startswith("A step takes 0.")
    assert job("--duration-ms=50", pod.target).startswith("Captured")


@pytest.mark.parametrize(
    ("step", "ms"), [(None, 2000), (0.01, 2000), (0.8, 9600), (8, 60_000), (30, 180_000), (3600, 600_000)]
)
def test_a_fitted_length_holds_enough_steps_within_bounds(step, ms):
    assert length.fitted_ms(step) == ms


def test_a_loop_with_no_optimizer_is_captured_and_a_process_that_only_waits_is_left_out(pods):
    looping = """
        for _ in steps():
            torch._C._autograd.run("user_annotation", "enumerate(DataLoader)#next"), think(), torch.add()
    """
    (trace,) = pods.traces(pods.add(looping, "for _ in steps(): think()"), ms=500)
    assert trace.in_each_step("aten::add") == {1}
    pods.end()


def test_the_programs_own_calls_of_step_give_the_steps_their_numbers(pods):
    program = "import tf_distributed\nfor n in steps(): tf_distributed.step(7000 + n), train(), train()"
    (trace,) = pods.traces(pods.add(program), ms=600)
    assert (trace.in_each_step("aten::add"), int(trace.steps[0]["name"].partition("#")[2]) > 7000) == ({2}, True)


def test_a_trace_tells_of_a_loaders_worker_and_of_saves_from_before_the_window(pods):
    program = """
        import multiprocessing
        def decode(): time.sleep(0.01)
        multiprocessing.Process(target=torch.utils.worker._worker_loop, args=[decode], daemon=True).start()
        for step in steps(): train(), torch.save() if step % 3 == 0 else None
    """
    (trace,) = pods.traces(pods.add(program), ms=500)
    assert trace.named("Loader runs decode (train0.py:13)")
    (saved,) = trace.named("Process has saved <module> (train0.py:15)")
    assert (saved["args"]["steps"], saved["args"]["ms"] >= 10) == (3, True)
    pods.end()


def test_a_capture_gives_way_to_a_profiler_that_the_program_starts_meanwhile(pods):
    pod = pods.add("""
        for _ in steps():
            if is_recorded() and not os.path.exists("profiled"):
                with torch.autograd.profiler.profile(): train(), touch("profiled")
            train()
    """)
    assert pods.faults(pod) == ["rank 0: the program has started a profiler of its own, and PyTorch allows only one"]
    assert pods.traces(pod)[0].steps
    pods.end()


def test_a_capture_refuses_while_the_programs_own_profiler_stays_on(pods, monkeypatch):
    monkeypatch.setattr(port, "START_SECONDS", 0.3)
    pod = pods.add(f"with torch.autograd.profiler.profile():\n    {PLAIN}")
    assert "the program's own profiler has been on" in pods.faults(pod)[0]
    pods.end()


def test_a_rank_that_hangs_is_named_with_its_place_and_the_others_are_kept(pods, job, monkeypatch, tmp_path):
    monkeypatch.setattr(port, "START_SECONDS", 1)
    monkeypatch.setattr(port, "START_STEPS", 0)
    order = port.Process.order  # only the rank that hangs is in a hurry
    monkeypatch.setattr(port.Process, "order", lambda process, seconds: order(process, seconds if process.rank else 30))
    pod = pods.add(PLAIN, "def hang(): touch(f'warm.{os.getpid()}'), time.sleep(99)\ntrain(), hang()")
    with pytest.raises(HookError, match=r"\(rank 1: it has stood in hang \(train1.py:11\) for 1 s, and may be hung\)"):
        job("--duration-ms=100", pod.target)
    note = json.loads(next(tmp_path.glob("logs/**/capture.json")).read_text())
    assert (len(note["files"]), len(note["expected"])) == (1, 2)


WATCHING = """
    for _ in steps():
        touch("began") if is_recorded() else touch("stopped") if os.path.exists("began") else None
        train()
"""


def test_a_job_that_goes_away_leaves_no_profiler_on_and_a_second_is_refused_meanwhile(pods):
    pod = pods.add(WATCHING)
    with pytorch.calling(pod.target, "start"):
        wait_for("the profiler", (pods.folder / "began").exists)
        assert pods.faults(pod) == ["it is busy with another capture"]
    wait_for("its end", (pods.folder / "stopped").exists)
    assert pods.traces(pod)[0].steps


def test_a_program_that_ends_or_is_signalled_during_a_capture_keeps_its_exit_code(pods):
    pod = pods.add("import signal\nsignal.signal(15, lambda *_: sys.exit(42))\n" + textwrap.dedent(WATCHING))
    with pytorch.calling(pod.target, "start"):
        wait_for("the profiler", (pods.folder / "began").exists)
        pods.processes[0].send_signal(signal.SIGTERM)
        assert pods.processes[0].wait(30) == 42


def test_what_a_signal_handler_raises_while_the_trace_is_written_reaches_the_program(pods):
    program = f"""
        import signal
        signal.signal(15, lambda *_: 1 / 0)
        try:
            {PLAIN}
        except ZeroDivisionError: sys.exit(42)
    """
    pods.faults(pods.add(program, SIGNAL_WHILE_SAVING="1"))
    assert pods.processes[0].wait(30) == 42


def test_a_collection_is_timed_and_does_not_swallow_the_exit_of_a_signal_handler(pods):
    pod = pods.add("""
        import gc, signal
        signal.signal(signal.SIGVTALRM, lambda *_: sys.exit(42))
        kept = [[] for _ in range(10**6)]
        def tidy(): gc.collect()
        for _ in steps():
            if is_recorded() and os.path.exists("alarm"):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.01), tidy(), os._exit(1)
            train(), tidy(), time.sleep(0.1)
    """)
    collection = pods.traces(pod, ms=600)[0].named("Main collects tidy (train0.py:15)")[0]
    assert (collection["args"], collection["dur"] > 5000) == ({"generation": 2}, True)
    (pods.folder / "alarm").touch()
    with pytorch.calling(pod.target, "start"):
        assert pods.processes[0].wait(30) == 42


def test_the_job_needs_no_library(pods):
    flags = [f"--logdir={pods.session}", "--hooks-image", "--way=pytorch", "--duration-ms=500", pods.add(PLAIN).target]
    log = subprocess.check_output([BIN / "python3.9", "-S", ROOT / "hooks", "capture.take", *flags], text=True)
    assert "in `think` (train0.py:4)" in log.splitlines()[-1]


def test_a_capture_ends_early_where_memory_would_run_out(pods, job, monkeypatch):
    monkeypatch.setattr(room.memory, "free", lambda: 2**20)
    pod = pods.add("kept = []\nfor _ in steps(): train(), kept.append(b'x' * 2**20 * is_recorded())")
    assert "since it has too little memory to record more" in job("--duration-ms=600000", pod.target)


@pytest.mark.parametrize(
    ("cuda", "variables", "after"), [("12.8", {}, "1"), ("12.4", {}, ""), ("12.8", {"TEARDOWN_CUPTI": "0"}, "0")]
)
def test_cupti_is_detached_afterwards_where_that_is_safe_and_not_forbidden(pods, cuda, variables, after):
    program = f"torch.version.cuda = '{cuda}'\ntorch.cuda.used.add(0)\n{PLAIN}\nos.system('echo $TEARDOWN_CUPTI >seen')"
    pods.traces(pods.add(program, **variables), ms=50)
    pods.end()
    assert (pods.folder / "seen").read_text().strip() == after


@pytest.mark.parametrize(
    "words",
    [
        b"GET / HTTP/1.0\r\n\r\n",
        b"x" * 5000,
        b"[]\n",
        b'{"do": "start"}\n{"ms": "1"}\n',
        b'{"do": "start"}\n{"ms": 0}\n',
    ],
    ids=["http", "long", "list", "text", "zero"],
)
def test_a_wrong_request_is_turned_away_and_does_no_harm(pods, words):
    pod = pods.add(PLAIN)
    with socket.create_connection(tuple(pod.target.split(":")), 30) as line, contextlib.suppress(ConnectionResetError):
        line.sendall(words)
        assert b"bytes" not in line.makefile("rb").read()
    assert pods.traces(pod)[0].steps
    pods.end()


def test_a_pod_in_which_nothing_has_imported_pytorch_says_so(pods, job):
    with pytest.raises(HookError, match=r"no answer from .* \(none of its processes trains with PyTorch yet\)"):
        job("--wait-seconds=0", pods.add().target)


def test_traces_go_into_a_bucket(pods):
    bucket, pod = Gcs("profiles", {Metadata.account: OBJECT_USER}), pods.add(PLAIN)
    with serving(Metadata()) as metadata, serving(bucket) as storage:
        env = {"GCE_METADATA_HOST": metadata, "GCE_METADATA_IP": metadata, "STORAGE_EMULATOR_HOST": f"http://{storage}"}
        flags = ["--logdir=gs://profiles/logs", "--hooks-image", "--way=pytorch", "--duration-ms=300", pod.target]
        subprocess.check_output([sys.executable, "-m", "hooks", "capture.take", *flags], env={**os.environ, **env})
    (key,) = (key for key in bucket.contents if key.endswith(".rank0.pt.trace.json.gz"))
    (copy := pods.folder / Path(key).name).write_bytes(bucket.contents[key])
    assert Trace(copy).steps


def test_a_launcher_serves_on_the_port_below_the_charts_others(cluster):
    fake_kineto.install(cluster.folder)
    lowest, control, metrics = sorted(free_port() for _ in range(3))
    cluster.configure(framework="pytorch", replicas={"worker": 1})
    cluster.configure(port=lowest + 1, control_port=control, metrics_port=metrics)
    cluster.start(PRELUDE + PLAIN)
    wait_for("an answer", lambda: pytorch.state_of(f"127.0.0.1:{lowest}") == "answers")
