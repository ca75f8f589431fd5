"""Bring the download records of charts 1.0.1 up to date. They name no folder, no release and no file's time."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from hooks.common.files import read_json, write_json
from hooks.pod.input_copies import digest
from hooks.setup.download.records import ANY_NAME, Record, status_of

NO_SIZE = -1  # no file has it, so the download counts as unfinished


def migrate(root: Path, release: str, folders: Mapping[str, Path]) -> None:
    """`folders` has the folder of each download that a release asks for, by the name of its record.

    A record's name is a digest of its download's values, so it proves which folder the record is about. A record
    whose folder cannot be proved stays as it is, and its files count as the user's own.
    """
    home = root / ".setup"
    files = home.glob(f"{ANY_NAME}.json")
    old = {file: data for file in files if (data := read_json(file)) and "path" not in data}
    if not old:
        return
    for other in {file.parent.name for file in root.glob("*/.setup.json")} - {release}:
        if not (notice := home / "releases" / f"{other}.json").exists():  # it is still of 1.0.1, and may use any
            write_json(notice, {"run_dir": other, "wanted": [file.stem for file in old], "folders": {}})
    for file, data in old.items():
        provable = {
            digest(data["url"], str(folder.relative_to(root)), "", unpack): folder
            for folder in folders.values()
            for unpack in (False, True)
        }
        if not (folder := folders.get(file.stem) or provable.get(file.stem)):
            continue
        record, saved = Record(file, data["url"], folder, data["files"]), file.stat().st_mtime_ns
        for name in record.sizes:
            # A record came after its files. A newer file is a program's, or that of a download that overwrote it.
            if (status := status_of(folder / name)) and status.st_mtime_ns <= saved:
                record.modified[name] = status.st_mtime_ns
            else:
                record.sizes[name] = NO_SIZE
        record.save(root)
