"""Say why a run is slow, on which worker and in which function, from a session's profiles."""

from __future__ import annotations

import argparse
import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median
from typing import Any

from google.protobuf.message import DecodeError

from hooks.errors import HookError
from hooks.report import rules
from hooks.report.advice import advise
from hooks.report.comparison import compare
from hooks.report.events import Profile
from hooks.report.text import plain, render
from hooks.report.worker import SUFFIX, summarise, task_of

MOST_OPERATIONS, OPERATIONS_KEPT = 20, 2000

Files = Iterable[tuple[str, Callable[[], bytes]]]


def read(fetch: Callable[[], bytes]) -> Profile | str:
    """The profile, or what is wrong with the file."""
    try:
        data = fetch()
        profile = Profile(data)
    except OSError as error:
        return f"not readable: {error.strerror or error}"
    except (DecodeError, ValueError):
        return "damaged or half-written" if data[:1] == b"\n" else "not a profile"  # a profile starts with a plane
    if profile.devices or any(profile.host.values()):
        return profile
    if data[:1] not in (b"", b"\n"):
        return "not a profile"
    return "empty" if profile.origin is None else "without any event of TensorFlow or JAX"


def judge(files: Files) -> dict[str, Any]:
    workers, unreadable, framework = [], [], None
    operations: Counter[Any] = Counter()
    all_operations = 0.0
    for name, fetch in files:
        profile = read(fetch)
        if isinstance(profile, str):
            unreadable.append({"file": name, "fault": profile})
            continue
        worker, own = summarise(profile)
        framework = framework or profile.framework or None
        del profile
        workers.append({"task": task_of(name), "file": name, **worker})
        all_operations += sum(own.values())
        operations.update(own)
        operations = Counter(dict(operations.most_common(OPERATIONS_KEPT)))
    tasks = Counter(worker["task"] for worker in workers)
    for worker in workers:
        if tasks[worker["task"]] > 1:  # of different runs
            worker["task"] = worker["file"].removesuffix(SUFFIX)
    workers.sort(key=lambda it: re.sub(r"\d+", lambda number: number[0].zfill(9), it["task"]))

    finding = rules.decide(workers, is_whole=not unreadable)
    stepping = [worker for worker in workers if worker["step_ms"]]
    steps = sum(worker["profile_ms"] / worker["step_ms"] for worker in stepping)
    notes = [f"{it['task']} shows too few steps, and is left out." for it in workers if stepping and not it["steps"]]
    if finding.topic in ("host", "input") and not any(worker["functions"] for worker in workers):
        notes.append("The profile has no samples of Python, so it cannot name a function.")
    return {
        "format": 1,
        "sentence": finding.sentence,
        "cause": finding.cause,
        "culprit": finding.culprit,
        "place": finding.place,
        "evidence": finding.evidence + notes,
        "framework": framework,
        "step_ms": median(worker["step_ms"] for worker in stepping) if stepping else None,
        "workers": workers,
        "top_ops": [
            {"name": name, "share": round(ms / all_operations, 4), "step_ms": round(ms / steps, 4) if steps else None}
            for name, ms in operations.most_common(MOST_OPERATIONS)
            if ms > 0 and all_operations > 0
        ],
        "advice": advise(finding.topic, framework),
        "unreadable": unreadable,
    }


def files_in(session: Path) -> Files:
    return [(path.name, path.read_bytes) for path in sorted(session.glob(f"*{SUFFIX}"))]


def judge_folder(folder: Path) -> dict[str, Any]:
    """Of a folder with sessions under it, the newest."""
    if folder.is_file():
        return {**judge([(folder.name, folder.read_bytes)]), "session": str(folder.parent)}
    if not files_in(folder):
        found = [path for path in folder.rglob(f"*{SUFFIX}") if path.is_file()]
        if not found:
            problem = f"holds no *{SUFFIX} file" if folder.is_dir() else "is no folder on this machine"
            raise HookError(plain(f"{folder} {problem}. Give a session's folder, or a logdir with sessions under it."))
        folder = max(found, key=lambda path: (path.stat().st_mtime, path)).parent
        print(plain(f"Reading the newest session, {folder}"), file=sys.stderr)
    return {**judge(files_in(folder)), "session": str(folder)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a session, or a logdir or run folder for its newest session")
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="an earlier session to compare it with")
    parser.add_argument("--json", action="store_true", help="print everything, as JSON")
    options = parser.parse_args()
    verdict = judge_folder(options.folder)
    if options.against:
        verdict = compare(verdict, judge_folder(options.against))
    print(json.dumps(verdict, indent=1) if options.json else render(verdict))
    return 0 if verdict["workers"] else 1
