"""How a hook fails: one message, in its log and in its pod's status."""

import contextlib
import os
import sys
from pathlib import Path

# The charts' Jobs fail at once on this code, and do not count a stop against their retries.
EXIT_FAILED = 3
EXIT_STOPPED = 143

TERMINATION_MESSAGE_BYTES = 4000  # Kubernetes keeps 4096


class HookError(Exception):
    """A failure that trying again will not mend. The message gives the cause and, if there is one, the fix."""


def report(message: str) -> None:
    print(f"ERROR: {message}", file=sys.stderr, flush=True)
    path = Path(os.environ.get("TERMINATION_LOG", "/dev/termination-log"))
    with contextlib.suppress(OSError):
        if path.exists():
            path.write_bytes(message.encode(errors="replace")[:TERMINATION_MESSAGE_BYTES])
