"""A capture holds the GPU's kernels, and the program trains on as before."""

import pytest

from tests.hooks.capture.traces import Trace

LOOPS = ["plain", "amp", "ddp", "compiled", "graphs", "own_graph", "loader", "huggingface", "lightning"]


def has_kernels(session):
    (path,) = session.iterdir()
    return any(event.get("cat") == "kernel" for event in Trace(path).events)


@pytest.mark.parametrize(("loop", "detaches"), [*((loop, True) for loop in LOOPS), ("plain", False)])
def test_each_of_several_captures_has_kernels(run, record_property, loop, detaches):
    if not detaches:
        run.setenv("TEARDOWN_CUPTI", "0")
    run.begin("pytorch", "loops.py", loop)
    run.go(alone=True)
    before, sessions, ratios = run.step_seconds(), [], []
    for _ in range(3):
        sessions.append(run.capture(200))
        ratios.append(f"{run.step_seconds() / before:.2f} x")
    title = (
        f"{loop}{'' if detaches else ' with CUPTI left attached'}, a step of {before * 1e3:.1f} ms after each capture"
    )
    record_property(title, ", ".join(ratios))
    run.finish()
    assert list(map(has_kernels, sessions)) == [True] * 3
    assert run.summary()["warnings"] == []


@pytest.mark.parametrize("loop", ["ddp_and_loader", "graphs"])
def test_captures_may_follow_each_other_and_the_end_at_once(run, loop):
    run.begin("pytorch", "loops.py", loop)
    run.go(alone=False)
    sessions = [run.capture(200) for _ in range(15)]
    run.finish()
    assert list(map(has_kernels, sessions)) == [True] * 15


def test_the_programs_own_profiler_takes_turns_with_captures(run):
    run.begin("pytorch", "loops.py", "own_profiler")
    run.go(alone=False)
    for count in 1, 2, 3:
        assert has_kernels(run.capture(200))
        run.touch("profile")
        run.until("its own profile", lambda count=count: run.log().count("own kernels") == count, 30)
    run.finish()
    assert run.log().count("own kernels: True") == 3


def test_jax_may_be_captured_again(run, record_property):
    run.begin("jax", "planted_jax.py", "launch")
    run.go(alone=True)
    before, sessions = run.step_seconds(), [run.capture(300) for _ in range(3)]
    record_property(f"JAX, a step of {before * 1e3:.1f} ms after 3 captures", f"{run.step_seconds() / before:.2f} x")
    run.finish()
    assert all(b"kernel_details" in next(session.glob("*.pb")).read_bytes() for session in sessions)


def test_a_launch_bound_loop_ends_well_under_the_sampler(run, record_property):
    run.begin("pytorch", "loops.py", "sampled")
    run.go(alone=True)
    record_property("a launch-bound step with sampling", run.until("the cost", lambda: run.text("cost")))
    run.finish()
