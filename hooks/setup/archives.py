"""Unpack tar and zip files, within a folder and a size."""

from __future__ import annotations

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from hooks.errors import HookError
from hooks.setup.limits import Allowance, Folder

# Counted for each entry as well, so that millions of empty files meet the limit too.
ENTRY_BYTES = 512


def is_archive(path: Path) -> bool:
    return tarfile.is_tarfile(path) or zipfile.is_zipfile(path)


class Unpacker:
    def __init__(self, folder: Path, allowances: Sequence[Allowance]) -> None:
        self.folder, self.allowances = Folder(folder), allowances

    def take(self, count: int) -> None:
        for allowance in self.allowances:
            allowance.take(count)

    def prepare(self, name: str) -> Path:
        self.take(ENTRY_BYTES)
        path = self.folder.make_way(name)
        if path.is_symlink() or path.is_file():
            path.unlink()  # never write through a link of the same name
        return path

    def write(self, name: str, source: IO[bytes], mode: int) -> None:
        path = self.prepare(name)
        with source, path.open("wb") as file:
            while chunk := source.read(2**20):
                self.take(len(chunk))
                file.write(chunk)
        if mode & 0o100:
            path.chmod(0o755)

    def unpack_tar(self, path: Path) -> None:
        with tarfile.open(path) as tar:
            for entry in tar:
                if entry.isdir():
                    self.prepare(entry.name).mkdir(exist_ok=True)
                elif entry.issym():
                    self.prepare(entry.name).symlink_to(entry.linkname)
                elif (entry.isfile() or entry.islnk()) and (source := tar.extractfile(entry)):
                    self.write(entry.name, source, entry.mode)
                else:
                    raise HookError(f"the entry {entry.name!r} is not a file, a folder or a link")

    def unpack_zip(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                if entry.is_dir():
                    self.prepare(entry.filename).mkdir(exist_ok=True)
                else:
                    self.write(entry.filename, archive.open(entry), entry.external_attr >> 16)

    def unpack(self, path: Path, name: str) -> None:
        try:
            # tar first: a tar file that ends with a zip file passes for one.
            self.unpack_tar(path) if tarfile.is_tarfile(path) else self.unpack_zip(path)
        except (
            tarfile.TarError,
            zipfile.BadZipFile,
            zlib.error,
            lzma.LZMAError,
            EOFError,
            KeyError,
            RuntimeError,
        ) as error:
            raise HookError(f"{name} cannot be unpacked as tar or zip: {error}") from None
