import time

import pytest

from hooks.errors import HookError
from hooks.training import capture
from tools.ports import free_port

# A profile with one plane, whose one line has an event, or none.
WITH_AN_EVENT, WITHOUT = bytes.fromhex("0a061a0422020801"), bytes.fromhex("0a041a020801")


def test_a_worker_whose_profile_the_viewer_could_not_show_is_named(tmp_path):
    files = {"worker-0": WITH_AN_EVENT, "worker-1": b"", "worker-2": WITHOUT, "worker-3": WITH_AN_EVENT[:-1]}
    for task, content in {**files, "chief": WITH_AN_EVENT}.items():
        (tmp_path / f"{task}.run_2222.xplane.pb").write_bytes(content)
    targets = capture.expand(["5*worker-{}.run:2222", "chief.run:2222"])

    def open_file(path):
        return (tmp_path / path).open("rb") if (tmp_path / path).exists() else None

    assert capture.faults(targets, ".", open_file) == [
        "worker-1.run:2222 (its file is empty)",
        "worker-2.run:2222 (its file is empty)",
        "worker-3.run:2222 (its file is damaged or half-written)",
        "worker-4.run:2222 (its file is missing)",
    ]


def test_only_a_job_that_the_cronjob_named_is_scheduled():
    names = [f"train-capture-{time.time() // 60:.0f}", f"train-capture-{time.time():.0f}", "train-capture-1", "mine"]
    assert [capture.is_scheduled(name) for name in names] == [True, False, False, False]


def test_a_scheduled_capture_still_fails_for_a_pod_that_does_not_answer():
    with pytest.raises(HookError, match=r"no answer from 127\.0\.0\.1"):
        capture.wait_for([f"127.0.0.1:{free_port()}"], 0, may_skip=True)
