"""A warm start is a cold one but for the time. Where that is in doubt, the start is cold and the log says why.

A small package named tensorflow notes what its import sees; tests/e2e/test_warm.py has the real one.
"""

import asyncio
import base64
import json
import marshal
import os
import re
import signal
import subprocess
import sys
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hooks.common import memory
from hooks.program import STATE
from hooks.program.warm.recipe import as_json
from hooks.program.warm.recipe_format import Recipe
from hooks.task import warm
from hooks.task.processes.family import is_alive
from tests.hooks.plans import plan
from tools.kube import wait_for

FRAMEWORK = """
import os, random, time
print("importing", flush=True)
IMPORTED_AT, SEEN, SEED = time.time(), os.environ.get("LEVEL"), random.random()
os.environ["SET_BY_IMPORT"] = "1"
"""
OBSERVER = """
import os, sys, time
began = time.time()
del os.environ["TF_DISTRIBUTED_SHARED_MEMORY"]  # each start has its own
before = {"loaded": "tensorflow" in sys.modules, "env": dict(os.environ)}
os.environ["LEVEL"] = "3"
import importlib.util, json, signal, threading, traceback
import helper
origin = importlib.util.find_spec("tensorflow").origin
import tensorflow as tf
seen = {
    "before": before, "env": dict(os.environ), "at import": tf.SEEN, "origin": origin, "spec": tf.__spec__.origin,
    "main": [__name__, __file__, str(__spec__ and __spec__.name), sorted(globals())], "stack": traceback.format_stack(),
    "argv": sys.argv, "cmdline": open("/proc/self/cmdline").read(), "cwd": os.getcwd(), "path": sys.path,
    "signals": [str(signal.getsignal(number)) for number in sorted(signal.valid_signals())],
    "blocked": list(signal.pthread_sigmask(0, [])), "threads": threading.active_count(),
    "leads its group": os.getpgid(0) == os.getpid(), "descriptors": len(os.listdir("/proc/self/fd")),
    "finders": len(sys.meta_path), "own sitecustomize": getattr(sys, "customized", False),
}
own = {"warm": tf.IMPORTED_AT < began, "seed": tf.SEED, "hash": hash("a"), "helper": helper.VERSION, "pid": os.getpid()}
with open("seen", "a") as file:
    print(json.dumps([seen, own]), file=file)
time.sleep(1000)
"""


