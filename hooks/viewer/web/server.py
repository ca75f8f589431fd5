"""The sidecars' HTTP server: a thread for each request, and a function that answers it."""

from __future__ import annotations

import contextlib
import select
import socket
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from hooks.viewer.web.messages import HOP_HEADERS, Reply, Request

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
        reply = self.server.answer(Request(method, self.path, headers, self.rfile.read(int(length)), self.has_left))
        with contextlib.suppress(ConnectionError, socket.timeout):  # people close tabs
            self.send_response(reply.status)
            for name, value in {"cache-control": "no-store", **reply.headers, "content-length": reply.length}.items():
                if value not in ("", None):
                    self.send_header(name, str(value))
            self.end_headers()
            for chunk in () if self.command == "HEAD" else reply.chunks():
                self.wfile.write(chunk)

    def has_left(self) -> bool:
        """A connection carries one request, so all that can still arrive on it is its end."""
        connection = select.poll()
        connection.register(self.connection, select.POLLIN)
        try:
            return bool(connection.poll(0)) and not self.connection.recv(1, socket.MSG_PEEK)
        except ConnectionError:
            return True

    do_GET = do_HEAD = do_POST = answer

    def log_message(self, *_: object) -> None:
        """The gateway keeps the access log."""
