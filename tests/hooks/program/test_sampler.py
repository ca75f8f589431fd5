"""The sampler, beside a stand-in for each framework's TraceMe. The verdict's benchmark runs it with the real ones."""

import os
import subprocess
import textwrap

import pytest

from hooks.report.model.places import SAMPLE
from tools.paths import BIN, ROOT

TRACER = """
import _thread, time
ended = []
is_on, questions, seen, arguments_of = False, 0, set(), {}

def traceme_enabled():
    global questions
    questions += 1
    return is_on

class TraceMe:
    def __init__(self, name):
        self.name, self.thread, self.began = name, _thread.get_ident(), time.monotonic()
        name, _, arguments = name.replace(",bar=1", "").partition("#")
        if not name.startswith(("Main", "Thread")) or "collects" in name: return
        arguments_of.setdefault(name, set()).add(arguments)
        seen.add(name.replace(" calls ", " syncs ") if "blocked=1" in arguments else name)

    def __del__(self):
        ended.append((self.name, self.thread, time.monotonic() - self.began))

def execute(function):
    function()

def func_graph_from_py_func(function):
    function()

def block_until_ready(done):
    wait(done)

def wait(done):
    while not done():
        time.sleep(0.001)
"""
MODULES = {
    "tensorflow": ("tensorflow.python.profiler.internal._pywrap_traceme", ""),
    "jax": (
        "jax._src.profiler",
        "class TraceAnnotation(TraceMe):\n    is_enabled = staticmethod(traceme_enabled)\ndel TraceMe, traceme_enabled",
    ),
}
START = """import _thread, contextlib, os, queue, sys, threading, time
from hooks.program import sampler
sampler.start()
import {module} as framework
def saw(*words): return any(name.startswith(words) for name in list(framework.seen))
"""


@pytest.fixture
def run(tmp_path):
    def run(program, framework="tensorflow"):
        module, extra = MODULES[framework]
        path = tmp_path / "site-packages" / f"{module.replace('.', '/')}.py"
        path.parent.mkdir(parents=True)
        path.write_text(TRACER + extra)
        text = START.format(framework=framework, module=module) + textwrap.dedent(program)
        (tmp_path / "train.py").write_text(text + "\nprint(*list(framework.seen), sep='\\n')")
        env = {**os.environ, "PYTHONPATH": f"{ROOT}:{tmp_path / 'site-packages'}"}
        command = [BIN / "python3.9", tmp_path / "train.py"]
        result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60, check=False)
        assert (result.returncode, result.stderr) == (0, "")
        return {SAMPLE.match(line).groups() if "(" in line else line for line in result.stdout.splitlines() if line}

    return run


@pytest.mark.parametrize("framework", MODULES)
def test_a_profile_gets_the_users_function_and_line_and_what_it_does_there(run, framework):
    samples = run(
        """
        def augment():
            while not saw("Main runs augment"): [n for n in range(10**4)]
        def nap():
            while not saw("Main runs nap"): time.sleep(0.01)
        def step(): framework.wait(lambda: saw("Main calls step"))
        def model():
            while not saw("Main compiles model"): time.sleep(0.01)
        def batches():
            while not saw("Main loads batches"): time.sleep(0.01)
            yield
        @contextlib.contextmanager
        def timed():
            yield
            while not saw("Main runs timed", "Main loads timed"): time.sleep(0.01)
        def decode():
            while not saw("Thread loads decode"): time.sleep(0.01)
            ready.put(1)
        framework.is_on, ready = True, queue.Queue()
        augment(), nap(), step(), framework.func_graph_from_py_func(model), next(batches())
        with timed(): pass
        _thread.start_new_thread(framework.execute, (decode,))
        ready.get()
        """,
        framework,
    )
    assert samples >= {
        ("Main", "runs", "augment", "train.py", "8"),
        ("Main", "runs", "nap", "train.py", "10"),
        ("Main", "calls", "step", "train.py", "11"),
        ("Main", "compiles", "model", "train.py", "13"),
        ("Main", "loads", "batches", "train.py", "15"),
        ("Main", "runs", "timed", "train.py", "20"),
        ("Thread", "loads", "decode", "train.py", "22"),
    }


def test_a_wait_for_a_result_is_not_taken_for_the_python_around_it(run):
    samples = run("""
        import functools
        class Array: block_until_ready = staticmethod(functools.partial(time.sleep, 0.2))  # native code, as in JAX
        def method():
            while not saw("Main syncs method", "Main runs method"): Array().block_until_ready()
        def function(): framework.block_until_ready(lambda: saw("Main syncs function", "Main calls function"))
        def both():
            while not saw("Main syncs both"): Array().block_until_ready()
            while not saw("Main runs both (train.py:14)"): time.sleep(0.01)
        framework.is_on = True
        method(), function(), both()
    """)
    assert samples >= {
        ("Main", "syncs", "method", "train.py", "10"),
        ("Main", "syncs", "function", "train.py", "11"),
        ("Main", "syncs", "both", "train.py", "13"),
        ("Main", "runs", "both", "train.py", "14"),
    }


