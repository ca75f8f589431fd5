"""What files/mirror.sh says of its last run: a file that is empty, or holds rclone's errors."""

from __future__ import annotations

import re
from pathlib import Path

IDENTITY = "Set credentials.secretName, or annotate the ServiceAccount for IRSA."
CAUSES = {
    "NoSuchBucket|directory not found": "the bucket does not exist. Check logdir, s3.endpoint and s3.region.",
    "InvalidAccessKeyId|SignatureDoesNotMatch|ExpiredToken": "the key was refused. Check credentials.secretName.",
    "get credentials|refresh cached credentials": f"no credentials were found. {IDENTITY}",
    "AccessDenied|StatusCode: 403": f"access was denied. Grant s3:ListBucket and s3:GetObject. {IDENTITY}",
    "PermanentRedirect|AuthorizationHeaderMalformed": "the bucket is in another region. Set s3.region.",
    "dial tcp|x509|tls:|timeout": "the server cannot be reached. Check s3.endpoint.",
}


def failure(status: Path) -> str | None:
    errors = status.read_text(errors="replace").strip()
    if not errors:
        return None
    causes = (cause for pattern, cause in CAUSES.items() if re.search(pattern, errors))
    return f"S3: {next(causes, errors.splitlines()[-1][-300:])}"


def problems(status: Path) -> list[str]:
    return [found] if (found := failure(status)) else []
