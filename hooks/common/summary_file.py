"""Where a run's summary is kept: in .run/, with a copy in the run's folder unless a program has a file of that name."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

from hooks.common.files import read_json

OWN, COPY = ".run/summary.json", "summary.json"
MARKS = {"format_version", "started_at", "outcome", "cluster", "restarts"}
MOST_BYTES = 2**26


def summary_in(path: Path) -> dict[str, Any] | None:
    """None if the file is missing or somebody else's."""
    with contextlib.suppress(RecursionError, FileNotFoundError):
        found = read_json(path) if path.is_file() and path.stat().st_size <= MOST_BYTES else None
        if isinstance(found, dict) and found.keys() >= MARKS:
            return found
    return None


def read_summary(run_folder: Path) -> dict[str, Any] | None:
    """The newer of the two files: charts before 1.2.0 write only the copy, also after a rollback."""
    found = filter(None, (summary_in(run_folder / name) for name in (OWN, COPY)))
    return max(found, key=lambda summary: str(summary.get("updated_at", "")), default=None)
