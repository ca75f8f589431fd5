"""Bounds on how much set-up may write, and where."""

from __future__ import annotations

import math
import re
import threading
from pathlib import Path

from hooks.errors import HookError


def parse_size(text: str) -> float:
    """A Kubernetes quantity such as 10Gi or 1.5G, in bytes. An empty text is no limit."""
    if not text:
        return math.inf
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([kKMGT])(i?)", text)
    if not match:
        raise HookError(f"{text!r} is not a size such as 10Gi")
    return float(float(match[1]) * (1024 if match[3] else 1000) ** ("KMGT".index(match[2].upper()) + 1))


class Allowance:
    """Counts bytes. The kubelet enforces an emptyDir's size only by evicting the pod, which would then try again."""

    def __init__(self, size: str, key: str) -> None:
        self.left, self.message = parse_size(size), f"it needs more than {key} ({size})"
        self.lock = threading.Lock()

    def take(self, count: int) -> None:
        with self.lock:
            self.left -= count
            if self.left < 0 < count:
                raise HookError(self.message)

    def give_back(self, count: int) -> None:
        self.take(-count)


def inside(folder: Path, name: str) -> Path:
    """The path for an entry of an archive or a bucket. Its last part may be a link, which is not followed."""
    path = folder / name
    if "\0" in name or Path(name).is_absolute() or ".." in Path(name).parts:
        raise HookError(f"the entry {name!r} would leave its folder")
    if path != folder and not path.parent.resolve().is_relative_to(folder.resolve()):
        raise HookError(f"the entry {name!r} would leave its folder through a link")
    return path
