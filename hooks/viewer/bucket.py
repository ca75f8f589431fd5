"""Profiles in Google Cloud Storage. TensorBoard reads them itself; this lists them, and reads for the report."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import time
import urllib.error
import urllib.parse
import urllib.request
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from hooks import libraries
from hooks.viewer.sessions import NOTE, NOTE_BYTES, PROFILE_SUFFIXES, File, Session, StorageError, folder_of, run_of

TIMEOUT_SECONDS = 10
LISTING_SECONDS = 2  # one page asks about its session many times
IDENTITY = "Annotate the ServiceAccount for Workload Identity, or set credentials.secretName."
ROLE = "Grant roles/storage.objectUser on it: XProf writes its working files beside each profile."
PERMISSIONS = [f"storage.objects.{verb}" for verb in ("list", "get", "create", "delete")]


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


def timestamp(item: dict[str, str]) -> float:
    return datetime.fromisoformat(item["updated"].replace("Z", "+00:00")).timestamp()


def as_file(item: dict[str, str]) -> File:
    return File(item["name"].rpartition("/")[2], int(item["size"]), timestamp(item), int(item["generation"]))


class Bucket:
    hides_faults = False

    def __init__(self, url: str) -> None:
        self.name, _, path = url.removeprefix("gs://").partition("/")
        self.prefix = f"{path.strip('/')}/".lstrip("/")
        self.api = os.environ.get("STORAGE_EMULATOR_HOST", "https://storage.googleapis.com") + "/storage/v1"
        self.key = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
        if self.key:
            libraries.ensure("google")  # the standard library cannot sign with RSA
        self.token, self.token_expiry = "", 0.0
        self.listings: dict[str, tuple[float, list[dict[str, str]]]] = {}

    def get(self, resource: str, query: dict[str, Any], limit: int | None = None) -> bytes:
        if time.monotonic() > self.token_expiry:
            self.token = key_token(Path(self.key)) if self.key else metadata_token()
            self.token_expiry = time.monotonic() + 180  # the metadata server's tokens last at least 5 minutes
        url = f"{self.api}/b/{self.name}/{resource}?{urllib.parse.urlencode(query, doseq=True)}"
        request = urllib.request.Request(url, headers={"Authorization": f"Bearer {self.token}"})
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
            raise StorageError(f"Cloud Storage answered {error.code} for the bucket {self.name}.") from None
        except (OSError, http.client.HTTPException) as error:
            raise StorageError(f"Cloud Storage cannot be reached: {error}") from None

    def call(self, resource: str, query: dict[str, Any]) -> Any:
        try:
            return json.loads(self.get(resource, query))
        except ValueError as error:
            raise StorageError(f"Cloud Storage cannot be reached: {error}") from None

    def read(self, run: str, name: str, limit: int | None = None) -> bytes:
        key = urllib.parse.quote(f"{self.prefix}{folder_of(run)}/{name}", safe="")
        return self.get(f"o/{key}", {"alt": "media"}, limit)

    def note(self, run: str) -> bytes:
        with contextlib.suppress(FileNotFoundError):
            return self.read(run, NOTE, NOTE_BYTES)
        return b""

    def objects(self, **query: str) -> Iterator[dict[str, str]]:
        query["fields"] = "nextPageToken,items(name,size,updated,generation)"
        while True:
            page = self.call("o", query)
            yield from page.get("items", [])
            if "nextPageToken" not in page:
                return
            query["pageToken"] = page["nextPageToken"]

    def missing_permissions(self) -> list[str]:
        held = self.call("iam/testPermissions", {"permissions": PERMISSIONS}).get("permissions", [])
        return [permission for permission in PERMISSIONS if permission not in held]

    def scan(self) -> list[Session]:
        """The server does the filtering, so this costs one request for each 1,000 profile files."""
        files = defaultdict(list)
        for item in self.objects(prefix=self.prefix, matchGlob="**plugins/profile/*/*.xplane.{pb,riegeli}"):
            run = run_of(item["name"].removeprefix(self.prefix).rpartition("/")[0])
            if run and item["name"].endswith(PROFILE_SUFFIXES):  # emulators ignore the glob
                files[run].append(as_file(item))
        return [Session(run, tuple(sorted(found))) for run, found in files.items()]

    def warnings(self) -> list[str]:
        return []

    def listing(self, run: str) -> list[dict[str, str]]:
        now = time.monotonic()
        recent = {run: entry for run, entry in self.listings.items() if now - entry[0] < LISTING_SECONDS}
        if run not in recent:
            recent[run] = now, list(self.objects(prefix=f"{self.prefix}{folder_of(run)}/", delimiter="/"))
            self.listings = recent
        return recent[run][1]

    def session(self, run: str) -> Session | None:
        files = sorted(as_file(item) for item in self.listing(run) if item["name"].endswith(PROFILE_SUFFIXES))
        return Session(run, tuple(files)) if files else None

    def faults(self, session: Session) -> dict[str, str]:
        """An object appears whole or not at all."""
        return {file.name: "empty" for file in session.files if not file.size}

    def present(self, session: Session) -> bool:
        """XProf rewrites cache_version.txt whenever it starts afresh, so that file dates its working files."""
        marks = [item for item in self.listing(session.run) if item["name"].endswith("/cache_version.txt")]
        return all(timestamp(mark) > session.modified for mark in marks)

    def tidy(self, run: str) -> None:
        """XProf's working files stay in the bucket, where every replica can use them."""
