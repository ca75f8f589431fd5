"""The figures that a program reports in $METRICS_FILE, and the bounds that they must keep."""

from __future__ import annotations

import json
import math
import stat
from pathlib import Path
from typing import Any

from hooks.common.errors import HookError

MOST_BYTES, MOST_LEVELS = 2**18, 20


def finite(text: str) -> float | None:
    """JSON has no NaN or infinity, though Python writes them, and reads 1e999 as one: they become null."""
    return number if math.isfinite(number := float(text)) else None


def whole(text: str) -> int | float | None:
    return int(text) if len(text) < 20 else finite(text)


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MOST_LEVELS):
        inside = (item for outer in level for item in (outer.values() if isinstance(outer, dict) else outer))
        level = [item for item in inside if isinstance(item, (dict, list))]
    return bool(level)


def read_metrics(path: Path, since: float) -> dict[str, Any]:
    """Nothing if the file is missing, or was last written before `since`, by an earlier attempt."""
    too_deep = HookError(f"{path} is refused: it is nested more than {MOST_LEVELS} levels deep")
    try:
        status = path.stat()
        if status.st_mtime < since:
            return {}
        if status.st_size > MOST_BYTES or not stat.S_ISREG(status.st_mode):
            raise HookError(f"{path} is refused: it must be a file of at most {MOST_BYTES // 1024} KiB")
        metrics = json.loads(path.read_bytes(), parse_constant=finite, parse_float=finite, parse_int=whole)
    except FileNotFoundError:
        return {}
    except RecursionError:
        raise too_deep from None
    except (OSError, ValueError) as error:
        raise HookError(f"{path} cannot be read: {error}") from None
    if not isinstance(metrics, dict):
        raise HookError(f"{path} is refused: it must hold one JSON object")
    if is_too_deep(metrics):
        raise too_deep
    return metrics


def missed_bounds(bounds: dict[str, dict[str, float]], path: Path, since: float) -> str:
    try:
        metrics, missed = read_metrics(path, since) if bounds else {}, []
    except HookError as error:
        return f"setup.bounds: {error}"
    if bounds and not metrics:
        return f"setup.bounds: the program has written no metrics to {path} since its last failure or upgrade"
    for name, limits in bounds.items():
        value = metrics.get(name)
        if isinstance(value, bool) or not isinstance(value, (int, float)):
            missed.append(f"{name} is not a number in {path}")
        elif not limits.get("min", -math.inf) <= value <= limits.get("max", math.inf):
            missed.append(f"{name} is {value}, outside {json.dumps(limits)}")
    return f"setup.bounds: {'; '.join(missed)}" if missed else ""
