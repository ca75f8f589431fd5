"""An object or a prefix from GCS or S3, through obstore."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from datetime import timedelta
from pathlib import PurePosixPath
from typing import Any

from obstore.exceptions import BaseError
from obstore.store import GCSStore, S3Store

from hooks.errors import HookError
from hooks.setup.sources import CHUNK_BYTES, STALL_SECONDS, PassingError, Remote


class Bucket:
    """Credentials, endpoints and regions come from the usual GOOGLE_ and AWS_ variables, or from the platform."""

    def __init__(self, url: str, anonymous: bool) -> None:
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
                    item = self.store.head(self.key)
                    return [Remote(PurePosixPath(self.key).name, self.key, item["e_tag"], item["size"])]
            prefix = self.key.strip("/")
            found = [item for batch in self.store.list(prefix or None) for item in batch]
        # Consoles mark a folder with an empty object of its name.
        folders = {prefix} | {str(parent) for item in found for parent in PurePosixPath(item["path"]).parents}
        remotes = [
            Remote(
                name=item["path"].removeprefix(prefix).lstrip("/"),
                key=item["path"],
                version=f"{item['e_tag']} {item['last_modified']}",
                size=item["size"],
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
