"""The looks that a process takes at all times, as its launcher receives them."""

import asyncio
import os
import subprocess
import sys
import textwrap

import pytest

from hooks.program import STATE
from hooks.program.profiling import always
from hooks.task.slowdowns import stacks
from hooks.task.slowdowns.watch import Watch, line_of
from tools.paths import BIN, ROOT

START = """import os, sys, threading, time
def wait():
    while not os.path.exists("seen"): time.sleep(0.01)
"""
LIBRARIES = {
    "torch/distributed/distributed_c10d.py": "def barrier(then): then()",
    "library/loop.py": "def evaluate(then): then()\ndef train(then): step(then)\ndef step(then): then(0.01)",
}


@pytest.fixture
def run(tmp_path):
    def run(program, until, **more):
        """Run it until its stacks, by role and innermost function, hold all of `until`."""
        for name, text in LIBRARIES.items():
            (path := tmp_path / "site-packages" / name).parent.mkdir(parents=True)
            path.write_text(text)
        (tmp_path / "train.py").write_text(START + textwrap.dedent(program))
        env = {
            **os.environ,
            STATE: str(tmp_path),
            "PYTHONPATH": f"{ROOT}/hooks/program:{tmp_path}/site-packages",
            **more,
        }

        async def follow():
            (watch := Watch(print)).listen(tmp_path)
            process = subprocess.Popen([BIN / "python3.9", "train.py"], cwd=tmp_path, env=env, stderr=subprocess.PIPE)
            found = {}
            for _ in range(6000):
                await asyncio.sleep(0.01)
                texts = {text for each in watch.looks.histories.values() for _, look in each.looks for text in look}
                seen = (stacks.read(text, line_of) for text in texts)
                pairs = [((each.role, *(place.function for place in each.places[:2])), each) for each in seen]
                found = dict(pairs)
                found |= {(*key, each.waiting.name): each for key, each in pairs}
                if until <= found.keys():
                    (tmp_path / "seen").touch()
                if process.poll() is not None:
                    break
            watch.close()
            process.kill()
            assert (process.communicate()[1], process.returncode) == (b"", 0)
            return found

        return asyncio.run(follow())

    return run


def test_a_program_with_no_framework_is_seen_in_its_threads_and_its_pools_processes(run):
    program = """
        import multiprocessing
        def decode(_): wait()
        def prefetch(): wait()
        def parse(): wait()
        pool = multiprocessing.Pool(1)
        pool.map_async(decode, [1])
        threading.Thread(target=prefetch).start()
        parse()
    """
    found = run(program, {("main", "wait", "parse"), ("thread", "wait", "prefetch"), ("loader", "wait", "decode")})
    assert [place.line for place in found["main", "wait", "parse"].places] == [3, 8, 12]
    assert len(found["loader", "wait", "decode"].places) == 2  # without those of the parent that forked it


def test_libraries_show_a_wait_for_peers_an_evaluation_and_a_trainers_own_function(run):
    program = """
        from functools import partial
        from torch.distributed.distributed_c10d import barrier as join
        from library.loop import evaluate, train
        def meet():
            while not os.path.exists("seen"): join(partial(time.sleep, 0.01))
        def fit():
            while not os.path.exists("seen"): train(time.sleep)
        def check(): evaluate(wait)
        threading.Thread(target=meet).start(), threading.Thread(target=fit).start(), check()
    """
    found = run(program, {("thread", "meet", "YES"), ("thread", "step", "fit"), ("main", "wait", "check")})
    assert found["main", "wait", "check"].is_aside


COUNTS_LOOKS = """
    looks, turns, sampler = [], [], sys.modules["_tf_distributed.sampler"]
    sys.addaudithook(lambda event, _: event == "sys._current_frames" and looks.append(1))
    sampler.capturing = lambda: turns.append(1)
    while len(turns) < 3: time.sleep(0.01)
"""


@pytest.mark.parametrize("switch", ["off", ""])
def test_it_can_be_turned_off(run, switch):
    run(COUNTS_LOOKS + f"    assert bool(looks) == {switch != 'off'}", set(), **{always.SWITCH: switch})


def test_a_collection_in_the_middle_of_a_look_corrupts_no_frame():
    program = """
        import gc, sys, threading, time
        from hooks.program.profiling import looks

        main = threading.get_ident()
        def hold_up(phase, _):
            # As a finalizer does that gives up Python's lock, such as a tensor's.
            if phase == "start" and threading.get_ident() != main:
                time.sleep(0.0005)
        def down(depth):
            return down(depth - 1) if depth else time.sleep(0)
        def other(a=1, b=2, c=3, d=4, e=5, f=6, g=7, depth=9):
            return other(depth=depth - 1) if depth else time.sleep(0)
        def sample():
            print({looks.outwards(looks.frames()[main])[-1].f_code.co_name for _ in range(300)})
        gc.callbacks.append(hold_up)
        gc.set_threshold(1)
        (sampler := threading.Thread(target=sample)).start()
        while sampler.is_alive():
            down(20), other()
    """
    command = [sys.executable, "-c", textwrap.dedent(program)]
    assert subprocess.check_output(command, cwd=ROOT, text=True, timeout=120) == "{'<module>'}\n"


def test_it_leaves_the_program_its_collector_its_forks_and_its_descriptors(run):
    program = """
        import gc
        looks = sys.modules["_tf_distributed.profiling.looks"]
        for switch in gc.disable, gc.enable:
            switch(), looks.frames()
            assert gc.isenabled() == (switch is gc.enable)
        if not os.fork():
            os._exit(len(os.listdir("/proc/self/task")))
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 1
        looking = sys.modules["_tf_distributed.profiling.always"].Looking(0)
        def held():
            links = [os.path.realpath(f"/proc/self/fd/{number}") for number in range(50)]
            return [link for link in links if "socket:" in link or link == os.path.realpath(".")]
        with sys.modules["_tf_distributed.sampler"].awake:
            before = held()
            looking.tell()
            looking.folder = "/nonexistent"
            looking.tell()
            assert held() == before
    """
    run(program, set())
