"""The HTTP plumbing that stand-ins share: each is one function from a Request to a Reply."""

import json
import ssl
import threading
import urllib.parse
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.client import parse_headers
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# What a relay must not pass on, because it frames each message itself.
HOP_BY_HOP = ("connection", "content-length", "keep-alive", "transfer-encoding")


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> dict[str, str]:
        return dict(urllib.parse.parse_qsl(self.target.partition("?")[2]))


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def json(cls, value: object, status: int = 200) -> "Reply":
        return cls(status, json.dumps(value).encode(), {"Content-Type": "application/json"})


App = Callable[[Request], Reply]


def listen(app: App, host: str, port: int, tls: ssl.SSLContext | None = None) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def answer(self) -> None:
            reply = app(Request(self.command, self.path, self.headers, self.body()))
            with suppress(ConnectionError):  # a client may give up on a long poll
                self.send_response(reply.status)
                for name, value in {**reply.headers, "Content-Length": str(len(reply.body))}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else reply.body)

        def body(self) -> bytes:
            if self.headers["Transfer-Encoding"] != "chunked":
                return self.rfile.read(int(self.headers.get("Content-Length", 0)))
            chunks = []
            while size := int(self.rfile.readline().partition(b";")[0], 16):
                chunks.append(self.rfile.read(size + 2)[:-2])
            parse_headers(self.rfile)  # the trailer
            return b"".join(chunks)

        do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer((host, port), Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    return server


@contextmanager
def in_a_thread(server: ThreadingHTTPServer) -> Iterator[str]:
    """Serve until the block ends, and yield `host:port`."""
    with server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{server.server_address[0]!s}:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def serving(app: App) -> Iterator[str]:
    """On loopback."""
    with in_a_thread(listen(app, "127.0.0.1", 0)) as address:
        yield address
