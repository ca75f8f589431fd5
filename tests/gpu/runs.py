"""One of programs/ in a pod with one GPU, as the chart would set it up."""

import fcntl
import itertools
import shutil
import sys
import tempfile
from pathlib import Path

from hooks.capture import length, logdirs, pytorch, xspaces
from hooks.task.devices import GPU_COUNT
from hooks.task.profiles.port import port_of
from tests.gpu.programs.pace import ROUND
from tests.hooks.launchers import Launchers
from tools.ports import free_port
from tools.waiting import wait_for


class Run(Launchers):
    def __init__(self, folder, monkeypatch):
        super().__init__(folder, sys.executable)
        self.setenv, self.sessions = monkeypatch.setenv, itertools.count()
        self.turn = Path(tempfile.gettempdir(), "tf-distributed-gpu.lock").open("w")  # noqa: SIM115
        self.configure(replicas={"worker": 1}, port=free_port(), warm_restart=False, backoff_limit=0)
        shutil.copytree(Path(__file__).with_name("programs"), folder, dirs_exist_ok=True)
        self.setenv(GPU_COUNT, "1")
        self.setenv("OMP_NUM_THREADS", "2")
        self.setenv("HF_HUB_OFFLINE", "1")
        self.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

    def begin(self, framework, *arguments):
        self.configure(framework=framework)
        self.setenv("TF_DISTRIBUTED_GPUS", framework)
        self.start("", "worker-0", command=[sys.executable, *arguments])

    def go(self, alone):
        """Programs start side by side, and wait. One that is timed, or fills the memory, then has the GPU to itself."""
        self.until("the first steps", (self.folder / "ready").exists, 180)
        fcntl.flock(self.turn, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        self.touch("go")

    def log(self):
        return self.text("worker-0.log")

    def until(self, what, condition, seconds=60):
        def holds():
            is_running, found = self.launchers["worker-0"].poll() is None, condition()
            assert found or is_running, self.log()
            return found

        return wait_for(what, holds, seconds)

    def steps(self):
        """Each one's number and time."""
        return [(int(number), float(at)) for number, at in map(str.split, self.text("steps").split("\n")[:-1])]

    def step_seconds(self):
        """Over the next whole rounds, at whose ends the program has waited for the GPU."""
        first = len(self.steps())

        def mean():
            ends = [at for number, at in self.steps()[first:] if number % ROUND == 0]
            return ends[1:] and ends[-1] - ends[0] > 0.5 and (ends[-1] - ends[0]) / (len(ends) - 1) / ROUND

        return self.until("more steps", mean, 30)

    def capture(self, duration_ms=None, step_seconds=None):
        is_pytorch = self.plan.framework == "pytorch"
        way, port = (pytorch, port_of(self.plan)) if is_pytorch else (xspaces, self.plan.port)
        session, duration_ms = (
            self.folder / f"session-{next(self.sessions)}",
            duration_ms or length.fitted_ms(step_seconds),
        )
        (taken,) = way.record([f"127.0.0.1:{port}"], str(session), duration_ms, logdirs.Volume()).values()
        assert taken.faults == [], self.log()
        return session

    def finish(self):
        self.touch("end")
        self.turn.close()
        assert self.launchers["worker-0"].wait(60) == 0, self.log()

    def close(self):
        self.touch("go")
        try:
            super().close()
        finally:
            self.turn.close()
