"""One download: fetched into a staging folder, checked, moved into place, and only then recorded as finished."""

from __future__ import annotations

import errno
import hashlib
import json
import shutil
import stat
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from hooks.errors import HookError
from hooks.files import read_json, write_json
from hooks.setup.archives import Unpacker, is_archive
from hooks.setup.limits import Allowance, Folder
from hooks.setup.sources import PassingError, Remote, Source, without_queries

T = TypeVar("T")
FORMAT_VERSION = 1
PARALLEL_OBJECTS = 16
PAUSES_SECONDS = (0.5, 2, 5, 10)
PROGRESS_SECONDS = 10


class CancelledError(Exception):
    """Another download has failed, or the pod is stopping."""


def in_parallel(work: Callable[[T], None], items: Iterable[T], threads: int, cancelled: threading.Event) -> None:
    """Stop at the first failure, and raise it rather than the cancellations that it causes."""
    with ThreadPoolExecutor(threads) as pool:
        try:
            futures = [pool.submit(work, item) for item in items]
            for future in as_completed(futures):
                if not isinstance(future.exception(), CancelledError):
                    future.result()
        except BaseException:
            cancelled.set()
            raise
    if cancelled.is_set():
        raise CancelledError


def move(source: Path, target: Path) -> None:
    try:
        source.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:  # the user has mounted another volume in this one
            raise
        target.unlink(missing_ok=True)
        shutil.move(source, target)


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


@dataclass
class Volume:
    """/data or /shared, and the rules for writing there."""

    root: Path
    run: str
    space: Allowance
    max_unpacked_size: str
    cancelled: threading.Event = field(default_factory=threading.Event)


@dataclass
class Download:
    volume: Volume
    url: str
    path: str
    sha256: str = ""
    unpack: bool = False
    anonymous: bool = False

    def __post_init__(self) -> None:
        self.sha256, self.target = self.sha256.lower(), Path(self.path)
        self.is_web = self.url.startswith("http")
        self.subject = without_queries(self.url) if self.is_web else self.url
        name = digest(self.url, str(self.target.relative_to(self.volume.root)), self.sha256, self.unpack)
        self.record = self.volume.root / ".setup" / f"{name}.json"
        self.staging = self.volume.root / ".setup" / f"{name}.{self.volume.run}"
        self.received, self.reported_at, self.lock = 0, time.monotonic(), threading.Lock()

    def is_finished(self) -> bool:
        """Sizes are compared too: a node that loses power can keep the record and lose the data."""
        record = read_json(self.record)
        try:
            return bool(record) and all(
                (self.target / name).lstat().st_size == size for name, size in record["files"].items()
            )
        except FileNotFoundError:
            return False

    def source(self) -> Source:
        """Only the client in use is imported: requests alone takes as long as fetching a hundred small objects."""
        if self.is_web:
            from hooks.setup.web import Web

            return Web(self.url, bool(self.sha256))
        from hooks.setup.bucket import Bucket

        return Bucket(self.url, self.anonymous)

    def retrying(self, action: Callable[[], T]) -> T:
        for pause in PAUSES_SECONDS:
            try:
                return action()
            except PassingError as error:
                print(f"{self.subject}: {error}; trying again", flush=True)
            if self.volume.cancelled.wait(pause):
                raise CancelledError
        return action()

    def count(self, size: int) -> None:
        if self.volume.cancelled.is_set():
            raise CancelledError
        self.volume.space.take(size)
        with self.lock:
            self.received += size
            if time.monotonic() - self.reported_at > PROGRESS_SECONDS:
                self.reported_at = time.monotonic()
                print(f"{self.subject}: {self.received / 1e6:,.0f} MB so far", flush=True)

    def staged(self, remote: Remote) -> Path:
        return self.staging / "objects" / digest(remote.name, remote.version)

    def fetch(self, source: Source, remote: Remote) -> None:
        path = self.staged(remote)
        if remote.version and path.exists() and path.stat().st_size == remote.size:
            return  # an earlier pod got this far, and its node wrote all of it
        self.count(0)
        partial, checksum, written = path.with_suffix(".partial"), hashlib.sha256(), 0
        try:
            with partial.open("wb") as file:
                for chunk in source.read(remote):
                    self.count(len(chunk))
                    written += file.write(chunk)
                    if self.sha256:
                        checksum.update(chunk)
            if self.sha256 and checksum.hexdigest() != self.sha256:
                raise HookError(f"its sha256 is {checksum.hexdigest()}, not {self.sha256}")
        except BaseException:
            partial.unlink(missing_ok=True)
            self.volume.space.give_back(written)
            raise
        partial.replace(path)

    def unpacked(self, remote: Remote) -> dict[str, Path]:
        """The files in an archive, by their names in the target folder."""
        archive = self.staged(remote)
        folder = self.staging / "unpacked" / archive.name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        limit = Allowance(self.volume.max_unpacked_size, "setup.maxUnpackedSize")
        Unpacker(folder, [limit, self.volume.space]).unpack(archive, remote.name)
        self.volume.space.give_back(archive.stat().st_size)
        archive.unlink()
        beside = Path(remote.name).parent
        return {str(beside / path.relative_to(folder)): path for path in sorted(folder.rglob("*"))}

    def place(self, files: dict[str, Path]) -> None:
        if not Folder(self.volume.root).holds(self.target):
            raise HookError(f"{self.target} leaves {self.volume.root} through a link")
        folder, sizes, links = Folder(self.target), {}, []
        for name, staged in files.items():
            path, status = folder.make_way(name), staged.lstat()
            if stat.S_ISDIR(status.st_mode):
                path.mkdir(exist_ok=True)
                continue
            sizes[name] = status.st_size
            links += [path] if stat.S_ISLNK(status.st_mode) else []
            move(staged, path)
        if astray := [link for link in links if not folder.holds(link)]:
            for link in astray:
                link.unlink(missing_ok=True)
            raise HookError(f"the link {astray[0].name!r} points out of its folder, or back at itself")
        write_json(self.record, {"format_version": FORMAT_VERSION, "url": self.subject, "files": sizes})

    def run(self) -> None:
        if self.is_finished():
            print(f"{self.subject}: already in {self.target}", flush=True)
            return
        source = self.source()
        remotes = self.retrying(source.list)
        if self.sha256 and len(remotes) > 1:
            raise HookError(f"sha256 is for one object, and this prefix has {len(remotes)}")
        (self.staging / "objects").mkdir(parents=True, exist_ok=True)

        def fetch(remote: Remote) -> None:
            self.retrying(lambda: self.fetch(source, remote))

        in_parallel(fetch, remotes, PARALLEL_OBJECTS, self.volume.cancelled)
        files: dict[str, Path] = {}
        for remote in remotes:
            # Under a prefix, archives may lie among other files.
            unpack = self.unpack and (len(remotes) == 1 or is_archive(self.staged(remote)))
            files |= self.unpacked(remote) if unpack else {remote.name: self.staged(remote)}
        self.place(files)
        shutil.rmtree(self.staging)
        objects = "1 object" if len(remotes) == 1 else f"{len(remotes):,} objects"
        print(f"{self.subject}: {objects}, {self.received / 1e6:,.1f} MB, in {self.target}", flush=True)
