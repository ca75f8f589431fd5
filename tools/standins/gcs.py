"""Google Cloud Storage's JSON API, as far as objects.list, get and insert (media), and buckets.testIamPermissions.

Point STORAGE_EMULATOR_HOST at it. It takes the access tokens of the metadata stand-in.
"""

import re
import time
import urllib.parse
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tools.standins.metadata import bearer
from tools.standins.web import Reply, Request

OBJECT_VIEWER = frozenset({"storage.objects.list", "storage.objects.get"})
OBJECT_USER = OBJECT_VIEWER | {"storage.objects.create", "storage.objects.delete"}
GLOB = {"**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(", ",": "|", "}": ")"}


def glob_matches(glob: str, name: str) -> bool:
    pattern = "".join(GLOB.get(token) or re.escape(token) for token in re.findall(r"\*\*|.", glob))
    return bool(re.fullmatch(pattern, name))


def error(status: int, message: str) -> Reply:
    return Reply.json({"error": {"code": status, "message": message}}, status)


@dataclass
class Gcs:
    bucket: str
    grants: dict[str, frozenset[str]] = field(default_factory=dict)  # by account
    page_size: int = 1000
    objects: dict[str, dict[str, str]] = field(default_factory=dict)
    contents: dict[str, bytes] = field(default_factory=dict)
    listings: int = 0

    def put(self, name: str, size: int, age: float = 0) -> None:
        updated = datetime.fromtimestamp(time.time() - age, UTC).isoformat(timespec="milliseconds")
        self.objects[name] = {
            "name": name,
            "size": str(size),
            "updated": updated.replace("+00:00", "Z"),
            "generation": str(time.time_ns() // 1000),
        }

    def write(self, name: str, content: bytes, age: float = 0) -> None:
        self.contents[name] = content
        self.put(name, len(content), age)

    def __call__(self, request: Request) -> Reply:
        route = re.fullmatch(r"(?:/upload)?/storage/v1/b/([^/]+)/(o|o/[^/]+|iam/testPermissions)", request.path)
        if not route or route[1] != self.bucket:
            return error(404, "The specified bucket does not exist.")
        if not (account := bearer(request.headers["Authorization"])):
            return error(401, "Invalid Credentials")
        held = self.grants.get(account, frozenset())
        if route[2] == "iam/testPermissions":
            asked = urllib.parse.parse_qs(request.target.partition("?")[2])["permissions"]
            return Reply.json({"permissions": [permission for permission in asked if permission in held]})
        verb = "create" if request.path.startswith("/upload") else "list" if route[2] == "o" else "get"
        if f"storage.objects.{verb}" not in held:
            return error(403, f"{account} does not have storage.objects.{verb} access to the bucket.")
        if verb == "list":
            return self.page(request.query)
        if verb == "create":
            self.write(request.query["name"], request.body)
            return Reply.json(self.objects[request.query["name"]])
        if (name := urllib.parse.unquote(route[2][2:])) not in self.contents:
            return error(404, "No such object.")
        return (
            Reply(200, self.contents[name]) if request.query.get("alt") == "media" else Reply.json(self.objects[name])
        )

    def page(self, query: dict[str, str]) -> Reply:
        self.listings += 1
        prefix, delimiter = query.get("prefix", ""), query.get("delimiter")
        names = [
            name
            for name in sorted(self.objects)
            if name.startswith(prefix)
            and name > query.get("pageToken", "")
            and not (delimiter and delimiter in name.removeprefix(prefix))
            and glob_matches(query.get("matchGlob", "**"), name)
        ]
        page: dict[str, object] = {"items": [self.objects[name] for name in names[: self.page_size]]} if names else {}
        if len(names) > self.page_size:
            page["nextPageToken"] = names[self.page_size - 1]
        return Reply.json(page)
