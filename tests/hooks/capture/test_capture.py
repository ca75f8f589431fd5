"""The capture hook, before stand-in workers that save real profiles. tests/e2e has it before real ones."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hooks.capture import bounded_verdict, startup, take
from hooks.common import libraries, protowire
from hooks.common.errors import HookError
from hooks.leader.record.timeline import Timeline, iso
from hooks.report import verdict
from hooks.run.brief import Slowdown
from hooks.run.fields import to_json
from hooks.run.step_report import StepReport
from tests.hooks.briefs import EVENT
from tools.kube import wait_for
from tools.ports import free_port
from tools.profiles import made, profile
from tools.standins.gcs import OBJECT_USER, Gcs
from tools.standins.metadata import Metadata
from tools.standins.profiler import Profiler, fields, serving_profiles
from tools.standins.web import serving

# A profile with one plane, whose one line has an event, or none.
WITH_AN_EVENT, WITHOUT = bytes.fromhex("0a061a0422020801"), bytes.fromhex("0a041a020801")
LABEL = '../<b>née</b> "$(HOME)" {{x}}\nERROR: no'


@pytest.fixture
def workers():
    with contextlib.ExitStack() as stack:
        yield lambda *profilers: [stack.enter_context(serving_profiles(each)) for each in profilers]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run the hook, and return its log's lines."""

    def run(*arguments, **env):
        flags = [f"--logdir={tmp_path}/logs/", f"--records={tmp_path}/captures", "--duration-ms=1"]
        monkeypatch.setattr(sys, "argv", ["capture", *flags, *arguments])
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        take.main()
        return capsys.readouterr().out.splitlines()

    return run


def records(tmp_path):
    return [json.loads(path.read_text()) for path in sorted(tmp_path.glob("captures/*.json"))]


def test_workers_share_one_window_of_the_length_asked_and_the_session_keeps_its_label(run, workers, tmp_path):
    first, second = Profiler(profile(0)), Profiler(profile(1))
    targets = workers(first, second)
    log = run(*targets, CAPTURE_LABEL=LABEL, CAPTURE_DURATION_MS="25")
    (record,) = records(tmp_path)
    session = Path(record["session"])
    assert log[0] == f"Captured 2 workers into {session}"
    assert session.parent == tmp_path / "logs/plugins/profile"
    time.strptime(session.name, "%Y_%m_%d_%H_%M_%S")
    names = {f"{target.replace(':', '_')}.xplane.pb" for target in targets}
    assert {path.name for path in session.iterdir()} == {*names, "capture.json"}
    assert record["label"] == json.loads((session / "capture.json").read_text())["label"] == LABEL
    assert first.options == second.options
    assert [(options[9], options[4]) for options in first.options] == [(25, 0)]  # and no tracing of Python


def test_the_log_ends_with_the_verdicts_sentence_which_the_record_and_the_session_keep(run, workers, tmp_path):
    log = run(*workers(Profiler(profile(0)), Profiler(profile(1))))
    (record,) = records(tmp_path)
    expected = verdict.make_verdict(verdict.files_in(Path(record["session"])))
    assert len(expected["workers"]) == 2
    assert record["verdict"] == {key: expected[key] for key in ("sentence", "basis", "cause", "culprit", "culprits")}
    assert json.loads(Path(record["session"], "capture.json").read_text())["verdict"] == record["verdict"]
    assert log[-2:] == [expected["basis"], expected["sentence"]]
    assert "Top operations" in log


@pytest.mark.parametrize(
    ("free", "seconds", "make_verdict", "cause"),
    [
        (2**20, 60, verdict.make_verdict, "MiB and this pod has 1: raise capture.resources"),
        (2**26, 60, lambda _: bytearray(2**28), "it failed with MemoryError()"),
        (2**30, 1, lambda _: signal.pause(), "it takes more than 1 s"),
        (2**30, 60, lambda _: 1 / 0, "it failed with ZeroDivisionError"),
    ],
)
def test_a_capture_is_good_without_its_verdict(run, workers, tmp_path, monkeypatch, free, seconds, make_verdict, cause):
    monkeypatch.setattr(bounded_verdict.memory, "limit", lambda: free)
    monkeypatch.setattr(bounded_verdict.memory, "in_use", lambda: 0)
    monkeypatch.setattr(bounded_verdict, "SECONDS", seconds)
    monkeypatch.setattr(verdict, "make_verdict", make_verdict)
    assert cause in run(*workers(Profiler(profile())), CAPTURE_LABEL="kept")[-1]
    assert [(record["label"], "verdict" in record) for record in records(tmp_path)] == [("kept", False)]


