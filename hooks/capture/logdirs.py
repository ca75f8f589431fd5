"""How the capture Job reads what the workers wrote, and writes its own note beside that."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from hooks.common import libraries
from hooks.common.files import write_json


class Logdir(Protocol):
    """Every method takes a whole path, and fails with an OSError."""

    def open(self, path: str) -> contextlib.AbstractContextManager[BinaryIO]: ...

    def write_json(self, path: str, value: object) -> None: ...


class Volume:
    def open(self, path: str) -> BinaryIO:
        return Path(path).open("rb")

    def write_json(self, path: str, value: object) -> None:
        write_json(Path(path), value)


@contextlib.contextmanager
def as_os_error(kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kind as error:
        raise OSError(str(error)) from None


class BucketThroughTensorFlow:
    """Slow to import, but it needs no install, and finds its credentials just as the workers do."""

    def __init__(self) -> None:
        import tensorflow as tf

        self.files, self.error = tf.io.gfile, tf.errors.OpError

    @contextlib.contextmanager
    def open(self, path: str) -> Iterator[BinaryIO]:
        with as_os_error(self.error):
            if not self.files.exists(path):
                raise FileNotFoundError(path)
            with self.files.GFile(path, "rb") as file:
                yield file

    def write_json(self, path: str, value: object) -> None:
        with as_os_error(self.error), self.files.GFile(path, "w") as file:
            file.write(json.dumps(value))


class Bucket:
    """Cloud Storage's JSON API."""

    def __init__(self) -> None:
        libraries.ensure("google")
        self.host = os.environ.get("STORAGE_EMULATOR_HOST", "https://storage.googleapis.com")
        self.session: Any = None

    def call(self, method: str, resource: str, **options: Any) -> Any:
        import google.auth
        from google.auth.exceptions import GoogleAuthError
        from google.auth.transport.requests import AuthorizedSession

        try:
            scopes = ["https://www.googleapis.com/auth/devstorage.read_write"]
            self.session = self.session or AuthorizedSession(google.auth.default(scopes)[0])
            reply = self.session.request(method, f"{self.host}/{resource}", **options)
        except GoogleAuthError as error:  # only its kind: its text may quote the key
            raise OSError(f"no Google access token: {type(error).__name__}") from None
        if not reply.ok:
            raise (FileNotFoundError if reply.status_code == 404 else OSError)(f"HTTP {reply.status_code}")
        return reply

    @contextlib.contextmanager
    def open(self, path: str) -> Iterator[BinaryIO]:
        bucket, _, key = path.removeprefix("gs://").partition("/")
        resource = f"storage/v1/b/{bucket}/o/{urllib.parse.quote(key, '')}?alt=media"
        with self.call("GET", resource, stream=True) as reply, tempfile.TemporaryFile() as file:
            file.writelines(reply.iter_content(2**20))
            file.seek(0)
            yield file

    def write_json(self, path: str, value: object) -> None:
        bucket, _, key = path.removeprefix("gs://").partition("/")
        self.call("POST", f"upload/storage/v1/b/{bucket}/o", params={"uploadType": "media", "name": key}, json=value)


def reach(logdir: str, has_tensorflow: bool) -> Logdir:
    if not logdir.startswith("gs://"):
        return Volume()
    return BucketThroughTensorFlow() if has_tensorflow else Bucket()
