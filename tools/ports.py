"""Ports for programs that cannot be told to pick their own."""

import collections
import socket

HOLDERS: collections.deque[socket.socket] = collections.deque()
MOST_HELD = 50


def free_port() -> int:
    """It stays bound: Linux then gives it to nobody who asks for any, yet a server that names it may listen there."""
    HOLDERS.append(holder := socket.socket())
    if len(HOLDERS) > MOST_HELD:
        HOLDERS.popleft().close()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return int(holder.getsockname()[1])
