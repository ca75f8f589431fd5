"""Watch a program up to its first import of a framework, and note what a standby must do to import it the same way."""

from __future__ import annotations

import marshal
import os
import sys

from . import STATE, on_framework
from .frameworks import FRAMEWORKS, IMPORTS, adapt_on_import, file_of, loaded_modules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def changes(before: dict[str, str]) -> dict[str, str | None]:
    """How the variables differ from those, with None for one that is gone."""
    names = {*before, *os.environ}
    return {name: os.environ.get(name) for name in names if os.environ.get(name) != before.get(name)}


def native_packages() -> set[str]:
    """The loaded packages that have compiled code, the standard library's apart."""
    files = {name: file_of(module) for name, module in loaded_modules()}
    return {name.split(".")[0] for name, file in files.items() if file.endswith(".so") and "/lib-dynload/" not in file}


class Observer:
    """A finder that finds nothing. It leaves sys.meta_path when it has seen all that a standby would import."""

    def __init__(self) -> None:
        self.variables, self.pid, self.putenv = dict(os.environ), os.getpid(), os.putenv
        self.folder = os.environ[STATE]
        self.setters: dict[str, tuple[str, bool]] = {}
        self.before_numpy: dict[str, str | None] | None = None
        self.recipe: dict[str, Any] = {}
        self.at_import: dict[str, str] = {}
        self.awaited: set[str] = set()

    def install(self) -> None:
        adapt_on_import()
        sys.meta_path.insert(0, self)
        os.putenv = self.note_setter  # type: ignore[assignment]

    def note_setter(self, name: bytes, value: bytes) -> None:
        """Note which module sets a variable, and whether the value stands in its code and so is the same next time."""
        self.putenv(name, value)
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
            frame = frame.f_back
        is_constant = os.fsdecode(value) in frame.f_code.co_consts
        self.setters[os.fsdecode(name)] = (str(frame.f_globals.get("__name__")), is_constant)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        try:
            if name not in sys.modules["_frozen_importlib"]._module_locks:  # a library only asks if it is installed
                return
            if self.recipe:
                if name in self.awaited:
                    self.note_later(name)
            elif name == "numpy":  # it reads its number of threads now
                self.before_numpy = changes(self.variables)
            elif name in IMPORTS:
                self.note_framework(name)
        except Exception:  # with no recipe, the next start is cold
            pass

    def note_framework(self, framework: str) -> None:
        self.awaited = {name for each in FRAMEWORKS.values() if each.module == framework for name in each.later}
        if not self.awaited:
            self.leave()
        self.at_import = dict(os.environ)
        self.recipe = {
            "framework": framework,
            "variables": changes(self.variables),
            "setters": dict(self.setters),
            "before_numpy": self.before_numpy,
            "path": [str(folder) for folder in sys.path],
            "native": native_packages(),
            "later": [],
        }
        on_framework(framework)
        self.write()

    def note_later(self, module: str) -> None:
        """A standby may import it ahead too, unless the program has set a variable for it since."""
        self.awaited.remove(module)
        setters = {self.setters.get(name, ("", False))[0].partition(".")[0] for name in changes(self.at_import)}
        if setters <= set(IMPORTS):
            self.recipe["later"].append(module)
            self.write()

    def leave(self) -> None:
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]  # Python is looping over the old one
        if os.putenv == self.note_setter:
            os.putenv = self.putenv

    def write(self) -> None:
        if os.getpid() == self.pid and os.getsid(0) == self.pid:  # as the launcher's own child does, and torchrun's
            with open(f"{self.folder}/partial.{self.pid}", "wb") as file:
                marshal.dump(self.recipe, file)
            os.replace(file.name, f"{self.folder}/recipe.{self.pid}")
