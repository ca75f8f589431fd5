"""One download: fetched into a staging folder, checked, and only then moved into place."""

from __future__ import annotations

import hashlib
import itertools
import os
import shutil
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from hooks.common.errors import HookError
from hooks.common.limits import Allowance, refuse_if_outside
from hooks.common.retry import CancelledError, PassingError, Retrier
from hooks.pod.input_copies import digest
from hooks.pod.inputs import mix_error
from hooks.setup.download.archives import Unpacker, is_archive
from hooks.setup.download.owners import Owners
from hooks.setup.download.placing import Placing, are_alike
from hooks.setup.download.records import Record
from hooks.setup.download.sources import CHUNK_BYTES, FolderMarkerError, Remote, Source
from hooks.setup.download.versions import Fingerprint, current_tag
from hooks.setup.threads import in_parallel

T = TypeVar("T")
PARALLEL_OBJECTS = 16
PROGRESS_SECONDS = 10
FOLDER = "objects"  # an entry that is a folder needs only some folder to stand for it


@dataclass
class Volume:
    """/data or /shared, and the rules for writing there."""

    owners: Owners
    space: Allowance
    max_unpacked_size: str
    retrier: Retrier


@dataclass
class Download:
    volume: Volume
    url: str
    path: str
    sha256: str = ""
    unpack: bool = False
    anonymous: bool = False

    def __post_init__(self) -> None:
        owners, self.retrier = self.volume.owners, self.volume.retrier
        self.sha256, self.target = self.sha256.lower(), Path(self.path)
        self.is_web = self.url.startswith("http")
        self.subject = self.url.partition("?")[0]
        self.name = digest(self.url, str(self.target.relative_to(owners.root)), self.sha256, self.unpack)
        self.staging = owners.home / f"{self.name}.{owners.release}"
        self.received, self.reported_at, self.lock = 0, time.monotonic(), threading.Lock()
        # Where in the staging folder each file of the target folder is. There may be millions, so these are plain text.
        self.entries: dict[str, str] = {}
        self.archives: dict[str, str] = {}
        self.fingerprint = Fingerprint()

    def source(self) -> Source:
        """Only the client in use is imported: requests alone takes as long as fetching a hundred small objects."""
        if self.is_web:
            from hooks.setup.download.web import Web

            return Web(self.url, bool(self.sha256))
        from hooks.setup.download.bucket import Bucket

        return Bucket(self.url, self.anonymous, self.retrier)

    def retrying(self, action: Callable[[], T]) -> T:
        return self.retrier.retrying("download", self.subject, action)

    def count(self, size: int) -> None:
        if self.retrier.cancelled.is_set():
            raise CancelledError
        self.volume.space.take(size)
        with self.lock:
            self.received += size
            if time.monotonic() - self.reported_at > PROGRESS_SECONDS:
                self.reported_at = time.monotonic()
                print(f"{self.subject}: {self.received / 1e6:,.0f} MB so far", flush=True)

    def fetch(self, source: Source, remote: Remote, path: Path) -> tuple[int, int]:
        """Return the size and the CRC, which tells versions apart at a small part of the cost of a hash."""
        crc = 0
        if remote.version and path.exists() and (size := path.stat().st_size) == remote.size:
            with path.open("rb") as staged:  # an earlier try got this far, and its node wrote all of it
                while chunk := staged.read(CHUNK_BYTES):
                    crc = zlib.crc32(chunk, crc)
            return size, crc
        self.count(0)
        partial, checksum, written = path.with_suffix(f".{threading.get_ident()}.partial"), hashlib.sha256(), 0
        try:
            with partial.open("wb") as file:
                for chunk in source.read(remote):
                    self.count(len(chunk))
                    written += file.write(chunk)
                    crc = zlib.crc32(chunk, crc)
                    if self.sha256:
                        checksum.update(chunk)
            if self.sha256 and checksum.hexdigest() != self.sha256:
                raise HookError(f"its sha256 is {checksum.hexdigest()}, not {self.sha256}")
        except BaseException:
            partial.unlink(missing_ok=True)
            self.volume.space.give_back(written)
            raise
        partial.replace(path)
        return written, crc

    def staged(self, name: str) -> Path:
        return self.staging / self.entries[name]

    def origin_of(self, name: str) -> str:
        """The archive or the object that an entry comes from."""
        parts = self.entries[name].split("/")
        archives = (archive for archive, place in self.archives.items() if parts[:2] == ["unpacked", Path(place).name])
        return next(archives, f"the object {name}")

    def add(self, name: str, place: str) -> None:
        """Two entries may have one name only if they are alike."""
        earlier = self.entries.setdefault(name, place)
        if earlier == place or are_alike(self.staging / earlier, self.staging / place) or place == FOLDER:
            return
        first, self.entries[name] = self.origin_of(name), place
        if earlier != FOLDER:
            origins = " and ".join(dict.fromkeys([first, self.origin_of(name)]))
            raise HookError(f"{name!r} comes twice, with different content, from {origins}")

    def check_folders(self) -> None:
        for name in self.entries:
            parent = name
            while parent := parent.rpartition("/")[0]:
                if parent in self.entries and not (path := self.staged(parent)).is_dir():
                    if path.lstat().st_size:
                        origins = f"{self.origin_of(parent)} and {self.origin_of(name)}"
                        raise HookError(f"{origins} have {parent!r} as a file and as a folder")
                    self.entries[parent] = FOLDER  # some tools mark a folder with an empty object of its name

    def receive(self, source: Source, remote: Remote) -> None:
        refuse_if_outside(remote.name)
        place = f"objects/{digest(remote.name, remote.version)}"
        path, content = self.staging / place, None
        try:
            content = self.retrying(lambda: self.fetch(source, remote, path))
        except FolderMarkerError:
            place = FOLDER
        # Under a prefix, archives may lie among other files.
        is_packed = self.unpack and place != FOLDER and (not remote.listed or is_archive(remote.name, path))
        with self.lock:
            self.add(remote.name, place)
            self.fingerprint.add(remote, source.tag(remote), content)
            if is_packed:
                self.archives[remote.name] = place

    def receive_all(self, source: Source) -> None:
        """Objects are fetched as they are listed. If the list breaks off, the next try finds them staged."""
        remotes, faults = source.list(), []
        first = list(itertools.islice(remotes, PARALLEL_OBJECTS))
        if not first:
            raise HookError("there is no such object, and nothing under that prefix")
        if self.sha256 and len({remote.key for remote in first if remote.size}) > 1:
            raise HookError("sha256 is for one object, and this prefix has more")

        def listed() -> Iterator[Remote]:
            try:
                yield from itertools.chain(first, remotes)
            except PassingError as error:
                faults.append(error)

        self.entries, self.archives, self.fingerprint = {}, {}, Fingerprint()
        (self.staging / "objects").mkdir(parents=True, exist_ok=True)
        in_parallel(lambda remote: self.receive(source, remote), listed(), len(first), self.retrier.cancelled)
        if faults:
            raise faults[0]

    def extract(self, archive: Path, name: str, *limits: Allowance) -> None:
        """Add an archive's entries, beside where `name` would be."""
        folder, beside = self.staging / "unpacked" / archive.name, Path(name).parent
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        Unpacker(folder, [*limits, self.volume.space]).unpack(archive, name)
        for parent, folders, files in os.walk(folder):
            within = Path(parent).relative_to(folder)
            for entry in sorted(folders + files):
                self.add(str(beside / within / entry), f"unpacked/{archive.name}/{within / entry}")

    def open_archive(self, name: str) -> None:
        archive = self.staging / self.archives[name]
        self.extract(archive, name, Allowance(self.volume.max_unpacked_size, "setup.maxUnpackedSize"))
        self.volume.space.give_back(archive.stat().st_size)
        archive.unlink()

    def source_has(self, record: Record) -> bool:
        """Whether the source is sure to be as it was when the record was made."""
        return bool(record.source_tag) and record.source_tag == self.retrying(lambda: current_tag(self.source()))

    def stage_from_source(self, version: str | None) -> str:
        """Return what to say of it."""
        for partial in self.staging.glob("objects/*.partial"):  # an earlier pod's
            partial.unlink(missing_ok=True)
        source = self.source()
        self.retrying(lambda: self.receive_all(source))
        self.fingerprint.keys.clear()
        if version not in (None, self.fingerprint.version):
            shutil.rmtree(self.staging)
            raise mix_error("the source does not give what it gave the run at first")
        count = sum(place != FOLDER for place in self.entries.values())
        for name in self.archives:
            del self.entries[name]
        for name in sorted(self.archives):
            self.open_archive(name)
        self.check_folders()
        return f"{'1 object' if count == 1 else f'{count:,} objects'}, {self.received / 1e6:,.1f} MB"

    def run(self, version: str | None = None, copy: Path | None = None) -> Record:
        """Fetch that version, from a copy of it if there is one, or else whichever the source has."""
        owners = self.volume.owners
        if record := owners.settle(self.name):
            print(f"{self.subject}: already in {self.target}", flush=True)
            return record
        if copy:
            shutil.rmtree(self.staging, ignore_errors=True)
            self.extract(copy, copy.name)
            outcome, tag = "the run's copy", None
        else:
            outcome, tag = self.stage_from_source(version), self.fingerprint.source_tag
        placing = Placing(owners, self.name, self.subject, self.staged)
        record = placing.run(self.entries, version or self.fingerprint.version, tag)
        self.entries.clear()
        shutil.rmtree(self.staging)
        print(f"{self.subject}: {outcome}, in {self.target}", flush=True)
        return record
