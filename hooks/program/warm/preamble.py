"""Watch what a program does between its imports, for anything whose order with them could matter.

A warm start has the imports first. That is the same only if the lines before them leave alone all that they share with
a library. So what is known to be harmless is listed here, and everything else is a doubt.
"""

from __future__ import annotations

import os
import sys

from ..frameworks import IMPORTS
from ..imports import file_of
from .snapshot import OPEN_FILES, Snapshot, files_open_for_writing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

# Packages whose functions only compute, or reach the system through `posix`, which is checked at any depth.
HARMLESS_PACKAGES = """
    __future__ abc argparse array ast base64 binascii bisect builtins calendar codecs collections collections_abc
    configparser contextlib contextvars copy csv dataclasses datetime encodings enum fnmatch fractions
    frozen_importlib frozen_importlib_external functools genericpath getopt getpass glob hashlib heapq importlib
    inspect io itertools json math numbers numpy operator optparse os pathlib platform posix posixpath pprint re
    shlex sitebuiltins sre stat statistics string struct textwrap tf_distributed tomllib types typing
    typing_extensions unicodedata uuid warnings weakref weakrefset zipimport
"""
HARMLESS_FUNCTIONS = {
    "logging": "getLogger",
    "socket": "gethostname",
    "sys": "_getframe exc_info exit getdefaultencoding getfilesystemencoding getsizeof intern",
    "thread": "allocate_lock get_ident",
    "threading": "RLock",
    "time": "gmtime localtime monotonic perf_counter sleep strftime time time_ns",
    "multiprocessing": "cpu_count",
}
SYSTEM_CALLS = """
    __exit__ _path_normpath _path_splitroot_ex access close cpu_count fspath fstat get_terminal_size getcwd getegid
    geteuid getgid getpid getppid getuid is_dir is_file is_junction is_symlink isatty listdir lstat open readlink
    scandir sched_getaffinity stat sysconf uname urandom
"""
PACKAGES, READS = frozenset(HARMLESS_PACKAGES.split()), frozenset(SYSTEM_CALLS.split())
STANDARD_LIBRARY = (os.path.normpath(os.path.dirname(os.__file__)) + "/", "<frozen ")
OURS = ("tf_distributed", "_tf_distributed")
MOST_CALLS = 200_000  # watching slows the program


def package_of(module: str) -> str:
    return module.partition(".")[0]


def is_installed(file: str) -> bool:
    """An editable install is not, since its files may change."""
    return "-packages/" in file


def is_trusted(module: str, file: str) -> bool:
    """Whether importing it is known to be harmless."""
    is_standard = os.path.normpath(file).startswith(STANDARD_LIBRARY) and not is_installed(file)
    return is_standard or package_of(module) in ("numpy", "typing_extensions", *OURS)


def is_harmless(module: str, function: str) -> bool:
    package = package_of(module).lstrip("_") if module != "__future__" else module
    if package == "numpy" and function.startswith(("set_", "seterr", "setbufsize")):
        return False
    if package == "warnings" and function in ("resetwarnings", "__enter__"):  # they would undo the import's filters
        return False
    return package in PACKAGES or function in HARMLESS_FUNCTIONS.get(package, "").split()


