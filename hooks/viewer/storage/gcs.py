"""The few calls of Cloud Storage's JSON API that the viewer makes, with errors that say what to do."""

from __future__ import annotations

import http.client
import json
import os
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hooks.common import libraries
from hooks.viewer.storage.sessions import StorageError

TIMEOUT_SECONDS = 10
IDENTITY = "Annotate the ServiceAccount for Workload Identity, or set credentials.secretName."
ROLE = "Grant roles/storage.objectUser on it: XProf writes its working files beside each profile."
PERMISSIONS = {
    **dict.fromkeys((f"storage.objects.{verb}" for verb in ("list", "get", "create", "delete")), ROLE),
    "storage.buckets.get": "Grant roles/storage.bucketViewer on it: TensorBoard asks whether the bucket exists.",
}


class ContendedError(StorageError):
    """Someone else has changed the object, or has just written it."""


def metadata_token() -> str:
    host = os.environ.get("GCE_METADATA_HOST", "metadata.google.internal")
    url = f"http://{host}/computeMetadata/v1/instance/service-accounts/default/token"
    request = urllib.request.Request(url, headers={"Metadata-Flavor": "Google"})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(request, timeout=TIMEOUT_SECONDS) as reply:
            return str(json.load(reply)["access_token"])
    except (OSError, ValueError, KeyError) as error:
        raise StorageError(f"no Google credentials were found ({error}). {IDENTITY}") from None


def key_token(key: Path) -> str:
    if not key.is_file():
        raise StorageError(f"the Secret of credentials.secretName is missing, or has no key {key.name}.")
    import google.auth.exceptions
    import google.auth.transport.requests

    try:
        credentials, _ = google.auth.default(scopes=["https://www.googleapis.com/auth/devstorage.read_write"])
        credentials.refresh(google.auth.transport.requests.Request())
    except google.auth.exceptions.GoogleAuthError as error:
        # Only the kind of error: its text may quote the key.
        raise StorageError(f"{key.name} in credentials.secretName gave no token ({type(error).__name__}).") from None
    return str(credentials.token)


class Client:
    def __init__(self, bucket: str) -> None:
        self.name = bucket
        self.api = os.environ.get("STORAGE_EMULATOR_HOST", "https://storage.googleapis.com")
        self.key = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
        if self.key:
            libraries.ensure("google")  # the standard library cannot sign with RSA
        self.token, self.token_expiry = "", 0.0

    def send(self, resource: str, query: dict[str, Any], method: str = "GET", limit: int | None = None) -> bytes:
        """A POST uploads an empty object."""
        if time.monotonic() > self.token_expiry:
            self.token = key_token(Path(self.key)) if self.key else metadata_token()
            self.token_expiry = time.monotonic() + 180  # the metadata server's tokens last at least 5 minutes
        api, body = (f"{self.api}/upload", b"") if method == "POST" else (self.api, None)
        url = f"{api}/storage/v1/b/{self.name}/{resource}?{urllib.parse.urlencode(query, doseq=True)}"
        request = urllib.request.Request(url, body, {"Authorization": f"Bearer {self.token}"}, method=method)
        try:
            with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as reply:
                return bytes(reply.read(limit))
        except urllib.error.HTTPError as error:
            if error.code == 404 and resource.startswith("o/"):
                raise FileNotFoundError("it is no longer in the bucket") from None
            if error.code == 404:
                raise StorageError(f"the bucket {self.name} does not exist. Check logdir.") from None
            if error.code in (401, 403):
                raise StorageError(f"access to the bucket {self.name} was denied. {ROLE} {IDENTITY}") from None
            kind = ContendedError if error.code in (412, 429) else StorageError
            raise kind(f"Cloud Storage answered {error.code} for the bucket {self.name}.") from None
        except (OSError, http.client.HTTPException) as error:
            raise StorageError(f"Cloud Storage cannot be reached: {error}") from None

    def call(self, resource: str, query: dict[str, Any], method: str = "GET") -> Any:
        try:
            return json.loads(self.send(resource, query, method))
        except ValueError as error:
            raise StorageError(f"Cloud Storage cannot be reached: {error}") from None

    def objects(self, **query: str) -> Iterator[dict[str, str]]:
        query["fields"] = "nextPageToken,items(name,size,updated,generation)"
        while True:
            page = self.call("o", query)
            yield from page.get("items", [])
            if "nextPageToken" not in page:
                return
            query["pageToken"] = page["nextPageToken"]

    def missing_permissions(self) -> list[str]:
        held = self.call("iam/testPermissions", {"permissions": list(PERMISSIONS)}).get("permissions", [])
        return [permission for permission in PERMISSIONS if permission not in held]
