"""A run's own copies of its inputs. Each is one tar file, since not every volume has links or keeps a file's mode."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
import tarfile
import threading
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from hooks.common.errors import HookError

FOLDER = ".run/inputs"
SHARE_OF_FREE_SPACE = 0.25  # the rest is for checkpoints
ENTRY_BYTES = 2048  # the most that headers and padding usually take
CHUNK_BYTES = 2**20
LOCK = threading.Lock()  # one copy at a time, so that each sees the space that the last has left


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def path_of_copy(run_dir: Path, key: str, version: object) -> Path:
    return run_dir / FOLDER / f"{digest(key, version)}.tar"


def names_in(folder: Path, without: Collection[Path] = ()) -> Iterator[str]:
    """Every file, link and folder in a folder."""
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if Path(parent, name) not in without]
        yield from (str(Path(parent, name).relative_to(folder)) for name in folders + files)


def keep(folder: Path, names: Sequence[str], copy: Path) -> None:
    """Write the copy whole or not at all. A run without one still has its version, which the source is held to."""
    partial = copy.with_suffix(".tar.partial")
    with LOCK:
        try:
            copy.parent.mkdir(parents=True, exist_ok=True)
            size = sum((folder / name).lstat().st_size + ENTRY_BYTES for name in names)
            if size > (free := shutil.disk_usage(copy.parent).free) * SHARE_OF_FREE_SPACE:
                raise OSError(f"it would take {size / 1e6:,.0f} MB of the {free / 1e6:,.0f} MB that are free")
            with partial.open("wb") as file:
                with tarfile.TarFile(fileobj=file, mode="w", copybufsize=CHUNK_BYTES) as tar:
                    for name in names:
                        tar.add(folder / name, name, recursive=False)
                        tar.members.clear()  # type: ignore[attr-defined]  # there may be millions
                        tar.inodes.clear()  # type: ignore[attr-defined]
                file.flush()
                os.fsync(file.fileno())
            partial.replace(copy)
        except OSError as error:
            print(f"Shared storage gets no copy of {folder}, so later pods need its source: {error}", flush=True)
        finally:
            with contextlib.suppress(OSError):
                partial.unlink()


def restore(copy: Path, folder: Path) -> None:
    """Not through hooks.common.tar, which is for a stranger's archive: the run's own keeps its modes and times."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tarfile.TarFile(copy, copybufsize=CHUNK_BYTES) as tar:
            # Not data_filter: a virtual environment has links to the image's Python.
            tar.extraction_filter = getattr(tarfile, "tar_filter", None)
            tar.extractall(folder)
    except tarfile.TarError as error:
        raise HookError(f"the run's copy {copy} is damaged: {error}. Delete it, and the source is used") from None
