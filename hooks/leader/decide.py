"""The leader's decisions: when the tasks start, when they start again, and how the run ends.

Nothing here reads a clock, a file or a socket, so the same state, event and time always give the same result. The state
is changed in place, because a copy for each message would cost a large run the square of its size.
"""

from __future__ import annotations

from typing import Any

from hooks.common.errors import EXIT_FAILED, EXIT_FAILED_TOGETHER, EXIT_REPLACE, EXIT_STOPPED
from hooks.leader import deadlines, edits, exits, separate_models, sizing
from hooks.leader.effects import Effect, Effects, Interrupted, Log, PodExplained, RunEnded, Send, TrustRules
from hooks.leader.elastic import fence, workers
from hooks.leader.events import (
    BoundsChecked,
    Disconnected,
    Event,
    Heard,
    NoneIsStopping,
    SetUpObstacle,
    Slowed,
    Stalled,
    TookTheLead,
)
from hooks.leader.failures import bad_nodes, divergence, retries
from hooks.leader.failures.causes import Cause
from hooks.leader.rounds import end_round, end_run, lose, start_round, wait_for_strays
from hooks.leader.state import Member, State
from hooks.leader.stops import stop_programs
from hooks.run import messages
from hooks.run.brief import Size
from hooks.run.endings import Ending
from hooks.run.exit_codes import LESS_MEMORY, OUT_OF_MEMORY
from hooks.run.messages import Hello, Message, Notice, Rules
from hooks.run.plan import index_of, role_of
from hooks.run.states import EventKind, Phase, ProgramState, SaveState, ShutdownCause

LINGER_SECONDS = 5  # how long an ending waits for a task that may be about to arrive
EXIT_SECONDS = 5  # for a program that has had all of its time, to be killed and to say so


def decide(state: State, event: Event, now: float) -> list[Effect]:
    state.now = now
    return list(react(state, event))


def admits(state: State, hello: Hello) -> bool:
    """After a quick shrink and growth, a task's new pod can come while its old one is still saving.

    In an elastic run, a pod that was cut off may come back beside its replacement. Whichever is connected stays.
    """
    earlier = state.members.get(hello.task)
    is_saving = earlier and earlier.leaving_since is not None and earlier.is_busy
    is_taken = earlier and state.plan.is_elastic and earlier.address != hello.address
    return hello.generation == state.plan.generation and not (is_saving or is_taken)


def react(state: State, event: Event) -> Effects:
    if isinstance(event, Hello):
        yield from join(state, event)
    elif isinstance(event, Heard):
        yield from hear(state, event.task, event.message)
    elif isinstance(event, Disconnected):
        yield from disconnect(state, event)
    elif isinstance(event, TookTheLead):
        state.leader_number = event.number
        yield from wait_for_strays(state, fence.NOTICE_SECONDS * (event.number > 1 and not event.was_left))
    elif isinstance(event, NoneIsStopping):
        state.strays.discard(event.ticket)
    elif isinstance(event, Slowed):
        yield from bad_nodes.note(state, event.task, "slowdown")
    elif isinstance(event, Notice):
        yield from take_notice(state, event)
    elif isinstance(event, Rules):
        yield from adopt(state, event.rules)
        edits.expect(state, event.rules, is_applied=True)
    elif isinstance(event, Stalled):
        yield from restart_for_a_stall(state, event)
    elif isinstance(event, SetUpObstacle):
        state.set_up_obstacle = event.text
    elif isinstance(event, BoundsChecked):
        yield from divergence.warn_of_a_doubt(state)
        yield from end_run(state, divergence.ending(state, event), save=True)
    else:
        yield from tick(state)


def disconnect(state: State, event: Disconnected) -> Effects:
    task, member = event.task, state.members.pop(event.task)
    where = f": the leader has lost touch with its node {member.node}" if event.was_silent and member.node else ""
    yield from lose(state, task, f"{task} is gone{where}", save=False)
    if member.is_busy and state.plan.is_elastic:
        yield from wait_for_strays(state, fence.NOTICE_SECONDS * event.was_silent)


