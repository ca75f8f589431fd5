"""Unpack tar and zip files, within a folder and a size, and verify them to their end."""

from __future__ import annotations

import contextlib
import gzip
import lzma
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO, Any

from hooks.common.errors import HookError
from hooks.setup.limits import Allowance, Folder

# Counted for each entry as well, so that millions of empty files meet the limit too.
ENTRY_BYTES = 512
MOST_PADDING_BLOCKS = 2**17  # 64 MiB: a small file can inflate to any amount of it
DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)
COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ")
ARCHIVE_NAME = re.compile(r"\.(zip|tar(\.(gz|bz2|xz|lzma))?|t(gz|bz2?|xz))$")
MODEL_NAME = re.compile(r"\.((pth?|ckpt)\.tar|nemo)$")


def is_archive(name: str, path: Path) -> bool:
    """Whether a file that lies among others is there to be unpacked.

    A name counts even if the content is damaged. Content is not enough for zip, of which many formats are made
    (.npz, .keras, .pt), unless the name claims no other format.
    """
    name = PurePosixPath(name).name.lower()
    if MODEL_NAME.search(name) or name.startswith("._"):  # macOS keeps a file's attributes in ._NAME
        return False
    if ARCHIVE_NAME.search(name):
        return True
    with contextlib.suppress(*DAMAGE), tarfile.open(path) as tar:
        if tar.next():  # any file that starts with zeros is an empty tar
            return True
    return not re.search(r"\.[a-z]\w*$", name) and zipfile.is_zipfile(path)


class Header(tarfile.TarInfo):
    """tarfile takes a damaged or missing header for the archive's end. Only blocks of zeros may mark that."""

    @classmethod
    def fromtarfile(cls, tar: Any) -> Any:
        try:
            entry = super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            kind = type(error).__name__
            if kind == "EOFHeaderError":
                tar.zeros += 1
            elif kind == "SubsequentHeaderError" or tar.zeros < (1 if kind == "EmptyHeaderError" else 2):
                raise tarfile.ReadError(f"it is cut short or damaged at byte {tar.offset:,}") from None
            else:
                tar.garbage += kind != "EmptyHeaderError"
            if tar.zeros + tar.garbage > MOST_PADDING_BLOCKS:
                raise tarfile.ReadError("more than 64 MiB follow its last entry") from None
            raise
        if tar.garbage:
            raise tarfile.ReadError(f"it is damaged before byte {entry.offset:,}")
        tar.zeros, tar.has_entries = 0, True
        return entry


class Tar(tarfile.TarFile):
    """Reads on past the end mark, to further archives that `cat` has joined on, and to the compression's checksum."""

    tarinfo, ignore_zeros = Header, True
    zeros, garbage, has_entries = 0, 0, False  # the blocks since the last entry

    def entries(self, path: Path) -> Iterator[tarfile.TarInfo]:
        try:
            while entry := self.next():
                yield entry
                self.members.clear()  # type: ignore[attr-defined]
        except (gzip.BadGzipFile, EOFError) as error:
            # These two also complain of a few bytes after a stream that is whole. YZ ends one of xz.
            after_gzip = str(error).startswith("Not a gzipped file")
            after_xz = isinstance(self.fileobj, lzma.LZMAFile) and b"YZ" in tail_of(path)
            if not (self.zeros and (after_gzip or after_xz)):
                raise
        if self.garbage and not self.has_entries:
            raise tarfile.ReadError("it holds no entry")


def tail_of(path: Path) -> bytes:
    """The last few bytes before any padding."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2**20, 0))
        return file.read().rstrip(b"\0")[-16:]


class Unpacker:
    def __init__(self, folder: Path, allowances: Sequence[Allowance]) -> None:
        self.folder, self.allowances = Folder(folder), allowances

    def take(self, count: int) -> None:
        for allowance in self.allowances:
            allowance.take(count)

    def prepare(self, name: str) -> Path:
        path = self.folder.make_way(name)
        if path.is_symlink() or path.is_file():
            path.unlink()  # never write through a link of the same name
        return path

    def write(self, name: str, source: IO[bytes], mode: int) -> None:
        """Neither tarfile nor zipfile gives more of an entry than it declares."""
        with source, (path := self.prepare(name)).open("wb") as file:
            shutil.copyfileobj(source, file, 2**20)
        if mode & 0o100:
            path.chmod(0o755)

    def copy(self, entry: tarfile.TarInfo) -> None:
        """Not every volume has hard links."""
        original = self.folder.path / entry.linkname
        if not (self.folder.holds(original) and original.is_file()):
            raise HookError(f"the entry {entry.name!r} is a link to no file in its folder")
        self.take(original.stat().st_size)
        self.write(entry.name, original.open("rb"), entry.mode)

    def unpack_tar(self, path: Path, compressed: bool) -> None:
        def declared(entry: tarfile.TarInfo) -> int:
            if entry.size < 0:
                raise tarfile.ReadError(f"the entry {entry.name!r} has a negative size")
            return ENTRY_BYTES + (entry.size if entry.isfile() else 0)

        if not compressed:  # its headers can be read without its content
            with Tar.open(path) as tar:
                for entry in tar.entries(path):
                    self.take(declared(entry))
        with Tar.open(path) as tar:
            for entry in tar.entries(path):
                self.take(declared(entry) if compressed else 0)
                if entry.isdir():
                    self.prepare(entry.name).mkdir(exist_ok=True)
                elif entry.issym():
                    self.prepare(entry.name).symlink_to(entry.linkname)
                elif entry.islnk():
                    self.copy(entry)
                elif entry.isfile() and (source := tar.extractfile(entry)):
                    self.write(entry.name, source, entry.mode)
                else:
                    raise HookError(f"the entry {entry.name!r} is not a file, a folder or a link")

    def unpack_zip(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            self.take(sum(ENTRY_BYTES + entry.file_size for entry in archive.infolist()))
            for entry in archive.infolist():
                if entry.is_dir():
                    self.prepare(entry.filename).mkdir(exist_ok=True)
                else:
                    self.write(entry.filename, archive.open(entry), entry.external_attr >> 16)

    def unpack(self, path: Path, name: str) -> None:
        try:
            with path.open("rb") as file:
                compressed = file.read(8).startswith(COMPRESSED)
            # tar first: a tar file that ends with a zip file passes for one.
            if compressed or tarfile.is_tarfile(path):
                self.unpack_tar(path, compressed)
            else:
                self.unpack_zip(path)
        except DAMAGE as error:
            raise HookError(f"{name} cannot be unpacked as tar or zip: {error}") from None
        except HookError as error:
            raise HookError(f"{name}: {error}") from None
