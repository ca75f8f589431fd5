"""An object or a prefix from GCS or S3, through obstore."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from obstore.exceptions import BaseError
from obstore.store import GCSStore, S3Store

from hooks.common.errors import HookError
from hooks.common.retry import Retrier, UnreachableError, fault_in, without_secrets
from hooks.setup.download.google import Tokens, obstore_reads_the_key
from hooks.setup.download.sources import CHUNK_BYTES, STALL_SECONDS, FolderMarkerError, Remote

if TYPE_CHECKING:
    from hooks.setup.download.odd_keys import Service


class Bucket:
    """Credentials, endpoints and regions come from the usual GOOGLE_ and AWS_ variables, or from the platform."""

    def __init__(self, url: str, anonymous: bool, retrier: Retrier) -> None:
        self.scheme, _, rest = url.partition("://")
        self.bucket, _, key = rest.partition("/")
        self.key, self.anonymous, self.tokens = key.lstrip("/"), anonymous, Tokens(retrier)
        self.prefix = f"{self.key.rstrip('/')}/".lstrip("/")
        settings: dict[str, Any] = {
            "skip_signature": anonymous,
            # The default timeout is 30 s for the whole of an object, however large.
            "client_options": {"allow_http": True, "timeout": "7d", "read_timeout": f"{STALL_SECONDS}s"},
            "retry_config": {"max_retries": 2, "retry_timeout": timedelta(seconds=30)},
        }
        if self.scheme == "gs" and (emulator := os.environ.get("STORAGE_EMULATOR_HOST")):
            settings["base_url"] = emulator
        self.uses_tokens = self.scheme == "gs" and not obstore_reads_the_key()
        if self.uses_tokens:
            settings["credential_provider"] = self.tokens
        with self.errors():
            self.store = (GCSStore if self.scheme == "gs" else S3Store)(self.bucket, **settings)

    @staticmethod
    @contextlib.contextmanager
    def errors() -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            kind = fault_in(str(error), HookError if isinstance(error, ValueError) else UnreachableError)
            raise kind(without_secrets(str(error).partition("\n\nDebug source")[0])) from None

    def sign_in(self) -> None:
        """Have a token ready. If obstore met a failure to get one, it would not say of what kind."""
        if self.uses_tokens and not self.anonymous:
            self.tokens()

    @functools.cached_property
    def service(self) -> Service:
        """For keys with `//`. It needs requests, which is slow to import."""
        from hooks.setup.download.odd_keys import S3, Gcs

        if self.scheme == "gs":
            return Gcs(self.bucket, None if self.anonymous else self.tokens)
        return S3(self.bucket, self.anonymous)

    def single(self) -> Any:
        """The object that the URL names, if it names one."""
        if "//" in self.key:
            first = next(self.service.objects(self.key), None)
            return first if first and first["path"] == self.key else None
        with contextlib.suppress(FileNotFoundError):
            return self.store.head(self.key)

    def objects(self, prefix: str) -> Iterator[Any]:
        """Some may come twice."""
        try:
            for batch in self.store.list(prefix.rstrip("/") or None):
                yield from batch
        except (BaseError, ValueError) as error:
            if "empty path segment" not in str(error):
                raise
            yield from self.service.objects(prefix)

    def list(self) -> Iterator[Remote]:
        self.sign_in()
        with self.errors():
            if self.key and not self.key.endswith("/") and (item := self.single()):
                yield Remote(self.key.rpartition("/")[2], self.key, item["e_tag"], item["size"])
                return
            for item in self.objects(self.prefix):
                key, version = item["path"], f"{item['e_tag']} {item['last_modified']}"
                if name := "/".join(filter(None, key[len(self.prefix) :].split("/"))):  # or it marks the prefix
                    yield Remote(name, key, version, item["size"], listed=True)

    def tag(self, remote: Remote) -> str | None:
        return remote.version

    def is_marker(self, key: str) -> bool:
        """Consoles mark a folder with an object named `folder/`, which obstore lists without the slash."""
        first = next(self.objects(f"{key}/"), None)
        return bool(first and first["path"] in (key, f"{key}/"))

    def read(self, remote: Remote) -> Iterator[bytes]:
        self.sign_in()
        with self.errors():
            # Some servers answer for a folder's name without its slash, with no content.
            if remote.key.endswith("/") or (remote.listed and not remote.size and self.is_marker(remote.key)):
                raise FolderMarkerError
            if "//" in f"/{remote.key}":
                yield from self.service.read(remote.key)
                return
            try:
                answer = self.store.get(remote.key)
            except FileNotFoundError:
                if remote.listed and self.is_marker(remote.key):
                    raise FolderMarkerError from None
                raise
            yield from answer.stream(min_chunk_size=CHUNK_BYTES)
