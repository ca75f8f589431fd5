"""All that a leader's decisions rest on. Times are in seconds since 1970."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from hooks.run.brief import Size
from hooks.run.endings import Ending
from hooks.run.messages import ClusterSpec, Exited, Failing, Notice, Training
from hooks.run.plan import Plan, index_of, role_of
from hooks.run.states import NEXT_PHASES, Phase, ProgramState, SaveState
from hooks.run.summary import Counts

# After a resume or its own eviction, a leader gives new tasks this long before it starts without them.
FIRST_WAIT_SECONDS = 30
NOTICE_SECONDS = 120  # if no pod is shut down by then, the upgrade has failed
FIRST_REFRESH_PAUSE = 2


@dataclass
class Member:
    """A task whose launcher is connected."""

    address: str
    serves: bool
    failure: str | None  # why it cannot start
    node: str = ""
    versions: list[str] = field(default_factory=lambda: [""])  # see messages.Hello
    program: ProgramState = ProgramState.IDLE
    leaving_since: float | None = None
    save: SaveState = SaveState.UNKNOWN
    calls: float = 0  # of `tf_distributed.step`, when it was held
    why_no_save: str = ""  # if its program, which is being stopped, ignores SIGTERM

    @property
    def is_busy(self) -> bool:
        return self.program not in (ProgramState.IDLE, ProgramState.PREPARING)

    @property
    def can_start(self) -> bool:
        return not self.failure and self.leaving_since is None


@dataclass
class Round:
    """One start of all the programs. It is over when a task that the others need is lost."""

    cluster: ClusterSpec
    absent: list[str] = field(default_factory=list)  # see messages.Start
    has_stepped: bool = False
    succeeded: set[str] = field(default_factory=set)
    cut_off: dict[str, tuple[float, Exited]] = field(default_factory=dict)  # programs that failed for a lost peer
    failing: dict[str, tuple[float, Failing]] = field(default_factory=dict)
    with_finite_loss: set[str] = field(default_factory=set)
    training: dict[str, Training] = field(default_factory=dict)


@dataclass
class State:
    plan: Plan
    rules: dict[str, Any]  # the part of the plan that an upgrade can change, as the tasks are told it
    counts: Counts
    now: float
    job_started_at: float
    phase: Phase = Phase.BETWEEN_ROUNDS
    members: dict[str, Member] = field(default_factory=dict)
    size: Size = field(init=False)  # of the round that is on, or else of the next
    tasks: dict[str, None] = field(init=False)  # of that size, in order
    round: Round | None = None  # in the phase TRAINING
    may_save: bool = False  # whether the last round's programs were asked to save
    last_started: dict[str, float] = field(default_factory=dict)  # when each task's program was last started
    not_before: float = 0  # of the next start
    missing: list[str] = field(default_factory=list)
    set_up_obstacle: str = ""
    notice: tuple[float, Notice] | None = None
    recipes: dict[str, str] = field(default_factory=dict)  # by role
    cannot_grow_to: Size | None = None  # once that has been said
    size_fixed_by: str = ""  # see messages.FixedSize
    unfinished: dict[str, str] = field(default_factory=dict)  # see endings.succeeded
    ending: Ending | None = None
    troubles: dict[str, list[str]] = field(default_factory=dict)  # the nodes of the last failures, and slowdowns
    bad_nodes: set[str] = field(default_factory=set)
    # These are for edits.py.
    expected_version: str = ""
    expected_until: float = 0
    held_ending: Ending | None = None  # which stands if the expected edit does not come
    next_refresh: float = 0
    refresh_pause: float = FIRST_REFRESH_PAUSE
    # These are for elastic/fence.py.
    strays: set[int] = field(default_factory=set)  # each WaitForStrays that has had no answer
    tickets: int = 0
    leader_number: int = 0
    # The rest is an elastic run's.
    spare_since: float | None = None  # since when it could grow
    round_ended_at: float = 0
    pause_seconds: float = 0  # from then to this round's first step

    def __post_init__(self) -> None:
        self.set_size(self.kept_size())
        self.said_size = self.counts.last_size  # as the events have it
        self.first_round_due = self.now + FIRST_WAIT_SECONDS
        self.ticked_at = self.phase_since = self.complete_at = self.now

    def enter(self, phase: Phase) -> None:
        assert phase in NEXT_PHASES[self.phase], f"from {self.phase} to {phase}"
        self.phase, self.phase_since = phase, self.now

    def set_size(self, size: Size) -> None:
        self.size, self.tasks = size, dict.fromkeys(self.plan.sized(size).tasks)

    def set_workers(self, tasks: list[str]) -> None:
        self.size, self.tasks = {"worker": len(tasks)}, dict.fromkeys(tasks)

    def kept_size(self) -> Size:
        """As much of the last round as the values still have room for. Before the first, all that they ask for."""
        last = self.counts.last_size or self.plan.replicas
        return {role: min(count, last.get(role, count)) for role, count in self.plan.replicas.items()}

    def started_at(self, task: str) -> float:
        return self.last_started.get(task, self.counts.round_started_at)

    def has_run(self, task: str) -> bool:
        """Whether the task was a part of the latest round."""
        if self.plan.is_elastic:
            return self.started_at(task) >= self.counts.round_started_at
        return index_of(task) < (self.counts.last_size or {}).get(role_of(task), 0)

    def has_the_program(self, task: str) -> bool:
        return task in self.members and self.counts.version in self.members[task].versions

    def can_start(self, task: str) -> bool:
        return self.has_the_program(task) and self.members[task].can_start

    def is_busy(self, servers: bool = True) -> bool:
        return any(member.is_busy and (servers or not member.serves) for member in self.members.values())

    @property
    def is_open(self) -> bool:
        """Whether programs may start again."""
        return self.phase in (Phase.BETWEEN_ROUNDS, Phase.TRAINING)

    @property
    def may_start_a_round(self) -> bool:
        """Only when no program of the last is running, so that two never meet."""
        is_due = self.is_open and not self.round and not self.strays and self.now >= self.not_before
        return is_due and not self.held_ending and not self.is_busy() and all(map(self.can_start, self.tasks))

    @property
    def recent_notice(self) -> Notice | None:
        return self.notice[1] if self.notice and self.now - self.notice[0] < NOTICE_SECONDS else None

    @property
    def expects_to_stop(self) -> bool:
        """Whether Helm is about to shut every pod down."""
        notice = self.recent_notice
        return bool(notice and (notice.suspend or notice.generation != self.plan.generation))

    @property
    def expects_an_edit(self) -> bool:
        """The run must not end then, since its Jobs could not start the edit."""
        return self.now < self.expected_until and self.expected_version != self.counts.version

    @property
    def is_leaving(self) -> bool:
        own = self.members.get(self.plan.leader)
        return bool(own and own.leaving_since is not None)

    @property
    def deciders_have_finished(self) -> bool:
        if not (self.round and self.round.succeeded):
            return False
        if self.plan.is_elastic:  # whichever has rank 0
            return next(iter(self.tasks)) in self.round.succeeded
        if self.plan.success_rule == "all" and len(self.round.succeeded) + self.size.get("ps", 0) < len(self.tasks):
            return False  # without a look at every task
        return self.plan.sized(self.size).deciders <= self.round.succeeded