def test_a_capture_is_good_even_if_its_record_cannot_be_written(run, workers, tmp_path):
    (tmp_path / "captures").touch()
    log = run(*workers(Profiler(profile())))
    assert log[0].startswith(f"Cannot write {tmp_path}/captures/")
    assert "of each step" in log[-1]


def test_captures_in_quick_turns_get_a_session_each(run, workers, tmp_path):
    targets = workers(Profiler(WITH_AN_EVENT))
    run(*targets)
    run(*targets)
    assert len({record["session"] for record in records(tmp_path)}) == 2


def test_a_worker_whose_profile_the_viewer_could_not_show_is_named(run, workers, tmp_path):
    faults = {
        "its file is empty": Profiler(WITHOUT),
        "its file is damaged or half-written": Profiler(WITH_AN_EVENT[:-1]),
        "its file is missing": Profiler(WITH_AN_EVENT, save=lambda *_: None),
        "INTERNAL: Another profiling session active.": Profiler(WITH_AN_EVENT, busy=True),
    }
    good, *bad = workers(Profiler(WITH_AN_EVENT), *faults.values())
    with pytest.raises(HookError) as failure:
        run(good, *bad)
    named = ", ".join(f"{target} ({fault})" for target, fault in zip(bad, faults, strict=True))
    assert str(failure.value).startswith(f"no profile from {named} in {tmp_path}/logs/plugins/profile/")
    assert not records(tmp_path)


def test_a_session_that_lacks_a_file_says_so_to_whoever_judges_it_later(run, workers, tmp_path):
    first, lost = workers(Profiler(profile()), Profiler(profile(), save=lambda *_: None))
    with pytest.raises(HookError):
        run(first, lost)
    assert f"Left out: {lost.replace(':', '_')} (file missing)." in verdict.verdict_on_folder(tmp_path)["sentence"]


def test_a_verdict_that_met_a_read_error_is_not_kept(run, workers, tmp_path, monkeypatch):
    opened, open_file = [], take.logdirs.Volume.open

    def fails_once(self, path):
        opened.append(path)
        if len(opened) == 3:  # the first two are the capture's own check
            raise OSError(5, "Input/output error")
        return open_file(self, path)

    monkeypatch.setattr(take.logdirs.Volume, "open", fails_once)
    assert "is not readable: Input/output error" in run(*workers(Profiler(profile(0)), Profiler(profile(1))))[-1]
    assert ["verdict" in record for record in records(tmp_path)] == [False]


class Leader:
    """Sends a real timeline's brief to whoever watches the right generation, ten times a second."""

    def __init__(self, server):
        self.server, self.timeline, self.sent, self.more = server, Timeline(began=time.time()), 0, {"wall_seconds": 5}
        self.flags = f"--leader=127.0.0.1:{server.getsockname()[1]}", "--generation=g"
        self.timeline.round_starts()
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        with contextlib.suppress(OSError), self.server.accept()[0] as line, line.makefile() as heard:
            if json.loads(heard.readline()) == {"kind": "watch", "generation": "g"}:
                while self.server.fileno() >= 0:
                    brief = {"progress": self.timeline.progress(), "events": self.timeline.events, "resizes": []}
                    line.sendall(to_json({"brief": {**brief, "outcome": "running", **self.more}}).encode() + b"\n")
                    self.sent += 1
                    time.sleep(0.1)

    def step(self, first, step):
        now = time.time()
        self.timeline.see("worker-0", StepReport("output", "t", first, now - 1, step, now, longest_gap=1))


@pytest.fixture
def leader():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield Leader(server)


