"""How a run ends. The Job, each pod's termination message and the summary all take that from one verdict."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from hooks.errors import EXIT_FAILED, EXIT_FAILED_TOGETHER
from hooks.files import read_json
from hooks.plan import Plan

NAMED = 10  # how many tasks a reason may name


class Verdict(NamedTuple):
    code: int  # the launcher's exit code, which is all that the Job sees
    reason: str
    output: str = ""  # the program's last words. They may hold anything, so they stay out of the summary

    @property
    def outcome(self) -> str:
        return {0: "succeeded", EXIT_FAILED: "failed", EXIT_FAILED_TOGETHER: "failed"}.get(self.code, "stopped")

    @property
    def message(self) -> str:
        return f"{self.reason} Its last output:\n{self.output}" if self.output else self.reason


SUCCEEDED = Verdict(0, "the run has succeeded")


def failed(reason: str, output: str = "") -> Verdict:
    return Verdict(EXIT_FAILED, reason, output)


def succeeded(outcomes: Mapping[str, str]) -> Verdict:
    """The success rule has been met. Say which of the other tasks did not get to their own end."""
    words = {"failed": "failed", "stopped": "was stopped before it had finished"}
    unfinished = [
        f"{task} {words.get(outcome, 'was lost before it had finished')}"
        for task, outcome in outcomes.items()
        if outcome != "succeeded"
    ]
    if not unfinished:
        return SUCCEEDED
    more = f", and {len(unfinished) - NAMED} more did not finish" if len(unfinished) > NAMED else ""
    but = f"{', '.join(unfinished[:NAMED])}{more}. With run.successRule=all, the run waits for every worker"
    return Verdict(0, f"{SUCCEEDED.reason} by run.successRule, but {but}")


def never_arrived(plan: Plan, launch: str, tasks: list[str]) -> Verdict:
    """A set-up that is trying again leaves a note of why."""
    notes = ((task, read_json(Path(plan.run_dir, ".waiting", f"{task}.json"), {})) for task in tasks)
    obstacle = next((f" {task}: {note['obstacle']}" for task, note in notes if note.get("launch") == launch), "")
    return failed(plan.never_arrived(tasks) + obstacle)
