"""Unpack tar and zip files, within a folder and a size, and verify them to their end."""

from __future__ import annotations

import contextlib
import gzip
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from hooks.common.errors import HookError
from hooks.common.limits import Allowance
from hooks.common.tar import Extractor, Tar

# Counted for each entry as well, so that millions of empty files meet the limit too.
ENTRY_BYTES = 512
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


def entries_of(tar: Tar, path: Path) -> Iterator[tarfile.TarInfo]:
    try:
        yield from tar.entries()
    except (gzip.BadGzipFile, EOFError) as error:
        # These two also complain of a few bytes after a stream that is whole. YZ ends one of xz.
        after_gzip = str(error).startswith("Not a gzipped file")
        after_xz = isinstance(tar.fileobj, lzma.LZMAFile) and b"YZ" in tail_of(path)
        if not (tar.zeros and (after_gzip or after_xz)):
            raise
    if tar.garbage and not tar.has_entries:
        raise tarfile.ReadError("it holds no entry")


def tail_of(path: Path) -> bytes:
    """The last few bytes before any padding."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2**20, 0))
        return file.read().rstrip(b"\0")[-16:]


class Unpacker:
    def __init__(self, folder: Path, allowances: Sequence[Allowance]) -> None:
        self.extractor, self.allowances = Extractor(folder, self.take), allowances

    def take(self, count: int) -> None:
        for allowance in self.allowances:
            allowance.take(count)

    def unpack_tar(self, path: Path, compressed: bool) -> None:
        def declared(entry: tarfile.TarInfo) -> int:
            return ENTRY_BYTES + (entry.size if entry.isfile() else 0)

        if not compressed:  # its headers can be read without its content
            with Tar.open(path) as tar:
                for entry in entries_of(tar, path):
                    self.take(declared(entry))
        with Tar.open(path) as tar:
            for entry in entries_of(tar, path):
                self.take(declared(entry) if compressed else 0)
                self.extractor.extract(tar, entry)

    def unpack_zip(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            self.take(sum(ENTRY_BYTES + entry.file_size for entry in archive.infolist()))
            for entry in archive.infolist():
                if entry.is_dir():
                    self.extractor.prepare(entry.filename).mkdir(exist_ok=True)
                else:
                    self.extractor.write(entry.filename, archive.open(entry), entry.external_attr >> 16)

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