@pytest.fixture
def steady_clock(monkeypatch):
    """The wait for steps counts only its own ticks, from the leader's first brief on."""
    listeners, ticks, listener = [], [1], startup.Listener

    def sleep(seconds):
        time.sleep(seconds)
        ticks.append(seconds if listeners[-1].heard[1] else 0)

    monkeypatch.setattr(startup, "Listener", lambda *given: listeners.append(listener(*given)) or listeners[-1])
    monkeypatch.setattr(startup, "time", SimpleNamespace(time=time.time, monotonic=lambda: sum(ticks), sleep=sleep))


@pytest.mark.usefixtures("steady_clock")
@pytest.mark.parametrize("was_restarted", [False, True])
def test_a_capture_during_start_up_waits_for_this_starts_steps(run, workers, leader, was_restarted):
    if was_restarted:
        leader.step(1, 50)
        leader.timeline.round_ends()
        leader.timeline.round_starts()
    worker = Profiler(profile())
    with ThreadPoolExecutor() as pool:

        def start_to_step():
            wait_for("a few briefs", lambda: leader.sent > 6 or worker.options, timeout=20)
            was_asked = bool(worker.options)
            leader.step(51, 60)
            return was_asked

        was_asked_early = pool.submit(start_to_step)
        # A program that has shown steps before is waited for beyond the bound.
        log = run(*leader.flags, f"--wait-seconds={0.4 if was_restarted else 60}", *workers(worker))
    assert (was_asked_early.result(), log[0]) == (False, "Waiting for the run to make steps.")
    assert "of each step" in log[-1]


@pytest.mark.usefixtures("steady_clock")
@pytest.mark.parametrize(
    ("more", "seconds", "first_words"),
    [
        ({}, 0.5, "Waiting"),
        ({"wall_seconds": 3600}, 600, "The run shows no steps"),
        ({"wall_seconds": 3600, "events": [EVENT | {"at": iso(time.time() + 3600)}]}, 0.5, "Waiting"),
        ({"stall": {"text": "it hangs"}}, 600, "Captured"),
    ],
)
def test_a_program_that_shows_no_steps_is_captured_all_the_same(run, workers, leader, more, seconds, first_words):
    leader.more |= more
    log = run(*leader.flags, f"--wait-seconds={seconds}", *workers(Profiler(profile())))
    assert log[0].startswith(first_words)
    assert "of each step" in log[-1]


@pytest.mark.parametrize(("given", "ms"), [("0", 9600), ("700", 700)])
def test_a_capture_fits_its_length_to_the_runs_rate_unless_one_is_given(run, workers, leader, monkeypatch, given, ms):
    def progress():
        """The first steps come with no rate."""
        return {"step": 9, "at": str(leader.sent), "steps_per_second": 1.25 if leader.sent > 5 else None}

    leader.timeline.progress = progress
    monkeypatch.setattr(take.xspaces.profiler, "record", lambda _, __, length: asked.append(length) or {})
    asked = []
    with pytest.raises(HookError, match="its file is missing"):
        run(*leader.flags, f"--duration-ms={given}", *workers(Profiler(profile())))
    assert asked == [ms]


def test_a_leader_that_does_not_answer_holds_a_capture_up_for_no_longer_than_the_bound(run, workers, leader):
    log = run(leader.flags[0], "--generation=another", "--wait-seconds=0.2", *workers(Profiler(profile())))
    assert (log[0].startswith("The run's leader does not answer"), "of each step" in log[-1]) == (True, True)


def test_samples_of_python_alone_do_not_hide_a_hung_worker(run, workers):
    sample, operation = made.Event("Main runs hang (train.py:8)", 0, 1), made.Event("MatMul", 0, 1)
    profiles = (made.plane("/host:CPU", {"python3": events}) for events in ([sample, operation], [sample]))
    busy, hung = workers(*map(Profiler, profiles))
    with pytest.raises(HookError, match=rf"^no profile from {hung} \(its file is empty\) in "):
        run(busy, hung)


def test_a_window_in_which_no_worker_did_anything_is_tried_three_times(run, workers):
    idle = Profiler(b"")
    with pytest.raises(HookError, match="its file is empty"):
        run(*workers(idle))
    assert len(idle.options) == 3


