"""The leader's decisions, with no process and no clock."""

import collections

import pytest
from hypothesis import settings
from hypothesis.stateful import run_state_machine_as_test

from tests.hooks.leader.model import Run, play

FAULTS = {"a crash", "an eviction", "a resize", "a rollback", "the leader is killed"}
MESSAGES = {"a crash is heard of late", "an order is lost", "a report is lost"}
RESULTS = {"programs save together", "the run has succeeded", "the run has failed", "the run has stopped"}


def test_no_order_of_faults_breaks_a_promise():
    run_state_machine_as_test(Run, settings=settings(max_examples=100, stateful_step_count=60))


@pytest.mark.parametrize("sequences", [2000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_nor_does_any_of_many_random_ones(sequences):
    happened = collections.Counter()
    for seed in range(sequences):
        try:
            happened.update(play(seed))
        except Exception as error:
            error.add_note(f"tests.hooks.leader.model.play({seed}) repeats this")
            raise
    assert [each for each in FAULTS | MESSAGES | RESULTS if happened[each] < sequences / 20] == []
