"""Links to the event files, and second ones through which TensorBoard reads a replaced file again.

Its data server keeps each file open, so it never sees the copy that rsync renames over it. Nor does it open a name
twice. So the folder's files then get links with new names: all of them, because steps that are read again discard the
later ones. TensorBoard's own --detect_file_replacement would turn off the data server, which is much faster.
"""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from pathlib import Path

# Where there is no data server, as on ARM, TensorBoard would show each step twice. It skips names with this ending.
FOR_THE_DATA_SERVER = ".profile-empty"


@dataclass
class Links:
    """Of one folder."""

    made: set[str] = field(default_factory=set)
    inodes: dict[str, int | None] = field(default_factory=dict)  # None for a file that has gone
    replaced: int = 0  # when a file last was


class EventLinks:
    def __init__(self, logdir: Path, tree: Path) -> None:
        self.logdir, self.tree = logdir, tree
        self.folders: dict[str, Links] = {}
        for path in tree.rglob("*tfevents*"):  # those of the container before a restart
            if path.is_symlink():
                links = self.folders.setdefault("/".join(path.parent.relative_to(tree).parts), Links())
                links.made.add(path.name)
                links.replaced = time.time_ns()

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
        if any(links.inodes.get(name, inode) != inode for name, inode in inodes.items()):
            links.replaced = time.time_ns()
        links.inodes = {**dict.fromkeys(links.inodes), **inodes}
        wanted = {name: name for name in inodes}
        if links.replaced:  # files are read in the order of their names, and these must come last
            wanted.update({f"~{links.replaced}.{name}{FOR_THE_DATA_SERVER}": name for name in inodes})
        for link in links.made - wanted.keys():
            (self.tree / folder / link).unlink(missing_ok=True)
            links.made.remove(link)
        for link in sorted(wanted.keys() - links.made):
            (self.tree / folder).mkdir(parents=True, exist_ok=True)
            (self.tree / folder / link).symlink_to(self.logdir / folder / wanted[link])
            links.made.add(link)
