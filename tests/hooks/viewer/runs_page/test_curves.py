"""A run's loss curve: where it comes from, what is marked on it, and what is drawn."""

import math
import re
import struct
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hooks.common.protowire import message
from hooks.leader.record.timeline import iso
from hooks.program import scalars
from hooks.viewer.runs_page import event_files
from hooks.viewer.runs_page.chart import chart
from hooks.viewer.runs_page.handler import Runs
from hooks.viewer.runs_page.points import Curve, Mark, Point, thinned
from hooks.viewer.runs_page.printed_losses import curve_in, point_in
from hooks.viewer.storage.catalog import Catalog
from hooks.viewer.storage.folder import Folder
from tools.made_runs import event_file, framed, summary, write, write_run

BEGAN = int(time.time()) + 10**6  # after the start of any run that a test writes


@pytest.fixture
def folder(tmp_path):
    return write_run(tmp_path / "logs/a")


@pytest.fixture
def curve(folder, tmp_path):
    runs = Runs(Catalog(Folder(folder.parent, tmp_path / "tree")), None)
    return lambda name="a": runs.curves.of(runs.index.open(name))


def pairs(curve):
    return [point[:2] for point in curve.points]


def test_steps_that_were_done_again_are_replaced_and_each_restart_is_marked_where_it_came(folder, curve):
    kinds = (4, "failure"), (14, "stop"), (14, "resize"), (21, "stall"), (30, "failure")
    events = [{"at": iso(BEGAN + at), "kind": kind, "cause": f"a {kind}"} for at, kind in kinds]
    write_run(
        folder, events=[*events, {"kind": "slowdown", "cause": "slow", "slowdown": {"step": 5}}], divergence={"step": 6}
    )
    for name, (at, steps) in enumerate([(0, (1, 2, 3)), (10, (2, 3, 4)), (20, (5, 6))]):
        points = ((BEGAN + at + index, step, name) for index, step in enumerate(steps))
        write(folder / f"logs/events.out.tfevents.{name}", event_file(points))
    assert pairs(curve()) == [(1, 0), (2, 1), (3, 1), (4, 1), (5, 2), (6, 2)]
    assert curve().marks == [
        (3, "restart", "a failure"),
        (4, "resize", "a resize"),
        (5, "slowdown", "slow"),
        (6, "diverged", ""),
    ]


def test_each_run_of_a_folder_has_its_own_points_and_no_evaluations(folder, curve):
    write_run(folder, started_at=iso(BEGAN))
    write(folder / "summary-1.json", summary(started_at=iso(BEGAN - 99), updated_at=iso(BEGAN - 9), outcome="failed"))
    write(folder / "logs/train/events.out.tfevents.1", event_file([(BEGAN - 50, 1, 1), (BEGAN + 1, 2, 2)]))
    write(folder / "logs/train/events.out.tfevents.2", event_file(((BEGAN, n, 9) for n in range(9)), "eval/loss"))
    write(folder / "logs/validation/events.out.tfevents.1", event_file((BEGAN, n, 9) for n in range(9)))
    assert (pairs(curve("a/summary-1.json")), pairs(curve())) == ([(1, 1)], [(2, 2)])


def test_a_file_is_followed_as_it_grows_past_half_records_pictures_and_tensors(folder, curve, monkeypatch):
    monkeypatch.setattr(event_files, "BYTES_AT_ONCE", 2**17)
    tensor = message({1: "train/loss", 8: message({1: 1, 4: struct.pack("<f", 0.25)})})  # as TensorFlow 2 writes it
    content = scalars.record("train/loss", 0.5, 300) + framed(b"loss" * 50_000) + framed(b"a damaged loss")
    content += framed(b"\x09" + struct.pack("<d", time.time()) + message({2: 301, 5: message({1: tensor})}))
    path = folder / "logs/events.out.tfevents.1"
    write(path, content[:-9])
    assert "is being read" in curve().source
    assert pairs(curve()) == [(300, 0.5)] and "is being read" not in curve().source
    write(path, content)
    assert pairs(curve()) == [(300, 0.5), (301, 0.25)]
    write(path, scalars.record("loss", 1, 1))
    assert pairs(curve()) == [(1, 1)]


def test_without_the_programs_event_files_the_curve_and_its_marks_come_from_the_leaders_log(folder, curve):
    write_run(folder, restarts=1, resizes=[{}])
    write(folder / "logs/run-status/events.out.tfevents.1", event_file([(BEGAN, 4, 2)], "run/loss"))
    assert pairs(curve()) == [(4, 2)]
    earlier_run = (2, [(1, 8), (9, 8)])
    rounds = earlier_run, (2, [(1, 5), (2, 4), (2, 9), (3, 3)]), (2, [(3, 2), (4, 2)]), (3, [(5, 1)]), (3, [])
    lines = [[f"[launcher] starting {size} tasks", *(f"step {n} loss {v}" for n, v in it)] for size, it in rounds]
    write(folder / "task-logs/worker-0.log", "\n".join(line for each in lines for line in each))
    write(folder / "task-logs/ps-0.log", "step 1 loss 7")
    assert pairs(curve()) == [(1, 5), (2, 4), (3, 2), (4, 2), (5, 1)]
    assert curve().marks == [Mark(3, "restart"), Mark(4, "resize")]


@pytest.mark.parametrize(
    ("line", "point"),
    [
        ("step 1,200/5,000 loss 0.31 lr 0.1", (1200, 0.31)),
        ("iter 120: loss 3.1e-2, time 5ms", (120, 0.031)),
        ("{'loss': 0.5, 'global_step': 7}", (7, 0.5)),
        ("step 3 | aux loss 9 | train loss 2 | val loss 4", (3, 2)),
        ("step=3 train_loss=inf", (3, math.inf)),
        ("step 3 val_loss 0.5", None),
        ("step 3 avg loss 0.5", None),
        ("eval step 3 loss 0.5", None),
        ("step 0.5 s, loss 0.5", None),
        ("step 3: packet loss 5%", None),
    ],
)
def test_only_a_line_with_a_step_and_the_training_loss_gives_a_point(line, point):
    assert point_in(line) == (point and Point(*point))


def test_a_count_that_starts_again_in_each_epoch_gives_no_curve():
    assert curve_in("".join(f"epoch {e} step {step} loss 1\n" for e in (1, 2) for step in (10, 20))).points == []


def test_a_long_curve_is_thinned_and_keeps_its_ends_and_spikes():
    points = [Point(step, {54_321: 9, 777: -9}.get(step, 1)) for step in range(100_000)]
    few = thinned(points)
    assert len(few) <= 1300 and {0, 777, 54_321, 99_999} <= {point.step for point in few}


@given(st.lists(st.builds(Point, st.integers(0, 2**63 - 1), st.floats(), st.just(0)), max_size=4))
def test_any_points_are_drawn_inside_the_chart(points):
    drawn = re.search(' d="(.*?)"', chart([Curve(points, [])], [], "") or ' d=""')[1]
    places = [float(number) for number in re.split("[M ,]|h0", drawn) if number]
    assert len(places) == 2 * sum(abs(point.value) < 1e100 for point in points)
    assert all(-0.1 <= place <= 100.1 for place in places)


def test_the_launchers_own_last_line_is_no_point_and_no_restart():
    ended = "[launcher] the program exited with code {}\n"
    in_short = '[launcher] summary.json, in short: {"progress": {"step": 2, "total": 2, "loss": 0.5}}\n'
    log = f"step 1 loss 0.9\n{ended.format(1)}step 2 loss 0.5\n{ended.format(0)}{in_short}"
    assert curve_in(log).marks == [Mark(1, "restart")]
