"""Whose each file on a volume is, so that a folder holds what the values say and nobody else's file is lost."""

from __future__ import annotations

import contextlib
import dataclasses
import errno
import functools
import shutil
import threading
import time
from collections.abc import Collection, Iterator
from pathlib import Path

from hooks.errors import HookError
from hooks.files import read_json, write_json
from hooks.setup.limits import Folder
from hooks.setup.records import Record, digest, status_of

ANY_NAME = "?" * len(digest())


def move(source: Path, target: Path) -> None:
    try:
        source.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:  # the user has mounted another volume in this one
            raise
        target.unlink(missing_ok=True)
        shutil.move(source, target)


class Ledger:
    """The records in .setup/, and in .setup/releases/ the ones that each release's values ask for."""

    def __init__(self, root: Path, run_dir: Path) -> None:
        self.root, self.home, self.run_dir = root, root / ".setup", run_dir
        self.is_shared = run_dir.is_relative_to(root) and run_dir != root
        self.release = run_dir.relative_to(root).parts[0] if self.is_shared else run_dir.name
        self.lock, self.kept = threading.Lock(), self.home / "kept" / str(time.time_ns())
        self.wanted: dict[str, Path] = {}  # each download's folder, by the name of its record
        self.folders: dict[str, Path] = {}  # the same for all that a release has asked for
        self.others: dict[str, list[Path]] = {}  # the run folders of other releases that want a record
        self.has_strangers = False  # releases of charts 1.0.1, which do not say what they want
        self.finished: dict[str, Record] = {}

    def want(self, wanted: dict[str, Path]) -> None:
        """Say what the values ask for, and find out which of it is there."""
        self.wanted, self.folders = wanted, dict(wanted)
        if self.is_shared:
            self.meet_releases()
        for staging in self.home.glob(f"{ANY_NAME}.{self.release}"):
            if staging.is_dir() and staging.name.partition(".")[0] not in wanted:
                shutil.rmtree(staging)
        # Before any download removes a file, or a record that casts doubt on another.
        self.finished = {name: record for name in wanted if (record := self.if_finished(name))}

    def meet_releases(self) -> None:
        releases = {file.stem: read_json(file, {}) for file in self.home.glob("releases/*.json")}
        for release, notice in releases.items():
            self.folders |= {name: self.root / path for name, path in notice.get("folders", {}).items()}
            for name in notice.get("wanted", []) if release != self.release else []:
                self.others.setdefault(name, []).append(self.root / notice["run_dir"])
        known = {*releases, self.release}
        self.has_strangers = any(file.parent.name not in known for file in self.root.glob("*/.setup.json"))
        folders = {
            name: str(folder.relative_to(self.root))
            for name, folder in self.folders.items()
            if name in self.wanted or self.file_of(name).exists()
        }
        notice = {"run_dir": str(self.run_dir.relative_to(self.root)), "wanted": list(self.wanted), "folders": folders}
        write_json(self.home / "releases" / f"{self.release}.json", notice)

    def file_of(self, name: str) -> Path:
        return self.home / f"{name}.json"

    def load(self, file: Path) -> Record | None:
        if record := Record.load(file, self.root):
            record.folder = record.folder or self.folders.get(file.stem)
        return record

    def locate(self, record: Record) -> Iterator[Record]:
        """Yield the record for each folder of this release's that it bears on."""
        targets = set(self.wanted.values())
        for target in targets if not record.folder else ():
            path = str(target.relative_to(self.root))
            if record.file.stem in (digest(record.url, path, "", unpack) for unpack in (False, True)):
                record.folder = target
        if folder := record.folder:
            if any(folder.is_relative_to(target) or target.is_relative_to(folder) for target in targets):
                yield record
            return
        # A record of 1.0.1 leaves out a checksum and a query, without which its name cannot be checked.
        for target in targets:
            if all(status_of(target / name) for name in record.sizes):
                yield dataclasses.replace(record, folder=target, guessed=True)

    @functools.cached_property
    def foreign(self) -> list[Record]:
        """The records that the values do not ask for, and those of files that were never all moved into place."""
        files = [file for file in self.home.glob(f"{ANY_NAME}.json") if file.stem not in self.wanted]
        files += self.home.glob(f"{ANY_NAME}.{self.release}.placing")
        return [found for file in files if (record := self.load(file)) for found in self.locate(record)]

    def if_finished(self, name: str) -> Record | None:
        """Sizes are compared too: a node that loses power can keep the record and lose the data."""
        if not (record := self.load(self.file_of(name))):
            return None
        for file, size in record.sizes.items():
            if not (status := status_of(path := self.wanted[name] / file)) or status.st_size != size:
                return None
            is_own = record.wrote(path, status)
            if is_own and record.modified is not None:
                continue
            for other in self.foreign:
                # 1.0.1 let a download overwrite another's file, and kept both records.
                is_later = other.modified is None and not other.guessed and other.saved > record.saved
                if (is_later or not is_own) and other.wrote(path, status):
                    return None
        return record

    def tidy(self, record: Record, replaced: Collection[Record] = (), spare: Collection[str] = ()) -> None:
        """Clear the record's folder of downloads that nobody asks for, and of those that it has `replaced`."""
        for other in [other for other in self.foreign if other.folder == record.folder]:
            is_wanted = self.is_wanted(other) or self.may_be_a_strangers(other)
            is_sure = not (other.guessed and record.sizes.keys().isdisjoint(other.sizes))
            if other in replaced or (is_sure and not is_wanted):
                self.foreign.remove(other)
                self.remove(other, spare)

    def remove(self, record: Record, spare: Collection[str]) -> None:
        """Remove the files that a download wrote, and the folders that this empties, and then its record."""
        assert record.folder
        folder, emptied, count = Folder(record.folder), set(map(Path, record.subfolders)), 0
        keepers = [*self.finished.values(), *filter(self.is_wanted, self.foreign)]
        for name in record.sizes:
            path = record.folder / name
            if name in spare or not (status := status_of(path)) or not record.wrote(path, status):
                continue
            if folder.holds(path.parent) and not any(other.name_of(path) for other in keepers):
                self.set_aside(path) if record.guessed else path.unlink()
                emptied.update(Path(name).parents)
                count += 1
        for subfolder in sorted(emptied - {Path()}, reverse=True):
            with contextlib.suppress(OSError):  # it is not empty
                if folder.holds(record.folder / subfolder):
                    (record.folder / subfolder).rmdir()
        if not record.guessed:
            record.file.unlink(missing_ok=True)
        if count:
            print(f"{record.url}: removed {count:,} outdated files from {record.folder}", flush=True)

    def is_wanted(self, record: Record) -> bool:
        return record.file.stem in self.wanted or record.file.stem in self.others

    def may_be_a_strangers(self, record: Record) -> bool:
        return self.has_strangers and record.modified is None

    def set_aside(self, path: Path) -> None:
        kept = self.kept / path.relative_to(self.root)
        kept.parent.mkdir(parents=True, exist_ok=True)
        move(path, kept)
        print(f"{path} is in the way, and set-up may not have written it: moved to {kept}", flush=True)

    def take_from(self, other: Record, path: Path) -> None:
        """Fail if another download still needs the file that is there."""
        if other.file.stem in self.wanted:
            raise HookError(f"{other.url} also has {path}, with other content. Give each its own path")
        for run_dir in self.others.get(other.file.stem, []):
            if read_json(run_dir / "summary.json", {}).get("outcome", "running") == "running":
                release = run_dir.relative_to(self.root).parts[0]
                raise HookError(
                    f"{path} comes from {other.url}, which the run in {run_dir} is using. Choose another path. "
                    f"If that release is gone, delete {self.home}/releases/{release}.json"
                )

    def settle(self, name: str) -> bool:
        """Whether a download is finished. If it is, its folder is left as the values say."""
        with self.lock:
            if name in self.finished:
                self.tidy(self.finished[name])
            return name in self.finished
