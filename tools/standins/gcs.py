"""Google Cloud Storage, as far as the hooks, TensorBoard and XProf use it.

Of the JSON API: objects.list, get, insert, rewrite and delete, buckets.get and buckets.testIamPermissions. Of the XML
API: reading an object. It takes the access tokens of the metadata stand-in.

Point STORAGE_EMULATOR_HOST at it. For XProf, whose C++ knows no such variable, have the names in HOSTS lead to it, and
serve it with `google_tls`.
"""

import base64
import hashlib
import json
import re
import ssl
import subprocess
import threading
import time
import urllib.parse
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from tools.standins.metadata import bearer
from tools.standins.web import Reply, Request

HOSTS = ["storage.googleapis.com", "www.googleapis.com"]
OBJECT_VIEWER = frozenset({"storage.objects.list", "storage.objects.get"})
OBJECT_USER = OBJECT_VIEWER | {"storage.objects.create", "storage.objects.delete"}
BUCKET_VIEWER = frozenset({"storage.buckets.get"})
GLOB = {"**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(", ",": "|", "}": ")"}
JSON_API = re.compile(
    r"(?:/upload|/download)?/storage/v1/b/([^/]+)"
    r"(?:/(o|iam/testPermissions)/?|/o/([^/]+)(?:/rewriteTo/b/\1/o/([^/]+))?)?"
)


