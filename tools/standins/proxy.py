"""Google's inverting proxy and its list of regions, with a metadata server on the next port.

The agent's calls follow github.com/google/inverting-proxy; registration follows its clients. An id works only
for the machine or account that registered it. Pages are served by their Host header, with no sign-in.
"""

import argparse
import json
import threading
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.client import HTTPResponse
from io import BytesIO
from typing import Any

from tools.standins.metadata import Metadata, bearer, identity
from tools.standins.web import HOP_BY_HOP, Reply, Request, listen

DOMAIN = "notebooks.example"
POLL_SECONDS = 30
PAGE_SECONDS = 600


@dataclass
class Backend:
    owner: str
    hostname: str
    waiting: dict[str, bytes] = field(default_factory=dict)
    unfetched: list[str] = field(default_factory=list)
    responses: dict[str, bytes] = field(default_factory=dict)


@dataclass
class Proxy:
    """The fields are the faults that a test can set, directly or with a POST of JSON to /control."""

    locations: list[str] = field(default_factory=lambda: ["us-central1", "us-east1", "us", "europe-west4"])
    down: list[str] = field(default_factory=list)  # locations that answer 503
    next_replies: list[tuple[int, str]] = field(default_factory=list)  # to registrations, in place of an id
    fixed_id: str = ""  # the id that everyone is given
    revoked: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.backends: dict[str, Backend] = {}
        self.registrations = 0
        self.changed = threading.Condition()

    def __call__(self, request: Request) -> Reply:
        host = request.headers["Host"]
        if host.endswith(DOMAIN):
            return self.page(request)
        location, _, path = request.path[1:].partition("/")
        base = f"http://{host}/{location}"
        match request.method, location, path:
            case "GET", "proxy-agent-config.json", "":
                urls = {name: [f"http://{host}/{name}"] for name in self.locations}
                return Reply.json({"agent-docker-containers": {"latest": {"proxy-urls": urls}}})
            case "POST", "control", "":
                with self.changed:
                    vars(self).update(json.loads(request.body))
                    self.changed.notify_all()
                return Reply.json({"registrations": self.registrations})
            case _ if location in self.down:
                return Reply(503)
            case _ if location not in self.locations:
                return Reply(404)
            case "HEAD", _, "":
                return Reply(307, headers={"Location": f"{base}/sign-in"})
            case "POST", _, "request-endpoint" | "request-service-account-endpoint":
                return self.register(request, base, path)
            case ("GET", _, "agent/pending" | "agent/request") | ("POST", _, "agent/response"):
                return self.agent(request, base, path)
        return Reply(404)

    def register(self, request: Request, base: str, endpoint: str) -> Reply:
        account, machine = caller(request, f"{base}/{endpoint}")
        if not (account and machine):
            return Reply(401, b"an access token and a full identity token for this URL are required")
        self.registrations += 1
        if self.next_replies:
            status, body = self.next_replies.pop(0)
            return Reply(status, body.replace("{headers}", str(request.headers)).encode())
        backend_id = self.fixed_id or uuid.uuid4().hex[:16]
        hostname = f"{backend_id}-dot-{base.rpartition('/')[2]}.{DOMAIN}"
        self.backends.setdefault(backend_id, Backend(machine if endpoint == "request-endpoint" else account, hostname))
        return Reply.json({"backendID": backend_id, "hostname": hostname})

    def agent(self, request: Request, base: str, path: str) -> Reply:
        backend_id, request_id = (request.headers[f"X-Inverting-Proxy-{name}-ID"] for name in ("Backend", "Request"))
        backend, proof = self.backends.get(backend_id), caller(request, f"{base}/")
        if not (backend and all(proof) and backend.owner in proof) or backend_id in self.revoked:
            return Reply(401, b"Backend user not allowed")
        with self.changed:
            if path == "agent/pending":
                # A request is listed until it is fetched, so a poll whose agent has gone loses nothing.
                self.changed.wait_for(lambda: backend.unfetched or backend_id in self.revoked, POLL_SECONDS)
                return Reply.json(backend.unfetched)
            if request_id not in backend.waiting:
                return Reply(404 if request_id else 400)
            if path == "agent/request":
                backend.unfetched = [other for other in backend.unfetched if other != request_id]
                started = {"X-Inverting-Proxy-Request-Start-Time": datetime.now(UTC).isoformat()}
                return Reply(200, backend.waiting[request_id], started)
            backend.responses[request_id] = request.body
            self.changed.notify_all()
            return Reply(200)

    def page(self, request: Request) -> Reply:
        live = (backend for name, backend in list(self.backends.items()) if name not in self.revoked)
        backend = next((backend for backend in live if backend.hostname == request.headers["Host"]), None)
        if not backend:
            return Reply(404, b"no such backend")
        request_id = uuid.uuid4().hex
        head = [f"{request.method} {request.target} HTTP/1.1", *(f"{k}: {v}" for k, v in request.headers.items())]
        with self.changed:
            backend.waiting[request_id] = "\r\n".join([*head, "", ""]).encode("latin-1") + request.body
            backend.unfetched.append(request_id)
            self.changed.notify_all()
            answered = self.changed.wait_for(lambda: request_id in backend.responses, PAGE_SECONDS)
            del backend.waiting[request_id]
            backend.unfetched = [other for other in backend.unfetched if other != request_id]
            return parse_response(backend.responses.pop(request_id)) if answered else Reply(504)


def caller(request: Request, audience: str) -> tuple[str | None, str | None]:
    return bearer(request.headers["Authorization"]), identity(request.headers["X-Inverting-Proxy-VM-ID"], audience)


def parse_response(raw: bytes) -> Reply:
    class Recording:
        def makefile(self, _: str) -> BytesIO:
            return BytesIO(raw)

    socket: Any = Recording()
    response = HTTPResponse(socket)
    response.begin()
    headers = {name: value for name, value in response.getheaders() if name.lower() not in HOP_BY_HOP}
    return Reply(response.status, response.read(), headers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8080)
    options = parser.parse_args()
    threading.Thread(target=listen(Metadata(), options.host, options.port + 1).serve_forever, daemon=True).start()
    listen(Proxy(), options.host, options.port).serve_forever()
