"""The launchers that are connected to the leader, and the order in which their programs are stopped."""

from __future__ import annotations

import dataclasses
import time

from hooks.training.wire import Message, Wire

# How long a server that is being shut down alone goes on serving, in case the whole run follows it.
HOLD_SECONDS = 3


@dataclasses.dataclass
class Member:
    wire: Wire
    address: str
    serves: bool  # the others' programs need it in order to save
    failure: str | None  # why it cannot start
    prepared: bool = True  # False while a new task imports the framework ahead of its first round
    busy: bool = False
    asked_to_stop: bool = False
    deaf: str = ""  # why its program, which is being stopped, will not save
    leaving_since: float | None = None
    # While it stops: how often its program has called `step`, and which of the leader's answers it waits for.
    calls: float | None = None
    awaits: str = ""

    def start(self, cluster: dict[str, list[str]], memo: Message) -> None:
        self.busy = True
        self.wire.send("start", cluster=cluster, memo=memo)

    def stop(self, save: bool) -> None:
        if self.busy and not self.asked_to_stop:
            self.asked_to_stop = True
            self.wire.send("stop", save=save)

    def has_exited(self) -> None:
        self.busy, self.asked_to_stop, self.deaf = False, False, ""
        self.calls, self.awaits = None, ""


class Members(dict[str, Member]):
    """By task."""

    def are_busy(self, servers: bool = True) -> bool:
        return any(member.busy and (servers or not member.serves) for member in self.values())

    def can_start(self, task: str) -> bool:
        member = self.get(task)
        return bool(member and not member.failure and not member.leaving_since)

    def stop_all(self, save: bool) -> None:
        """Servers stop last."""
        in_use = save and self.are_busy(servers=False)
        for member in self.values():
            if not (member.serves and in_use):
                member.stop(save)

    def stop_those_leaving(self) -> None:
        for member in self.values():
            if member.leaving_since and time.monotonic() - member.leaving_since > HOLD_SECONDS:
                member.stop(save=True)

    def agree_on_the_last_step(self) -> None:
        """For programs that call `step`: see hooks/program/steps.py."""
        stopping = [member for member in self.values() if member.busy and member.asked_to_stop]
        if any(member.calls is None for member in stopping):
            return
        last = max((member.calls or 0 for member in stopping), default=0)
        # No step has been done, and one that has yet to make its first call would leave the others waiting in theirs.
        too_early = last == 1 and not all(member.calls or member.serves for member in stopping)
        all_saved = all(member.awaits in ("exit", "") for member in stopping)
        for member in stopping:
            if member.awaits == "last":
                member.wire.send("interrupt" if too_early else "last", call=last)
                member.awaits = "its save"
            elif member.awaits == "exit" and all_saved:
                member.wire.send("exit")
                member.awaits = ""

    def interrupt_if_none_will_save(self) -> str | None:
        """Return a warning, if that stops a program which may have had something to save."""
        if not all(member.deaf or member.serves for member in self.values() if member.busy):
            return None
        warning = None
        for task, member in self.items():
            if member.deaf:
                if not warning and not member.serves:
                    warning = f"{task} was stopped with no save, because {member.deaf}"
                member.deaf = ""
                member.wire.send("interrupt")
        return warning
