"""Links to the event files, which TensorBoard reads from their start again when one has been replaced.

Its data server keeps each file open, so it never sees the copy that rsync or an editor renames over it. Nor does it
open a name twice. So the links then get new names: all of that folder's, because steps that are read again discard the
later ones. TensorBoard's own --detect_file_replacement would turn the data server off, which is up to 100 times faster.
"""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Links:
    """Of one folder."""

    stamp: int = field(default_factory=time.time_ns)
    inodes: dict[str, int] = field(default_factory=dict)  # of the files that are linked
    used: set[str] = field(default_factory=set)  # also those that have gone

    def name(self, file: str) -> str:
        """They sort as the files do, and after every earlier link."""
        return file.replace("tfevents", f"tfevents.{self.stamp}", 1)


class Events:
    def __init__(self, logdir: Path, tree: Path) -> None:
        self.logdir, self.tree = logdir, tree
        self.folders: dict[str, Links] = {}
        for path in list(tree.rglob("*tfevents*")):  # those of the container before a restart
            if path.is_symlink():
                path.unlink()

    def follow(self, found: dict[str, dict[str, int]]) -> list[str]:
        """`found` has each folder's files, with their inodes. Returns what is wrong with those that are left out."""
        problems = []
        for folder in found.keys() | self.folders.keys():
            try:
                self.link(folder, found.get(folder, {}))
            except OSError as error:
                problems.append(f"The event files in {folder or 'the logdir'} are left out: {error.strerror}.")
        return problems

    def link(self, folder: str, inodes: dict[str, int]) -> None:
        links = self.folders.setdefault(folder, Links())
        replaced = any(name in links.used and links.inodes.get(name) != inode for name, inode in inodes.items())
        for name in [name for name in links.inodes if replaced or name not in inodes]:
            (self.tree / folder / links.name(name)).unlink(missing_ok=True)
            del links.inodes[name]
        if replaced:
            links = self.folders[folder] = Links()
        for name in sorted(inodes.keys() - links.inodes.keys()):
            (self.tree / folder).mkdir(parents=True, exist_ok=True)
            (self.tree / folder / links.name(name)).symlink_to(self.logdir / folder / name)
            links.inodes[name] = inodes[name]
            links.used.add(name)
