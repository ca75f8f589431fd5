"""What the launcher and the leader say, among the program's own output."""

import sys
from collections.abc import Callable

LOG_COPIES: list[Callable[[bytes], None]] = []


def log(text: str) -> None:
    line = f"[launcher] {text}\n"
    print(line, end="", file=sys.stderr, flush=True)
    for copy in LOG_COPIES:
        copy(line.encode(errors="replace"))
