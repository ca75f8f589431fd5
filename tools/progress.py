"""Progress lines for steps that take a while."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def step(title: str) -> Iterator[None]:
    """Announce a step, show that it is alive every 20 s, and say how long it took. Steps may overlap."""
    start, over = time.monotonic(), threading.Event()

    def tick() -> None:
        while not over.wait(20):
            print(f"    {title}: {time.monotonic() - start:.0f} s so far", flush=True)

    print(f"==> {title}", flush=True)
    threading.Thread(target=tick, daemon=True).start()
    try:
        yield
    finally:
        over.set()
    print(f"    {title}: done in {time.monotonic() - start:.0f} s", flush=True)
