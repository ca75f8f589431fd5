"""The steps of a task's set-up, timed for its log and for the run's summary."""

import contextlib
import json
import threading
import time
from collections.abc import Iterator

from hooks.common.errors import HookError
from hooks.common.retry import without_secrets
from hooks.pod.folder import Pod

LOCK = threading.Lock()  # downloads end side by side


@contextlib.contextmanager
def step(pod: Pod, name: str, subject: str) -> Iterator[None]:
    """Time a step, whether or not it fails, and name it in its error."""
    start, ok, subject = time.monotonic(), False, without_secrets(subject)
    try:
        yield
        ok = True
    except (HookError, OSError) as error:
        raise HookError(f"set-up step {name} ({subject}) failed: {without_secrets(str(error))}") from None
    finally:
        record = {"step": name, "subject": subject, "seconds": round(time.monotonic() - start, 3), "ok": ok}
        print(json.dumps(record), flush=True)
        with LOCK, contextlib.suppress(OSError):  # a full disk must not hide the step's own error
            pod.put("steps", [*pod.get("steps", []), record])
