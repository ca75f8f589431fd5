"""The figures that a program reports in $METRICS_FILE, and the bounds that they must keep."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

from hooks.training.wire import log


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


def missed_bounds(bounds: dict[str, dict[str, float]], path: Path) -> str:
    metrics, missed = read_metrics(path), []
    for name, limits in bounds.items():
        value = metrics.get(name)
        if isinstance(value, bool) or not isinstance(value, (int, float)):
            missed.append(f"{name} is not a number in {path}")
        elif not limits.get("min", -math.inf) <= value <= limits.get("max", math.inf):
            missed.append(f"{name} is {value}, outside {json.dumps(limits)}")
    return f"setup.bounds: {'; '.join(missed)}" if missed else ""
