"""Copies of the embedding projector's files. It follows no link out of the folder that its config is in."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

CONFIG = "projector_config.pbtxt"
CONFIG_BYTES = 2**20
MOST_MIB = 256  # of the pod's disk
ASSET = re.compile(rb"""\b(?:tensor|metadata|bookmarks|image)_path\s*:\s*(["'])(.*?)\1""")
OCTAL = re.compile(rb"\\([0-3][0-7]{2})")  # as protobuf writes what is not ASCII


def named_in(config: bytes) -> list[str]:
    """The paths in a config that stay in its folder."""
    paths = []
    for _, text in ASSET.findall(config):
        path = os.path.normpath(os.fsdecode(OCTAL.sub(lambda digits: bytes([int(digits[1], 8)]), text)))
        if path.split("/")[0] not in ("", ".", "..") and "\0" not in path:
            paths.append(path)
    return paths


class Projector:
    def __init__(self, logdir: Path, tree: Path) -> None:
        self.logdir, self.tree = logdir, tree
        self.copied: dict[Path, tuple[int, int]] = {}  # with the size and the time of change of each source

    def files(self, folder: str) -> Iterator[tuple[Path, tuple[int, int]]]:
        """The config comes last, because the projector fails on one whose files are missing."""
        with (self.logdir / folder / CONFIG).open("rb") as config:
            names = [*named_in(config.read(CONFIG_BYTES)), CONFIG]
        for path in (Path(folder, name) for name in names):
            source = Path(os.path.realpath(self.logdir / path))
            if source.is_relative_to(os.path.realpath(self.logdir)) and source.is_file():
                stat = source.stat()
                yield path, (stat.st_size, stat.st_ctime_ns)

    def copy(self, path: Path) -> None:
        partial = self.tree / ".partial"
        (self.tree / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self.logdir / path, partial)
        partial.replace(self.tree / path)

    def follow(self, folders: list[str]) -> list[str]:
        """Returns what is wrong with each folder that is left out."""
        kept: dict[Path, tuple[int, int]] = {}
        problems = []
        for folder in sorted(folders, reverse=True):
            try:
                files = dict(self.files(folder))
                if sum(size for size, _ in {**kept, **files}.values()) > MOST_MIB * 2**20:
                    raise OSError(0, f"the viewer holds at most {MOST_MIB} MiB of them")
                for path, state in files.items():
                    if self.copied.get(path) != state:
                        self.copy(path)
                        self.copied[path] = state
                kept.update(files)
            except OSError as error:
                problems.append(f"The projector's files in {folder or 'the logdir'} are left out: {error.strerror}.")
        for path in self.copied.keys() - kept.keys():
            (self.tree / path).unlink(missing_ok=True)
        self.copied = kept
        return problems
