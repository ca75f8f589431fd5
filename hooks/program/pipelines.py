"""Keep the exit code of a Python in a shell's pipeline, such as `python3 train.py | tee log`, which the shell drops.

Only the last Python that a shell has run counts, as with `set -o pipefail`. Its file holds its pid and its code.
"""

from __future__ import annotations

import atexit
import os

from . import STATE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

FILE = "pipeline"
SHELLS = ("sh", "bash", "dash", "ash", "ksh", "mksh", "zsh", "busybox")
KILLED = 137  # it stands until the process ends in an orderly way


def watch(exit_code: Callable[[], int]) -> None:
    pid, parent = os.getpid(), f"/proc/{os.getppid()}"
    try:
        if os.path.basename(os.readlink(f"{parent}/exe")) not in SHELLS:
            return
        path, output = os.path.join(os.environ[STATE], FILE), os.readlink("/proc/self/fd/1")
        is_piped = output.startswith("pipe:") and output != os.readlink(f"{parent}/fd/1")
    except (OSError, KeyError):
        return

    def note(code: int) -> None:
        if os.getpid() == pid:
            try:
                with open(path, "w") as file:
                    file.write(f"{pid} {code & 255 if is_piped else 0}")
            except OSError:
                pass

    def note_before(name: str, code: Callable[..., int]) -> None:
        """These leave without `atexit`."""
        usual = getattr(os, name)

        def leave(*arguments: Any, **options: Any) -> Any:
            note(code(*arguments, **options))
            return usual(*arguments, **options)

        setattr(os, name, leave)

    note(KILLED)
    atexit.register(lambda: note(exit_code()))
    if is_piped:
        note_before("_exit", lambda status: status)
        for name in ("execv", "execve"):
            note_before(name, lambda *_, **__: 0)
