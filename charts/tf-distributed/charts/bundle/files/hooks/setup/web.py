"""One file from an HTTP server, through requests."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

import requests
import urllib3

from hooks.errors import HookError
from hooks.patience import fault_in, fault_of_status, without_secrets
from hooks.setup.sources import CHUNK_BYTES, STALL_SECONDS, Remote
from hooks.setup.threads import read_ahead


@contextlib.contextmanager
def get(url: str, headers: dict[str, str]) -> Iterator[requests.Response]:
    try:
        with requests.get(url, headers=headers, stream=True, timeout=(10, STALL_SECONDS)) as response:
            if (status := response.status_code) != 200:
                raise fault_of_status(status)(f"the server answers {status} {response.reason}")
            try:
                yield response
            finally:
                with contextlib.suppress(OSError, RuntimeError, ValueError):  # it is closed already
                    response.raw.shutdown()  # closing would wait for a read that has stalled
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise fault_in(repr(error))(without_secrets(str(error))) from None


def body_of(response: requests.Response) -> Iterator[bytes]:
    return read_ahead(response.raw.stream(CHUNK_BYTES, decode_content=False))


class Web:
    def __init__(self, url: str, has_checksum: bool) -> None:
        self.url, self.has_checksum = url, has_checksum

    def list(self) -> Iterator[Remote]:
        name = unquote(urlsplit(self.url).path).rpartition("/")[2]
        if not name:
            raise HookError("an HTTP URL must end in a file's name; only a bucket has prefixes")
        yield Remote(name, self.url, None, None)

    def read(self, remote: Remote) -> Iterator[bytes]:
        with get(remote.key, {"Accept-Encoding": "identity"}) as response:
            is_page = response.headers.get("Content-Type", "").startswith("text/html")
            if is_page and not self.has_checksum and not remote.name.endswith((".html", ".htm")):
                raise HookError("the server sent a web page, perhaps a login. If that is right, give its sha256")
            yield from body_of(response)
