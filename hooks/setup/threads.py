"""Work side by side, in threads that a stalled connection cannot make the process wait for."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from hooks.common.retry import CancelledError

T = TypeVar("T")
TIDYING_SECONDS = 1  # for cancelled threads to remove their partial files and log their set-up steps


def in_parallel(work: Callable[[T], None], items: Iterable[T], count: int, cancelled: threading.Event) -> None:
    """Take items only as they are needed. Stop at the first failure, and raise it, not the cancellations it causes."""
    waiting, lock, threads = iter(items), threading.Lock(), []
    endings: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    def serve() -> None:
        try:
            while not cancelled.is_set():
                with lock:
                    item = next(waiting, None)
                if item is None:
                    break
                work(item)
        except BaseException as error:
            endings.put(None if isinstance(error, CancelledError) else error)
        else:
            endings.put(None)

    try:
        for _ in range(count):
            (thread := threading.Thread(target=serve, daemon=True)).start()
            threads.append(thread)
        for _ in threads:
            if error := endings.get():
                raise error
    except BaseException:
        cancelled.set()
        deadline = time.monotonic() + TIDYING_SECONDS
        for thread in threads:
            thread.join(deadline - time.monotonic())
        raise
    if cancelled.is_set():
        raise CancelledError


def read_ahead(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Receive each chunk while the caller writes and hashes the one before it."""
    asked: queue.SimpleQueue[bool] = queue.SimpleQueue()
    received: queue.SimpleQueue[bytes | Exception | None] = queue.SimpleQueue()

    def receive() -> None:
        try:
            while asked.get():
                received.put(next(chunks, None))
        except Exception as error:
            received.put(error)

    threading.Thread(target=receive, daemon=True).start()
    try:
        asked.put(True)
        while (chunk := received.get()) is not None:
            if isinstance(chunk, Exception):
                raise chunk
            asked.put(True)
            yield chunk
    finally:
        asked.put(False)
