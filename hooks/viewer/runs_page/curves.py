"""A run's loss curve, from its event files or from what it printed, with its restarts and resizes marked."""

from __future__ import annotations

import contextlib
import math
import re
import time
from collections import defaultdict

from hooks.viewer.runs_page import printed_losses
from hooks.viewer.runs_page.event_files import SAMPLED_TAG, EventFiles
from hooks.viewer.runs_page.events import KEPT, events_of
from hooks.viewer.runs_page.index import Opened
from hooks.viewer.runs_page.logs import WHOLE_BYTES, Logs, Parts, parts_of, tasks_of
from hooks.viewer.runs_page.points import Curve, Mark, Point, kept, thinned
from hooks.viewer.runs_page.stored import Stored
from hooks.viewer.storage.run_files import RunFiles, within

MOST_FILES, KEPT_LOGS = 100, 32
LOG_BYTES_A_SECOND = 2**17  # so the longest log is read once a minute
NOT_TRAINING = re.compile("val|test")  # in the name of a folder of event files
MARKED = {"failure": "restart", "stop": "restart", "resize": "resize"}


def marks_by_time(summary: Stored, points: list[Point]) -> list[Mark]:
    """At the last point before each event. A failure that no point follows has led to no restart."""
    marks: dict[int, Mark] = {}
    for event in events_of(summary):
        at, kind = event["at"].time, MARKED.get(event["kind"].text)
        before = [point for point in points if point.at < at + 1] if at and kind else []  # `at` is rounded down
        is_new = kind == "resize" or len(before) not in marks  # a resize may begin with a stop
        if kind and is_new and 0 < len(before) < len(points):
            marks[len(before)] = Mark(before[-1].step, kind, event["cause"].text)
    return list(marks.values())


def marks_by_step(summary: Stored) -> list[Mark]:
    found = [(event["slowdown"]["step"].number, "slowdown", event["cause"].text) for event in events_of(summary)]
    found.append((summary["divergence"]["step"].number, "diverged", ""))
    return [Mark(step, kind, cause) for step, kind, cause in found if step is not None]


class Curves:
    def __init__(self, files: RunFiles, logs: Logs) -> None:
        self.event_files, self.logs = EventFiles(files), logs
        self.printed: dict[str, tuple[Parts, float, Curve]] = {}  # by log: what was read, and until when that will do

    def of(self, opened: Opened) -> Curve:
        """What the program has written or printed comes before the leader's samples, which are fewer."""
        stored, tag = self.in_event_files(opened)
        printed = Curve([], []) if stored.points and tag != SAMPLED_TAG else self.printed_by(opened)
        curve = printed if printed.points else stored
        return curve._replace(marks=curve.marks + marks_by_step(opened.summary))

    def printed_by(self, opened: Opened) -> Curve:
        """All runs of a folder write to one log, so only the last has a curve there, and only once it has a step."""
        if opened.run.is_earlier or opened.run.step is None or not (tasks := tasks_of(opened)):
            return Curve([], [])
        curve, summary = self.in_log(parts_of(opened, tasks[0])), opened.summary
        own = int(summary["restarts"].number or 0) + len(summary["resizes"].last(KEPT))
        return Curve(curve.points, curve.marks[-own:] if own else [], f"From the log of {tasks[0]}.")

    def in_log(self, parts: Parts) -> Curve:
        """A log is read from its start, so a long one that keeps growing is read less often."""
        start, path = time.monotonic(), parts[0][0]
        read, until, curve = self.printed.get(path, ((), 0, Curve([], [])))
        if parts != read and start >= until:
            with contextlib.suppress(OSError):  # the page's log says why
                curve = printed_losses.curve_in(self.logs.end(parts).decode(errors="replace"))
                until = start + min(sum(file.size for _, file in parts), WHOLE_BYTES) / LOG_BYTES_A_SECOND
                self.printed = dict([*self.printed.items(), (path, (parts, until, curve))][-KEPT_LOGS:])
        return curve

    def in_event_files(self, opened: Opened) -> tuple[Curve, str]:
        """The loss that has the most points, and its tag. Other runs of the same folder have left theirs there too."""
        run = opened.run
        paths = [it for it in opened.files if it.startswith("logs/") and not NOT_TRAINING.search(it.rpartition("/")[0])]
        paths = sorted(paths, key=lambda path: opened.files[path].modified)[-MOST_FILES:]
        files, has_more = self.event_files.read({within(run.folder, it): opened.files[it].size for it in sorted(paths)})
        first, last = run.started or 0, (run.updated or 0) + 1 if run.is_earlier else math.inf
        found: dict[tuple[str, str], list[Point]] = defaultdict(list)
        for path, losses in files.items():
            for tag, points in losses.items():
                found[path.rpartition("/")[0], tag] += (point for point in points if first <= point.at <= last)
        (folder, tag), points = max(found.items(), key=lambda pair: len(pair[1]), default=(("", ""), []))
        points.sort(key=lambda point: point.at)
        inner = folder.removeprefix(within(run.folder, ""))
        source = f"From `{tag}` in the event files in {inner}/." + " The rest of them is being read." * has_more
        return Curve(thinned(kept(points)), marks_by_time(opened.summary, points), source), tag
