"""How a round starts and ends."""

from __future__ import annotations

from hooks.leader.effects import (
    Effects,
    Interrupted,
    Log,
    RoundEnded,
    RoundStarted,
    RunEnded,
    StartPrograms,
    WaitForStrays,
)
from hooks.leader.state import Round, State
from hooks.leader.stops import stop_programs
from hooks.run.endings import Ending
from hooks.run.states import EventKind, Phase, ProgramState


def start_round(state: State) -> Effects:
    counts = state.counts
    if state.may_start_a_round:
        addresses = {task: state.members[task].address for task in state.tasks}
        state.enter(Phase.TRAINING)
        absent = [task for task in state.plan.tasks if task not in addresses] if state.plan.is_elastic else []
        state.round = Round(state.plan.cluster(addresses), absent)
        state.pause_seconds = state.now - (state.round_ended_at or state.now)
        counts.round_started_at, counts.last_size, state.first_round_due = state.now, state.size, 0
        counts.attempt_started_at = counts.attempt_started_at or state.now
        yield Log(f"starting {len(state.tasks)} tasks")
        yield RoundStarted(state.size, absent)
    if current := state.round:
        due = [task for task in state.tasks if task not in current.succeeded and task not in current.cut_off]
        if due := [task for task in due if state.can_start(task) and not state.members[task].is_busy]:
            for task in due:
                state.members[task].program, state.last_started[task] = ProgramState.RUNNING, state.now
            yield StartPrograms(due, current.cluster, current.absent, counts.version)


def end_round(state: State, save: bool) -> Effects:
    if state.round:
        if not save and not state.deciders_have_finished:  # what it has reported may rest on steps that are lost
            state.counts.attempt_started_at = 0
        state.enter(Phase.BETWEEN_ROUNDS)
        state.round, state.may_save, state.round_ended_at = None, save, state.now
        yield RoundEnded()
        yield from stop_programs(state)


def wait_for_strays(state: State, seconds: float) -> Effects:
    """A round that starts without the pods of the last must learn that their programs have gone."""
    state.tickets += 1
    state.strays.add(state.tickets)
    yield WaitForStrays(state.tickets, seconds)


def lose(state: State, task: str, cause: str, save: bool) -> Effects:
    """End the round, unless it can go on without this task."""
    if not state.round or (task != state.plan.leader and (task not in state.tasks or task in state.round.succeeded)):
        return
    others_go_on = state.plan.is_replaceable(task)
    yield Interrupted(EventKind.STOP if save else EventKind.FAILURE, cause, task, pauses=not others_go_on)
    yield Log(f"{cause}; {'the others go on' if others_go_on else 'stopping all tasks'}")
    if not others_go_on:
        yield from end_round(state, save)


def end_run(state: State, ending: Ending, save: bool) -> Effects:
    """The first ending stands."""
    if state.is_open and state.expects_an_edit:
        yield from end_round(state, save)
        state.held_ending = state.held_ending or ending
    elif state.is_open or state.phase is Phase.CHECKING:
        ending = state.held_ending or ending
        yield from end_round(state, save)
        state.enter(Phase.ENDING)
        state.ending = ending
        yield RunEnded(ending)
