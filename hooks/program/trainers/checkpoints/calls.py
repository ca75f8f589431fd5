"""Name one call of a trainer, so that it has the same name after a restart and no other call has.

Counting the calls would not do: after a restart, a program may skip those whose results it finds.
"""

from __future__ import annotations

import ast
import hashlib
import json
import linecache
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FrameType

from ... import STATE

# What a name may hold that differs at each start: a date and time, or the count of Lightning's loggers.
DATE = r"20\d\d(?:[-_.]?\d\d){2}"
OF_A_START = re.compile(rf"{DATE}(?:[-_.:T ]?\d\d){{0,3}}|(?<!\d)1[7-9]\d{{8}}(?!\d)|/version_\d+")
# Variables that differ from pod to pod, or with the run's size.
OF_A_POD = re.compile(r"RANK|WORLD|MASTER|NODE|HOST|POD|^(TF|PET|TORCH[A-Z]*|CUDA)_")
LIBRARIES = (os.path.dirname(os.__file__), str(Path(__file__).parents[2]), "<")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def is_like(folder: Path, folders: Iterable[Path]) -> bool:
    """Whether it is one of those, but for a date or a version's number. A script that searches may find both."""
    return any(OF_A_START.sub("", str(folder)) == OF_A_START.sub("", str(each)) for each in folders)


def count(call: str) -> int:
    """This rank's calls alike in this round, with this one. A shell's loop makes each in a process of its own."""
    with Path(os.environ[STATE], f"round.call.{digest(call)}.{os.environ.get('LOCAL_RANK', 0)}").open("ab") as file:
        file.write(b".")
        return file.tell()


def earlier_dates(text: str) -> list[str]:
    """Those that cannot be this start's in any time zone, and so were chosen, like the day of a dataset."""
    began = min(file.stat().st_mtime for file in Path(os.environ[STATE]).glob("round.*"))
    eve = time.strftime("%Y%m%d", time.gmtime(began - 86400))
    return [date for date in re.findall(DATE, text) if re.sub(r"\D", "", date) < eve]


def users_frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        if "-packages/" not in frame.f_code.co_filename and not frame.f_code.co_filename.startswith(LIBRARIES):
            yield frame
        frame = frame.f_back


def source_of(frame: FrameType) -> str:
    return "".join(linecache.getlines(frame.f_code.co_filename))


def texts_of_the_script() -> Iterator[str]:
    """Whatever may be a path that it reads: its arguments, its variables and the strings in its code."""
    yield from (word.split("=", 1)[-1] for word in sys.argv[1:])
    yield from os.environ.values()
    for frame in users_frames():
        nodes = ast.walk(ast.parse(source_of(frame)))
        yield from (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))


def telling_part(loop: ast.For | ast.comprehension, known: dict[str, object]) -> ast.AST:
    """The count of `enumerate` changes with what is left to do, so it counts only beside an item that is no name."""
    if ast.unparse(loop.iter).startswith("enumerate(") and isinstance(loop.target, ast.Tuple):
        item = loop.target.elts[-1]
        if isinstance(known.get(ast.unparse(item)), (str, int, float, os.PathLike)):
            return item
    return loop.target


def loop_values(tree: ast.AST, line: int, known: dict[str, object]) -> Iterator[object]:
    for node in ast.walk(tree):
        if getattr(node, "lineno", line + 1) <= line <= getattr(node, "end_lineno", 0):
            loops = [node] if isinstance(node, ast.For) else getattr(node, "generators", [])
            heads = [node.test] if isinstance(node, ast.While) else [telling_part(loop, known) for loop in loops]
            yield from (known.get(name.id) for head in heads for name in ast.walk(head) if isinstance(name, ast.Name))


def surroundings(frame: FrameType) -> list[object]:
    """Its line, the variables of the loops around that, and those of the environment that its file names."""
    source = source_of(frame)
    read = re.findall(r"(?:environ(?:\.get\(|\[)|getenv\()\s*['\"](\w+)['\"](?!\]\s*=[^=])", source)
    return [
        frame.f_lineno,
        list(loop_values(ast.parse(source), frame.f_lineno, {**frame.f_globals, **frame.f_locals})),
        [OF_A_START.sub("", os.environ.get(name, "")) for name in read if not OF_A_POD.search(name)],
    ]


def plainly(value: object) -> str:
    """The text of any other object may hold an address or random numbers."""
    return str(value) if isinstance(value, os.PathLike) or getattr(value, "ndim", 1) == 0 else type(value).__name__


class Call:
    """Calls of one `kind` have the same arguments and `place`, such as an output folder. `name` tells them apart."""

    def __init__(self, place: object) -> None:
        arguments = [word for word in sys.argv[1:] if not re.fullmatch(r"--local[-_]rank=\d+", word)]
        given = repr([Path(sys.argv[0]).name, arguments, place])
        self.kind = digest(OF_A_START.sub("", given))
        self.is_the_first_of_its_kind = count(self.kind) == 1
        signs = [self.kind, earlier_dates(given), *map(surroundings, users_frames())]
        own = json.dumps(signs, default=plainly, skipkeys=True)
        self.name = f"{self.kind}{digest(f'{own}{count(own)}')[:8]}"