def join(state: State, hello: Hello) -> Effects:
    task = hello.task
    if state.members.pop(task, None):
        yield from lose(state, task, f"{task} was replaced", save=False)
    yield from take_as_proof(state, task, has_come=True)
    node = (hello.facts.get("machine") or {}).get("node") or ""
    state.members[task] = member = Member(hello.address, hello.serves, hello.failure, node, list(hello.versions))
    yield Log(f"{task} has joined")
    yield Send([task], messages.Welcome(state.rules, state.leader_number))
    if state.phase is Phase.ENDED:
        yield from announce(state, [task])
        return
    counts_for_the_run = task in state.tasks or state.plan.is_elastic
    if counts_for_the_run and hello.last_pod and hello.last_pod["ended_at"] >= int(state.started_at(task)):
        how = hello.last_pod["how"]
        cause = Cause(f"{task}'s pod {how}", LESS_MEMORY if OUT_OF_MEMORY in how else "")
        yield PodExplained(task, cause.with_advice)
        yield from retries.charge(state, task, cause)
    recipe = state.recipes.get(role_of(task))
    if state.round and task not in state.tasks and recipe and not member.failure:
        member.program = ProgramState.PREPARING  # while the others train on
        yield Send([task], messages.Prepare(recipe, state.round.cluster))


def hear(state: State, task: str, message: Message) -> Effects:
    member = state.members[task]
    if isinstance(message, messages.Exited):
        yield from exits.exited(state, task, message)
    elif isinstance(message, messages.Failing) and state.round:
        state.round.failing[task] = state.now, message
    elif isinstance(message, messages.Progress):
        if state.round and not state.round.has_stepped and member.is_busy:
            state.round.has_stepped = True
            state.pause_seconds += state.now - state.counts.round_started_at
        yield from divergence.hear(state, task, message.report)
    elif isinstance(message, messages.Leaving):
        yield from let_leave(state, task)
    elif isinstance(message, messages.CannotStart):
        member.failure, member.program = message.failure, ProgramState.IDLE
    elif isinstance(message, messages.HasVersion):
        member.versions.append(message.version)
    elif isinstance(message, messages.Recipe):
        state.recipes[role_of(task)] = message.recipe
    elif isinstance(message, messages.Prepared) and member.program is ProgramState.PREPARING:
        member.program = ProgramState.IDLE
    elif isinstance(message, messages.OnlyWaiting) and member.program is ProgramState.FINISHING:
        member.program = ProgramState.ONLY_WAITING
    elif isinstance(message, messages.Training):
        yield from separate_models.hear(state, task, message)
    elif isinstance(message, messages.Held):
        member.calls, member.save = message.calls, SaveState.HELD if message.calls else SaveState.FREE
    elif isinstance(message, messages.Saved):
        member.save = SaveState.SAVED
    elif isinstance(message, messages.IgnoresSigterm):
        member.why_no_save = message.why


def adopt(state: State, rules: dict[str, Any]) -> Effects:
    state.rules = rules
    state.plan.adopt(rules)
    yield Send(list(state.members), Rules(state.plan.generation, rules))


def take_notice(state: State, notice: Notice) -> Effects:
    """Nothing of it is obeyed yet, but for more time to save, which the stop that follows may need."""
    state.notice = state.now, notice
    if notice.generation == state.plan.generation and not notice.suspend:
        edits.expect(state, notice.rules, is_applied=False)
    if (grace := notice.rules.get("stop_grace_seconds", 0)) > state.plan.stop_grace_seconds:
        yield from adopt(state, {**state.rules, "stop_grace_seconds": grace})
        yield TrustRules(state.rules)


def shutdown_cause(state: State, task: str) -> str:
    cause = ShutdownCause.POD_DELETED
    if (notice := state.recent_notice) and notice.suspend:
        cause = ShutdownCause.SUSPENSION
    elif notice and notice.generation != state.plan.generation:
        cause = ShutdownCause.UPGRADE
    return cause.value.format(task=task)


