"""Check that the viewer will be able to use its bucket."""

from __future__ import annotations

import argparse
import time
from pathlib import Path

from hooks.common.errors import HookError
from hooks.viewer.storage import mirror
from hooks.viewer.storage.bucket import Bucket
from hooks.viewer.storage.bucket_access import PERMISSIONS
from hooks.viewer.storage.sessions import LAYOUT, StorageError


def has_profiles_in_gcs(url: str) -> bool:
    bucket = Bucket(url)
    sessions = bucket.scan()
    # A role can also be granted on a part of the bucket, which this question does not see. So it only warns.
    if missing := bucket.client.missing_permissions():
        fixes = " ".join(dict.fromkeys(PERMISSIONS[permission] for permission in missing))
        print(f"WARNING: the viewer lacks {', '.join(missing)} on the bucket {bucket.client.name}. {fixes}")
    for notice in bucket.warnings():
        print(f"WARNING: {notice}")
    return bool(sessions)


def has_files_in_s3(status: Path) -> bool:
    if failure := mirror.failure(status):
        raise StorageError(failure.removeprefix("S3: "))
    return bool(status.with_name("listing").stat().st_size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logdir", help="gs://bucket/path or s3://bucket/path")
    parser.add_argument("--mirror-status", type=Path, help="for s3://, the file that `mirror.sh check` wrote")
    parser.add_argument("--wait-seconds", type=float, default=10, help="a new pod's identity can take a moment")
    options = parser.parse_args()
    deadline = time.monotonic() + (0 if options.mirror_status else options.wait_seconds)
    while True:
        try:
            status = options.mirror_status
            found = has_files_in_s3(status) if status else has_profiles_in_gcs(options.logdir)
            break
        except StorageError as error:
            if time.monotonic() >= deadline:
                raise HookError(f"logdir {options.logdir}: {error}") from None
            time.sleep(2)
    print(f"{options.logdir} can be read" + ("." if found else f", and is empty. Profiles are expected at {LAYOUT}"))
