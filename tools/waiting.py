"""Wait for a condition, with no library."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_for(what: str, condition: Callable[[], T | None], timeout: float = 240) -> T:
    """Return the first true result of `condition`."""
    deadline, pause = time.monotonic() + timeout, 0.2
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.3, 1)  # each look costs CPU that the cluster could use
    return result
