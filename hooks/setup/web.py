"""One file from an HTTP server, through requests."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote, urlsplit

import requests
import urllib3

from hooks.errors import HookError
from hooks.setup.sources import CHUNK_BYTES, STALL_SECONDS, PassingError, Remote, without_queries


def read_ahead(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Receive each chunk while the caller writes and hashes the one before it."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = pool.submit(next, chunks, None)
            yield chunk


class Web:
    def __init__(self, url: str, has_checksum: bool) -> None:
        self.url, self.has_checksum = url, has_checksum

    def list(self) -> list[Remote]:
        name = unquote(urlsplit(self.url).path).rpartition("/")[2]
        if not name:
            raise HookError("an HTTP URL must end in a file's name; only a bucket has prefixes")
        return [Remote(name, self.url, None, None)]

    def read(self, remote: Remote) -> Iterator[bytes]:
        try:
            headers = {"Accept-Encoding": "identity"}
            with requests.get(remote.key, headers=headers, stream=True, timeout=(10, STALL_SECONDS)) as response:
                if (status := response.status_code) != 200:
                    passing = status in (408, 429) or status >= 500
                    raise (PassingError if passing else HookError)(f"the server answers {status} {response.reason}")
                is_page = response.headers.get("Content-Type", "").startswith("text/html")
                if is_page and not self.has_checksum and not remote.name.endswith((".html", ".htm")):
                    raise HookError("the server sent a web page, perhaps a login. If that is right, give its sha256")
                yield from read_ahead(response.raw.stream(CHUNK_BYTES, decode_content=False))
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise PassingError(without_queries(str(error))) from None
