"""Read a tar file to its end, and write an archive's entries within a folder and a size."""

from __future__ import annotations

import shutil
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from hooks.common.errors import HookError
from hooks.common.limits import Folder

MOST_PADDING_BLOCKS = 2**17  # 64 MiB: a small file can inflate to any amount of it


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

    def entries(self) -> Iterator[tarfile.TarInfo]:
        while entry := self.next():
            if entry.size < 0:  # tarfile would go round in a circle
                raise tarfile.ReadError(f"the entry {entry.name!r} has a negative size")
            yield entry
            self.members.clear()  # type: ignore[attr-defined]  # there may be millions


class Extractor:
    """tarfile's own filters are missing from some releases of Python 3.9, and count no bytes.

    `take` is told of the bytes that no header declares, and raises if they are too many.
    """

    def __init__(self, folder: Path, take: Callable[[int], None]) -> None:
        self.folder, self.take = Folder(folder), take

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

    def extract(self, tar: Tar, entry: tarfile.TarInfo) -> None:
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
