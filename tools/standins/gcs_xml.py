"""Reading and listing objects through Cloud Storage's XML API, which is what set-up's client speaks.

These calls are also S3's: `Bucket(objects, allows=s3.is_signed)`.
"""

import hashlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import unquote
from xml.sax.saxutils import escape

from tools.standins.metadata import bearer
from tools.standins.web import Reply, Request

NAMESPACE = "http://doc.s3.amazonaws.com/2006-03-01"


def error(status: int, code: str) -> Reply:
    return Reply(status, f"<Error><Code>{code}</Code></Error>".encode())


def etag(content: bytes) -> str:
    return f'"{hashlib.md5(content).hexdigest()}"'


def has_token(request: Request) -> bool:
    return bool(bearer(request.headers["Authorization"]))


@dataclass
class Bucket:
    objects: dict[str, bytes]
    name: str = "data"
    reads: Counter[str] = field(default_factory=Counter)
    allows: Callable[[Request], bool] = has_token
    page_size: int = 3

    def __call__(self, request: Request) -> Reply:
        bucket, _, key = unquote(request.path).lstrip("/").partition("/")
        if not self.allows(request):
            return error(403, "AccessDenied")
        if bucket != self.name:
            return error(404, "NoSuchBucket")
        if not key:
            return self.page(request.query)
        if key not in self.objects:
            return error(404, "NoSuchKey")
        self.reads[key] += request.method == "GET"
        content = self.objects[key]
        return Reply(200, content, {"ETag": etag(content), "Last-Modified": "Thu, 01 Jan 2026 00:00:00 GMT"})

    def page(self, query: dict[str, str]) -> Reply:
        after = query.get("continuation-token", "")
        keys = sorted(key for key in self.objects if key.startswith(query.get("prefix", "")) and key > after)
        text = "".join(
            f"<Contents><Key>{escape(key)}</Key><Size>{len(self.objects[key])}</Size>"
            f"<ETag>{etag(self.objects[key])}</ETag><LastModified>2026-01-01T00:00:00.000Z</LastModified></Contents>"
            for key in keys[: self.page_size]
        )
        if len(keys) > self.page_size:
            text += f"<NextContinuationToken>{escape(keys[self.page_size - 1])}</NextContinuationToken>"
        return Reply(200, f"<ListBucketResult xmlns='{NAMESPACE}'>{text}</ListBucketResult>".encode())
