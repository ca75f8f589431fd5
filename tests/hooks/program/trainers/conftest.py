import json
import os
import shutil
from pathlib import Path

import pytest

from hooks.program.trainers.checkpoints import calls
from tests.hooks.program.trainers.versions import Kills, Programs, refuse
from tools.kube import wait_for
from tools.pythons import TRAINERS, with_trainers


class Training:
    """One of programs/ under real launchers, with the real libraries."""

    def __init__(self, cluster, python):
        self.cluster, self.python = cluster, python
        cluster.configure(framework="pytorch", warm_restart=False, port=cluster.plan.control_port + 1)
        cluster.configure(stop_grace_seconds=60, start_deadline_seconds=120, frozen_seconds=120, backoff_limit=3)
        shutil.copytree(Path(__file__).with_name("programs"), cluster.folder, dirs_exist_ok=True)

    def start(self, line, *tasks):
        built = self.python.parents[1] / "extensions"  # or one DeepSpeed would load what the other has compiled
        variables = f"PATH={self.python.parent}:$PATH OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1 TORCH_EXTENSIONS_DIR={built}"
        self.line = f"export {variables}; exec {line}"
        self.cluster.start("", *tasks, shell=self.line)

    def start_again(self, line, request):
        """As after an upgrade to that version of the program."""
        self.cluster.launch = f"{request} after step {len(self.steps())}"
        self.cluster.configure(request=request)
        self.start(line)

    def run_until(self, place, line, request):
        """Return the steps that this version takes until it is stopped there."""
        before = len(self.steps())
        self.start_again(f"{line} stop:{place}", request)
        self.wait_for(f"{place}.reached")
        self.cluster.close()
        return self.steps()[before:]

    def steps(self):
        return list(map(int, self.cluster.text("steps.txt").split()))

    def logs(self):
        return "\n".join(self.cluster.text(f"{task}.log") for task in self.cluster.launchers)

    def wait_for(self, name):
        def is_there():
            assert self.cluster.launchers["worker-0"].poll() is None, self.logs()
            return (self.cluster.folder / name).exists()

        wait_for(name, is_there, 300)

    def evict_at(self, place):
        """The program holds still there until the request to stop has reached it."""
        self.wait_for(f"{place}.reached")
        self.cluster.launchers["worker-1"].terminate()
        assert self.cluster.launchers["worker-1"].wait(120) == 143, self.logs()
        self.cluster.start("", "worker-1", shell=self.line)

    def codes(self):
        return [launcher.wait(300) for launcher in self.cluster.launchers.values()]

    def result(self):
        assert set(self.codes()) == {0}, self.logs()
        assert "not set up for you" not in self.logs()
        return json.loads(self.cluster.text("result.json"))


@pytest.fixture(params=TRAINERS)
def python(request):
    return with_trainers(request.param)


@pytest.fixture
def training(cluster, python):
    return Training(cluster, python)


@pytest.fixture
def undisturbed(cluster, python, tmp_path_factory):
    other = type(cluster)(tmp_path_factory.mktemp("undisturbed"))
    yield Training(other, python)
    other.close()


@pytest.fixture
def programs(tmp_path, monkeypatch):
    monkeypatch.setattr(calls, "users_frames", list)  # or the strings of a test would be the script's
    monkeypatch.setattr(os, "fsync", id)  # it would take most of their time
    return Programs(tmp_path, monkeypatch)


@pytest.fixture
def kills(programs, monkeypatch):
    return Kills(programs.folder, monkeypatch)


@pytest.fixture(params=["a disk", "a bucket"])
def storage(request, monkeypatch):
    """A bucket renames no folder, and links no file."""
    if request.param != "a disk":
        usual = os.rename
        monkeypatch.setattr(os, "rename", lambda path, to: refuse() if Path(path).is_dir() else usual(path, to))
        monkeypatch.setattr(os, "link", refuse)
