"""The order in which programs are stopped, so that every one of them can save."""

from __future__ import annotations

from hooks.leader.effects import Effects, Send, Warn
from hooks.leader.state import State
from hooks.run.messages import Interrupt, LastCall, MayExit, Stop
from hooks.run.states import ProgramState, SaveState

# How long a server that is being shut down alone goes on serving, in case the whole run follows it.
HOLD_SECONDS = 3


def stop_programs(state: State) -> Effects:
    yield from give_orders(state)
    yield from agree_on_the_last_call(state)
    yield from interrupt_if_none_will_save(state)


def give_orders(state: State) -> Effects:
    """Between rounds all programs stop, the servers last. In a round, only those whose pods are going."""
    running = {task: m for task, m in state.members.items() if m.is_busy and m.program is not ProgramState.STOPPING}
    if state.round:
        leaving = {task: m.leaving_since for task, m in running.items() if m.leaving_since is not None}
        due, save = [task for task, since in leaving.items() if state.now - since > HOLD_SECONDS], True
    else:
        servers_are_needed = state.may_save and state.is_busy(servers=False)
        due, save = [task for task, m in running.items() if not (m.serves and servers_are_needed)], state.may_save
    for task in due:
        running[task].program = ProgramState.STOPPING
    if due:
        yield Send(due, Stop(save))


def agree_on_the_last_call(state: State) -> Effects:
    """For programs that call `tf_distributed.step`: see hooks/program/steps.py."""
    stopping = {task: member for task, member in state.members.items() if member.program is ProgramState.STOPPING}
    if any(member.save is SaveState.UNKNOWN for member in stopping.values()):
        return
    if held := [task for task, member in stopping.items() if member.save is SaveState.HELD]:
        last = max(member.calls for member in stopping.values())
        # No step has been done, and one that has yet to make its first call would leave the others waiting in theirs.
        is_too_early = last == 1 and not all(member.calls or member.serves for member in stopping.values())
        for task in held:
            stopping[task].save = SaveState.SAVING
        yield Send(held, Interrupt() if is_too_early else LastCall(last))
    saved = [task for task, member in stopping.items() if member.save is SaveState.SAVED]
    if saved and not any(member.save is SaveState.SAVING for member in stopping.values()):
        for task in saved:
            stopping[task].save = SaveState.FREE
        yield Send(saved, MayExit())


def interrupt_if_none_will_save(state: State) -> Effects:
    """Until then, a peer that is saving may need a program that cannot hear SIGTERM to keep stepping."""
    ignoring = {task: member for task, member in state.members.items() if member.why_no_save}
    if not ignoring or not all(
        member.why_no_save or member.serves for member in state.members.values() if member.is_busy
    ):
        return
    unsaved = next((task for task, member in ignoring.items() if not member.serves), None)
    if unsaved and not state.ending and not state.unfinished:
        yield Warn(f"{unsaved} was stopped with no save, because {ignoring[unsaved].why_no_save}")
    for member in ignoring.values():
        member.why_no_save = ""
    yield Send(list(ignoring), Interrupt())
