"""The viewer's way into Cloud Storage: its credentials, its permissions, and errors that say what to do."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from hooks.common import gcs, libraries
from hooks.viewer.storage.sessions import StorageError

IDENTITY = "Annotate the ServiceAccount for Workload Identity, or set credentials.secretName."
ROLE = "Grant roles/storage.objectUser on it: XProf writes its working files beside each profile."
PERMISSIONS = {
    **dict.fromkeys((f"storage.objects.{verb}" for verb in ("list", "get", "create", "delete")), ROLE),
    "storage.buckets.get": "Grant roles/storage.bucketViewer on it: TensorBoard asks whether the bucket exists.",
}


class ContendedError(StorageError):
    """Someone else has changed the object, or has just written it."""


def new_token(key: str | None) -> str:
    name = Path(key or "").name
    if key and not Path(key).is_file():
        raise StorageError(f"the Secret of credentials.secretName is missing, or has no key {name}.")
    try:
        return gcs.default_token() if key else gcs.metadata_token()
    except gcs.TokenError as error:
        if key:
            raise StorageError(f"{name} in credentials.secretName gave no token ({error}).") from None
        raise StorageError(f"no Google credentials were found ({error}). {IDENTITY}") from None


class ViewerClient(gcs.Client):
    """It fails with a StorageError, or with FileNotFoundError."""

    def __init__(self, bucket: str) -> None:
        if key := os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
            libraries.ensure("google")
        super().__init__(bucket, lambda: new_token(key))

    @contextlib.contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise
        except gcs.StatusError as error:
            if error.status == 404:
                raise StorageError(f"the bucket {self.name} does not exist. Check logdir.") from None
            if error.status in (401, 403):
                raise StorageError(f"access to the bucket {self.name} was denied. {ROLE} {IDENTITY}") from None
            kind = ContendedError if error.status in (412, 429) else StorageError
            raise kind(f"Cloud Storage answered {error.status} for the bucket {self.name}.") from None
        except OSError as error:
            raise StorageError(f"Cloud Storage cannot be reached: {error}") from None

    def missing_permissions(self) -> list[str]:
        held = self.call("iam/testPermissions", {"permissions": list(PERMISSIONS)}).get("permissions", [])
        return [permission for permission in PERMISSIONS if permission not in held]
