"""What a task tells the leader about itself, for the run's summary."""

from __future__ import annotations

import contextlib
import os
import platform
import re
import sys
from pathlib import Path
from typing import Any

from hooks.pod import Pod


def values_of(key: str, pattern: str) -> list[str]:
    """The values of `key: value` lines in files under /proc."""
    found: list[str] = []
    for path in sorted(Path("/proc").glob(pattern)):
        with contextlib.suppress(OSError):
            found += re.findall(rf"^{key}\s*:\s*(.+)$", path.read_text(), re.MULTILINE)
    return found


def tensorflow_version(pod: Pod) -> str | None:
    """Read from a folder's name: importing TensorFlow would cost seconds, and 600 MB."""
    for folder in [*pod.get("search_paths", {}).get("PYTHONPATH", []), *sys.path]:
        for path in Path(folder).glob("t*.dist-info"):
            if match := re.fullmatch(r"(?:tensorflow|tf_nightly)(?:_[cgt]pu|_aarch64)?-(.+)", path.stem):
                return match[1]
    return None


def collect(pod: Pod) -> dict[str, Any]:
    return {
        "tensorflow": tensorflow_version(pod),
        "setup": pod.get("steps", []),
        "commits": pod.get("commits", {}),
        "machine": {
            "node": os.environ.get("NODE_NAME"),
            "architecture": platform.machine(),
            "cpu": next(iter(values_of("model name", "cpuinfo")), None),
            "cpus": os.cpu_count(),
            "memory_bytes": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
            "gpus": values_of("Model", "driver/nvidia/gpus/*/information"),
        },
    }
