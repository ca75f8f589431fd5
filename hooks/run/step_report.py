"""What a task tells the leader of its program's steps. The summary stores the latest, so fields are only ever added."""

from __future__ import annotations

import dataclasses

EXACT = "tf_distributed.step"


@dataclasses.dataclass
class Divergence:
    """The loss has stayed NaN or infinite."""

    step: int | None  # at which that was first seen
    is_certain: bool  # else it may be a spoilt mean, or not the training's
    since_finite: float | None  # seconds from the last finite loss to the report's `at`


@dataclasses.dataclass
class StepReport:
    source: str
    track: str  # steps of two tracks cannot be compared
    first: int | None  # the first step that was seen of this stage
    first_at: float
    step: int | None
    at: float  # of the last sign of work, which need not be a step
    longest_gap: float
    memo: dict[str, int] = dataclasses.field(default_factory=dict)  # for the next start's Reader
    since_step: float = 0  # seconds from the last step to `at`
    stage: int = 0  # how often, in this start, the count has gone back or another has taken its place
    loop: int = 0  # a mark that differs between stages which count alike; 0 if there is none
    is_current: bool = True  # else the program may have gone on from `step`
    is_training: bool = True  # else only `at`, `longest_gap` and `expects_steps` say anything
    expects_steps: bool = True  # whether a silence from now on is a stall
    total: int | None = None
    loss: float | None = None  # the latest, if that is finite
    # Only a trainer gives these.
    batch: int | None = None  # samples a step, in all processes together
    epoch: int | None = None  # its length in steps
    divergence: Divergence | None = None

    @property
    def stepped_at(self) -> float:
        return self.at - self.since_step


@dataclasses.dataclass
class SeenReport(StepReport):
    """As the leader stores it, with times on its own clock."""

    task: str = ""
    round: float | None = None  # when that started. Charts 1.1.0 did not store it
    least: int | None = None  # the step of the task that is furthest behind
