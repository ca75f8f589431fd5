"""One file from an HTTP server, through requests."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from email.utils import parsedate_to_datetime
from urllib.parse import unquote, urlsplit

import requests
import urllib3

from hooks.common.errors import HookError
from hooks.common.retry import fault_in, fault_of_status, without_secrets
from hooks.setup.download.sources import CHUNK_BYTES, STALL_SECONDS, Remote
from hooks.setup.threads import read_ahead

SETTLED_SECONDS = 2  # many servers' tags are made of a file's time, in whole seconds


def origin_of(url: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}.get(parts.scheme)


@contextlib.contextmanager
def errors() -> Iterator[None]:
    try:
        yield
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise fault_in(repr(error))(without_secrets(str(error))) from None


@contextlib.contextmanager
def get(url: str, headers: dict[str, str], auth: tuple[str, str] | None = None) -> Iterator[requests.Response]:
    with errors(), requests.get(url, headers=headers, auth=auth, stream=True, timeout=(10, STALL_SECONDS)) as response:
        if (status := response.status_code) != 200:
            raise fault_of_status(status)(f"the server answers {status} {response.reason}")
        try:
            yield response
        finally:
            with contextlib.suppress(OSError, RuntimeError, ValueError):  # it is closed already
                response.raw.shutdown()  # closing would wait for a read that has stalled


def tag_in(headers: Mapping[str, str]) -> str | None:
    """Headers that are sure to differ once the file does."""
    etag, modified = headers.get("ETag", ""), headers.get("Last-Modified")
    if modified:
        try:
            age = parsedate_to_datetime(headers["Date"]) - parsedate_to_datetime(modified)
        except (KeyError, TypeError, ValueError):
            return None
        if age.total_seconds() < SETTLED_SECONDS:
            return None
    is_strong = etag and not etag.startswith("W/")
    return f"{etag} {modified} {headers.get('Content-Length')}" if modified or is_strong else None


def body_of(response: requests.Response) -> Iterator[bytes]:
    return read_ahead(response.raw.stream(CHUNK_BYTES, decode_content=False))


class Web:
    def __init__(self, url: str, has_checksum: bool) -> None:
        self.url, self.has_checksum = url, has_checksum
        self.headers: Mapping[str, str] | None = None  # of the last answer

    def list(self) -> Iterator[Remote]:
        name = unquote(urlsplit(self.url).path).rpartition("/")[2]
        if not name:
            raise HookError("an HTTP URL must end in a file's name; only a bucket has prefixes")
        yield Remote(name, self.url, None, None)

    def tag(self, remote: Remote) -> str | None:
        if self.headers is None:
            with get(remote.key, {"Accept-Encoding": "identity"}) as response:  # a URL is signed for GET, not HEAD
                self.headers = response.headers
        return tag_in(self.headers)

    def read(self, remote: Remote) -> Iterator[bytes]:
        with get(remote.key, {"Accept-Encoding": "identity"}) as response:
            self.headers = response.headers
            is_page = response.headers.get("Content-Type", "").startswith("text/html")
            if is_page and not self.has_checksum and not remote.name.endswith((".html", ".htm")):
                raise HookError("the server sent a web page, perhaps a login. If that is right, give its sha256")
            yield from body_of(response)
