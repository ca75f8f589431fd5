"""Show a folder as it was: the checkpoints of that time come back, and those since wait beside SAVES.

Each program has a record of the folders that it shows, for whom, and of what they held, so that a kill loses nothing.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from ... import SAVES
from . import INPUTS, SHOWN
from .earlier import (
    AWAY,
    Contents,
    contents_of,
    copies_of,
    copy,
    delete,
    elsewhere,
    move,
    set_aside,
    when_away,
    written_at,
)
from .saves import as_text, contents_in, left_by_the_calls, own_contents, read, write


class View:
    """`saves` is one program's folder of records."""

    def __init__(self, saves: Path | None = None) -> None:
        self.saves = saves or Path(os.environ[SAVES])
        self.file = self.saves.with_name(SHOWN) / self.saves.name
        record = read(self.file)
        self.owners = {Path(folder): owner for folder, owner in record.get("owners", {}).items()}  # "" while it changes
        self.before = contents_in(record)
        self.shown = {(Path(path), at) for path, at in record.get("shown", [])}

    def store(self) -> None:
        if not self.owners:
            return self.file.unlink(missing_ok=True)
        owners = {str(folder): owner for folder, owner in self.owners.items()}
        shown = [(str(path), at) for path, at in self.shown]
        write(self.file, {"owners": owners, "contents": as_text(self.before), "shown": shown})

    def mark(self, folders: Collection[Path], owner: str) -> None:
        self.owners |= dict.fromkeys(folders, owner)
        self.store()

    def new_in(self, folders: Collection[Path]) -> Contents:
        """What another has put there since they have been on show, such as the script itself."""
        return dict(contents_of(folders).items() - self.before.items() - self.shown - left_by_the_calls(self.saves))

    def missing(self) -> list[Path]:
        return [path for path in self.before if not os.path.lexists(path)]

    def show(self, owner: str, contents: Contents, rivals: Collection[Path], how: Callable[..., None] = move) -> None:
        """In the folders `rivals`, no other checkpoint is left in sight, unless it is new."""
        folders = folders_of(contents, rivals)
        self.before |= own_contents(folders - self.owners.keys(), self.saves, *contents)
        self.shown |= {(path, at) for path, at in contents.items() if written_at(path) != at}
        self.mark(folders, "")
        self.arrange(contents, rivals, how)
        self.mark(folders, owner)

    def arrange(self, contents: Contents, rivals: Collection[Path], how: Callable[..., None] = move) -> None:
        places = {path: self.elsewhere(path, at) for path, at in contents.items() if written_at(path) != at}
        due = {path: place for path, place in places.items() if place}
        others = contents_of(rivals).items() - self.new_in(rivals).items() - contents.items()
        leaving = {*(path for path, _ in others), *filter(os.path.lexists, due)}
        for path in sorted(leaving, key=Path.is_symlink, reverse=True):  # a link while it still leads somewhere
            self.put_away(path)
        for path, place in due.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            bring_back(place, path, how)

    def elsewhere(self, path: Path, at: int) -> Path | None:
        return elsewhere(path, at, self.saves)

    def put_away(self, path: Path) -> None:
        if (at := written_at(path)) == -1:
            delete(path)
        elif place := self.elsewhere(path, at):
            bring_up_to_date(place, path)
            delete(path)
        else:
            (place := when_away(path, at, self.saves)).parent.mkdir(parents=True, exist_ok=True)
            move(path, place)

    def end(self, folders: Collection[Path], is_final: bool = False) -> None:
        """They hold again what they held. At the run's end, what the script has just written stays."""
        if folders := {*folders} & self.owners.keys():
            self.mark(folders, "")
            new = self.new_in(folders) if is_final else {}
            self.arrange({path: at for path, at in self.before.items() if path.parent in folders} | new, folders)
            self.forget(folders)

    def make_permanent(self, folders: Collection[Path]) -> None:
        """They stay as they are. What no call has left there comes back, or is set aside if its name is taken."""
        if folders := {*folders} & self.owners.keys():
            others = self.before.items() - left_by_the_calls(self.saves)
            for path, at in (each for each in others if each[0].parent in folders and written_at(each[0]) != each[1]):
                if (place := self.elsewhere(path, at)) and not os.path.lexists(path):
                    bring_back(place, path, move)
                elif place and not copies_of(path, at):
                    set_aside([], [place], beside=path)
            self.forget(folders)

    def forget(self, folders: Collection[Path]) -> None:
        self.owners = {folder: owner for folder, owner in self.owners.items() if folder not in folders}
        self.before = {path: at for path, at in self.before.items() if path.parent not in folders}
        self.shown = {(path, at) for path, at in self.shown if path.parent not in folders}
        self.store()
        self.delete_what_no_record_names()

    def delete_what_no_record_names(self) -> None:
        """Such as the first checkpoints of a call that has trained again."""
        places, top = {*self.saves.with_name(AWAY).glob("*")}, self.saves.parent
        records = (file for kind in ("*/*.json", f"*/{INPUTS}/*.json") for file in top.glob(kind))
        for file in [*records, *(view.file for view in views_in(top))] if places else ():
            places -= {when_away(*each, self.saves).parent for each in contents_in(read(file)).items()}
        for place in places:
            shutil.rmtree(place)


def bring_up_to_date(place: Path, checkpoint: Path) -> None:
    """The script may have added a file to it since that copy was made."""
    for file in filter(Path.is_file, checkpoint.rglob("*")):
        if written_at(file) != written_at(target := place / file.relative_to(checkpoint)):
            target.parent.mkdir(parents=True, exist_ok=True)
            copy(file, target)


def bring_back(place: Path, path: Path, how: Callable[..., None]) -> None:
    """It stays kept if that costs nothing. A script could not rename a link to a name that the file has already."""
    try:
        copy(place, path, shutil.copy2 if place.is_file() and place.stat().st_nlink > 1 else os.link)
    except OSError:
        how(place, path)


def folders_of(contents: Contents, rivals: Collection[Path]) -> set[Path]:
    return {*rivals, *(path.parent for path in contents)}


def views_in(all_saves: Path) -> list[View]:
    """Of every version of the program."""
    return [View(all_saves / each.name) for each in all_saves.glob(f"{SHOWN}/*") if not each.suffix]