def test_a_sample_says_how_many_iterators_it_is_in_and_whether_a_loader_only_waits(run):
    assert run("""
        import multiprocessing
        def batches():
            while not is_seen_waiting(): other_end.poll(0.1)
            yield
        def loop():
            next(batches())
            framework.wait(lambda: saw("Main calls loop"))
            yield
        def is_seen_waiting():
            return "blocked=1,depth=2#" in framework.arguments_of.get("Main loads batches (train.py:9)", ())
        framework.is_on, (other_end, _) = True, multiprocessing.Pipe()
        next(loop())
        assert "depth=1#" in framework.arguments_of["Main calls loop (train.py:13)"]
    """)


@pytest.mark.parametrize("step", ["jitted", "lambda: jitted()"], ids=["by itself", "through a helper"])
def test_a_sample_marks_a_generator_that_reaches_a_jitted_function(run, step):
    assert run(f"""
        jitted = type("PjitFunction", (), dict())(); step = {step}
        def loop():
            while not saw("Main loads loop"): time.sleep(0.01)
            yield step
        def batches():
            while not saw("Main loads batches"): time.sleep(0.01)
            yield
        framework.is_on = True
        next(loop()), next(batches()), step
        assert framework.arguments_of["Main loads loop (train.py:9)"] == {{"depth=1,jits=1#"}}
        assert framework.arguments_of["Main loads batches (train.py:12)"] == {{"depth=1#"}}
    """)


def test_a_profile_is_told_how_many_workers_the_run_has(run):
    assert "Main is in a run of 3 workers" in run("""
        os.environ["TF_DISTRIBUTED_STATE"] = "."
        os.environ["TF_CONFIG"] = '{"cluster": {"worker": ["a", "b", "c"]}, "task": {"type": "worker"}}'
        framework.is_on = True
        framework.wait(lambda: len(framework.seen) > 1 or framework.questions > 9)
    """)


def test_with_no_capture_the_program_is_left_alone(run):
    assert not run("""
        sampler.start()
        framework.wait(lambda: framework.questions > 1)
        assert (threading.active_count(), _thread._count()) == (1, 1)
    """)


def test_a_capture_leaves_the_programs_switch_interval_as_it_was(run):
    assert run("""
        sys.setswitchinterval(0.003)
        before, framework.is_on = sys.getswitchinterval(), True
        framework.wait(lambda: framework.questions > 5)
        with sampler.awake:
            assert sys.getswitchinterval() == before
    """)


def test_a_tracer_that_fails_does_not_fail_the_program(run):
    assert not run("""
        framework.wait(_thread._count)
        framework.TraceMe, framework.is_on = lambda name: 1 / 0, True
        framework.wait(lambda: not _thread._count())
    """)


def test_a_child_forked_in_the_middle_of_a_look_exits_with_the_usual_switch_interval(run):
    assert run("""
        usual, framework.is_on = sys.getswitchinterval(), True
        framework.wait(lambda: framework.seen)
        while sys.getswitchinterval() == usual: time.sleep(0)
        if not os.fork():
            sys.exit(sys.getswitchinterval() != usual)
        assert os.wait()[1] == 0
    """)


def test_a_function_is_one_bar_of_its_length_and_each_thread_has_a_row(run):
    assert run("""
        def bars(start): return [each for each in list(framework.ended) if each[0].startswith(start)]
        def nap(): alarm.get()
        def wake():
            framework.wait(lambda: saw("Main runs nap") and saw("Thread runs nap"))
            time.sleep(0.3), alarm.put(1), alarm.put(1)
        from hooks.program.profiling import rows
        rows.LONGEST_BAR_NS *= 60
        framework.is_on, alarm = True, queue.SimpleQueue()
        framework.wait(lambda: framework.seen)
        threading.Thread(target=wake).start(), threading.Thread(target=nap).start(), nap()
        next_look = framework.questions + 1
        framework.wait(lambda: framework.questions > next_look)
        ((name, row, seconds),) = bars("Main runs nap")  # that look has ended it
        framework.wait(lambda: bars("Thread runs nap"))
        ((_, other_row, _),) = bars("Thread runs nap")
        assert (name, seconds > 0.2, row != other_row) == ("Main runs nap (train.py:8)#bar=1#", True, True)
    """)


def test_a_collection_is_timed_with_its_place_only_during_a_capture(run):
    assert run("""
        import gc
        def tidy(): gc.collect()
        framework.is_on = True
        framework.wait(lambda: framework.seen)
        tidy()
        assert "Main collects tidy (train.py:8)#generation=2#" in [each[0] for each in list(framework.ended)]
        framework.is_on = False
        framework.wait(lambda: not gc.callbacks)
    """)
