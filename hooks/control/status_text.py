"""A run's status as a person reads it. docs/how-to/status.md has an example."""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Iterator

from hooks.run.brief import Goodput, RunEvent, RunProgress
from hooks.run.status import Status

WIDTH, MARGIN, LONGEST = 110, 12, 1000
LOSSES = {"setup": "set-up", "pauses": "pauses", "stalls": "stalls", "repeated": "repeated steps"}


def moment(iso: str) -> str:
    return iso[:19].replace("T", " ")


def span(seconds: float) -> str:
    if seconds < 59.95:
        return f"{round(seconds, 1):g}s"
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes}m {seconds}s" if minutes < 60 else f"{minutes // 60}h {minutes % 60}m"


def count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 or thing == 'ps' else 's'}"


def step(progress: RunProgress | None, is_moving: bool) -> str:
    if not progress or progress.step is None:
        return "unknown"
    reached = f"{progress.step:,}" + (f" of {progress.total:,}" if progress.total else "")
    if not (is_moving and (rate := progress.steps_per_second)):
        return reached
    pace = f"{rate:,.1f} steps a second" if rate >= 1 else f"{span(1 / rate)} a step"
    return f"{reached}, at {pace}" + (f", about {span(progress.seconds_left)} left" if progress.seconds_left else "")


def figures(metrics: dict[str, float]) -> str:
    texts = {name: f"{value:,}" if isinstance(value, int) else f"{value:.4g}" for name, value in metrics.items()}
    return ", ".join(f"{name} {value}" for name, value in texts.items())


def goodput(parts: Goodput) -> str:
    lost = [f"{words} {span(spent)}" for key, words in LOSSES.items() if (spent := parts.seconds[key]) >= 0.05]
    size = f", with {parts.workers_share:.0%} of the workers" if parts.workers_share else ""
    return f"{parts.share:.0%}{size}" + (f" (the rest: {', '.join(lost)})" if lost else "")


def event(entry: RunEvent) -> str:
    costs = [f"paused {span(entry.pause_seconds)}"] if entry.pause_seconds is not None else []
    costs += [f"{count(entry.steps_lost, 'step')} lost"] if entry.steps_lost is not None else []
    if entry.slowdown and entry.slowdown.until_step is not None:
        costs.append(f"over at step {entry.slowdown.until_step:,}")
    return f"{moment(entry.at)}  {entry.kind}: {entry.cause}" + (f" ({', '.join(costs)})" if costs else "")


def taken(session: str | None) -> str:
    """A verdict stays on a kept claim, so without its date it would pass for the present program's."""
    return "{}-{}-{} {}:{}:{}  ".format(*parts) if len(parts := (session or "").split("_")) == 6 else ""


def rows(status: Status) -> Iterator[tuple[str, list[str]]]:
    brief, state = status.brief, status.state
    yield "Reason", [status.reason] if status.reason else []
    returned = ", ".join(brief.returned) if state == "running" else ""
    yield "Waiting", [*status.waiting, *[f"{returned}: there, and waiting for the run to grow"] * bool(returned)]
    yield "Step", [step(brief.progress, state == "running")]
    if brief.divergence:
        words = brief.divergence.words(brief.checkpoint_before)
        yield "Loss", [] if words in (status.reason or "") else [words]
    elif brief.progress and brief.progress.loss is not None:
        yield "Loss", [f"{brief.progress.loss:.4g}"]
    yield "Metrics", [figures(brief.metrics)] if brief.metrics else []
    size = ", ".join(count(number, role) for role, number in status.size.items())
    yield "Size", [size + (f", without {', '.join(brief.absent)}" if brief.absent else "")] if size else []
    if brief.resizes is not None:
        changes = f"{count(brief.restarts, 'restart')} and {count(brief.resizes, 'resize')}"
        # Goodput also counts the wait before the first leader, and its parts should add up to this.
        seconds = sum(brief.goodput.seconds.values()) if brief.goodput else brief.wall_seconds
        yield "Time", [f"{span(seconds)}, with {changes}"]
    yield "Goodput", [goodput(brief.goodput)] if brief.goodput else []
    yield "Run", [brief.name] if brief.name else []
    yield "Command", [shlex.join(brief.program.command)] if brief.program else []
    yield "Profile", [taken(brief.verdict_session) + brief.verdict] if brief.verdict else []
    yield "Events", [event(entry) for entry in brief.events]
    yield "Warnings", [f"{moment(warning.at)}  {warning.text}" for warning in brief.warnings]
    yield "Written", [f"{moment(status.written_at)} UTC. {status.note}"]


def text(name: str, status: Status) -> str:
    """A program chooses some of these words, so nothing that a terminal would obey is left in them."""
    lines = [f"{name}: {status.state}", ""]
    for label, entries in rows(status):
        for index, entry in enumerate(entries):
            plain = "".join(letter if letter.isprintable() else " " for letter in entry[:LONGEST])
            first, rest = ("" if index else label).ljust(MARGIN - 2), " " * MARGIN
            lines += textwrap.wrap(plain, WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)
    return "\n".join(lines) + "\n"
