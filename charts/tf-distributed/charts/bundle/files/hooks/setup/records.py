"""What one download wrote. Records are in .setup/, at the top of the volume."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from hooks.files import read_json, write_json

FORMAT_VERSION = 1


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def status_of(path: Path) -> os.stat_result | None:
    try:
        return path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None


@dataclass(eq=False)
class Record:
    """Charts 1.0.1 wrote only `url` and `sizes`. The file's name is a digest of the download's values."""

    file: Path
    url: str
    folder: Path | None
    sizes: dict[str, int] = field(default_factory=dict)
    modified: dict[str, int] | None = None  # of the files that set-up wrote, in nanoseconds
    subfolders: list[str] = field(default_factory=list)
    saved: int = 0
    guessed: bool = False  # only its files' names say that it is about this folder

    @classmethod
    def load(cls, file: Path, root: Path) -> Record | None:
        if not (status := status_of(file)) or not (data := read_json(file)):
            return None
        folder = root / data["path"] if "path" in data else None
        subfolders = data.get("folders", [])
        return cls(file, data["url"], folder, data["files"], data.get("modified"), subfolders, status.st_mtime_ns)

    def save(self, root: Path) -> None:
        assert self.folder
        data = {"format_version": FORMAT_VERSION, "url": self.url, "path": str(self.folder.relative_to(root))}
        write_json(self.file, {**data, "files": self.sizes, "modified": self.modified, "folders": self.subfolders})

    def name_of(self, path: Path) -> str | None:
        """The name under which it lists a file, if it does."""
        text, start = str(path), f"{self.folder}/"
        return name if text.startswith(start) and (name := text[len(start) :]) in self.sizes else None

    def wrote(self, path: Path, status: os.stat_result) -> bool:
        """Whether the file is still as this download left it."""
        if not (name := self.name_of(path)) or self.sizes[name] != status.st_size:
            return False
        if self.modified is None:
            return status.st_mtime_ns <= self.saved  # a record came after its files
        return status.st_mtime_ns == self.modified.get(name)
