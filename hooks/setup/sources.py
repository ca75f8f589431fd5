"""Where downloads come from: HTTP servers through requests, buckets through obstore."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from datetime import timedelta
from pathlib import PurePosixPath
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote, urlsplit

import requests
import urllib3

from hooks.errors import HookError

CHUNK_BYTES = 2**20
STALL_SECONDS = 60


class PassingError(HookError):
    """Worth another try."""


class Remote(NamedTuple):
    name: str  # its path in the target folder
    key: str
    version: str | None  # None if the source cannot tell whether it has changed


class Source(Protocol):
    def list(self) -> list[Remote]: ...

    def read(self, remote: Remote) -> Iterator[bytes]: ...


def without_queries(text: str) -> str:
    """A signed URL's query is a secret."""
    return re.sub(r"\?[^\s)]+", "", text)


class Web:
    def __init__(self, url: str, has_checksum: bool) -> None:
        self.url, self.has_checksum = url, has_checksum

    def list(self) -> list[Remote]:
        name = unquote(urlsplit(self.url).path).rpartition("/")[2]
        if not name:
            raise HookError("an HTTP URL must end in a file's name; only a bucket has prefixes")
        return [Remote(name, self.url, None)]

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
                yield from response.raw.stream(CHUNK_BYTES, decode_content=False)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise PassingError(without_queries(str(error))) from None


class Bucket:
    """Credentials, endpoints and regions come from the usual GOOGLE_ and AWS_ variables, or from the platform."""

    def __init__(self, url: str, anonymous: bool) -> None:
        from obstore.store import GCSStore, S3Store

        scheme, _, rest = url.partition("://")
        bucket, _, self.key = rest.partition("/")
        settings: dict[str, Any] = {
            "skip_signature": anonymous,
            # The default timeout is 30 s for the whole of an object, however large.
            "client_options": {"allow_http": True, "timeout": "7d", "read_timeout": f"{STALL_SECONDS}s"},
            "retry_config": {"max_retries": 2, "retry_timeout": timedelta(seconds=30)},
        }
        if scheme == "gs" and (emulator := os.environ.get("STORAGE_EMULATOR_HOST")):
            settings["base_url"] = emulator
        with self.errors():
            self.store = (GCSStore if scheme == "gs" else S3Store)(bucket, **settings)

    @staticmethod
    @contextlib.contextmanager
    def errors() -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            text = str(error).partition("\n\nDebug source")[0]
            lasting = isinstance(error, ValueError) or re.search(r"\b40[0134] [A-Z]", text)
            raise (HookError if lasting else PassingError)(text) from None

    def list(self) -> list[Remote]:
        with self.errors():
            if self.key and not self.key.endswith("/"):
                with contextlib.suppress(FileNotFoundError):
                    return [Remote(PurePosixPath(self.key).name, self.key, self.store.head(self.key)["e_tag"])]
            prefix = self.key.strip("/")
            found = [item for batch in self.store.list(prefix or None) for item in batch]
        # Consoles mark a folder with an empty object of its name.
        folders = {prefix} | {str(parent) for item in found for parent in PurePosixPath(item["path"]).parents}
        remotes = [
            Remote(
                item["path"].removeprefix(prefix).lstrip("/"), item["path"], f"{item['e_tag']} {item['last_modified']}"
            )
            for item in found
            if item["size"] or item["path"] not in folders
        ]
        if not remotes:
            raise HookError("there is no such object, and nothing under that prefix")
        return remotes

    def read(self, remote: Remote) -> Iterator[bytes]:
        with self.errors():
            yield from self.store.get(remote.key).stream(min_chunk_size=CHUNK_BYTES)
