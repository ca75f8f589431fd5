"""HTTP requests and replies, and one call to a neighbour in the same pod."""

from __future__ import annotations

import gzip
import http.client
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

TIMEOUT_SECONDS = 3600  # the gateway's, too
CHUNK_BYTES = 2**18
HOP_HEADERS = {"connection", "keep-alive", "transfer-encoding", "content-length", "date", "server"}


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]  # names in lower case
    body: bytes
    has_left: Callable[[], bool] = bool
    ticket: str = ""  # of the slot that the scheduler has reserved for it


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)  # names in lower case
    unread: http.client.HTTPResponse | None = None  # in place of a large body: a trace can outweigh the memory limit

    @classmethod
    def of_text(cls, status: int, text: str) -> Reply:
        headers = {"content-type": "text/plain; charset=utf-8", "x-content-type-options": "nosniff"}
        return cls(status, f"{text}\n".encode(errors="replace"), headers)

    @classmethod
    def of_json(cls, value: object) -> Reply:
        headers = {"content-type": "application/json", "x-content-type-options": "nosniff"}
        return cls(200, json.dumps(value).encode(), headers)

    @property
    def length(self) -> int | None:
        """None if the sender did not say."""
        return self.unread.length if self.unread else len(self.body)

    def chunks(self) -> Iterator[bytes]:
        """Raises ConnectionError if the body breaks off."""
        if not self.unread:
            yield self.body
            return
        try:
            with self.unread as response:
                while chunk := response.read(CHUNK_BYTES):
                    yield chunk
                if response.length:
                    raise http.client.IncompleteRead(b"", response.length)
        except http.client.HTTPException as error:
            raise ConnectionError(repr(error)) from None

    def content(self) -> bytes:
        self.body, self.unread = b"".join(self.chunks()), None
        return self.body

    def text(self) -> str:
        zipped = self.headers.get("content-encoding") == "gzip"  # XProf compresses its answers, asked or not
        return (gzip.decompress(self.content()) if zipped else self.content()).decode(errors="replace")

    def json(self) -> Any:
        return json.loads(self.text())


def fetch(
    port: int, target: str, headers: dict[str, str] | None = None, method: str = "GET", body: bytes | None = None
) -> Reply:
    """Raises ConnectionRefusedError if nothing listens, and another OSError if the answer breaks off."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECONDS)
    try:
        connection.request(method, target, body, headers or {})
        response = connection.getresponse()
        kept = {name.lower(): value for name, value in response.getheaders() if name.lower() not in HOP_HEADERS}
        if response.length is None or response.length > CHUNK_BYTES:
            return Reply(response.status, headers=kept, unread=response)
        return Reply(response.status, response.read(), kept)
    except http.client.HTTPException as error:
        raise ConnectionError(repr(error)) from None
    finally:
        if connection.sock:
            connection.sock.close()  # the response keeps it open until it is read or dropped
