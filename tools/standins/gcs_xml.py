"""Reading and listing objects through Cloud Storage's XML API, which is what set-up's client speaks."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from urllib.parse import unquote
from xml.sax.saxutils import escape

from tools.standins.metadata import bearer
from tools.standins.web import Reply, Request

PAGE = 3


def error(status: int, code: str) -> Reply:
    return Reply(status, f"<Error><Code>{code}</Code></Error>".encode())


def etag(content: bytes) -> str:
    return f'"{hashlib.md5(content).hexdigest()}"'


@dataclass
class Bucket:
    objects: dict[str, bytes]
    name: str = "data"
    reads: Counter[str] = field(default_factory=Counter)

    def __call__(self, request: Request) -> Reply:
        bucket, _, key = unquote(request.path).lstrip("/").partition("/")
        if not bearer(request.headers["Authorization"]):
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
            for key in keys[:PAGE]
        )
        if len(keys) > PAGE:
            text += f"<NextContinuationToken>{escape(keys[PAGE - 1])}</NextContinuationToken>"
        return Reply(200, f"<ListBucketResult>{text}</ListBucketResult>".encode())
