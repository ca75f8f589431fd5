"""Whatever a program does before it imports its framework, a restart gives the result of a cold start.

The framework is a small package that draws random numbers, and reads, keeps and changes state as it is imported.
"""

import json
import select
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from hooks.program import STATE
from hooks.task.warm import Standby
from tools.paths import BIN, CHARTS, ROOT

FRAMEWORK = """
import atexit, builtins, json, logging, os, random, resource, signal, sys, time, warnings
import shared
try:
    import plugin
except ImportError:
    plugin = None
IMPORTED_AT, _ = time.time(), random.random()
os.umask(mask := os.umask(0))
KEPT = {
    "level": os.environ.get("LEVEL"), "folder": os.path.basename(os.getcwd()), "stderr": str(sys.stderr.name),
    "to a pipe": "pipe" in os.readlink("/proc/self/fd/2"), "mask": mask, "handlers": len(logging.root.handlers),
    "limit": resource.getrlimit(resource.RLIMIT_NOFILE), "patched": [json.loads.__name__, hasattr(builtins, "DEBUG")],
    "method": json.JSONDecoder.decode.__name__, "arguments": sys.argv[1:], "plugin": bool(plugin),
    "shared": [shared.MODE, list(shared.FLAGS), shared.LEVEL], "file": os.path.exists("settings.json"),
}
os.environ["SET_BY_IMPORT"] = "1"
sys.setrecursionlimit(1234)
sys.path.insert(0, "/vendored")
sys.excepthook = lambda *_: None
signal.signal(signal.SIGUSR1, signal.SIG_IGN)
warnings.filterwarnings("always", category=FutureWarning)
logging.getLogger("framework").setLevel(20)
atexit.register(print, "the framework exits")
"""
FILES = {
    "site/shared.py": "import os\nMODE, FLAGS, LEVEL = 0, [], os.environ.get('LEVEL')\ndef flag(n): FLAGS.append(n)",
    "helper.py": "import argparse\nSIZE = 1\ndef twice(n): return 2 * n\nargparse.ArgumentParser().parse_known_args()",
    "seeding.py": "import random\nrandom.seed(5)\nSEEDED = True",
    "plugins/plugin.py": "",
    "work/.keep": "",
}
PROGRAM = """
import time
began, seen = time.time(), []
{preamble}
import {module} as framework
import json, logging, os, random, signal, sys, warnings
is_seeded = {is_seeded}
seen += [framework.KEPT, is_seeded and random.random(), sys.getrecursionlimit(), sys.path, str(warnings.filters)]
seen += [str(signal.getsignal(signal.SIGUSR1)), logging.getLogger("framework").level, sys.excepthook.__name__]
print(json.dumps([framework.IMPORTED_AT < began, seen, dict(os.environ), sys.getprofile()]))
"""
ORDINARY = [
    "import argparse, asyncio, collections, concurrent.futures, multiprocessing, pathlib, subprocess, tempfile",
    "import os; os.environ['LEVEL'] = '3'",
    "import os; os.environ.setdefault('LEVEL', '2'); seen.append(os.environ.get('SET_BY_IMPORT'))",
    "import helper; helper.SIZE = helper.twice(2)",
    "import dataclasses, enum\n@dataclasses.dataclass\nclass Options: size: int = 1\nMode = enum.Enum('Mode', 'A B')",
    "import json, pathlib, re; re.findall('a+', json.dumps(pathlib.Path(__file__).read_text()))",
    "import logging; log = logging.getLogger(__name__)",
    "import datetime, os; os.makedirs('out', exist_ok=True); datetime.datetime.now().strftime('%Y')",
    "import sys; sys.path.insert(0, '/mine'); seen.append([list(sys.path), sys.excepthook.__name__])",
    "import warnings; warnings.filterwarnings('ignore')",
    "from tf_distributed import KerasCallback, step",
]
DOUBTFUL = [
    "import random; random.seed(0)",
    "import random; list(map(random.seed, [1]))",
    "import seeding",
    "import os, sys; sys.stderr = open(os.devnull, 'w')",
    "import sys; sys.stderr = sys.stdout",
    "import os; os.dup2(os.open(os.devnull, os.O_WRONLY), 2)",
    "import os; os.chdir(os.path.dirname(__file__) + '/work')",
    "import os; os.umask(0o77)",
    "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))",
    "import logging; logging.basicConfig()",
    "import logging; logging.getLogger('framework').setLevel(40)",
    "import logging; logging.getLogger('framework').level = 40",
    "import json; json.loads = lambda text: text",
    "import json; json.JSONDecoder.decode = lambda self, text: text",
    "import builtins; builtins.DEBUG = True",
    "import sys; sys.argv.append('--fast')",
    "import sys; sys.setrecursionlimit(5000)",
    "import sys; seen.append(sys.getrecursionlimit())",
    "import sys; sys.excepthook = print",
    "import sys, types; sys.modules['plugin'] = types.ModuleType('plugin')",
    "import os, sys; sys.path.append(os.path.dirname(__file__) + '/plugins')",
    "import signal; signal.signal(signal.SIGUSR1, print)",
    "import atexit; atexit.register(print, 'the program exits')",
    "import warnings; warnings.resetwarnings()",
    "import shared; shared.MODE = 1",
    "import shared; shared.flag('a')",
    "import os, shared; os.environ['LEVEL'] = '7'",
    "print('{}', file=open('settings.json', 'w'))",
    "import subprocess; subprocess.run(['touch', 'settings.json'])",
]


