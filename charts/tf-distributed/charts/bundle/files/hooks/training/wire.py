"""The line between a task's launcher and the leader's: one JSON object a line, over TCP.

To the leader:    hello {generation, task, address, serves, facts, last_pod, failure}, recipe {recipe}, prepared,
                  leaving {failure}, held {calls}, saved, deaf {why},
                  exited {code, how, asked, cut_short, stderr, peak_memory_bytes}
From the leader:  welcome {rules}, rules {rules}, prepare {recipe, cluster}, start {cluster}, stop {save},
                  last {call}, exit, interrupt, end {code, reason, output}
The upgrade hook sends rules {generation, rules} in place of a hello, and is answered with a welcome.

A change that an older launcher could not follow must raise the protocol number in the chart's _generation.tpl.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import socket
import sys
from collections.abc import AsyncIterator
from typing import Any

Message = dict[str, Any]
LINE_LIMIT = 2**20


def log(text: str) -> None:
    print(f"[launcher] {text}", file=sys.stderr, flush=True)


class Wire:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        # A node that dies closes nothing: let the kernel notice, within half a minute.
        connection = writer.get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in (("TCP_KEEPIDLE", 10), ("TCP_KEEPINTVL", 5), ("TCP_USER_TIMEOUT", 30_000)):
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

    @classmethod
    async def connect(cls, host: str, port: int) -> Wire:
        return cls(*await asyncio.open_connection(host, port, limit=LINE_LIMIT))

    def send(self, kind: str, **fields: Any) -> None:
        if not self.writer.is_closing():
            self.writer.write(json.dumps({"kind": kind, **fields}).encode() + b"\n")

    async def messages(self) -> AsyncIterator[Message]:
        """End when the other side closes, or says something that is not a message."""
        with contextlib.suppress(OSError, ValueError):
            while line := await self.reader.readline():
                if line.startswith(b"GET "):  # the kubelet's liveness probe
                    self.writer.write(b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n")
                    return
                message = json.loads(line)
                if not isinstance(message, dict):
                    return
                yield message

    def close(self) -> None:
        self.writer.close()