@pytest.mark.parametrize(
    "length", ["0", "-1", "5s", "1e3", "1.5", " 5", "600001", "9" * 5000], ids=lambda text: text[:9]
)
def test_a_bad_length_is_refused_before_any_worker_is_asked(run, length):
    with pytest.raises(HookError, match=r"CAPTURE_DURATION_MS is .* from 1 to 600000"):
        run(f"127.0.0.1:{free_port()}", CAPTURE_DURATION_MS=length)


def test_a_label_past_the_limit_is_refused(run):
    with pytest.raises(HookError, match="CAPTURE_LABEL has 1001 characters"):
        run(f"127.0.0.1:{free_port()}", CAPTURE_LABEL="x" * 1001)


@pytest.mark.parametrize(
    ("flags", "fix"), [((), "Add them to `image`, or .* in `env`"), (("--hooks-image",), "hooks.env")]
)
def test_missing_libraries_give_the_fix_for_the_image_that_the_pod_has(run, workers, monkeypatch, tmp_path, flags, fix):
    def pip_install(*_):
        raise HookError("no such index")

    monkeypatch.setattr(libraries, "is_installed", lambda _: False)
    monkeypatch.setattr(libraries, "pip_install", pip_install)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(HookError, match=f"(?s){fix}.*no such index"):
        run(*workers(Profiler(WITH_AN_EVENT)), *flags)


def test_without_tensorflow_a_session_in_a_bucket_is_checked_and_labelled(workers, tmp_path):
    bucket = Gcs("profiles", {Metadata.account: OBJECT_USER})
    worker = Profiler(profile(), lambda path, content: bucket.write(path.removeprefix("gs://profiles/"), content))
    with serving(Metadata()) as metadata, serving(bucket) as storage:
        env = {"GCE_METADATA_HOST": metadata, "GCE_METADATA_IP": metadata, "STORAGE_EMULATOR_HOST": f"http://{storage}"}
        flags = ["--logdir=gs://profiles/my logs", "--hooks-image", "--duration-ms=1", *workers(worker)]
        command = [sys.executable, "-m", "hooks", "capture.take", *flags]
        log = subprocess.check_output(command, env={**os.environ, **env, "CAPTURE_LABEL": LABEL}, text=True)
    session = log.splitlines()[0].removeprefix("Captured 1 worker into gs://profiles/")
    note = json.loads(bucket.contents[f"{session}/capture.json"])
    assert (note["label"], list(note["files"].values())) == (LABEL, [len(profile())])
    assert note["verdict"]["sentence"] == log.splitlines()[-1]
    assert "Top operations" in log


@given(st.dictionaries(st.integers(1, 99), st.integers(0, 2**64 - 1) | st.binary(max_size=300)))
def test_protobuf_reads_a_message_as_it_was_meant(values):
    assert fields(protowire.message(values)) == values


def test_only_a_job_that_the_cronjob_named_is_scheduled():
    names = [f"train-capture-{time.time() // 60:.0f}", f"train-capture-{time.time():.0f}", "train-capture-1", "mine"]
    assert [take.is_scheduled(name) for name in names] == [True, False, False, False]


def test_a_scheduled_capture_still_fails_for_a_pod_that_does_not_answer():
    with pytest.raises(HookError, match=r"no answer from 127\.0\.0\.1"):
        take.wait_for([f"127.0.0.1:{free_port()}"], 0, True, take.xspaces.state_of)


def test_a_slowdown_is_captured_once_and_a_job_that_finds_none_does_nothing(run, workers, tmp_path):
    def log_with(*slowdowns):
        with socket.create_server(("127.0.0.1", 0)) as server:
            leader = Leader(server)
            leader.more["cluster"] = {"worker": 1}
            for each in slowdowns:
                leader.timeline.note_a_slowdown("Steps are slow.", None, each)
            return run(*leader.flags, "--on-slowdown", "--wait-seconds=0.1", *workers(Profiler(profile())))

    assert log_with() == (nothing := ["Nothing to capture: the run has no new slowdown."])
    assert "of each step" in log_with(Slowdown(4100))[-1]
    assert log_with(Slowdown(4100)) == log_with(Slowdown(5000)) == nothing
    assert [record["label"] for record in records(tmp_path)] == ["the slowdown since step 4,100"]
