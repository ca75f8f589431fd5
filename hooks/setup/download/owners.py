"""Whose each file on a volume is, so that a folder holds what the values say and nobody else's file is lost."""

from __future__ import annotations

import contextlib
import errno
import functools
import shutil
import threading
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

from hooks.common.errors import HookError
from hooks.common.files import read_json, write_json
from hooks.common.limits import Folder
from hooks.pod import input_copies, inputs
from hooks.setup.download.migration import migrate
from hooks.setup.download.records import ANY_NAME, Record, status_of


def move(source: Path, target: Path) -> None:
    try:
        source.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:  # the user has mounted another volume in this one
            raise
        target.unlink(missing_ok=True)
        shutil.move(source, target)


class Owners:
    """The records in .setup/, and in .setup/releases/ the ones that each release's values ask for."""

    def __init__(self, root: Path, run_dir: Path) -> None:
        self.root, self.home, self.run_dir = root, root / ".setup", run_dir
        self.is_shared = run_dir.is_relative_to(root) and run_dir != root
        self.release = run_dir.relative_to(root).parts[0] if self.is_shared else run_dir.name
        self.lock, self.kept = threading.Lock(), self.home / "kept" / str(time.time_ns())
        self.wanted: dict[str, Path] = {}  # each download's folder, by the name of its record
        self.others: dict[str, list[Path]] = {}  # the run folders of other releases that want a record
        self.finished: dict[str, Record] = {}
        self.outdated: dict[str, Record] = {}  # whole, and not the version that this run needs

    def want(self, wanted: dict[str, Path]) -> None:
        """Say what the values ask for, and find out which of it is there."""
        self.wanted = wanted
        if self.is_shared:
            migrate(self.root, self.release, self.known_folders() | wanted)
            self.read_other_releases()
        for staging in self.home.glob(f"{ANY_NAME}.{self.release}"):
            if staging.is_dir() and staging.name.partition(".")[0] not in wanted:
                shutil.rmtree(staging)
        # Before any download removes a file, or a record that casts doubt on another.
        self.finished = {name: record for name in wanted if (record := self.if_finished(name))}

    def releases(self) -> dict[str, dict[str, Any]]:
        return {file.stem: read_json(file, {}) for file in self.home.glob("releases/*.json")}

    def known_folders(self) -> dict[str, Path]:
        notices = self.releases().values()
        return {name: self.root / path for notice in notices for name, path in notice.get("folders", {}).items()}

    def read_other_releases(self) -> None:
        for release, notice in self.releases().items():
            for name in notice.get("wanted", []) if release != self.release else []:
                self.others.setdefault(name, []).append(self.root / notice["run_dir"])
        folders = {name: str(folder.relative_to(self.root)) for name, folder in self.wanted.items()}
        notice = {"run_dir": str(self.run_dir.relative_to(self.root)), "wanted": list(self.wanted), "folders": folders}
        write_json(self.home / "releases" / f"{self.release}.json", notice)

    def file_of(self, name: str) -> Path:
        return self.home / f"{name}.json"

    def load(self, file: Path) -> Record | None:
        return Record.load(file, self.root)

    @functools.cached_property
    def foreign(self) -> list[Record]:
        """The records that the values do not ask for, and those of files that were never all moved into place."""
        files = [file for file in self.home.glob(f"{ANY_NAME}.json") if file.stem not in self.wanted]
        files += self.home.glob(f"{ANY_NAME}.{self.release}.placing")
        targets = set(self.wanted.values())
        return [
            record
            for record in filter(None, map(self.load, files))
            if any(record.folder.is_relative_to(target) or target.is_relative_to(record.folder) for target in targets)
        ]

    def records(self) -> list[Record]:
        return [*self.finished.values(), *self.outdated.values(), *self.foreign]

    def is_whole(self, record: Record) -> bool:
        """Sizes are compared: a node that loses power can keep the record and lose the data."""
        for file, size in record.sizes.items():
            if not (status := status_of(path := record.folder / file)) or status.st_size != size:
                return False
            if not record.wrote(path, status) and any(other.wrote(path, status) for other in self.foreign):
                return False
        return True

    def if_finished(self, name: str) -> Record | None:
        return record if (record := self.load(self.file_of(name))) and self.is_whole(record) else None

    def outdate(self, name: str) -> None:
        """Shared files stay until their successors are whole. A pod's own go at once, to make room."""
        with self.lock:
            record = self.finished.pop(name)
            if self.is_shared:
                self.outdated[name] = record
            else:
                self.remove(record, spare=())

    def copy_for_its_runs(self, record: Record) -> None:
        """Before a download's files go, give them to each stopped run that had this version and may be carried on."""
        for release in self.releases():
            for run_dir, had in inputs.runs_in(self.root / release):
                copy = input_copies.path_of_copy(run_dir, record.file.stem, record.version)
                has_it = had.version(inputs.Kind.DOWNLOAD, record.file.stem) == record.version
                is_owed = has_it and run_dir != self.run_dir and not (inputs.has_ended(run_dir) or copy.exists())
                if is_owed and self.is_whole(record):
                    input_copies.keep(record.folder, record.entries(), copy)

    def tidy(self, record: Record, replaced: Collection[Record] = (), spare: Collection[str] = ()) -> None:
        """Clear the record's folder of downloads that nobody asks for, and of those that it has `replaced`."""
        for other in [other for other in self.foreign if other.folder == record.folder]:
            if other in replaced or not self.is_wanted(other):
                self.copy_for_its_runs(other)
                self.foreign.remove(other)
                self.remove(other, spare)

    def remove(self, record: Record, spare: Collection[str]) -> None:
        """Remove the files that a download wrote, and the folders that this empties, and then its record."""
        folder, emptied, count = Folder(record.folder), set(map(Path, record.subfolders)), 0
        still_wanted = list(filter(self.is_wanted, self.records()))
        for name in record.sizes:
            path = record.folder / name
            if name in spare or not (status := status_of(path)) or not record.wrote(path, status):
                continue
            if folder.holds(path.parent) and not any(other.name_of(path) for other in still_wanted):
                path.unlink()
                emptied.update(Path(name).parents)
                count += 1
        for subfolder in sorted(emptied - {Path()}, reverse=True):
            with contextlib.suppress(OSError):  # it is not empty
                if folder.holds(record.folder / subfolder):
                    (record.folder / subfolder).rmdir()
        record.file.unlink(missing_ok=True)
        if count:
            print(f"{record.url}: removed {count:,} outdated files from {record.folder}", flush=True)

    def is_wanted(self, record: Record) -> bool:
        name = record.file.stem
        return name in self.others or (name in self.wanted and name not in self.outdated)

    def set_aside(self, path: Path) -> None:
        kept = self.kept / path.relative_to(self.root)
        kept.parent.mkdir(parents=True, exist_ok=True)
        move(path, kept)
        print(f"{path} is in the way, and set-up may not have written it: moved to {kept}", flush=True)

    def refuse_if_in_use(self, record: Record, path: Path, which: str = "") -> None:
        for run_dir in filter(inputs.is_under_way, self.others.get(record.file.stem, [])):
            release = run_dir.relative_to(self.root).parts[0]
            raise HookError(
                f"{path} belongs to {which}{record.url}, which the run in {run_dir} is using. Choose another path. "
                f"If that release is gone, delete {self.home}/releases/{release}.json"
            )

    def take_from(self, other: Record, path: Path) -> None:
        """Fail if another download still needs the file that is there."""
        if other.file.stem in self.finished:
            raise HookError(f"{other.url} also has {path}, with other content. Give each its own path")
        self.refuse_if_in_use(other, path)

    def settle(self, name: str) -> Record | None:
        """The record of a download that is finished, whose folder is then left as the values say."""
        with self.lock:
            if record := self.finished.get(name):
                self.tidy(record)
            return record
