"""summary.json: what happened in a run, across all of its restarts and resizes. docs/summary.md has the format."""

from __future__ import annotations

import json
import math
import time
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from hooks.files import read_json, write_json
from hooks.plan import Plan
from hooks.training.wire import log

FORMAT_VERSION = 1


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


def read_metrics(path: Path) -> dict[str, Any]:
    """JSON has no NaN or infinity, though Python writes them: they become null."""
    try:
        metrics = json.loads(path.read_text("utf-8-sig"), parse_constant=lambda _: None)
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        log(f"ignoring {path}: {error}")
        return {}
    if isinstance(metrics, dict):
        return metrics
    log(f"ignoring {path}: it must hold one JSON object")
    return {}


class Summary:
    """With no folder it only counts, as the evaluator's does."""

    def __init__(self, plan: Plan, launch: str, folder: Path | None, metrics_file: Path) -> None:
        self.plan, self.folder, self.metrics_file = plan, folder, metrics_file
        self.data: dict[str, Any] = {"format_version": FORMAT_VERSION, "started_at": now()}
        self.data |= {"restarts": 0, "resizes": [], "failures": 0, "cluster": None, "peak_memory_bytes": 0}
        self.tasks: dict[str, dict[str, Any]] = {}
        if folder:
            try:
                self.take_over(folder / "summary.json")
            except OSError as error:
                log(f"cannot read the earlier summary: {error}")
        if self.data.get("launch") != launch:  # an upgrade brings a new budget of retries; a new pod does not
            self.data |= {"launch": launch, "failures": 0}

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

    def note_memory(self, task: str, peak: int) -> None:
        self.describe(task, {"peak_memory_bytes": max(peak, self.tasks.get(task, {}).get("peak_memory_bytes", 0))})
        self.data["peak_memory_bytes"] = max(peak, self.data["peak_memory_bytes"])

    def count_failure(self) -> int:
        self.data["failures"] += 1
        return int(self.data["failures"])

    def start(self) -> None:
        before, self.data["cluster"] = self.data["cluster"], self.plan.replicas
        if before == self.plan.replicas:
            self.data["restarts"] += 1
        elif before:
            self.data["resizes"].append({"at": now(), "from": before, "to": self.plan.replicas})
        self.write("running", "")

    def missed_bounds(self) -> str:
        metrics, missed = read_metrics(self.metrics_file), []
        for name, limits in self.plan.bounds.items():
            value = metrics.get(name)
            if isinstance(value, bool) or not isinstance(value, (int, float)):
                missed.append(f"{name} is not a number in {self.metrics_file}")
            elif not limits.get("min", -math.inf) <= value <= limits.get("max", math.inf):
                missed.append(f"{name} is {value}, outside {json.dumps(limits)}")
        return f"setup.bounds: {'; '.join(missed)}" if missed else ""

    def end(self, outcome: str, reason: str) -> None:
        # Only the first line: the rest is the program's own output, which may hold anything.
        self.write(outcome, reason.partition(" Its last output:")[0].partition("\n")[0])
        if self.folder:
            short = ("outcome", "wall_seconds", "cluster", "restarts", "peak_memory_bytes", "metrics")
            log(f"{self.folder}/summary.json, in short: {json.dumps({key: self.data[key] for key in short})}")

    def write(self, outcome: str, reason: str) -> None:
        if not self.folder:
            return
        leader = self.tasks.get(self.plan.leader, {})
        self.data |= {
            "outcome": outcome,
            "reason": reason,
            "updated_at": now(),
            "wall_seconds": round(time.time() - datetime.fromisoformat(self.data["started_at"]).timestamp()),
            "mode": self.plan.mode,
            "tpu": self.plan.tpu or None,
            "tensorflow": leader.get("tensorflow"),
            "commits": leader.get("commits", {}),
            "tasks": self.tasks,
            "metrics": read_metrics(self.metrics_file),
        }
        try:
            records = (read_json(path, {}) for path in sorted(self.folder.glob("captures/*.json")))
            self.data["captures"] = [record["session"] for record in records if "session" in record]
            write_json(self.folder / "summary.json", self.data)
        except OSError as error:
            log(f"cannot write the summary: {error}")  # no reason to stop training
