"""Bounds on how much set-up may write, and where."""

from __future__ import annotations

import math
import re
import threading
from pathlib import Path

from hooks.common.errors import HookError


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


def refuse_if_outside(name: str) -> None:
    if "\0" in name or name.startswith("/") or ".." in name.split("/"):
        raise HookError(f"the entry {name!r} would leave its folder")


class Folder:
    """Gives the entries of an archive or a bucket their paths, and refuses any that would leave."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        # Each of these is checked once. Set-up never replaces a folder, but a later entry can replace a link.
        self.parents_without_links: set[Path] = set()

    def holds(self, path: Path) -> bool:
        try:
            return path.resolve().is_relative_to(self.path)
        except RuntimeError:  # links that go in a circle
            return False

    def make_way(self, name: str) -> Path:
        """Make an entry's parents, and return its path. That may be a link, which is not followed."""
        path = self.path / name
        refuse_if_outside(name)
        if (parent := path.parent) not in self.parents_without_links and path != self.path:
            if not self.holds(parent):
                raise HookError(f"the entry {name!r} would leave its folder through a link")
            parent.mkdir(parents=True, exist_ok=True)
            if parent.resolve() == parent:
                self.parents_without_links.add(parent)
        return path
