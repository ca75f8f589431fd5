"""Real launchers, one to a loopback address, around small programs. They run on the oldest Python that is promised."""

import asyncio
import dataclasses
import itertools
import os
import signal
import subprocess
import sys
import textwrap

from hooks.common.files import write_json
from hooks.common.summary_file import read_summary
from hooks.control.applied_rules import tell
from hooks.pod import program_files
from hooks.pod.folder import Pod
from hooks.run.messages import Notice, Rules
from hooks.run.plan import LONE_LEADER
from tests.hooks.plans import plan
from tools.paths import BIN, ROOT
from tools.ports import free_port
from tools.waiting import wait_for

PRELUDE = """
import json, os, pathlib, signal, socket, subprocess, sys, time
config = json.loads(os.environ["TF_CONFIG"])
task = "{type}-{index}".format(**config["task"])
with open(f"{task}.starts", "a") as starts:
    print(os.getpid(), file=starts)
attempt = len(pathlib.Path(f"{task}.starts").read_text().split())
def touch(name):
    pathlib.Path(name).touch()
def wait_until(name):
    while not os.path.exists(name):
        time.sleep(0.02)
def wait_for_log(text, of="worker-0"):
    while text not in pathlib.Path(f"{of}.log").read_text():
        time.sleep(0.02)
"""


def hear_sigint():
    """As in a pod, also if a shell has started the tests in the background."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Launchers:
    def __init__(self, folder, own_python=BIN / "python3.9"):
        self.own_python = own_python
        self.folder, self.launchers, self.started = folder, {}, []
        self.hosts, self.launch, self.python = itertools.count(2), "first", sys.executable
        self.plan = plan(control_port=free_port(), metrics_port=free_port(), run_dir=str(folder))

    def configure(self, **changes):
        self.plan = dataclasses.replace(self.plan, **changes)

    def rules(self):
        return {
            name: getattr(self.plan, name)
            for name in (
                "replicas",
                "min_workers",
                "backoff_limit",
                "stop_grace_seconds",
                "deadline_seconds",
                "start_deadline_seconds",
            )
        }

    def tell_the_leader(self, message):
        leader = f"127.0.0.1:{self.plan.control_port}"
        wait_for("an answer from the leader", lambda: asyncio.run(tell(leader, message)), 60)

    def upgrade(self, **changes):
        """What the reporter does once Helm has applied them. Pods that start later find the same in their files."""
        self.configure(**changes)
        self.tell_the_leader(Rules(self.plan.generation, self.rules()))

    def announce(self, generation="one", suspend=False, **rules):
        """What the upgrade hook does before Helm has changed anything."""
        self.tell_the_leader(Notice(generation, self.rules() | rules, suspend))

    def hand_over(self, task, **found):
        """What the task's gate and set-up have found."""
        for name, value in found.items():
            write_json(self.folder / f"{task}.pod/state/{name}.json", value)

    def start(self, program, *tasks, shell=None, command=None, flags=(), cwd=None, within=()):
        """`shell` is a line for bash, in which $TRAIN runs the program."""
        for task in tasks or [LONE_LEADER] * self.plan.is_elastic + self.plan.tasks:
            address = "127.0.0.1" if task == self.plan.leader else f"127.0.0.{next(self.hosts)}"
            write_json(self.folder / f"{task}.pod/run/plan.json", dataclasses.asdict(self.plan))
            write_json(self.folder / f"{task}.pod/hooks/rules.json", self.rules())
            self.hand_over(task, launch=self.launch)
            (self.folder / f"{task}.py").write_text(PRELUDE + textwrap.dedent(program))
            launcher = [*within, self.own_python, ROOT / "hooks", "task.launcher"]
            launcher += [f"--pod={self.folder / task}.pod", *flags]
            launcher += [f"--task={task}", f"--address={address}", f"--listen={address}", "--"]
            if program_files.latest_version(pod := Pod(f"{self.folder / task}.pod")):
                program_files.take_the_first(pod)
                launcher[len(within) : len(within)] = [
                    self.own_python,
                    ROOT / "hooks",
                    "install.code",
                    f"--pod={pod.folder}",
                ]
                cwd = pod.folder / "code"
                cwd.mkdir()
            else:
                launcher += command or (["bash", "-c", shell] if shell else [self.python, f"{task}.py"])
            self.touch(message := f"{self.folder / task}.message")
            env = {**os.environ, "TRAIN": f"{self.python} -u {task}.py", "TERMINATION_LOG": message}
            with (self.folder / f"{task}.log").open("a") as log:
                self.launchers[task] = subprocess.Popen(
                    launcher, cwd=cwd or self.folder, env=env, stdout=log, stderr=log, preexec_fn=hear_sigint
                )
            self.started.append(self.launchers[task])

    def text(self, name):
        return (self.folder / name).read_text() if (self.folder / name).exists() else ""

    def summary(self):
        return read_summary(self.folder) or {}

    def summary_with(self, field):
        """A running leader stores its summary in the background."""
        return wait_for(f"{field} in the summary", lambda: (found := self.summary()).get(field) and found, 60)

    def starts(self, task):
        return [int(pid) for pid in self.text(f"{task}.starts").split()]

    def wait_for_start(self, task, count=1):
        wait_for(f"start {count} of {task}", lambda: len(self.starts(task)) >= count, 60)

    def wait_for_file(self, name):
        wait_for(name, (self.folder / name).exists, 60)

    def wait_for_log(self, task, text):
        wait_for(f"{text!r} from {task}", lambda: text in self.text(f"{task}.log"), 60)

    def touch(self, name):
        (self.folder / name).touch()

    def codes(self):
        return [launcher.wait(60) for launcher in self.launchers.values()]

    def close(self):
        for launcher in self.started:
            launcher.terminate()
        for launcher in self.started:
            launcher.wait(60)
