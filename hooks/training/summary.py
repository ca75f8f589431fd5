"""summary.json: what happened in a run, across all of its restarts and resizes. docs/summary.md has the format."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import json
import shutil
import time
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any

from hooks.errors import EXIT_FAILED
from hooks.files import read_json, write_json
from hooks.plan import Plan
from hooks.training import curves
from hooks.training.metrics import missed_bounds, read_metrics
from hooks.training.retries import Ledger
from hooks.training.timeline import Timeline, iso
from hooks.training.verdicts import Verdict
from hooks.training.wire import Message, log

FORMAT_VERSION = 1
REFRESH_SECONDS = 30
LIVE_SECONDS = 5  # while the step moves
STALE_SECONDS = 4 * REFRESH_SECONDS
KEPT_WARNINGS = 20
STACKS, KEPT_STACKS = "task-stacks", 10
PRIVATE = ("tasks", "retries", "timeline")  # left out of a brief
FINAL_CODES = {"succeeded": 0, "failed": EXIT_FAILED}


def now(offset: float = 0) -> str:
    return iso(time.time() + offset)


def stored_verdict(launch: str, folder: Path | None) -> Verdict | None:
    """How this launch has ended, if the summary says that it has."""
    with contextlib.suppress(OSError):
        summary = read_json(folder / "summary.json") if folder and launch else None
        if isinstance(summary, dict) and summary.get("launch") == launch and summary.get("outcome") in FINAL_CODES:
            return Verdict(FINAL_CODES[summary["outcome"]], summary["reason"])
    return None


class Summary:
    """With no folder it only counts, as the evaluator's does."""

    def __init__(
        self, plan: Plan, launch: str, folder: Path | None, metrics_file: Path, began: float | None = None
    ) -> None:
        self.plan, self.launch, self.folder, self.metrics_file = plan, launch, folder, metrics_file
        self.data: dict[str, Any] = {"format_version": FORMAT_VERSION, "started_at": now(), "tasks": {}, "warnings": []}
        self.data |= {"restarts": 0, "resizes": [], "cluster": None, "peak_memory_bytes": 0}
        self.data["timeline"] = None
        if folder:
            try:
                self.take_over(folder / "summary.json")
            except OSError as error:
                log(f"cannot read the earlier summary: {error}")
        if self.data.get("launch") != launch:  # an upgrade brings a new budget of retries; a new pod does not
            self.data |= {"launch": launch, "retries": {}, "tasks": {}}
        self.ledger = Ledger(**self.data.get("retries", {}))
        self.tasks: dict[str, dict[str, Any]] = self.data["tasks"]
        self.timeline = Timeline(**self.data["timeline"] or {"began": began or time.time()})
        self.timeline.events = self.data.get("events", [])
        if self.timeline.round_is_on:
            self.timeline.note("failure", f"{plan.leader}'s pod was lost", plan.leader)
            self.timeline.round_ends()
        self.stall: dict[str, Any] | None = None
        self.waiting_for: list[str] = []
        self.verdict: Verdict | None = None
        self.written: object = None  # the state, at the last write
        self.drawn_at = 0.0
        self.captures: dict[str, Any] = {}  # as the writer last found them
        self.writer, self.written_at = ThreadPoolExecutor(1), time.monotonic()
        self.writing: Future[dict[str, Any]] | None = None

    def take_over(self, path: Path) -> None:
        """Carry on the summary of an unfinished run. Put any other aside, with its metrics."""
        earlier = read_json(path)
        known = isinstance(earlier, dict) and earlier.get("format_version") == FORMAT_VERSION
        if known and earlier.get("outcome") in ("running", "stopped"):
            self.data |= earlier
        elif path.exists():
            stamp = time.time_ns()
            path.rename(path.with_name(f"summary-{stamp}.json"))
            if self.metrics_file.exists():
                self.metrics_file.rename(self.metrics_file.with_name(f"metrics-{stamp}.json"))

    def describe(self, task: str, facts: dict[str, Any]) -> None:
        self.tasks.setdefault(task, {}).update(facts)

    def note_exit(self, task: str, outcome: str, exited: Message) -> None:
        peak = max(exited["peak_memory_bytes"], self.tasks.get(task, {}).get("peak_memory_bytes", 0))
        self.describe(task, {"outcome": outcome, "exit": exited["how"], "peak_memory_bytes": peak})
        self.data["peak_memory_bytes"] = max(peak, self.data["peak_memory_bytes"])

    def outcome_of(self, task: str) -> str:
        return str(self.tasks.get(task, {}).get("outcome"))

    def warn(self, text: str) -> None:
        log(f"WARNING: {text}")
        self.data["warnings"] = [*self.data["warnings"], {"at": now(), "text": text}][-KEPT_WARNINGS:]

    def warn_once(self, task: str, text: str) -> None:
        """For what every task may have to say. Each says it in its own log, and this is the leader's."""
        if task == self.plan.leader or not any(warning["text"].endswith(text) for warning in self.data["warnings"]):
            self.warn(f"{task}: {text}")

    def start(self, size: dict[str, int]) -> None:
        before, self.data["cluster"] = self.data["cluster"], size
        if before == size:
            self.data["restarts"] += 1
        elif before:
            self.data["resizes"].append({"at": now(), "from": before, "to": size})
        self.timeline.round_starts()
        self.stall, self.waiting_for = None, []
        for task in self.tasks.keys() - set(self.plan.tasks):
            del self.tasks[task]
        self.write()

    def missed_bounds(self) -> str:
        return missed_bounds(self.plan.bounds, self.metrics_file)

    def write(self, verdict: Verdict | None = None) -> dict[str, Any]:
        self.verdict = verdict or self.verdict
        return self.submit().result()

    def state(self) -> object:
        """What changes when there is news, other than a step."""
        timeline, latest = self.timeline, self.data["warnings"][-1:]
        events = [list(event.values()) for event in timeline.events[-3:]]
        return (
            self.verdict,
            timeline.round_started_at,
            not timeline.report,
            self.stall,
            self.waiting_for,
            events,
            latest,
        )

    def refresh(self) -> None:
        """Show that the leader is alive. Nothing waits for this, so storage that hangs does not end the run."""
        waited = time.monotonic() - self.written_at
        if waited < 1 or (self.writing and not self.writing.done()):
            return
        has_moved = self.timeline.last_step_at > time.time() - waited - LIVE_SECONDS
        if waited > (LIVE_SECONDS if has_moved else REFRESH_SECONDS) or self.state() != self.written:
            self.submit()

    def end(self, verdict: Verdict) -> None:
        written = self.write(verdict)
        if self.folder:
            short: tuple[str, ...] = ("outcome", "wall_seconds", "cluster", "restarts", "peak_memory_bytes", "metrics")
            short += ("progress", "goodput")
            log(f"{self.folder}/summary.json, in short: {json.dumps({key: written[key] for key in short})}")

    def brief(self) -> dict[str, Any]:
        self.bring_up_to_date()
        return {key: value for key, value in (self.data | self.captures).items() if key not in PRIVATE}

    def bring_up_to_date(self) -> None:
        leader, outcome = self.tasks.get(self.plan.leader, {}), self.verdict.outcome if self.verdict else "running"
        self.data |= {
            "outcome": outcome,
            "reason": self.verdict.reason.partition("\n")[0] if self.verdict else "",
            "updated_at": now(),
            "stale_after": None if outcome in FINAL_CODES else now(STALE_SECONDS),
            "wall_seconds": round(time.time() - datetime.fromisoformat(self.data["started_at"]).timestamp()),
            "failures": self.ledger.used,
            "progress": self.timeline.progress(),
            "goodput": self.timeline.goodput(),
            "events": self.timeline.events,
            "stall": self.stall,
            "waiting_for": self.waiting_for,
            "framework": leader.get("framework"),
            "mode": self.plan.mode,
            "tpu": self.plan.tpu or None,
            "tensorflow": leader.get("tensorflow"),
            "commits": leader.get("commits", {}),
        }

    def submit(self) -> Future[dict[str, Any]]:
        self.bring_up_to_date()
        timeline = {key: value for key, value in dataclasses.asdict(self.timeline).items() if key != "events"}
        self.data |= {"retries": dataclasses.asdict(self.ledger), "timeline": timeline}
        self.written = self.state()
        self.writing, self.written_at = self.writer.submit(self.store, copy.deepcopy(self.data)), time.monotonic()
        return self.writing

    def store(self, data: dict[str, Any]) -> dict[str, Any]:
        if self.folder:
            data["metrics"] = read_metrics(self.metrics_file)
            try:
                data |= (captures := read_captures(self.folder / "captures"))
                self.captures = captures
                write_with_reserve(self.folder / "summary.json", data, is_ending=data["outcome"] != "running")
                if time.monotonic() - self.drawn_at > REFRESH_SECONDS / 2 or data["outcome"] != "running":
                    curves.append(self.folder / "logs" / "run-status", data)
                    self.drawn_at = time.monotonic() if data["progress"]["step"] is not None else 0
                for old in sorted((self.folder / STACKS).glob("[0-9]*"))[:-KEPT_STACKS]:
                    shutil.rmtree(old, ignore_errors=True)
            except OSError as error:
                log(f"cannot write the summary: {error}")  # no reason to stop training
        return data


def read_captures(folder: Path) -> dict[str, Any]:
    records = [record for path in sorted(folder.glob("*.json")) if "session" in (record := read_json(path, {}))]
    judged = [
        {"session": record["session"], "label": record.get("label"), **record["verdict"]}
        for record in records
        if record.get("verdict")
    ]
    return {
        "captures": [record["session"] for record in records],
        "verdicts": judged[-KEPT_WARNINGS:],
        "verdict": judged[-1]["sentence"] if judged else None,
    }


def write_with_reserve(path: Path, data: dict[str, Any], is_ending: bool) -> None:
    """Keep room beside the summary, so that a run which has filled its disk can still say how it ended."""
    reserve, text = path.with_name(".summary.reserve"), json.dumps(data, indent=2).encode()
    try:
        write_json(path, data)
    except OSError:
        if not (is_ending and reserve.exists()):
            raise
        with reserve.open("r+b") as file:
            file.write(text)
            file.truncate()
        reserve.replace(path)
    with contextlib.suppress(OSError):
        if not reserve.exists() or reserve.stat().st_size < len(text) + 2**13:
            with reserve.open("ab") as file:
                file.write(b" " * (len(text) + 2**14))
