"""Goodput and events, on a clock that the test moves; and which task a stall is blamed on."""

import json
import random
import time
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hooks.leader import culprit, edits
from hooks.leader.record import timeline as module
from hooks.leader.record.recorder import Recorder
from hooks.leader.record.timeline import Timeline
from hooks.run import fields
from hooks.run.messages import Position
from hooks.run.states import EventKind
from hooks.run.step_report import StepReport
from hooks.run.summary import Summary
from hooks.task.progress import monitor
from tests.hooks.plans import plan
from tests.hooks.task.outputs import Clock, Task, tf_keras


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(module, "time", clock := Clock())
    return clock


def report(first, first_at, step, at, track="a", **more):
    return StepReport("output", track, first, first_at, step, at, longest_gap=1, **more)


def taken_over(stored):
    summary, timeline = fields.read(Summary, stored), Timeline(0)
    timeline.take_over(summary.timeline, summary.events)
    return timeline


def as_stored(timeline):
    return json.loads(fields.to_json({"timeline": timeline, "events": timeline.events}))


@pytest.mark.parametrize("every", [1, 10])
@pytest.mark.parametrize("seed", range(5))
def test_goodput_matches_the_programs_own_record_through_any_faults_and_leaders(clock, seed, every):
    chance, timeline, saved, done = random.Random(seed), Timeline(clock.now), 0, {}
    for _ in range(150):
        clock.now += chance.uniform(1, 20)
        timeline.round_starts()
        clock.now += 3
        first, last = None, saved + chance.randrange(300)
        for step in range(saved + 1, last + 1):
            done[step] = chance.uniform(0.3, 0.7)
            clock.now += done[step]
            if step % every == 0:
                first = first or (step, clock.now)
                timeline.see("worker-0", report(*first, step, clock.now))
        saved = last if chance.random() < 0.5 else max(saved, last // 100 * 100)
        timeline.note(EventKind.FAILURE, "a fault", "worker-1")
        timeline.round_ends()
        timeline = taken_over(as_stored(timeline))
    goodput, wall = timeline.goodput(), clock.now - 1000
    assert goodput.share == pytest.approx(sum(done[step] for step in range(1, last + 1)) / wall, abs=0.01)
    assert sum(goodput.seconds.values()) == pytest.approx(wall, abs=1)
    assert len(timeline.events) == 100 and len(timeline.stretches) <= 100


@pytest.mark.parametrize(
    ("cause", "first", "batch", "warns"),
    [
        (edits.CAUSE, 1, None, False),
        (edits.CAUSE, 41, None, True),
        (edits.CAUSE, 41, 8, False),
        ("a stop", 1, None, True),
        ("a stop", 1, 8, False),
        ("a stop", 41, 8, True),
    ],
)
def test_a_stop_that_lost_steps_is_warned_of_unless_an_edit_or_a_trainer_chose_to_go_back(
    clock, cause, first, batch, warns
):
    timeline = Timeline(clock.now)
    timeline.round_starts()
    timeline.see("worker-0", report(1, 1001, 50, 1050))
    clock.now = 1051
    timeline.note(EventKind.STOP, cause, None)
    timeline.round_ends()
    clock.now = 1060
    timeline.round_starts()
    assert bool(timeline.see("worker-0", report(first, 1061, first + 1, 1062, batch=batch))) == warns


@pytest.mark.parametrize("is_a_new_leader", [False, True])
@pytest.mark.parametrize(("first", "advice"), [(50, ""), (49, "2 steps were lost although")])
def test_a_worker_that_was_behind_and_resumes_where_it_stopped_has_lost_nothing(clock, is_a_new_leader, first, advice):
    recorder = Recorder(plan(), "first", None, clock.now)
    (timeline := recorder.timeline).round_starts()
    timeline.see("worker-1", report(1, 1001, 50, 1050))
    timeline.see("worker-0", report(1, 1001, 49, 1050))
    clock.now = 1051
    timeline.note(EventKind.STOP, "a stop", None)
    timeline.round_ends()
    if is_a_new_leader:
        timeline = taken_over(json.loads(recorder.snapshot()))
    clock.now = 1060
    timeline.round_starts()
    assert (timeline.see("worker-0", report(first, 1061, 51, 1062)) or "").partition(" the program")[0] == advice


def test_events_in_one_gap_share_its_pause_and_the_first_has_the_lost_steps(clock):
    timeline = Timeline(clock.now)
    timeline.round_starts()
    timeline.see("worker-0", report(1, 1001, 50, 1050))
    for clock.now, kind in ((1051, EventKind.FAILURE), (1060, EventKind.RESIZE)):
        timeline.note(kind, kind, None)
        timeline.round_ends()
    clock.now = 1070
    timeline.round_starts()
    assert timeline.see("worker-0", report(41, 1075, 42, 1076)) is None
    assert [(event.pause_seconds, event.steps_lost) for event in timeline.events] == [(10, 10), (15, 0)]


@pytest.fixture
def stored(clock):
    """From a summary that charts 1.1.0 wrote: Keras's bar up to step 20, a crash, and steps 11 to 30."""
    stored = json.loads(Path(__file__).with_name("timeline-1.1.0.json").read_text())
    clock.now = stored["timeline"]["report"]["at"]
    return stored


def test_what_charts_1_1_0_stored_opens_whole_and_is_carried_on(clock, stored, monkeypatch):
    monkeypatch.setattr(monitor, "time", clock)
    stored["timeline"]["report"] |= {
        "of_a_later_release": [1],
        "memo": stored["timeline"]["report"]["memo"] | {"x": {}},
    }
    task = Task(clock)
    task.timeline = timeline = taken_over(stored)
    assert (vars(timeline.goodput()), timeline.progress().step) == (stored["goodput"] | {"workers_share": None}, 30)
    task.restart()
    task.print("Epoch 1/3\n", *(tf_keras(count) for count in range(26, 41)))
    assert (task.step, [event.steps_lost for event in timeline.events]) == (40, [10, 5])
    assert as_stored(timeline)["timeline"]["past"]["of_a_later_release"] == [1]


def test_what_is_stored_is_bounded_through_any_number_of_stages_and_events(clock):
    timeline = Timeline(clock.now)
    timeline.round_starts()
    for stage in range(500):
        clock.now += 10
        timeline.see("worker-0", report(1, clock.now - 9, 10, clock.now, stage=stage))
        timeline.note(EventKind.FAILURE, "x" * 10**5, "worker-1", pauses=False)
    assert len(json.dumps(as_stored(timeline))) < 250_000
    assert timeline.goodput().share == pytest.approx(1)


def test_a_task_in_a_later_stage_is_further_on_than_one_with_a_higher_step(clock):
    timeline = Timeline(clock.now)
    timeline.round_starts()
    timeline.see("worker-0", report(1, 1001, 3000, 1030))
    timeline.see("worker-1", report(1, 1031, 5, 1035, stage=1))
    timeline.see("worker-0", report(1, 1001, 3001, 1036))
    assert timeline.progress().step == 5


def test_of_two_tasks_in_one_loop_the_higher_step_leads_whatever_stages_came_before(clock):
    timeline = Timeline(clock.now)
    timeline.round_starts()
    timeline.see("worker-0", report(400, 1001, 570, 1030, loop=7))
    timeline.see("worker-1", report(1, 1010, 170, 1030, loop=7, stage=1))
    assert timeline.progress().step == 570


def at(*functions, waits=None, is_main=True):
    return Position([[name, "/code/train.py", len(name)] for name in functions], waits, is_main)


WAITING, LOADING = at("step", "main", waits=True), at("batches", is_main=False)


@pytest.mark.parametrize(
    ("places", "task", "function"),
    [
        ([[WAITING], [at("augment", "main")]], "worker-1", "augment"),
        ([[at("step")], [at("augment", waits=False)]], "worker-1", "augment"),
        ([[at("step")], [at("barrier", waits=True)], [at("step")]], "worker-1", "barrier"),
        ([[at("sync", "train", waits=True)]] * 2 + [[at("sync", "evaluate", waits=True)]], "worker-2", "evaluate"),
        ([[at("log", waits=True)], [WAITING], [at("augment")]], "worker-2", "augment"),
        ([[WAITING, LOADING]] * 2 + [[WAITING, at("decode", is_main=False)]], "worker-2", "decode"),
        ([[WAITING], [at("barrier", waits=True)]], None, None),
        ([[at("one")], [at("other")]], None, None),
        ([[WAITING]] * 2 + [[at("augment")]] * 2, None, None),
        ([[WAITING]] * 3, None, "step"),
        ([[], []], None, None),
    ],
)
def test_a_task_is_named_only_where_the_stacks_single_it_out(places, task, function):
    found = culprit.find({f"worker-{index}": own for index, own in enumerate(places)})
    assert (found.task, found.function) == (task, function)


STEPS = st.integers(-2, 6)


@given(st.lists(st.tuples(st.sampled_from("ab"), STEPS, STEPS), min_size=3, max_size=8))
@example([("a", 1, 4), ("b", 1, 4), ("b", 1, 4)])
@example([("a", 3, 2), ("a", 1, 4), ("a", 1, 4)])
def test_goodput_is_a_share_however_the_rounds_count_their_steps(rounds):
    timeline = Timeline(began=time.time())
    for track, first, last in rounds:
        timeline.round_starts()
        timeline.see("worker-0", report(first, time.time(), last, time.time() + 1, track))
        assert 0 <= timeline.goodput().share <= 1
        timeline.round_ends()


def test_each_resize_says_its_own_change_although_the_last_round_reports_after_it(clock):
    timeline, changes = Timeline(clock.now), []
    for batch in (8, 4, 8):
        clock.now += 10
        timeline.round_starts()
        timeline.see("worker-0", last := report(1, clock.now, 2, clock.now, batch=batch))
        changes += [event.cause for event in timeline.events[-1:]]
        timeline.note(EventKind.RESIZE, "resized", None)
        timeline.round_ends()
        timeline.see("worker-0", last)
    assert changes == [f"resized. With that, the global batch went from {a} to {b}" for a, b in ((8, 4), (4, 8))]