class Watch:
    """Sees every call, as a profiler does. `on_doubt` gets what the program does, or nothing when that is over."""

    def __init__(self, on_doubt: Callable[[str], None]) -> None:
        self.doubt = on_doubt
        self.package = ""  # the program's own, though it is installed
        self.snapshot = Snapshot(lambda name: package_of(name) not in OURS and not self.is_own(name))
        self.modules: dict[str, Any] = {}
        self.imported: set[str] = set()
        self.constants: set[object] = {None}  # the texts in the program's code, which are the same next time
        self.skipped: FrameType | None = None  # nothing is looked at until it returns
        self.trusted: dict[str, bool] = {}
        self.calls, self.has_begun, self.is_on = 0, False, False

    def is_own(self, module: str, file: str = "") -> bool:
        package, file = package_of(module), file or file_of(sys.modules[module]) or "<frozen "
        if package in ("__main__", "__mp_main__", self.package):
            return True
        return not (is_installed(file) or is_trusted(module, file) or package in IMPORTS)

    def start(self, at_once: bool) -> None:
        """Or else it begins with the program's first line."""
        if sys.getprofile():
            self.doubt("runs under a profiler")
            return
        try:
            if at_once:
                self.begin(sys._getframe())
        except Exception as error:
            self.doubt(f"does what cannot be watched ({type(error).__name__})")
        else:
            self.is_on = True
            sys.setprofile(self.see)

    def begin(self, frame: FrameType | None) -> None:
        self.snapshot.changes()
        self.snapshot.add_new_modules()
        self.modules, self.imported, self.has_begun = sys.modules.copy(), set(), True
        while frame:
            self.note_constants(frame)
            frame = frame.f_back

    def note_constants(self, frame: FrameType) -> None:
        if not self.is_trusted(frame):
            self.constants.update(each for each in frame.f_code.co_consts if isinstance(each, str))

    def stop(self) -> None:
        self.is_on = False
        if sys.getprofile() == self.see:
            sys.setprofile(None)

    def finish(self) -> None:
        was_on, was_replaced = self.is_on, sys.getprofile() != self.see
        self.stop()
        if was_on and was_replaced:
            self.doubt("does what cannot be watched")
        elif was_on and self.has_begun and (change := self.change()):
            self.doubt(change)

    def change(self) -> str:
        now = sys.modules.copy()
        for name in {*now, *self.modules}:
            if now.get(name, ...) is not self.modules.get(name, ...) and name != "__main__":
                if name not in self.imported or not isinstance(now.get(name), type(sys)):
                    return "changes sys.modules"
                if file_of(now[name]).endswith(".so"):  # the order of compiled libraries can matter
                    return f"loads the compiled module {name}"
        return next((f"changes {name}" for name in self.snapshot.changes()), "")

    def see(self, frame: FrameType, event: str, argument: Any) -> None:
        if self.skipped:
            self.skipped = None if frame is self.skipped and event == "return" else self.skipped
            return
        try:
            if event == "call":
                self.see_call(frame)
            elif not self.has_begun:
                pass
            elif event == "return":
                self.see_return(frame, argument)
            elif event == "c_call":
                self.see_compiled_call(frame, argument)
            elif event == "c_return" and argument.__name__ == "open":
                self.see_open(frame)
        except Exception as error:  # which would be raised in the program
            self.doubt(f"does what cannot be watched ({type(error).__name__})")

    def is_trusted(self, frame: FrameType | None) -> bool:
        if not frame:
            return True
        if (file := frame.f_code.co_filename) not in self.trusted:
            self.trusted[file] = is_trusted(module_of(frame), file)
        return self.trusted[file]

    def is_machinery(self, frame: FrameType) -> bool:
        return frame.f_code.co_filename.startswith("<frozen importlib") or package_of(module_of(frame)) in OURS

    def see_call(self, frame: FrameType) -> None:
        module, function, is_trusted = module_of(frame), frame.f_code.co_name, self.is_trusted(frame)
        if not self.has_begun:
            if is_trusted or function != "<module>" or module in ("sitecustomize", "usercustomize"):
                return
            self.begin(frame)
        self.calls += 1
        if self.calls > MOST_CALLS:
            self.doubt("does much work")
        elif function == "_find_and_load":
            self.imported.add(frame.f_locals["name"])
        elif is_trusted:
            if not self.is_trusted(frame.f_back) and not is_harmless(module, function):
                self.doubt(f"calls {module}.{function}")
        elif function == "find_spec" and frame.f_back and self.is_machinery(frame.f_back):
            self.skipped = frame  # the finder of an installed package, which every import asks
        elif self.is_own(module, frame.f_code.co_filename):
            self.note_constants(frame)
        else:
            self.doubt(f"calls {module}.{function}")

    def see_return(self, frame: FrameType, value: Any) -> None:
        function, module = frame.f_code.co_name, module_of(frame)
        if function == "<module>" and module == "__main__" and self.is_trusted(frame.f_back):
            if not frame.f_back or module_of(frame.f_back) == "runpy":
                self.doubt("")
        elif function == "getLogger" and module == "logging" and value:
            self.snapshot.add("a logger", vars(value), vars(value))

    def see_open(self, frame: FrameType) -> None:
        if not self.is_machinery(frame) and files_open_for_writing() != self.snapshot.process[OPEN_FILES]:
            self.doubt("writes a file")

    def see_compiled_call(self, frame: FrameType, function: Any) -> None:
        owner, name = function.__self__, function.__name__
        module = function.__module__ or defining_class(owner, name).__module__
        if module == "posix" and name not in READS and not self.is_machinery(frame):
            is_repeatable = name == "mkdir" and self.is_trusted(frame) and frame.f_locals.get("exist_ok")
            if not is_repeatable and not (name in ("putenv", "unsetenv") and module_of(frame) == "os"):
                self.doubt(f"calls os.{name}")
        elif not self.is_trusted(frame) and not is_harmless(module, name):
            self.doubt(f"calls {module.lstrip('_')}.{name}")


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def defining_class(owner: object, method: str) -> type:
    kinds = (*(owner.__mro__ if isinstance(owner, type) else ()), *type(owner).__mro__)
    return next((kind for kind in kinds if method in vars(kind)), type(owner))
