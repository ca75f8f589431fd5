"""Servers that pods can reach, run from outside the embedded cluster."""

import ctypes
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tools.paths import LOCAL, ROOT
from tools.standins.web import App, in_a_thread, listen

NODE_IP = "10.244.0.1"


def node_pid() -> str:
    return (LOCAL / "cluster/state/pid").read_text().strip()


def enter(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, 0):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextmanager
def node_network() -> Iterator[None]:
    """Sockets that this thread opens in the block, and processes that it starts, are on the node's network."""
    with Path("/proc/thread-self/ns/net").open() as own, Path(f"/proc/{node_pid()}/ns/net").open() as node:
        enter(node.fileno())
        try:
            yield
        finally:
            enter(own.fileno())


@contextmanager
def serving_on_node(app: App, host: str = NODE_IP) -> Iterator[str]:
    """Yield `host:port`. The node pulls from a registry on its own 127.0.0.1 without TLS."""
    with node_network():
        server = listen(app, host, 0)
    with in_a_thread(server) as address:
        yield address


@contextmanager
def small_disk(folder: str, size: str) -> Iterator[Path]:
    """Mount a file system of that size on a folder of the node. Yield the path at which the host can see it."""
    on_node = [str(ROOT / "tools/cluster/cluster.sh"), "run"]
    subprocess.run([*on_node, "mount", "-t", "tmpfs", "-o", f"size={size},mode=777", "tmpfs", folder], check=True)
    try:
        yield Path(f"/proc/{node_pid()}/root{folder}")
    finally:
        subprocess.run([*on_node, "umount", "--lazy", folder], check=True)
