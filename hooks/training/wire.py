"""The line between a task's launcher and the leader's: one JSON object a line, over TCP.

To the leader:    hello {generation, task, address, serves, facts, last_pod, failure}, recipe {recipe}, prepared,
                  progress {report}, stacks {places}, warning {text}, leaving {failure}, held {calls}, saved,
                  deaf {why}, exited {code, how, asked, cut_short, stderr, peak_memory_bytes}
From the leader:  welcome {rules}, rules {rules}, prepare {recipe, cluster}, start {cluster, memo}, stacks {folder},
                  stop {save}, last {call}, exit, interrupt, end {code, reason, output}
In place of a hello, the upgrade hook sends rules {generation, rules} and gets a welcome, and the status Job sends
watch {generation} and gets brief {brief} from then on. An HTTP request arrives as http {path}.

A change that an older launcher could not follow must raise the protocol number in the chart's _generation.tpl.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import socket
import sys
from collections.abc import AsyncIterator, Callable
from typing import Any

Message = dict[str, Any]
LINE_LIMIT = 2**20
LOG_COPIES: list[Callable[[bytes], None]] = []


def log(text: str) -> None:
    line = f"[launcher] {text}\n"
    print(line, end="", file=sys.stderr, flush=True)
    for copy in LOG_COPIES:
        copy(line.encode(errors="replace"))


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

    def answer(self, text: str = "", kind: str = "text/plain") -> None:
        body = text.encode()
        self.writer.write(
            f"HTTP/1.0 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
        )

    async def messages(self) -> AsyncIterator[Message]:
        """End when the other side closes, or says something that is not a message."""
        with contextlib.suppress(OSError, ValueError):
            while line := await self.reader.readline():
                if line.startswith(b"GET "):
                    while (await self.reader.readline()).strip():  # to close with headers unread would reset the line
                        pass
                    yield {"kind": "http", "path": line[4:].decode(errors="replace").partition(" ")[0]}
                    return
                message = json.loads(line)
                if not isinstance(message, dict):
                    return
                yield message

    def close(self) -> None:
        self.writer.close()
