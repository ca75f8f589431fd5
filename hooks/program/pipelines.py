"""Keep the exit code of a Python that its shell would drop, as in `python3 train.py | tee log` or `python3 train.py &`.

Only the last Python that a shell has run counts, as with `set -o pipefail`. Its file holds its pid and its code.
"""

from __future__ import annotations

import _signal
import atexit
import os

from . import STATE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

FILE = "pipeline"
SHELLS = ("sh", "bash", "dash", "ash", "ksh", "mksh", "zsh", "busybox")
KILLED = 137  # in a pipeline, it stands until the process ends in an orderly way


def start_of(path: str) -> str:
    with open(path, errors="replace") as file:
        return file.read(2**16)


def text_of(shell: str) -> str:
    """Its arguments, and the script that they name."""
    words = start_of(f"{shell}/cmdline").split("\0")[1:]
    paths = [os.path.join(shell, "cwd", word) for word in words if not word.startswith("-")][:1]
    return "\n".join([*words, *map(start_of, filter(os.path.isfile, paths))])


def is_piped(shell: str) -> bool:
    """Unless the script deals with a pipeline's failure itself."""
    output = os.readlink("/proc/self/fd/1")
    if not output.startswith("pipe:") or output == os.readlink(f"{shell}/fd/1"):
        return False
    lines = text_of(shell).splitlines()
    return not any("pipefail" in line or ("||" in line and "|" in line.replace("||", "")) for line in lines)


def is_never_waited_for(shell: str) -> bool:
    """A shell has what it starts with `&` ignore SIGINT."""
    ignored_by_the_shell = int(start_of(f"{shell}/stat").rpartition(") ")[2].split()[30])
    if _signal.getsignal(_signal.SIGINT) != _signal.SIG_IGN or ignored_by_the_shell >> (_signal.SIGINT - 1) & 1:
        return False
    return "wait" not in text_of(shell).replace(";", " ").split()


def watch(exit_code: Callable[[], int]) -> None:
    pid, shell = os.getpid(), f"/proc/{os.getppid()}"
    try:
        if os.path.basename(os.readlink(f"{shell}/exe")) not in SHELLS:
            return
        path, piped = os.path.join(os.environ[STATE], FILE), is_piped(shell)
        is_dropped = piped or is_never_waited_for(shell)
    except (OSError, LookupError, ValueError):
        return

    def note(code: int) -> None:
        if os.getpid() == pid:
            try:
                with open(path, "w") as file:
                    file.write(f"{pid} {code & 255 if is_dropped else 0}")
            except OSError:
                pass

    def note_before(name: str, code: Callable[..., int]) -> None:
        """These leave without `atexit`."""
        usual = getattr(os, name)

        def leave(*arguments: Any, **options: Any) -> Any:
            note(code(*arguments, **options))
            return usual(*arguments, **options)

        setattr(os, name, leave)

    note(KILLED if piped else 0)
    atexit.register(lambda: note(exit_code()))
    if piped:
        note_before("_exit", lambda status: status)
        for name in ("execv", "execve"):
            note_before(name, lambda *_, **__: 0)
