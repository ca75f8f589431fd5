"""The keeper's HTTP server: a thread for each request, and a function that answers it."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from hooks.viewer.web import HOP_HEADERS, Reply, Request

LARGEST_BODY = 2**20


class Server(ThreadingHTTPServer):
    daemon_threads = False  # on SIGTERM, answers that are under way are finished
    request_queue_size = 256

    def __init__(self, host: str, port: int, answer: Callable[[Request], Reply]) -> None:
        """An empty `host` is every address."""
        if not host and socket.has_dualstack_ipv6():
            self.address_family = socket.AF_INET6
        self.answer = answer
        super().__init__((host, port), Handler)


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 60

    def answer(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > LARGEST_BODY:
            self.send_error(413)
            return
        headers = {name.lower(): value for name, value in self.headers.items() if name.lower() not in HOP_HEADERS}
        method = "GET" if self.command == "HEAD" else self.command
        reply = self.server.answer(Request(method, self.path, headers, self.rfile.read(int(length))))
        with contextlib.suppress(ConnectionError):  # people close tabs
            self.send_response(reply.status)
            for name, value in {"cache-control": "no-store", **reply.headers}.items():
                self.send_header(name, value)
            self.send_header("content-length", str(len(reply.body)))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else reply.body)

    do_GET = do_HEAD = do_POST = answer

    def log_message(self, *_: object) -> None:
        """The gateway keeps the access log."""