def google_tls(folder: Path) -> tuple[ssl.SSLContext, Path]:
    """A server's context for HOSTS, and the certificate that its clients must trust."""
    key, certificate = folder / "key.pem", folder / "ca.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=stand-in"
    names = "subjectAltName=" + ",".join(f"DNS:{host}" for host in HOSTS)
    files = ["-keyout", str(key), "-out", str(certificate)]
    subprocess.run([*command.split(), "-addext", names, *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, certificate


def glob_matches(glob: str, name: str) -> bool:
    pattern = "".join(GLOB.get(token) or re.escape(token) for token in re.findall(r"\*\*|.", glob))
    return bool(re.fullmatch(pattern, name))


def error(status: int, message: str) -> Reply:
    return Reply.json({"error": {"code": status, "message": message}}, status)


def parts_of(request: Request) -> list[bytes]:
    """Of a multipart upload: the object's description, and its content."""
    boundary = f"--{request.headers.get_boundary()}".encode()
    parts = (re.split(rb"\r?\n\r?\n", part, maxsplit=1)[1] for part in request.body.split(boundary)[1:3])
    return [re.sub(rb"\r?\n\Z", b"", part) for part in parts]


@dataclass
class Gcs:
    bucket: str
    grants: dict[str, frozenset[str]] = field(default_factory=dict)  # by account
    page_size: int = 1000
    objects: dict[str, dict[str, str]] = field(default_factory=dict)
    contents: dict[str, bytes] = field(default_factory=dict)
    uploads: dict[str, tuple[str, bytearray]] = field(default_factory=dict)  # resumable ones, by id
    listings: int = 0
    lock: threading.RLock = field(default_factory=threading.RLock)

    def put(self, name: str, size: int, age: float = 0) -> None:
        updated = datetime.fromtimestamp(time.time() - age, UTC).isoformat(timespec="milliseconds")
        with self.lock:
            self.objects[name] = {
                "kind": "storage#object",
                "bucket": self.bucket,
                "name": name,
                "size": str(size),
                "updated": updated.replace("+00:00", "Z"),
                "generation": str(time.time_ns() // 1000),
            }

    def write(self, name: str, content: bytes, age: float = 0) -> None:
        with self.lock:
            self.contents[name] = content
            self.put(name, len(content), age)
            self.objects[name]["md5Hash"] = base64.b64encode(hashlib.md5(content).digest()).decode()

    def __call__(self, request: Request) -> Reply:
        if route := JSON_API.fullmatch(request.path):
            bucket, resource, key, copy = route.groups("")
        else:
            (bucket, _, key), resource, copy = request.path[1:].partition("/"), "media", ""
        if bucket != self.bucket:
            return error(404, "The specified bucket does not exist.")
        if not (account := bearer(request.headers["Authorization"])):
            return error(401, "Invalid Credentials")
        held = self.grants.get(account, frozenset())
        if resource == "iam/testPermissions":
            asked = urllib.parse.parse_qs(request.target.partition("?")[2])["permissions"]
            return Reply.json({"permissions": [permission for permission in asked if permission in held]})
        reading = "objects.get" if key else "objects.list" if resource else "buckets.get"
        verb = {"POST": "objects.create", "PUT": "objects.create", "DELETE": "objects.delete"}.get(request.method)
        if f"storage.{verb or reading}" not in held:
            return error(403, f"{account} does not have storage.{verb or reading} access to the bucket.")
        with self.lock:
            if copy:
                return self.rewrite(urllib.parse.unquote(key), urllib.parse.unquote(copy))
            if verb == "objects.create":
                return self.resume(request) if "upload_id" in request.query else self.insert(request)
            if key:
                return self.one(request, urllib.parse.unquote(key), resource == "media")
            return self.page(request.query) if resource else Reply.json({"kind": "storage#bucket", "name": bucket})

    def refuses(self, request: Request, name: str) -> Reply | None:
        generation = self.objects.get(name, {}).get("generation", "0")
        is_met = request.query.get("ifGenerationMatch", generation) == generation
        return None if is_met else error(412, "At least one of the pre-conditions you specified did not hold.")

    def one(self, request: Request, name: str, is_media: bool) -> Reply:
        if name not in self.objects:
            return error(404, "No such object.")
        if refusal := self.refuses(request, name):
            return refusal
        if request.method == "DELETE":
            del self.objects[name]
            self.contents.pop(name, None)
            return Reply(204)
        if not is_media and request.query.get("alt") != "media":
            return Reply.json(self.objects[name])
        content = self.contents[name]
        if not (span := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))):
            return Reply(200, content)
        start, end = int(span[1]), min(int(span[2] or len(content)), len(content) - 1)
        if start >= len(content):
            return error(416, "The requested range cannot be satisfied.")
        return Reply(206, content[start : end + 1], {"Content-Range": f"bytes {start}-{end}/{len(content)}"})

    def insert(self, request: Request) -> Reply:
        kind = request.query["uploadType"]
        description, content = parts_of(request) if kind == "multipart" else (request.body, request.body)
        name = request.query.get("name") or json.loads(description)["name"]
        if refusal := self.refuses(request, name):
            return refusal
        if kind != "resumable":
            self.write(name, content)
            return Reply.json(self.objects[name])
        upload = uuid.uuid4().hex
        self.uploads[upload] = name, bytearray()
        return Reply(200, headers={"Location": f"https://{request.headers['Host']}{request.path}?upload_id={upload}"})

    def rewrite(self, source: str, name: str) -> Reply:
        if source not in self.contents:
            return error(404, "No such object.")
        self.write(name, self.contents[source])
        return Reply.json({"kind": "storage#rewriteResponse", "done": True, "resource": self.objects[name]})

    def resume(self, request: Request) -> Reply:
        name, content = self.uploads[request.query["upload_id"]]
        content += request.body
        total = request.headers.get("Content-Range", f"/{len(content)}").rpartition("/")[2]
        if total != str(len(content)):
            return Reply(308, headers={"Range": f"bytes=0-{len(content) - 1}"} if content else {})
        self.write(name, bytes(content))
        return Reply.json(self.objects[name])

    def page(self, query: dict[str, str]) -> Reply:
        self.listings += 1
        prefix, delimiter = query.get("prefix", ""), query.get("delimiter")
        entries: dict[str, dict[str, str] | None] = {}  # None for a folder
        for name in sorted(self.objects):
            if name.startswith(prefix) and glob_matches(query.get("matchGlob", "**"), name):
                if delimiter and delimiter in name.removeprefix(prefix):
                    entries[name[: name.index(delimiter, len(prefix)) + 1]] = None
                else:
                    entries[name] = self.objects[name]
        names = [name for name in entries if name > query.get("pageToken", "")]
        size = min(self.page_size, int(query.get("maxResults", self.page_size)))
        page = {
            "kind": "storage#objects",
            "items": [entries[name] for name in names[:size] if entries[name]],
            "prefixes": [name for name in names[:size] if not entries[name]],
            "nextPageToken": len(names) > size and names[size - 1],
        }
        return Reply.json({key: value for key, value in page.items() if value})
