"""A Git LFS server: the batch API and the basic transfer, as git-lfs documents them in docs/api."""

import base64
import hashlib
import json
from dataclasses import dataclass, field

from tools.standins.web import App, Reply, Request

MEDIA_TYPE = "application/vnd.git-lfs+json"
TICKET = "RemoteAuth ticket"


def answer(value: object, status: int = 200, **headers: str) -> Reply:
    return Reply(status, json.dumps(value).encode(), {"Content-Type": MEDIA_TYPE, **headers})


@dataclass
class Lfs:
    """Stands before a git server, as a forge's does. `store` is the address in its links, if that is not its own."""

    git: App
    password: str | None = None
    store: str = ""
    objects: dict[str, bytes] = field(default_factory=dict)

    def add(self, content: bytes) -> str:
        """Return the pointer that git-lfs commits in its place."""
        self.objects[oid := hashlib.sha256(content).hexdigest()] = content
        return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n"

    def __call__(self, request: Request) -> Reply:
        if request.path.startswith("/lfs-objects/"):
            return self.transfer(request, request.path.rpartition("/")[2])
        if ".git/info/lfs/" not in request.path:
            return self.git(request)
        if request.method != "POST" or not request.path.endswith("/info/lfs/objects/batch"):
            return answer({"message": "Not found"}, 404)
        if not all(request.headers.get(name, "").startswith(MEDIA_TYPE) for name in ("Accept", "Content-Type")):
            return answer({"message": f"Use {MEDIA_TYPE}"}, 406)
        expected = f"Basic {base64.b64encode(f'git:{self.password}'.encode()).decode()}"
        if self.password and request.headers["Authorization"] != expected:
            return answer({"message": "Credentials needed"}, 401, **{"LFS-Authenticate": 'Basic realm="Git LFS"'})
        asked = json.loads(request.body)
        if len(asked["objects"]) > 100:
            return answer({"message": "Too many objects"}, 413)
        items = [self.item(request, asked["operation"], each["oid"], each["size"]) for each in asked["objects"]]
        return answer({"transfer": "basic", "objects": items})

    def item(self, request: Request, operation: str, oid: str, size: int) -> dict[str, object]:
        if operation == "download" and oid not in self.objects:
            return {"oid": oid, "size": size, "error": {"code": 404, "message": "Object does not exist"}}
        link = f"http://{self.store or request.headers['Host']}/lfs-objects/{oid}?signature=hush"
        action = {"href": link, "header": {"Authorization": TICKET}, "expires_in": 3600}
        return {"oid": oid, "size": size, "authenticated": True, "actions": {operation: action}}

    def transfer(self, request: Request, oid: str) -> Reply:
        if request.headers["Authorization"] != TICKET:
            return Reply(403)
        if request.method == "PUT":
            self.objects[oid] = request.body
            return Reply(200)
        return Reply(200, self.objects[oid]) if oid in self.objects else Reply(404)