@pytest.fixture
def project(cluster, monkeypatch):
    """Write files, and start a command on them. The framework is installed apart from the user's files."""

    def project(files, command=("train.py",), *tasks, framework=FRAMEWORK):
        site = {
            "site-packages/tensorflow/__init__.py": framework,
            "site-packages/sitecustomize.py": "import sys; sys.customized = True",
        }
        for name, text in {**site, "helper.py": "VERSION = 1", **files}.items():
            (cluster.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (cluster.folder / name).write_text(textwrap.dedent(text))
            (cluster.folder / name).chmod(0o755)
        monkeypatch.setenv("PYTHONPATH", str(cluster.folder / "site-packages"))
        cluster.start("", *tasks, command=command if command[0].startswith("./") else [sys.executable, *command])

    cluster.configure(replicas={"worker": 1})
    return project


def starts(cluster, count):
    def lines():
        found = cluster.text("seen").split("\n")[:-1]
        return len(found) >= count and found

    return [json.loads(line) for line in wait_for(f"start {count}", lines, 60)]


def kill(cluster):
    os.kill(starts(cluster, 1)[-1][1]["pid"], signal.SIGKILL)


@pytest.mark.parametrize("command", [["train.py", "a b", ""], ["-u", "-m", "train", "-x"], ["./train.py", "a"]])
def test_a_program_sees_the_same_on_a_warm_start_as_on_a_cold_one(cluster, project, command):
    project({"train.py": f"#!{sys.executable}\n{OBSERVER}"}, command)
    cluster.wait_for_log("worker-0", "the next restart will be warm")
    pids = subprocess.check_output(["pgrep", "--parent", str(cluster.launchers["worker-0"].pid), "--full", "train"])
    assert list(map(int, pids.split())) == [starts(cluster, 1)[0][1]["pid"]]
    (cluster.folder / "helper.py").write_text("VERSION = 22")
    kill(cluster)
    (cold, first), (hot, second) = starts(cluster, 2)
    assert hot == cold
    assert (cold["at import"], cold["env"]["SET_BY_IMPORT"], cold["own sitecustomize"]) == ("3", "1", True)
    assert [(own["warm"], own["helper"]) for own in (first, second)] == [(False, 1), (True, 22)]
    assert first["seed"] != second["seed"]
    assert first["hash"] != second["hash"]
    assert cluster.text("worker-0.log").count("importing") == 1


def test_a_warm_start_has_the_new_cluster_and_so_has_the_one_after_it(cluster, project):
    cluster.configure(replicas={"worker": 2})
    project({"train.py": f"import os, time\n'\"index\":1' in os.environ['TF_CONFIG'] and time.sleep(1000)\n{OBSERVER}"})
    for count in (1, 2):
        wait_for("a standby", lambda count=count: cluster.text("worker-0.log").count("will be warm") == count, 60)
        cluster.launchers["worker-1"].terminate()
        cluster.launchers["worker-1"].wait(60)
        cluster.start("wait_until('never')", "worker-1")
    found = [(json.loads(seen["env"]["TF_CONFIG"])["cluster"], own["warm"]) for seen, own in starts(cluster, 3)]
    assert found == [({"worker": ["127.0.0.1:1", f"127.0.0.{host}:1"]}, host > 2) for host in (2, 3, 4)]


DOUBTS = {
    "the program computes RUN_ID before": (
        {"train.py": f"import os; os.environ['RUN_ID'] = str(os.getpid())\n{OBSERVER}"},
        "",
    ),
    "random.py has the name of a module": ({"random.py": "def random(): return 4"}, ""),
    "the import of tensorflow opens /dev/zero": ({}, "DEVICE = open('/dev/zero')"),
}


@pytest.mark.parametrize(("reason", "files", "more"), [(key, *value) for key, value in DOUBTS.items()], ids=DOUBTS)
def test_a_doubt_makes_the_start_cold_and_is_logged(cluster, project, reason, files, more):
    project({"train.py": OBSERVER, **files}, framework=FRAMEWORK + more)
    cluster.wait_for_log("worker-0", "restarts will be cold")
    kill(cluster)
    assert not starts(cluster, 2)[1][1]["warm"]
    assert reason in cluster.text("worker-0.log").partition("starting cold: ")[2]


def test_a_variable_that_has_changed_since_the_first_start_reaches_the_import(cluster, project):
    project({"train.py": OBSERVER})
    cluster.wait_for_log("worker-0", "the next restart will be warm")
    (cluster.folder / "train.py").write_text(OBSERVER.replace('"3"', '"1"'))
    kill(cluster)
    seen, own = starts(cluster, 2)[1]
    assert (seen["at import"], own["warm"], "LEVEL" in seen["before"]["env"]) == ("1", False, False)
    cluster.wait_for_log("worker-0", "starting cold after all: the program has set LEVEL otherwise")


def test_a_standby_that_was_killed_costs_only_time(cluster, project):
    project({"train.py": OBSERVER})
    cluster.wait_for_log("worker-0", "the next restart will be warm")
    standby = subprocess.check_output(["pgrep", "--parent", str(cluster.launchers["worker-0"].pid), "-f", "^standby"])
    os.kill(int(standby), signal.SIGKILL)
    wait_for("its end", lambda: not is_alive(int(standby)), 60)
    kill(cluster)
    assert not starts(cluster, 2)[1][1]["warm"]
    assert cluster.summary_with("restarts")["failures"] == 1


def wrapped(project, line, program=OBSERVER):
    wrapper = "#!/bin/sh\necho run >> runs\n" + line.replace("$TRAIN", f"{sys.executable} $PWD/train.py")
    project({"train.py": program, "run.sh": wrapper, "inner/.keep": ""}, ["./run.sh"])


@pytest.mark.parametrize("line", ["export OWN=1; $TRAIN a < run.sh >> out; exit $?", "exec $TRAIN", "$TRAIN | cat"])
def test_a_python_below_a_wrapper_starts_warm_and_the_wrapper_is_never_run_before_its_time(cluster, project, line):
    program = OBSERVER.replace("import helper", "import helper; print('printed', time.time(), flush=True)")
    wrapped(project, line, program.replace("os.getpgid(0) == os.getpid()", "sys.stdin.read(9) if sys.argv[1:] else 0"))
    cluster.wait_for_log("worker-0", "the next restart will be warm")
    assert cluster.text("runs") == "run\n"
    kill(cluster)
    (cold, _), (hot, own) = starts(cluster, 2)
    assert (hot, own["warm"]) == (cold, True)
    wait_for("its output", lambda: cluster.text("out" if "out" in line else "worker-0.log").count("printed") == 2, 60)
    os.kill(own["pid"], signal.SIGKILL)
    wait_for("its death to reach the leader", lambda: "137 (SIGKILL) (failure 2" in cluster.text("worker-0.log"), 60)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("OWN=$(wc -l < runs) $TRAIN", "cold after all: OWN has changed"),
        ("nice $TRAIN", "starting cold: what starts Python changes its limits, its priority"),
    ],
)
def test_a_wrapper_that_gives_python_what_a_standby_lacks_starts_it_cold(cluster, project, line, reason):
    wrapped(project, line)
    wait_for("a decision", lambda: re.search("restarts? will be", cluster.text("worker-0.log")), 60)
    kill(cluster)
    assert not starts(cluster, 2)[1][1]["warm"]
    assert reason in cluster.text("worker-0.log")


