"""Every message on the leader's control port. Each is one line of JSON: its fields, and its `kind`.

A change that an older launcher could not follow must raise the protocol number in the chart's _generation.tpl.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from hooks.run.fields import known
from hooks.run.states import Cut

ClusterSpec = dict[str, list[str]]  # by role, the address of each task
KINDS: dict[str, type[Message]] = {}


@dataclass
class Message:
    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str) -> None:
        cls.kind, KINDS[kind] = kind, cls

    def line(self) -> bytes:
        return json.dumps({"kind": self.kind, **vars(self)}).encode() + b"\n"


def read(fields: Mapping[str, Any]) -> Message | None:
    """None for what this version does not know as a message."""
    try:
        kind = KINDS[fields["kind"]]
        return kind(**known(kind, fields))
    except (KeyError, TypeError, ValueError):
        return None


# From a task to the leader.


@dataclass
class Hello(Message, kind="hello"):
    generation: str
    task: str
    address: str
    serves: bool  # its program never ends by itself, and the others need it in order to save
    facts: dict[str, Any]  # for the summary
    last_pod: dict[str, Any] | None = None  # `ended_at` and `how`, if the task's last pod failed
    failure: str | None = None  # why it cannot start


@dataclass
class CannotStart(Message, kind="cannot_start"):
    failure: str


@dataclass
class Recipe(Message, kind="recipe"):
    """How the program imports its framework, for the standby of a task that comes later."""

    recipe: str


@dataclass
class Prepared(Message, kind="prepared"):
    pass


@dataclass
class Progress(Message, kind="progress"):
    report: dict[str, Any]


@dataclass
class Stacks(Message, kind="stacks"):
    places: list[Any]


@dataclass
class RuleWarning(Message, kind="warning"):
    """Every task finds the same."""

    text: str


@dataclass
class TaskWarning(Message, kind="task_warning"):
    text: str


@dataclass
class OnlyWaiting(Message, kind="only_waiting"):
    """The answer to Finish, once the program has done no work for run.stopGraceSeconds."""


@dataclass
class Leaving(Message, kind="leaving"):
    """The task's pod is being shut down."""


@dataclass
class Held(Message, kind="held"):
    calls: float  # of `tf_distributed.step`, by the process that has made most. 0 if none calls it


@dataclass
class Saved(Message, kind="saved"):
    pass


@dataclass
class Deaf(Message, kind="deaf"):
    """Nothing in the program will answer SIGTERM."""

    why: str


@dataclass
class Exited(Message, kind="exited"):
    code: int
    how: str
    asked: bool = False  # whether the launcher had stopped or killed it
    lost_peer: bool = False  # whether its last words are those of a connection that the other side closed
    cut: Cut = Cut.NO
    stderr: str = ""
    peak_memory_bytes: int = 0

    def __post_init__(self) -> None:
        self.cut = Cut(self.cut)


# From the leader to a task.


@dataclass
class Welcome(Message, kind="welcome"):
    rules: dict[str, Any]


@dataclass
class Prepare(Message, kind="prepare"):
    recipe: str
    cluster: ClusterSpec


@dataclass
class Start(Message, kind="start"):
    cluster: ClusterSpec
    memo: dict[str, Any]  # what the progress reader has learnt in earlier rounds


@dataclass
class KeepStacks(Message, kind="keep_stacks"):
    folder: str


@dataclass
class Finish(Message, kind="finish"):
    """The tasks that decide have finished."""


@dataclass
class Stop(Message, kind="stop"):
    save: bool  # if not, the program is killed as soon as it is not writing


@dataclass
class LastCall(Message, kind="last_call"):
    call: float


@dataclass
class MayExit(Message, kind="may_exit"):
    pass


@dataclass
class Interrupt(Message, kind="interrupt"):
    pass


@dataclass
class End(Message, kind="end"):
    code: int
    reason: str
    output: str


# Others open a connection with one of these, in place of a Hello.


@dataclass
class Notice(Message, kind="notice"):
    """What Helm is about to apply, which may yet fail. The answer is a Welcome."""

    generation: str
    rules: dict[str, Any]
    suspend: bool = False


@dataclass
class Rules(Message, kind="rules"):
    """What Helm has applied. The answer is a Welcome, and the leader passes it on to the tasks."""

    generation: str
    rules: dict[str, Any]


@dataclass
class Watch(Message, kind="watch"):
    """The answer is a Brief, and another whenever there is news."""

    generation: str


@dataclass
class Brief(Message, kind="brief"):
    brief: dict[str, Any]
