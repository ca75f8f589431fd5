"""Find what has been assigned to in the loaded modules, and what has changed in the state that is outside them."""

from __future__ import annotations

import os
import sys

from .. import STATE
from ..imports import loaded_modules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

OPEN_FILES = "its open files"
BOOKKEEPING = {"__slotnames__", "__warningregistry__", "__annotations__", "__annotations_cache__", "parent"}
HEAP_TYPE = 1 << 9  # a class that can be assigned to


def files_open_for_writing() -> dict[str, str]:
    found = {}
    for number in os.listdir("/proc/self/fd"):
        try:
            if os.lstat(link := f"/proc/self/fd/{number}").st_mode & 0o200:
                found[number] = os.readlink(link)
        except OSError:  # it was the listing's own
            pass
    ours = (os.path.realpath(os.environ[STATE]) + "/", "socket:")
    return {number: path for number, path in found.items() if not path.startswith(ours)}


def random_states() -> dict[str, object]:
    """Of the global generators that are loaded."""
    found: dict[str, object] = {}
    if getstate := getattr(sys.modules.get("random"), "getstate", None):
        found["the state of random"] = getstate()
    if get_state := getattr(sys.modules.get("numpy.random"), "get_state", None):
        _, key, *rest = get_state()
        found["the state of numpy.random"] = (key.tobytes(), rest)
    if generator := vars(sys.modules.get("torch", sys)).get("default_generator"):
        found["the state of torch's generator"] = generator.get_state().tolist()
    return found


def surroundings() -> dict[str, object]:
    streams = [(stream, getattr(stream, "closed", None)) for stream in (sys.stdout, sys.stderr)]
    return {"the working folder": os.getcwd(), "its output": streams, "sys.argv": sys.argv[1:]}


def process_state() -> dict[str, object]:
    """Compiled code can change these without a call that Python reports."""
    return {**random_states(), **surroundings(), OPEN_FILES: files_open_for_writing()}


def attributes(value: object) -> Any:
    """Without waking an object that loads lazily. It is None if there are none to assign to."""
    if issubclass(type(value), type):
        return type.__dict__["__dict__"].__get__(value) if value.__flags__ & HEAP_TYPE else None  # type: ignore[attr-defined]
    try:
        return object.__getattribute__(value, "__dict__")
    except (AttributeError, TypeError):
        return None


def is_free_to_change(value: object) -> bool:
    """Python changes the first three itself. A standby fits the program's changes to the others to the import's."""
    filters = getattr(sys.modules.get("_warnings"), "filters", None)
    variables = sys.modules["posix"].environ
    return any(value is each for each in (sys.modules, sys.path_importer_cache, sys.argv, sys.path, variables, filters))


def parts_of(name: str, module: object) -> Iterator[tuple[str, Any, object]]:
    """Its variables, and the contents of those that are public. The private ones hold caches.

    Each comes with what it is known by: itself, or for a class, whose attributes are a new view each time, the class.
    """
    yield name, (variables := attributes(module)), variables
    for key, value in list(variables.items()):
        if str(key).startswith("_") or issubclass(type(value), (type(sys), type(len), type(parts_of))):
            continue
        if type(value) in (list, dict, set):
            if not is_free_to_change(value):
                yield f"{name}.{key}", value, value
        elif (inner := attributes(value)) is not None:
            yield f"{name}.{key}", inner, value if issubclass(type(value), type) else inner


def is_submodule(value: object, key: object) -> bool:
    """Importing a.b assigns to a."""
    return issubclass(type(value), type(sys)) and attributes(value).get("__name__", "").endswith(f".{key}")


def difference(now: Any, before: Any) -> str | None:
    """The attribute that differs, nothing if the whole does, and None if they are alike."""
    try:
        if now == before:
            return None
    except Exception:  # an array has been replaced
        pass
    if not isinstance(before, dict):
        return ""
    keys = [key for key in {*now, *before} - BOOKKEEPING if now.get(key, ...) is not before.get(key, ...)]
    keys = [key for key in keys if key in before or not is_submodule(now[key], key)]
    names = [key for key in keys if isinstance(key, str) and key.isidentifier()]  # a key may be a secret
    return f".{min(names)}" if names else "" if keys else None


class Bindings:
    """What the public variables of the loaded modules stand for now."""

    def __init__(self) -> None:
        self.copies = [(name, attributes(module), attributes(module).copy()) for name, module in loaded_modules()]

    def replaced(self) -> Iterator[tuple[str, dict[str, Any], str, Any]]:
        """Since then: each one's module, that module's variables, its name and its old value."""
        for module, now, before in self.copies:
            for name, value in before.items():
                if now.get(name, value) is not value and not str(name).startswith("_"):
                    yield module, now, name, value


class Snapshot:
    def __init__(self, includes: Callable[[str], bool]) -> None:
        self.includes = includes
        self.modules: set[str] = set()
        # By the id of what each is known by, since many modules name one class: its name, itself, a copy, and that.
        self.parts: dict[int, tuple[str, Any, Any, object]] = {}
        self.process: dict[str, object] = {}

    def add(self, name: str, part: Any, known_by: object) -> None:
        if id(known_by) not in self.parts:
            self.parts[id(known_by)] = (name, part, part.copy(), known_by)

    def add_new_modules(self) -> None:
        for name, module in loaded_modules() if sys.modules.keys() - self.modules else ():
            is_loading = getattr(attributes(module).get("__spec__"), "_initializing", False)
            if name not in self.modules and not is_loading:
                self.modules.add(name)
                if self.includes(name):
                    for part in parts_of(name, module):
                        self.add(*part)

    def changes(self) -> list[str]:
        """What has changed since the last call."""
        found = []
        for key, (name, part, copy, known_by) in self.parts.items():
            if (attribute := difference(part, copy)) is not None:
                self.parts[key] = (name, part, part.copy(), known_by)
                found.append(f"{name}{attribute}")
        before, self.process = self.process, process_state()
        return found + [name for name in before if before[name] != self.process.get(name)]
