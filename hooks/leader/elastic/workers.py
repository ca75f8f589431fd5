"""Which workers take part in a round. They get their ranks in the order of their indexes."""

from __future__ import annotations

from collections.abc import Sequence

from hooks.leader import sizing
from hooks.leader.effects import Effects, Interrupted, Log, Warn
from hooks.leader.rounds import end_round
from hooks.leader.state import FIRST_WAIT_SECONDS, State
from hooks.run.plan import index_of
from hooks.run.states import EventKind, ProgramState

GATHER_SECONDS = 10  # for which one worker that has come back waits for others, so that the run grows once
# A round lasts this many times as long as the pause before it, before the run grows by itself.
TIMES_THE_PAUSE, LONGEST_HOLD_SECONDS = 5, 600


def fewest(state: State) -> int:
    """Checkpoints that load at only one size hold the run to that."""
    fixed = state.size_fixed_by and state.counts.last_size
    return min(fixed["worker"] if fixed else state.plan.min_workers, state.plan.replicas["worker"])


def is_on_a_bad_node(state: State, task: str) -> bool:
    return task in state.members and state.members[task].node in state.bad_nodes


def ready(state: State) -> list[str]:
    """The workers that could start now, without those of a bad node if the run can spare them."""
    present = filter(state.can_start, state.plan.tasks)
    tasks = [task for task in present if state.members[task].program is not ProgramState.PREPARING]
    good = [task for task in tasks if not is_on_a_bad_node(state, task)]
    return (good if len(good) >= fewest(state) else tasks)[: fewest(state) if state.size_fixed_by else None]


def absent(state: State, at_the_start: Sequence[str]) -> list[str]:
    """Without those that a resize has taken away since."""
    return [task for task in at_the_start if index_of(task) < state.plan.replicas["worker"]]


def returned(state: State) -> list[str]:
    """The workers that wait for the run to grow."""
    waiting = (task for task in state.round.absent if state.can_start(task)) if state.round else ()
    return [] if state.size_fixed_by else [task for task in waiting if not is_on_a_bad_node(state, task)]


def should_grow(state: State, tasks: list[str]) -> bool:
    if len(tasks) <= len(state.tasks) or state.expects_to_stop or (state.round and state.round.succeeded):
        state.spare_since = None
        return False
    state.spare_since = since = state.spare_since or state.now
    began, has_all = state.counts.round_started_at, len(tasks) == state.plan.replicas["worker"]
    hold = 0 if state.counts.resized_at > began else min(TIMES_THE_PAUSE * state.pause_seconds, LONGEST_HOLD_SECONDS)
    return (has_all or state.now - since >= GATHER_SECONDS) and state.now - began >= hold


def waits_for_more(state: State, tasks: list[str]) -> bool:
    """A leader gives all of its workers some time to come, from when it has enough for its first round."""
    if len(tasks) < fewest(state):
        state.first_round_due = state.first_round_due and state.now + FIRST_WAIT_SECONDS
        return True
    has_time = state.now - state.complete_at <= state.plan.start_deadline_seconds
    return has_time and (state.now < state.first_round_due or state.expects_to_stop)


def warn_of_a_failure(state: State) -> Effects:
    failures = (f"{task}: {member.failure}" for task, member in state.members.items() if member.failure)
    if state.cannot_grow_to != state.plan.replicas and (failure := next(failures, "")):
        state.cannot_grow_to = state.plan.replicas
        yield Warn(f"the run goes on without {failure}")


def say_the_size(state: State) -> Effects:
    before, state.said_size = state.said_size, state.size
    if before and before != state.size:
        cause = f"resized from {sizing.in_words(before)} to {sizing.in_words(state.size)}"
        absent = [task for task in state.plan.tasks if task not in state.tasks]
        yield Interrupted(EventKind.RESIZE, cause + sizing.without(absent), None)
        yield Log(cause + sizing.without(absent))


def choose(state: State) -> Effects:
    yield from sizing.note_request(state)
    tasks, wanted = ready(state), state.plan.tasks
    if state.round:
        yield from warn_of_a_failure(state)
        is_too_large = not state.tasks.keys() <= set(wanted)
        sheds_a_node = any(is_on_a_bad_node(state, task) for task in state.tasks.keys() - tasks)
        if not (is_too_large or sheds_a_node or should_grow(state, tasks)):
            return
        state.set_workers(tasks if len(tasks) >= fewest(state) else wanted)
        yield from say_the_size(state)
        yield from end_round(state, save=True)
    state.spare_since = None
    state.set_workers(wanted if waits_for_more(state, tasks) else tasks)
    if state.may_start_a_round:
        yield from say_the_size(state)