def test_a_wrapper_does_not_go_on_to_its_next_command_when_a_warm_python_has_saved(cluster, project):
    program = OBSERVER.replace("del os.environ", "os.environ").replace("time.sleep(1000)", "import tf_distributed")
    program += "while not tf_distributed.step(1):\n    open(f'{os.getpid()}.steps', 'w').close(); time.sleep(0.02)\n"
    wrapped(project, "$TRAIN && touch published", program)
    cluster.wait_for_log("worker-0", "the next restart will be warm")
    kill(cluster)
    own = starts(cluster, 2)[1][1]
    cluster.wait_for_file(f"{own['pid']}.steps")
    cluster.launchers["worker-0"].terminate()
    cluster.launchers["worker-0"].wait(60)
    assert (own["warm"], (cluster.folder / "published").exists()) == (True, False)


# As torchrun does, it starts workers in sessions of their own, passes SIGTERM on, and ends them all if one fails.
SUPERVISOR = """
import os, signal, subprocess, sys, tensorflow, time
env = lambda rank: {**os.environ, "LOCAL_RANK": rank, "TORCHELASTIC_ERROR_FILE": str(os.getpid())}
workers = [subprocess.Popen([sys.executable, "worker.py"], env=env(rank), start_new_session=True) for rank in "01"]
signal.signal(signal.SIGTERM, lambda *_: [os.killpg(worker.pid, signal.SIGTERM) for worker in workers])
os.mkdir(f"{os.getpid()}.ready")
while not any([worker.poll() for worker in workers]):
    time.sleep(0.02)
for worker in workers:
    if worker.poll() is None and not os.path.exists("stopping"):
        os.killpg(worker.pid, signal.SIGKILL)
print("codes", sorted(worker.wait() for worker in workers), flush=True)
while os.path.exists("linger"):
    time.sleep(0.02)
sys.exit(max(worker.wait() for worker in workers))
"""
WORKER = """
import json, os, signal, sys, time
began = time.time()
import tensorflow as tf
signals = []
signal.signal(signal.SIGTERM, lambda *_: signals.append(time.time()))
own = {"warm": tf.IMPORTED_AT < began, "pid": os.getpid(), "parent": os.environ["TORCHELASTIC_ERROR_FILE"]}
with open("seen", "a") as file:
    file.write(json.dumps([[tf.RANK, os.environ["LOCAL_RANK"]], own]) + "\\n")
while not signals or time.time() < signals[0] + 1:  # a save, which a second signal would interrupt
    time.sleep(0.02)
sys.exit(41 + len(signals))
"""


@pytest.fixture
def supervised(cluster, project):
    """What the two workers saw at their second start."""
    project({"train.py": SUPERVISOR, "worker.py": WORKER}, framework=FRAMEWORK + "RANK = os.environ.get('LOCAL_RANK')")
    cluster.wait_for_log("worker-0", "the next restart will be warm")
    kill(cluster)
    return starts(cluster, 4)[2:]


def test_each_worker_of_a_supervisor_has_its_own_standby_which_gets_one_request_to_save(cluster, supervised):
    assert sorted((ranks, own["warm"]) for ranks, own in supervised) == [(["0", "0"], True), (["1", "1"], True)]
    cluster.wait_for_file(f"{supervised[0][1]['parent']}.ready")
    cluster.touch("stopping")
    cluster.launchers["worker-0"].terminate()
    cluster.wait_for_log("worker-0", "codes [42, 42]")


def test_a_supervisor_sees_how_a_warm_worker_ends_and_can_kill_another(cluster, supervised):
    cluster.touch("linger")  # so that it is not the launcher which ends the other
    os.kill(supervised[0][1]["pid"], signal.SIGUSR1)
    cluster.wait_for_log("worker-0", f"codes [{-signal.SIGUSR1}, -9]")
    wait_for("the other's end", lambda: not is_alive(supervised[1][1]["pid"]), 60)