class Project:
    def __init__(self, folder, python=BIN / "python3.9", module="tensorflow", **files):
        self.folder, self.module, self.command = Path(folder), module, [str(python), "train.py"]
        for name, text in {**FILES, f"site/{module}.py": FRAMEWORK, "state/.keep": "", **files}.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        (self.folder / "site/tf_distributed").symlink_to(ROOT / "hooks/program")
        self.env = {STATE: f"{folder}/state", "PYTHONPATH": f"{ROOT}/hooks/program:{folder}/site", "LC_ALL": "C.UTF-8"}

    def write(self, lines):
        preamble = "\n".join(lines)
        text = PROGRAM.format(preamble=preamble, module=self.module, is_seeded="seed" in preamble)
        (self.folder / "train.py").write_text(text)
        for path in self.folder.glob("**/settings.json"):
            path.unlink()

    def result(self, process):
        """Whether the start was warm, and all that the program saw."""
        output, errors = process.communicate(timeout=60)
        assert process.returncode == 0, errors.decode()
        first, *rest = output.decode().splitlines()
        is_warm, *seen = json.loads(first)
        return is_warm, [seen, rest]

    def start_cold(self, lines):
        self.write(lines)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(self.command, cwd=self.folder, env=self.env, start_new_session=True, **pipes)
        seen = self.result(process)[1]
        (self.folder / f"state/recipe.{process.pid}").replace(self.folder / "state/recipe")
        return seen

    def restart(self, lines):
        """Return why it was cold, and what the program saw unless the standby objected."""
        self.write(lines)
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.folder)
            standby = Standby(self.command, self.env)
        select.select([standby.line], [], [], 60)
        if reason := standby.objection():
            standby.discard()
            return reason, None
        is_warm, seen = self.result(standby.release(self.env))
        return "" if is_warm else (self.folder / "state/doubt").read_text(), seen


@settings(max_examples=12, phases=[Phase.generate])  # each example takes a few processes, so none is shrunk
@given(
    st.lists(st.sampled_from(ORDINARY), max_size=4, unique=True),
    st.lists(st.sampled_from(DOUBTFUL), max_size=2, unique=True),
    st.randoms(use_true_random=True),
    st.booleans(),
)
def test_a_restart_gives_the_cold_result_even_if_the_program_takes_another_way(ordinary, doubtful, seeded, is_new):
    lines = seeded.sample(ordinary + doubtful, len(ordinary + doubtful))
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder)
        cold = project.start_cold(lines)
        if is_new:
            project.start_cold([line for line in lines if line not in doubtful])
        reason, seen = project.restart(lines)
    assert seen in (cold, None)
    assert doubtful or not reason


@pytest.mark.parametrize("line", DOUBTFUL)
def test_a_line_whose_order_with_the_import_matters_makes_the_start_cold_before_the_program_runs(tmp_path, line):
    project = Project(tmp_path)
    project.start_cold([line])
    reason, seen = project.restart([line])
    assert (reason.startswith(("the program ", str(tmp_path))), "cannot be watched" in reason, seen) == (
        True,
        False,
        None,
    )


@pytest.mark.parametrize("python", [BIN / "python3.9", sys.executable], ids=["oldest", "ours"])
def test_an_ordinary_program_stays_warm_and_sees_no_difference(tmp_path, python):
    project = Project(tmp_path, python)
    cold = project.start_cold(ORDINARY)
    assert project.restart(ORDINARY) == ("", cold)


def test_what_the_examples_do_first_stays_warm(tmp_path):
    support = (CHARTS / "tf-distributed/files/examples/example_support.py").read_text()
    project = Project(tmp_path, **{"example_support.py": support, "site/numpy.py": ""})
    project.env["RUN_DIR"] = str(tmp_path)
    cold = project.start_cold(lines := ["import example_support", "import tf_distributed"])
    assert project.restart(lines) == ("", cold)


def test_a_call_that_is_new_at_a_restart_is_made_once(tmp_path):
    project = Project(tmp_path)
    project.start_cold([])
    reason, _ = project.restart(["import os; os.system('echo once >> calls')"])
    assert (reason, (tmp_path / "calls").read_text()) == (
        "the program calls os.system before it imports tensorflow",
        "once\n",
    )


def test_a_part_that_the_framework_imports_later_is_not_imported_ahead_if_it_draws_random_numbers(tmp_path):
    files = {"site/torch/__init__.py": FRAMEWORK, "site/torch/_dynamo.py": "import random; random.random()"}
    project = Project(tmp_path, module="torch", **files)
    cold = project.start_cold(lines := ["import random, torch; random.seed(0); import torch._dynamo"])
    assert project.restart(lines) == ("", cold)


@pytest.mark.parametrize(
    ("first", "then", "ahead"),
    [("import helper", "import helper", True), (*["import random; random.seed(0)"] * 2, False), ("", "jax.f()", False)],
)
def test_the_lines_between_two_frameworks_count_too(tmp_path, first, then, ahead):
    project = Project(tmp_path, module="keras", **{"site/jax.py": "def f(): import shared; shared.MODE = 2"})
    cold = project.start_cold(["import jax", then])
    project.start_cold(["import jax", first])
    (tmp_path / "state/doubt").write_text("not ahead")
    reason, seen = project.restart(["import jax", then])
    assert (not reason, seen) == (ahead, cold)
