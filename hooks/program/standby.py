"""A standby is the program's own command, held before its first line with the framework already imported.

So `__main__`, the arguments and the program's files are Python's own doing, as in any start, and since each standby
is a new process, so are its random seeds. It sends the launcher one text, which is empty or says why the start must
be cold. The launcher answers with the variables of the new round, when the program is to run.
"""

from __future__ import annotations

import contextlib
import copy
import importlib
import json
import marshal
import os
import sys
from collections.abc import Iterator, Mapping
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, NoReturn

from . import STANDBY, STATE, on_framework
from .frameworks import IMPORTS, OF_A_ROUND, adapt_on_import
from .recipe import changes, native_packages

HARMLESS_DEVICES = ("/dev/null", "/dev/random", "/dev/urandom", "/dev/shm/")


class DoubtError(Exception):
    """The program might be able to tell a warm start from a cold one."""


def apply(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextlib.contextmanager
def in_disguise() -> Iterator[None]:
    """So that `ps` and `pkill -f` find one program, not two. The arguments are in the process's own memory."""
    start, end = map(int, Path("/proc/self/stat").read_bytes().rpartition(b") ")[2].split()[45:47])
    arguments = Path("/proc/self/cmdline").read_bytes()

    def show(text: bytes) -> None:
        with Path("/proc/self/mem").open("r+b", buffering=0) as memory:
            memory.seek(start)
            memory.write(text[: end - start - 1].ljust(end - start, b"\0"))

    with contextlib.suppress(OSError):
        show(b"standby")
    yield
    with contextlib.suppress(OSError):
        show(arguments)


@contextlib.contextmanager
def in_silence() -> Iterator[None]:
    """The log has what an import prints already, from the first start."""
    kept = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with Path(os.devnull).open("wb") as nowhere:
        for descriptor in kept:
            os.dup2(nowhere.fileno(), descriptor)
    yield
    sys.stdout.flush()
    for descriptor, original in kept.items():
        os.dup2(original, descriptor)
        os.close(original)


@contextlib.contextmanager
def before_the_round_is_known() -> Iterator[None]:
    kind, asked = type(os.environ), set()
    lookup, of_the_last = kind.__getitem__, {name: os.environ.pop(name, None) for name in OF_A_ROUND}
    kind.__getitem__ = lambda self, name: asked.add(name) or lookup(self, name)  # type: ignore
    yield
    kind.__getitem__ = lookup  # type: ignore[method-assign]
    apply(of_the_last)
    if read := asked.intersection(OF_A_ROUND):
        raise DoubtError(f"the import reads {min(read)}")


def holdings() -> set[str]:
    """The devices and sockets that this process has open."""
    found = set()
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            found.add(str(link.readlink()))
    return {name for name in found if name.startswith(("/dev/", "socket:")) and not name.startswith(HARMLESS_DEVICES)}


class Standby:
    """Also the finder and the loader through which the program gets the framework, when it imports it."""

    def __init__(self) -> None:
        self.state = Path(os.environ[STATE])
        self.recipe: dict[str, Any] = marshal.loads((self.state / "recipe").read_bytes())
        self.arguments = Path("/proc/self/cmdline").read_bytes().split(b"\0")[:-1]
        self.variables, self.folder = dict(os.environ), Path.cwd()
        self.set_by_import: dict[str, str | None] = {}
        self.hidden: dict[str, Any] = {}

    def prepare(self) -> None:
        recipe, held = self.recipe, holdings()
        adapt_on_import()
        with in_silence(), before_the_round_is_known():
            if recipe["before_numpy"] is not None:
                apply(recipe["before_numpy"])
                importlib.import_module("numpy")
            apply(recipe["variables"])
            at_import = dict(os.environ)
            for module in (recipe["framework"], *recipe["later"]):
                importlib.import_module(module)
            self.set_by_import = changes(at_import)
        apply({name: at_import.get(name) for name in self.set_by_import})
        if taken := holdings() - held:
            raise DoubtError(f"the import opens {min(taken)}")
        if others := recipe["native"] - native_packages():
            raise DoubtError(f"the program imports {min(others)} first, and the order of compiled libraries can matter")
        for name, value in recipe["variables"].items():
            module, is_constant = recipe["setters"].get(name, ("__main__", value is None))
            if module == "__main__" or module not in sys.modules:  # the program will set it again; a library will not
                if not is_constant:
                    raise DoubtError(f"the program computes {name} before it imports {recipe['framework']}")
                apply({name: self.variables.get(name)})
        self.check_the_users_files()

    def check_the_users_files(self) -> None:
        own = [folder or str(self.folder) for folder in self.recipe["path"] if folder not in sys.path]
        PathFinder.invalidate_caches()
        for name in {name.partition(".")[0] for name in sys.modules} - {"__main__", "sitecustomize"}:
            if (spec := PathFinder.find_spec(name, own)) and spec.origin:
                raise DoubtError(f"{spec.origin} has the name of a module that is loaded already")

    def begin(self, variables: dict[str, str | None]) -> None:
        apply(variables)
        self.variables = {name: value for name, value in {**self.variables, **variables}.items() if value is not None}
        try:
            self.check_the_users_files()
        except DoubtError as doubt:
            self.start_cold(str(doubt))
        self.hidden = {name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] in IMPORTS}
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.hidden:
            return None
        spec = copy.copy(self.hidden[name].__spec__) or ModuleSpec(name, None)
        spec.loader = self
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: object) -> None:
        """An import gives whatever is in sys.modules after this."""
        now, before = changes(self.variables), self.recipe["variables"]
        if differing := {name for name in {*now, *before} if now.get(name, 0) != before.get(name, 0)}:
            self.start_cold(f"the program has set {min(differing)} otherwise than at its first start")
        sys.meta_path.remove(self)
        sys.modules.update(self.hidden)
        apply(self.set_by_import)
        on_framework(self.recipe["framework"])

    def start_cold(self, reason: str) -> NoReturn:
        sys.stdout.flush()
        os.write(2, f"[launcher] starting cold after all: {reason}\n".encode(errors="replace"))
        with contextlib.suppress(OSError):
            (self.state / "doubt").write_text(reason)
        os.chdir(self.folder)
        os.execve(sys.executable, self.arguments, self.variables)


def wait_for_release(descriptor: int, standby: Standby) -> dict[str, str | None]:
    with in_disguise(), os.fdopen(descriptor, "r+b", buffering=0) as launcher:
        try:
            standby.prepare()
        except Exception as error:
            reason = str(error) if isinstance(error, DoubtError) else f"the import raised {type(error).__name__}"
            launcher.write(json.dumps(reason).encode())
            raise
        launcher.write(b'""')
        return dict(json.loads(launcher.read()))


def stand_by() -> None:
    try:
        descriptor = int(os.environ.pop(STANDBY))
        os.set_inheritable(descriptor, False)
        variables = wait_for_release(descriptor, standby := Standby())
    except BaseException:
        os._exit(1)  # to return would run the program, which nobody has asked for
    standby.begin(variables)
