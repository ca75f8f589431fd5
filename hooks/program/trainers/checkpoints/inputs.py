"""Checkpoints that a script reads from its own output folder, such as a teacher.

Its trainer may replace them, or save others that a search would find first. A restart must train with the same ones, so
they are on show from its first line until the call begins.
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from ... import SAVES, ranks
from ...frameworks.base import SAVED_AND_STOPPED
from .. import say
from . import INPUTS, results
from .calls import Call, is_like, texts_of_the_script
from .earlier import CHECKPOINT, copies_of, copy, find, written_at
from .saves import Saves, StoredSaves, are_of_one_program, contents_in, is_wanted, read, write
from .views import View, folders_of, views_in


def checkpoints_among(texts: Iterable[str | Path]) -> set[Path]:
    """A script may name one file of a checkpoint."""
    paths = [Path(os.path.abspath(text)) for text in texts if CHECKPOINT.search(str(text))]
    return {each for path in paths for each in (path, path.parent) if CHECKPOINT.fullmatch(each.name)}


class Loads:
    """What this process has read through a function of trainers/loaders.py."""

    def __init__(self) -> None:
        self.calls: dict[Path, str] = {}  # the name of the first that read each checkpoint
        self.models: set[Path] = set()  # those that it has made a model of
        self.is_the_trainers = False  # a load at this moment

    def note(self, path: str, is_a_model: bool) -> None:
        for checkpoint in checkpoints_among([path]) if is_wanted() and not self.is_the_trainers else ():
            if is_a_model:
                self.models.add(checkpoint)
            if checkpoint not in self.calls:
                self.calls[checkpoint] = Call("load").name
                start_again_if_misled(checkpoint, self.calls[checkpoint])


loads = Loads()


def named_by_the_script(saves: Saves) -> set[Path]:
    texts = list(filter(CHECKPOINT.search, texts_of_the_script()))
    return checkpoints_among([*texts, *(folder / text.lstrip("/") for text in texts for folder in saves.folders)])


def in_use(saves: Saves) -> set[Path]:
    """What the script may read yet, or again after a restart."""
    copies = {each for note in notes() for path, at in note.contents.items() for each in copies_of(path, at)}
    return named_by_the_script(saves) | loads.calls.keys() | copies


class Note:
    """The stored inputs of one call."""

    def __init__(self, name: str) -> None:
        self.file = Path(os.environ[SAVES], INPUTS, name)
        self.record, self.call = read(self.file), StoredSaves(self.file.parent.with_name(name))
        self.contents, self.rivals = contents_in(self.record), list(map(Path, self.record.get("rivals", [])))
        self.owner = f"{INPUTS}/{name}"  # of the folders, while they are on show

    def remove(self) -> None:
        self.file.unlink(missing_ok=True)


def notes() -> list[Note]:
    """Of this version of the program, in the order of their calls."""
    found = (Note(file.name) for file in Path(os.environ[SAVES], INPUTS).glob("*.json"))
    return sorted(found, key=lambda note: note.call.number)


class Inputs:
    """Those of a call that is about to train, and may replace `at_risk`. Only its first start has any."""

    def __init__(self, saves: Saves, at_risk: set[Path], resumed: Path | None) -> None:
        self.saves, self.file = saves, Note(saves.file.name).file
        named = named_by_the_script(saves)
        used = set() if saves.paths or self.file.exists() else named | loads.calls.keys()
        if resumed and resumed not in loads.models and not resumed.is_dir():
            used.discard(resumed)  # a script may read its own state from last.ckpt, and then wants the newest
        self.paths = {each for each in used if is_like(each.parent, saves.folders) and written_at(each) != -1}
        self.may_have_searched = bool(self.paths - named - {resumed})
        self.at_risk, self.of_other_programs = self.paths & at_risk, self.paths - results.in_place(saves)
        self.to_copy = self.at_risk & self.of_other_programs

    def note(self) -> None:
        if self.at_risk or self.may_have_searched:
            record = {
                "contents": {str(each): written_at(each) for each in self.paths},
                "rivals": list(map(str, self.saves.folders)) if self.may_have_searched else [],
                "loads": list(loads.calls.values()),
                "outlasts_the_call": bool(self.of_other_programs),
            }
            write(self.file, record)
        for path in self.to_copy:
            say(f"training may replace {path}, so a restart reads that from its copy: {copies_of(path)[0]}")


def note_end(saves: Saves) -> None:
    """Its inputs are then shown as what the call before has left, unless they are another program's."""
    if not (note := Note(saves.file.name)).record.get("outlasts_the_call"):
        note.remove()


def owners() -> dict[Path, str]:
    """Each folder is to be shown for the first call that has inputs there."""
    found: dict[Path, str] = {}
    for note in notes():
        if found.keys().isdisjoint(folders := folders_of(note.contents, note.rivals)):
            found |= dict.fromkeys(folders, note.owner)
    return found


def open_views() -> list[View]:
    own = Path(os.environ[SAVES])
    return [view for view in views_in(own.parent) if are_of_one_program(view.saves, own)]


def end_the_views() -> None:
    for view in open_views():
        view.end(view.owners)


def are_on_show() -> bool:
    own = View()
    return all(each.file == own.file for each in open_views()) and own.owners == owners()


def show_all() -> None:
    """The first pod does, and the others wait for it."""
    if ranks.workers() and ranks.meeting()[0]:
        while not are_on_show():
            time.sleep(0.1)
        return
    try:
        if lost := [path for note in notes() for path, at in note.contents.items() if not find(path, at)]:
            raise FileNotFoundError(f"{lost[0]} has gone, and has no copy")
        if not are_on_show():
            end_the_views()
            due = owners().values()
            for note in (note for note in notes() if note.owner in due):
                View().show(note.owner, note.contents, note.rivals, how=copy)
                say(f"until training begins, the first start's {', '.join(map(str, note.contents))} is put back")
    except OSError as error:
        say(f"WARNING: the program may read another checkpoint than its first start did: {error}")
        end_the_views()
        for note in notes():
            note.remove()


def start_again_if_misled(checkpoint: Path, load: str) -> None:
    """A script that has skipped a finished call wants what that call has saved, and not what it has read."""
    folder, _, name = View().owners.get(checkpoint.parent, "").partition("/")
    if folder != INPUTS or "ended_at" not in (note := Note(name)).call.record:
        return
    if not note.record or (checkpoint in note.contents and load not in note.record["loads"]):  # another rank was first
        note.remove()
        say(f"the script has skipped the call that read {checkpoint}, so it starts again with the folder as it is")
        sys.exit(SAVED_AND_STOPPED)