def has_room(size: Size, task: str) -> bool:
    return index_of(task) < size.get(role_of(task), 0)


def take_as_proof(state: State, task: str, has_come: bool) -> Effects:
    """A task that comes or goes as only the notice's size would have it, shows that Helm has applied that."""
    notice = state.recent_notice
    if not notice or notice.generation != state.plan.generation or notice.suspend:
        return
    if has_room(notice.rules["replicas"], task) == has_come != has_room(state.plan.replicas, task):
        yield from adopt(state, notice.rules)
        yield TrustRules(notice.rules)


def resize(state: State) -> Effects:
    return workers.choose(state) if state.plan.is_elastic else sizing.resize(state)


def let_leave(state: State, task: str) -> Effects:
    state.members[task].leaving_since = state.now
    yield from take_as_proof(state, task, has_come=False)
    if state.is_open and task in state.tasks and not has_room(state.plan.replicas, task):
        yield from resize(state)
    yield from lose(state, task, shutdown_cause(state, task), save=True)


def restart_for_a_stall(state: State, stall: Stalled) -> Effects:
    if state.round and not state.deciders_have_finished:
        cause = f"no step for run.stallSeconds ({state.plan.stall_seconds:g} s): {stall.where}"
        yield Interrupted(EventKind.FAILURE, cause, stall.task)
        yield from end_round(state, save=False)
        yield from retries.charge(state, stall.task or state.plan.leader, Cause(cause))
        if not state.plan.restarts_in_place:
            yield from end_run(state, Ending(EXIT_REPLACE, cause), save=False)


def tick(state: State) -> Effects:
    seconds, state.ticked_at = state.now - state.ticked_at, state.now
    if state.is_open and not state.is_leaving:
        yield from edits.follow(state)
    if state.round and state.deciders_have_finished:
        yield from () if state.expects_an_edit else exits.finish(state, state.round)
    elif state.round and state.round.cut_off:
        yield from exits.blame_those_cut_off(state, state.round)
    if state.is_open and state.is_leaving:
        yield from end_round(state, save=True)
        state.enter(Phase.LEAVING)
    if state.is_open and not state.deciders_have_finished:
        yield from resize(state)
    if state.is_open:
        yield from deadlines.end_if_it_cannot_go_on(state, seconds)
    yield from stop_programs(state)
    if state.round:
        yield from retries.earn_back(state, seconds)
        state.counts.task_seconds += seconds * len(state.tasks)
        state.counts.absent_seconds += seconds * len(state.round.absent)
    if state.is_open and state.now >= state.not_before:
        yield from start_round(state)
    if state.phase in (Phase.ENDING, Phase.LEAVING):
        yield from close(state)


def close(state: State) -> Effects:
    """Once the programs have stopped, tell the tasks how the run has ended, or leave it to the next leader."""
    waited = state.now - state.phase_since
    if state.is_busy() and waited < state.plan.longest_stop_seconds + EXIT_SECONDS:
        return
    if state.phase is Phase.LEAVING:
        state.enter(Phase.LEFT)
        yield RunEnded(Ending(EXIT_STOPPED, shutdown_cause(state, state.plan.leader)))
    elif state.tasks.keys() <= state.members.keys() or state.is_leaving or waited > LINGER_SECONDS:
        state.enter(Phase.ENDED)
        yield from announce(state, list(state.members))


def announce(state: State, tasks: list[str]) -> Effects:
    """A Job that fails at once deletes its running pods, with their logs. It has to only if some never came."""
    assert state.ending
    plan, (code, reason, output) = state.plan, state.ending
    incomplete = {role_of(task) for task in plan.tasks if task not in state.members}
    for task in tasks:
        is_spared = role_of(task) not in incomplete or (role_of(task) == role_of(plan.leader) and task != plan.leader)
        yield Send(
            [task], messages.End(EXIT_FAILED_TOGETHER if code == EXIT_FAILED and is_spared else code, reason, output)
        )
