"""Which checkpoints one call of a trainer has saved in this run, so that the same call can resume after a restart.

The launcher's folder for these records changes with a reinstall, and with an upgrade that changes the program. Those
are starts of the user's, where a script that does not ask to resume begins again, as it would anywhere else.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Collection, Iterable
from itertools import starmap
from pathlib import Path
from typing import Any

from ... import SAVES, ranks
from .. import say
from .calls import Call, is_like
from .earlier import Contents, contents_of, find, written_at

KEPT = 5


def is_wanted() -> bool:
    """A program that imports `tf_distributed` sees to its own stops."""
    return SAVES in os.environ and "tf_distributed" not in sys.modules


def are_of_one_program(first: Path, second: Path) -> bool:
    """Of two versions' folders. The evaluator and each independent worker are programs that run beside the others."""
    return first.name.partition("-")[2] == second.name.partition("-")[2]


def left_by_the_calls(folder: Path) -> set[tuple[Path, int]]:
    return {each for file in folder.glob("*.json") for each in contents_in(read(file)).items()}


def own_contents(folders: Iterable[Path], records: Path, *more: Path) -> Contents:
    """An independent worker may share them with others that save at any time, so only what it has saved counts."""
    if not ranks.is_independent():
        return contents_of(folders)
    own = {*more, *(path for path, _ in left_by_the_calls(records))}
    return {path: at for path, at in contents_of(folders).items() if path in own}


class StoredSaves:
    """One call's record. Only the first rank's saves count."""

    def __init__(self, file: Path) -> None:
        self.file, self.record = file, read(file)

    @property
    def number(self) -> int:
        """Its place among the calls of its program."""
        return int(self.record.get("number", 0))

    @property
    def folders(self) -> list[Path]:
        return list(map(Path, self.record.get("folders", [])))

    @property
    def contents(self) -> Contents:
        """Of those folders, at its last save or its end."""
        return contents_in(self.record)

    @property
    def found(self) -> Contents:
        """When it first began."""
        return contents_in(self.record, "found")

    @property
    def left(self) -> Contents:
        """Those that it has written, if it has finished."""
        return dict(self.contents.items() - self.found.items()) if "result" in self.record else {}

    @property
    def paths(self) -> list[str]:
        """The newest first. A finished call has none if anything that it left has gone."""
        if "result" in self.record and not all(starmap(find, [*self.left.items(), self.record["result"]])):
            return []
        return list(filter(None, starmap(find, self.record.get("checkpoints", []))))

    @property
    def result(self) -> str | None:
        """The checkpoint with which it has ended. From that, a restart gives the same again without training."""
        return find(*self.record["result"]) if "result" in self.record and self.paths else None

    @property
    def last(self) -> str:
        """A call that has ended may have put its best one first."""
        return max(self.paths, key=written_at)

    def shares(self, folders: Collection[Path]) -> bool:
        return any(is_like(each, folders) for each in self.folders)

    def add(self, path: object) -> None:
        paths = [in_full(path), *(each for each in self.paths if each != in_full(path))][:KEPT]
        contents = as_text(own_contents(self.folders, self.file.parent, Path(paths[0])))
        self.write(checkpoints=[(each, written_at(each)) for each in paths], contents=contents)

    def write(self, **fields: object) -> None:
        """Only the first rank does."""
        self.record |= fields
        try:
            write(self.file, self.record)
        except OSError as error:
            say(f"a restart will not find this checkpoint by itself: cannot write {self.file}: {error.strerror}")


