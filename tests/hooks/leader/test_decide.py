"""The leader's decisions, with no process and no clock."""

import sys

from hypothesis import settings
from hypothesis.stateful import run_state_machine_as_test

from hooks.leader import events
from hooks.leader.decide import decide
from hooks.leader.state import State
from hooks.run.messages import Exited, Hello
from hooks.run.summary import Counts
from tests.hooks.leader.model import Run
from tests.hooks.plans import plan


def test_no_order_of_faults_breaks_a_promise():
    run_state_machine_as_test(Run, settings=settings(max_examples=100, stateful_step_count=60))


def lines_run_when_all_crash_together(workers):
    state, lines = State(plan(replicas={"worker": workers}), {}, Counts(), 1, 1), [0]
    tasks = state.plan.tasks
    happenings = [*(Hello("one", task, "127.0.0.1", False, {}) for task in tasks), events.Tick()]
    happenings += [*(events.Heard(task, Exited(1, "exited with code 1")) for task in tasks), events.Tick()]

    def count(*_):
        lines[0] += 1
        return count

    tracer = sys.gettrace()
    sys.settrace(count)
    try:
        for second, event in enumerate(happenings):
            decide(state, event, 2 + second / 1000)
    finally:
        sys.settrace(tracer)
    assert state.counts.used == 1
    assert all(member.is_busy for member in state.members.values())
    return lines[0]


def test_ten_times_the_tasks_cost_at_most_twelve_times_the_work():
    assert lines_run_when_all_crash_together(1100) <= 12 * lines_run_when_all_crash_together(110)
