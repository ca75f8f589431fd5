"""A program that was not written for the chart, on an image like the official one. The tests follow each other."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.e2e import objects
from tools.browser import host_step_time, new_page
from tools.kube import wait_for
from tools.paths import BIN, KUBECONFIG, ROOT
from tools.runs import Run

pytestmark = pytest.mark.xdist_group("users-program")
SIGNAL_THE_PYTHON = """
import contextlib, os, pathlib
for file in list(pathlib.Path("/proc").glob("[0-9]*/cmdline")):
    with contextlib.suppress(OSError):
        if file.read_bytes().startswith(b"python3\\0train.py"):
            os.kill(int(file.parent.name), 9)
"""


@pytest.fixture(scope="module")
def run(module_namespace):
    wheels = objects.pod("wheels", "wheels", "python3", "-m", "http.server", "8080", port=8080)
    module_namespace.apply(wheels, objects.service("wheels", 8080))
    module_namespace.kubectl("create", "configmap", "code", f"--from-file={Path(__file__).with_name('digits')}")
    module_namespace.kubectl("wait", "--for=condition=Ready", "pod/wheels", "--timeout=240s")
    pip = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "http://wheels:8080/", "PIP_TRUSTED_HOST": "wheels"}
    run = Run(module_namespace)
    run.install(
        {
            "command": ["bash", "/code/run.sh"],
            "volumes": [{"name": "code", "configMap": {"name": "code"}}],
            "volumeMounts": [{"name": "code", "mountPath": "/code"}],
            "setup": {"packages": ["scikit-learn"]},
            "hooks": {"env": {**pip, "PIP_NO_COMPILE": "0"}},
            "worker": {"replicas": 1},
            "capture": {"waitSeconds": 30},  # its lines are not read as steps, so each capture waits for all of that
        }
    )
    run.wait_for_log("batch 60:", timeout=480)
    return run


def history(run):
    """All that the first worker's program has printed, in every pod."""
    logs = sorted(run.shared.glob("train/*-0.log"), key=lambda path: path.stat().st_mtime)
    return "".join(path.read_text() for path in logs)


def restart(run, number):
    """Wait for that restart. Return the last batch before it, the last that was saved, and where it resumed."""

    def rounds():
        parts = history(run).split(" resumes after batch ")
        return parts[number:] if len(parts) > number + 1 and "cross-entropy" in parts[number + 1] else None

    before, after, *_ = wait_for("the program to resume", rounds, 480)
    trained, saved = re.findall(r"batch (\d+):", before), re.findall(r"checkpoint of batch (\d+)", before)
    return int(trained[-1]), int(saved[-1]), int(after.split()[0])


def test_it_learns_on_an_image_with_no_tensorboard_and_no_name_for_its_user(run):
    losses = [float(loss) for loss in re.findall(r"cross-entropy (\S+)\n", history(run))]
    assert losses[59] < losses[0] / 3
    code = "import importlib.util as u, pwd; print(u.find_spec('tensorboard'), 1000 in [p[2] for p in pwd.getpwall()])"
    assert run.python("worker-0", code) == "None False\n"


def test_a_resize_waits_for_its_slow_save_and_loses_no_batch(run):
    run.set("worker.replicas=2")
    trained, _, resumed = restart(run, 1)
    assert resumed == trained
    assert f"batch {resumed} on 2 replicas" in history(run)


def test_an_eviction_loses_no_batch_and_uses_no_retry_though_it_exits_with_1(run):
    run.evict("worker-1")
    trained, _, resumed = restart(run, 2)
    assert resumed == trained
    assert (run.summary()["failures"], run.summary()["warnings"]) == (0, [])


def test_a_kill_loses_only_the_batches_since_the_last_checkpoint(run):
    wait_for("a checkpoint", lambda: re.search(r"checkpoint.*\nbatch", history(run).rpartition(" resumes ")[2]))
    run.python("worker-1", SIGNAL_THE_PYTHON)
    trained, saved, resumed = restart(run, 3)
    assert trained - 50 <= saved <= resumed <= trained
    assert wait_for("the summary to count it", lambda: run.summary()["failures"]) == 1


def shell(namespace, commands, folder):
    """Run commands as someone would whose context is that namespace."""
    config = folder / "kubeconfig"
    config.write_bytes(KUBECONFIG.read_bytes())
    env = {**os.environ, "KUBECONFIG": str(config), "PATH": f"{BIN}:{os.environ['PATH']}"}
    script = f"kubectl config set-context --current --namespace={namespace.name}\n{commands}"
    return subprocess.run(["bash", "-ec", script], env=env, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_the_manual_and_the_notes_each_capture_a_profile_that_opens_in_the_viewer(run, tmp_path):
    namespace = run.namespace
    manual = re.search(r"```console\n(.*?)```", (ROOT / "docs/how-to/capture.md").read_text(), re.DOTALL)[1]
    notes = re.search(r"Profile every worker:\n\n(.*?)\n\n", namespace.helm.run("get", "notes", "train"), re.DOTALL)[1]
    outputs = [shell(namespace, commands, tmp_path) for commands in (manual, notes)]
    sessions = [re.search(r"Captured 2 workers into /shared/train/logs/plugins/profile/(.+)", o)[1] for o in outputs]
    assert sessions[0] != sessions[1]

    namespace.install("xprofiler", "xprofiler", flags=("--wait",))
    with namespace.port_forward("service/xprofiler") as url, new_page() as page:
        assert host_step_time(page, f"{url}/?run=train/logs/{sessions[1]}&tag=overview_page#profile") > 0