class Saves(StoredSaves):
    """Of the call that is being made. `place` is the same at any size."""

    def __init__(self, *place: object) -> None:
        self.call = Call(place)
        super().__init__(self.find(Path(os.environ[SAVES])))
        self.had_saved = "checkpoints" in self.record
        if not self.record:
            self.record["number"] = len(list(self.file.parent.glob("*.json")))

    def find(self, folder: Path) -> Path:
        """If the only call of its kind was cut short, none can have been skipped, whatever else has changed."""
        alike = list(folder.glob(f"{self.call.kind}*.json"))
        if self.call.is_the_first_of_its_kind and len(alike) == 1 and "ended_at" not in read(alike[0]):
            return alike[0]
        return folder / f"{self.call.name}.json"

    def is_new(self, path: Path) -> bool:
        """Whether this call may have written it just before it was killed, with no time to take note."""
        records = [file.stat().st_mtime_ns for file in self.file.parent.parent.glob("*/*.json")]  # of every program
        is_last = "ended_at" not in self.record and self.file.stat().st_mtime_ns == max(records)
        return is_last and written_at(path) > self.record["checkpoints"][0][1] != -1

    def began_from(self, given: object) -> bool:
        """A path in the script says where training begins. To go back there at each restart would lose all since."""
        return bool(self.record.get("began_from") == str(given))

    def begin(self, given: Any) -> Any:
        """With nothing of its own to resume from. Return `given`, unless that is a later call's, and away by now."""
        if "found" in self.record and isinstance(given, (str, Path)) and written_at(given) == -1:
            given = self.record.get("began_from")
        self.record = {"number": self.number, **({"began_from": str(given)} if given else {})}
        return given

    def use(self, folders: Iterable[Path]) -> None:
        """It is about to train. A restart of the calls before it must know of that, even if it notes no save."""
        self.record.pop("result", None)
        self.record["folders"] = sorted(set(map(str, folders)))
        self.record.setdefault("found", as_text(contents_of(self.folders)))
        if self.number and not self.paths:
            self.write()

    def end(self, step: int, is_saved: bool, **fields: object) -> None:
        """`is_saved` if the first of its checkpoints is of that step."""
        if is_saved:
            self.record["result"] = (last := self.paths[0]), written_at(last)
        self.write(ended_at=step, contents=as_text(own_contents(self.folders, self.file.parent)), **fields)

    def of_the_other_calls(self) -> list[StoredSaves]:
        """In this version of the program."""
        return [StoredSaves(file) for file in self.file.parent.glob("*.json") if file != self.file]

    def of_the_call_before(self, *folders: object) -> StoredSaves | None:
        """The one that last saved under these folders: of another version of the program, or an unfinished one."""
        own = self.file.parent
        versions = (each for each in own.parent.glob("*") if each != own and are_of_one_program(each, own))
        files = [file for version in versions for file in version.glob("*.json")]
        files += [call.file for call in self.of_the_other_calls() if "ended_at" not in call.record]
        for earlier in map(StoredSaves, sorted(files, key=os.path.getmtime, reverse=True)):
            if any(Path(path).is_relative_to(str(folder)) for path in earlier.paths[:1] for folder in folders):
                return earlier
        return None

    def is_of_this_program(self, call: StoredSaves) -> bool:
        return call.file.parent == self.file.parent

    def say_why_it_begins_at_0(self, argument: str, earlier: StoredSaves | None) -> None:
        """If anything was saved before. `argument` is how the trainer takes a checkpoint."""
        if self.had_saved:
            say("this call begins at step 0 again, since its checkpoints have been deleted or written over")
        elif earlier and not self.is_of_this_program(earlier):
            say(
                f"training begins at step 0, because {earlier.last} was saved before the program was changed or "
                f"installed again. To go on from it, give it as {argument}"
            )


def contents_in(record: dict[str, Any], field: str = "contents") -> Contents:
    return {Path(path): at for path, at in record.get(field, {}).items()}


def as_text(contents: Contents) -> dict[str, int]:
    return {str(path): at for path, at in contents.items()}


def in_full(path: object) -> str:
    return str(path) if "://" in str(path) else os.path.abspath(str(path))


def write(file: Path, record: dict[str, Any]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with (partial := file.with_suffix(".partial")).open("w") as written:
        print(json.dumps({"format_version": 1, **record}), file=written, flush=True)
        os.fsync(written)
    partial.replace(file)


def read(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return {}
