"""The launchers that are connected to the leader, and the order in which their programs are stopped."""

from __future__ import annotations

import dataclasses
import time

from hooks.training.wire import Wire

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

    def start(self, cluster: dict[str, list[str]]) -> None:
        self.busy = True
        self.wire.send("start", cluster=cluster)

    def stop(self, save: bool) -> None:
        if self.busy and not self.asked_to_stop:
            self.asked_to_stop = True
            self.wire.send("stop", save=save)

    def has_exited(self) -> None:
        self.busy, self.asked_to_stop, self.deaf = False, False, ""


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
