"""Servers that pods can reach, run from outside the embedded cluster."""

import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tools.paths import LOCAL
from tools.standins.web import App, listen

NODE_IP = "10.244.0.1"


def enter(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, 0):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextmanager
def node_network() -> Iterator[None]:
    """Sockets that this thread opens in the block, and processes that it starts, are on the node's network."""
    pid = (LOCAL / "cluster/state/pid").read_text().strip()
    with Path("/proc/thread-self/ns/net").open() as own, Path(f"/proc/{pid}/ns/net").open() as node:
        enter(node.fileno())
        try:
            yield
        finally:
            enter(own.fileno())


@contextmanager
def serving_on_node(app: App) -> Iterator[str]:
    """Yield `host:port`."""
    with node_network():
        server = listen(app, NODE_IP, 0)
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"{NODE_IP}:{server.server_port}"
        finally:
            server.shutdown()
