"""Files that another process may read at any moment."""

import contextlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO


@contextlib.contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A reader sees the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with whole_file(path) as file:
        file.writelines(map(str.encode, json.JSONEncoder(indent=2).iterencode(value)))


def remove(path: Path) -> None:
    """A file, a link or a whole folder, as far as that is allowed. Folders in it may have been made read-only."""
    with contextlib.suppress(OSError):
        if path.is_symlink() or not path.is_dir():
            return path.unlink()
        for folder, _, _ in os.walk(path):
            with contextlib.suppress(OSError):
                Path(folder).chmod(0o755)
        shutil.rmtree(path, ignore_errors=True)


def refresh(folder: Path) -> None:
    """Before reading what another node has written. gcsfuse and NFS remember for a minute what they knew of a file, or
    that it was missing, but a listing of its folder renews that."""
    with contextlib.suppress(OSError):
        list(folder.iterdir())


def is_on_fuse(path: Path, mounts: Path = Path("/proc/self/mounts")) -> bool:
    """As a mounted bucket is, in which every write to a file uploads all of it."""
    try:
        rows = [line.split() for line in mounts.read_text(errors="replace").splitlines()]
    except OSError:
        return False
    kinds = {Path(folder): kind for _, folder, kind, *_ in rows}
    return next((kinds[each] for each in (path, *path.parents) if each in kinds), "").partition(".")[0] == "fuse"


def read_json(path: Path, default: Any = None) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return default
