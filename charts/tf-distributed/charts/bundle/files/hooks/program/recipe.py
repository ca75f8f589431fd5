"""Watch a program up to its first import of a framework, and note what a standby must do to import it the same way."""

from __future__ import annotations

import marshal
import os
import sys

from . import STATE, sigterm
from .frameworks import IMPORTS


def changes(before: dict[str, str]) -> dict[str, str | None]:
    """How the variables differ from those, with None for one that is gone."""
    names = {*before, *os.environ}
    return {name: os.environ.get(name) for name in names if os.environ.get(name) != before.get(name)}


def native_packages() -> set[str]:
    """The loaded packages that have compiled code, the standard library's apart."""
    files = {name: object.__getattribute__(module, "__dict__").get("__file__") for name, module in loaded_modules()}
    return {
        name.partition(".")[0]
        for name, file in files.items()
        if isinstance(file, str) and file.endswith(".so") and "/lib-dynload/" not in file
    }


def loaded_modules() -> list[tuple[str, object]]:
    return [(name, module) for name, module in sys.modules.copy().items() if issubclass(type(module), type(sys))]


class Observer:
    """A finder that finds nothing. It leaves sys.meta_path when it has seen the framework."""

    def __init__(self) -> None:
        self.variables, self.pid, self.putenv = dict(os.environ), os.getpid(), os.putenv
        self.folder = os.environ[STATE]
        self.setters: dict[str, tuple[str, bool]] = {}
        self.before_numpy: dict[str, str | None] | None = None

    def install(self) -> None:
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
            if name == "numpy":  # it reads its number of threads now
                self.before_numpy = changes(self.variables)
            elif name in IMPORTS:
                self.finish(name)
        except Exception:  # with no recipe, the next start is cold
            pass

    def finish(self, framework: str) -> None:
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]  # Python is looping over the old one
        if os.putenv == self.note_setter:
            os.putenv = self.putenv
        sigterm.answer_questions()
        if os.getpid() == self.pid and os.getsid(0) == self.pid:  # as the launcher's own child does
            recipe = {
                "framework": framework,
                "variables": changes(self.variables),
                "setters": self.setters,
                "before_numpy": self.before_numpy,
                "path": [str(folder) for folder in sys.path],
                "native": native_packages(),
            }
            with open(f"{self.folder}/partial.{self.pid}", "wb") as file:
                marshal.dump(recipe, file)
            os.replace(file.name, f"{self.folder}/recipe.{self.pid}")