RANKED = """
import json, os, time
began = time.time()
import torch
seen = [torch.LABEL, os.environ["RANK"], os.environ["WORLD_SIZE"]]
with open("seen", "a") as file:
    file.write(json.dumps([seen, {"warm": torch.IMPORTED_AT < began}]) + "\\n")
time.sleep(1000)
"""


def test_each_of_a_pods_processes_is_warm_also_in_a_pod_that_is_added(cluster, project):
    cluster.configure(framework="pytorch", processes=2)
    files = {"train.py": RANKED, "site-packages/torch.py": FRAMEWORK + "LABEL = os.environ['LOCAL_RANK']"}
    project(files)
    cluster.wait_for_log("worker-0", "the next restart will be warm")
    cluster.upgrade(replicas={"worker": 2})
    project({}, ["train.py"], "worker-1")
    found = sorted((seen, own["warm"]) for seen, own in starts(cluster, 6)[2:])
    assert found == sorted(([str(rank % 2), str(rank), "4"], True) for rank in range(4))


@pytest.mark.parametrize(("warm_restart", "switch"), [(False, ""), (True, "off")])
def test_it_can_be_turned_off(cluster, project, monkeypatch, warm_restart, switch):
    cluster.configure(warm_restart=warm_restart)
    monkeypatch.setenv("TF_DISTRIBUTED_SITECUSTOMIZE", switch)
    project({"train.py": OBSERVER})
    kill(cluster)
    assert (starts(cluster, 2)[1][0]["env"]["PYTHONPATH"].startswith(os.environ["PYTHONPATH"])) == bool(switch)
    setting = "TF_DISTRIBUTED_SITECUSTOMIZE" if switch else "run.warmRestart"
    assert f"starting cold: {setting} is off" in cluster.text("worker-0.log")


@pytest.mark.parametrize(
    ("limit", "used", "kills", "room"), [("max", 9, 0, True), (4, 1, 0, True), (4, 2, 0, False), ("max", 1, 1, False)]
)
def test_a_standby_takes_only_memory_that_the_container_can_spare(tmp_path, monkeypatch, limit, used, kills, room):
    (tmp_path / "memory.max").write_text(f"{limit if limit == 'max' else limit * 2**30}\n")
    (tmp_path / "memory.stat").write_text(f"anon {used * 2**29}\nfile {2**40}\nshmem {used * 2**29}\nanon_thp 9\n")
    (tmp_path / "memory.events").write_text(f"oom_kill {kills}\n")
    monkeypatch.setattr(memory, "CGROUP", tmp_path)
    assert warm.has_room(warm.ROOM_BYTES) == room


RECIPE = {"framework": "torch", "imports": [["torch", ["nn"], {"A": "1", "B": None}]], "path": ["/a"], "doubt": ""}
RECIPE |= {"later": [["torch._dynamo", ["A"]]]}
NO_RECIPES = {
    "not JSON": base64.b64encode(marshal.dumps(RECIPE)).decode(),
    "is not JSON": "[" * 100_000,
    "not a text": RECIPE,
    "at most": " " * 2**19,
    "`framework`": json.dumps(RECIPE | {"framework": "antigravity"}),
    "`later`": json.dumps(RECIPE | {"later": [["antigravity", []]]}),
    "`imports`": json.dumps(RECIPE | {"imports": [["torch", [], {"A=B": "1"}]]}),
}


@pytest.mark.parametrize("cause", NO_RECIPES)
def test_what_arrives_as_a_recipe_and_is_none_reaches_no_file_and_no_process(tmp_path, capfd, cause):
    starter = warm.Starter(["true"], plan(warm_restart=False))
    asyncio.run(starter.prepare({STATE: str(tmp_path)}, NO_RECIPES[cause]))
    assert (list(tmp_path.iterdir()), starter.keeping) == ([], None)
    assert cause in "".join(capfd.readouterr())


TEXT = st.text(st.characters() | st.sampled_from('"\\\n\udc80'))
DATA = st.recursive(
    st.none() | st.booleans() | TEXT, lambda each: st.lists(each) | st.dictionaries(TEXT, each), max_leaves=6
)


@given(st.sampled_from(sorted(RECIPE)), DATA)
def test_a_recipe_is_read_as_it_was_written_or_refused_by_the_name_of_its_field(name, value):
    text = as_json(written := RECIPE | {name: value}).encode(errors="backslashreplace").decode()
    try:
        outcome = json.loads(Recipe.parse(text).text())
    except ValueError as error:
        outcome = str(error)
    assert outcome in (written, f"it has no valid `{name}`")
