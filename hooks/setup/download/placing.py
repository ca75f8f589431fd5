"""Move a download that is whole and checked into its folder."""

from __future__ import annotations

import stat
from collections.abc import Callable, Iterable
from pathlib import Path

from hooks.common.errors import HookError
from hooks.common.limits import Folder
from hooks.setup.download.owners import Owners, move
from hooks.setup.download.records import Record, status_of


def are_alike(one: Path, other: Path) -> bool:
    """Whether two files, links or folders can stand for each other."""
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    if not (one.is_file() and other.is_file()):
        return one.is_dir() and other.is_dir()
    if one.stat().st_size != other.stat().st_size:
        return False
    with one.open("rb") as first, other.open("rb") as second:
        return all(chunk == second.read(len(chunk)) for chunk in iter(lambda: first.read(2**20), b""))


class Placing:
    """Looks at what is in the way before it changes anything."""

    def __init__(self, owners: Owners, name: str, url: str, staged: Callable[[str], Path]) -> None:
        self.owners, self.name, self.staged, self.target = owners, name, staged, owners.wanted[name]
        self.modified: dict[str, int] = {}
        self.record = Record(owners.home / f"{name}.{owners.release}.placing", url, self.target, {}, self.modified)
        self.earlier = owners.load(owners.file_of(name))
        self.links: list[str] = []
        self.present: set[str] = set()  # with the same content
        self.strange: list[Path] = []  # in the way, and no download's
        self.replaced: set[Record] = set()  # that a release asks for
        self.overwritten: set[Record] = set()

    def consider(self, name: str) -> None:
        owners, path, status = self.owners, self.target / name, self.staged(name).lstat()
        if stat.S_ISDIR(status.st_mode):
            self.record.subfolders.append(name)
            return
        self.record.sizes[name], self.modified[name] = status.st_size, status.st_mtime_ns
        self.links += [name] if stat.S_ISLNK(status.st_mode) else []
        if not (there := status_of(path)) or stat.S_ISDIR(there.st_mode):
            return
        claims = [other for other in owners.records() if other.name_of(path) and other.file.stem != self.name]
        writers = [other for other in (self.earlier, *claims) if other and other.wrote(path, there)]
        needed = [other for other in claims if owners.is_wanted(other)]
        is_in_use = self.earlier and self.name in owners.others
        if (needed or is_in_use or not writers) and are_alike(self.staged(name), path):
            self.present.add(name)
            self.modified[name] = there.st_mtime_ns if writers else 0
            return
        for other in needed:
            owners.take_from(other, path)
        self.replaced.update(needed)
        self.overwritten.update(writers)
        self.strange += [] if writers else [path]

    def move_in(self) -> None:
        folder = Folder(self.target)
        for name in self.record.subfolders:
            folder.make_way(name).mkdir(exist_ok=True)
        for path in self.strange:
            if status_of(path) and folder.holds(path.parent):
                self.owners.set_aside(path)
        for name in self.record.sizes:
            if name not in self.present:
                move(self.staged(name), folder.make_way(name))
        if astray := [link for name in self.links if not folder.holds(link := folder.path / name)]:
            for link in astray:
                link.unlink(missing_ok=True)
            raise HookError(f"the link {astray[0].name!r} points out of its folder, or back at itself")

    def make_way_for_version(self, earlier: Record) -> None:
        """The same download has been here before. Other runs may have that version."""
        if earlier.version == self.record.version:
            self.overwritten.discard(earlier)
            return
        if changed := (earlier.sizes.keys() | self.record.sizes.keys()) - (self.present & earlier.sizes.keys()):
            self.owners.refuse_if_in_use(earlier, self.target / min(changed), "an earlier version of ")
            self.overwritten.add(earlier)
        else:
            self.record.version = earlier.version  # other runs know these very files by that name

    def run(self, names: Iterable[str], version: str, source_tag: str | None) -> Record:
        owners, record = self.owners, self.record
        record.version, record.source_tag = version, source_tag
        with owners.lock:
            if not Folder(owners.root).holds(self.target):
                raise HookError(f"{self.target} leaves {owners.root} through a link")
            for name in names:
                self.consider(name)
            if self.earlier:
                self.make_way_for_version(self.earlier)
            for other in self.overwritten:
                owners.copy_for_its_runs(other)
            owners.outdated.pop(self.name, None)
            owners.tidy(record, self.replaced, spare=self.present)
            if self.earlier:
                owners.remove(self.earlier, spare=record.sizes)
            for name in [name for name in self.present if not status_of(self.target / name)]:  # it was behind a link
                self.present.remove(name)
                self.modified[name] = self.staged(name).lstat().st_mtime_ns
            record.save(owners.root)  # first, so that the files of a pod that dies here are known to be set-up's
            self.move_in()
            record.file = record.file.replace(owners.file_of(self.name))
            owners.finished[self.name] = record
        return record
