"""What one download wrote. Records are in .setup/, at the top of the volume."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from hooks.common.files import read_json, write_json
from hooks.pod.input_copies import digest

FORMAT_VERSION = 1
ANY_NAME = "?" * len(digest())
UNRECORDED = "unrecorded"  # the version of a download that charts 1.1.0 or earlier made


def status_of(path: Path) -> os.stat_result | None:
    try:
        return path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None


@dataclass(eq=False)
class Record:
    """The file's name is a digest of the download's values. versions.py explains the last two fields."""

    file: Path
    url: str
    folder: Path
    sizes: dict[str, int] = field(default_factory=dict)
    modified: dict[str, int] = field(default_factory=dict)  # of the files that set-up wrote, in nanoseconds
    subfolders: list[str] = field(default_factory=list)
    version: str = UNRECORDED
    source_tag: str | None = None

    @classmethod
    def load(cls, file: Path, root: Path) -> Record | None:
        if "path" not in (data := read_json(file) or {}):
            return None
        record = cls(file, data["url"], root / data["path"], data["files"], data["modified"], data["folders"])
        record.version, record.source_tag = data.get("version", UNRECORDED), data.get("source_tag")
        return record

    def save(self, root: Path) -> None:
        data = {"format_version": FORMAT_VERSION, "url": self.url, "path": str(self.folder.relative_to(root))}
        data |= {"version": self.version, "source_tag": self.source_tag}
        write_json(self.file, {**data, "files": self.sizes, "modified": self.modified, "folders": self.subfolders})

    def name_of(self, path: Path) -> str | None:
        """The name under which it lists a file, if it does."""
        text, start = str(path), f"{self.folder}/"
        return name if text.startswith(start) and (name := text[len(start) :]) in self.sizes else None

    def wrote(self, path: Path, status: os.stat_result) -> bool:
        """Whether the file is still as this download left it."""
        name = self.name_of(path)
        return bool(name and (self.sizes[name], self.modified.get(name)) == (status.st_size, status.st_mtime_ns))

    def entries(self) -> list[str]:
        return [*self.subfolders, *self.sizes]
