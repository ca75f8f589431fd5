"""Profiles on a volume, shown to TensorBoard as a tree of links.

XProf writes its working files beside a profile, and offers next to no tools where it cannot. In the tree it always
can, and the logdir is only ever read.
"""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path

from hooks import xplane
from hooks.viewer import mirror
from hooks.viewer.sessions import NOTE, NOTE_BYTES, PROFILE_SUFFIXES, File, Session, folder_of, run_of


class Folder:
    hides_faults = True

    def __init__(self, logdir: Path, tree: Path, mirror_status: Path | None = None) -> None:
        self.logdir, self.tree, self.mirror_status = logdir, tree, mirror_status
        self.runs: set[str] = set()
        self.events: set[str] = set()
        self.closed: list[str] = []
        self.presented: dict[str, str] = {}
        tree.mkdir(parents=True, exist_ok=True)

    def holds(self, path: str | Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self.logdir))

    def read(self, folder: str) -> tuple[list[str], list[str], tuple[File, ...]]:
        """A folder's subfolders, event files and profiles. Links that leave the logdir are left out."""
        folders, events, profiles = [], [], []
        with os.scandir(f"{self.logdir}/{folder}") as entries:
            for entry in entries:
                path = f"{folder}/{entry.name}".lstrip("/")
                if entry.is_dir(follow_symlinks=False):
                    folders.append(path)
                elif not entry.is_file() or (entry.is_symlink() and not self.holds(entry.path)):
                    continue
                elif "tfevents" in entry.name:
                    events.append(path)
                elif entry.name.endswith(PROFILE_SUFFIXES):
                    with contextlib.suppress(FileNotFoundError):
                        stat = entry.stat()
                        # Each replica has a mirror of its own, so there only size and date are the same on all.
                        generation = 0 if self.mirror_status else stat.st_ctime_ns
                        profiles.append(File(entry.name, stat.st_size, stat.st_mtime, generation))
        return folders, events, tuple(sorted(profiles))

    def scan(self) -> list[Session]:
        sessions, events, closed, pending = [], set(), [], [""]
        while pending:
            folder = pending.pop()
            try:
                folders, found, profiles = self.read(folder)
            except FileNotFoundError:
                continue
            except OSError as error:
                if folder != "lost+found":
                    closed.append(f"{folder or self.logdir} is not readable by user {os.getuid()}: {error.strerror}")
                continue
            pending += folders
            events.update(found)
            if profiles and (run := run_of(folder)):
                sessions.append(Session(run, profiles))
        self.closed = sorted(closed)
        self.grow({session.run for session in sessions}, events)
        return sessions

    def grow(self, runs: set[str], events: set[str]) -> None:
        """A session starts as an empty folder: its files are checked and linked when someone opens it."""
        for run in runs - self.runs:
            (self.tree / folder_of(run)).mkdir(parents=True, exist_ok=True)
        for run in self.runs - runs:
            self.presented.pop(run, None)
            shutil.rmtree(self.tree / folder_of(run), ignore_errors=True)
        for path in events - self.events:
            (self.tree / path).parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                (self.tree / path).symlink_to(self.logdir / path)
        for path in self.events - events:
            (self.tree / path).unlink(missing_ok=True)
        self.runs, self.events = runs, events

    def warnings(self) -> list[str]:
        failure = mirror.failure(self.mirror_status) if self.mirror_status else None
        return [failure] if failure else self.closed[:5]

    def session(self, run: str) -> Session | None:
        try:
            profiles = self.read(folder_of(run))[2] if self.holds(self.logdir / folder_of(run)) else ()
        except OSError:
            return None
        return Session(run, profiles) if profiles else None

    def note(self, run: str) -> bytes:
        path = self.logdir / folder_of(run) / NOTE
        with contextlib.suppress(OSError):
            if path.is_file() and self.holds(path):
                with path.open("rb") as file:
                    return file.read(NOTE_BYTES)
        return b""

    def faults(self, session: Session) -> dict[str, str]:
        folder = self.logdir / folder_of(session.run)
        return {file.name: fault for file in session.files if (fault := xplane.fault(folder / file.name))}

    def present(self, session: Session) -> bool:
        if self.presented.get(session.run) != session.version:
            self.tidy(session.run)
            folder, faults = folder_of(session.run), self.faults(session)
            for file in session.files:
                if file.name not in faults:
                    (self.tree / folder / file.name).symlink_to(self.logdir / folder / file.name)
            self.presented[session.run] = session.version
        return True

    def tidy(self, run: str) -> None:
        self.presented.pop(run, None)
        shutil.rmtree(self.tree / folder_of(run), ignore_errors=True)
        (self.tree / folder_of(run)).mkdir(parents=True, exist_ok=True)
