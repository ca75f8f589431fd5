"""How a hook fails: one message, in its log and in its pod's status."""

import contextlib
import os
import sys
from pathlib import Path

# Exit codes are all that a Job knows of why a pod ended. The charts' podFailurePolicy acts on these.
EXIT_REPLACE = 1  # start another pod
EXIT_FAILED = 3  # fail the Job at once, which deletes its running pods
EXIT_FAILED_TOGETHER = 4  # the Job's other pods are ending too: fail it when they have, so that all keep their logs
EXIT_STOPPED = 143  # start another pod, and count no failure

TERMINATION_MESSAGE_BYTES = 4000  # Kubernetes keeps 4096


class HookError(Exception):
    """A failure that trying again will not mend. The message gives the cause and, if there is one, the fix."""


def report(message: str) -> None:
    print(f"ERROR: {message}", file=sys.stderr, flush=True)
    leave_message(message)


def leave_message(message: str) -> None:
    path = Path(os.environ.get("TERMINATION_LOG", "/dev/termination-log"))
    with contextlib.suppress(OSError):
        if path.exists():
            path.write_bytes(message.encode(errors="replace")[:TERMINATION_MESSAGE_BYTES])
