"""Stand before one TensorBoard: filter its requests, queue its conversions, and say what may be cached.

TensorBoard listens on loopback, so nothing reaches it any other way. The gateway asks /_keeper/key before each
request, and keeps an answer only if it comes back with the same key.
"""

from __future__ import annotations

import argparse
import contextlib
import logging
import math
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from hooks.viewer import routes
from hooks.viewer.bucket import Bucket
from hooks.viewer.catalog import Catalog
from hooks.viewer.converter import Converter
from hooks.viewer.folder import Folder
from hooks.viewer.routes import Refusal, Route
from hooks.viewer.sessions import LAYOUT, NOTICE, Session, StorageError, digest
from hooks.viewer.web import HOP_HEADERS, Reply, fetch

log = logging.getLogger(__name__)

SETTLED_SECONDS = 5  # the hosts of one capture write their files within moments of each other
LARGEST_BODY = 2**20
STATIC_SECONDS = 600
DATA_SECONDS = 30 * 24 * 3600
UNAVAILABLE = Reply.of_text(503, "The viewer is starting or stopping.")  # on a 503 the gateway tries another


class Keeper:
    def __init__(self, catalog: Catalog, options: argparse.Namespace) -> None:
        self.catalog, self.options = catalog, options
        self.converter = Converter(catalog, options.viewer_port, options.path_prefix, options.memory_limit)
        self.stopping = False

    def handle(self, method: str, target: str, headers: dict[str, str], body: bytes) -> Reply:
        prefix = self.options.path_prefix
        path, mark, query = target.partition("?")
        try:
            if path == f"{prefix}/healthz":
                status = fetch(self.options.viewer_port, f"{prefix}/data/environment").status  # this scans nothing
                return Reply.of_text(200, "ok") if status == 200 else Reply.of_text(503, f"The viewer said {status}.")
            if path == "/_keeper/key":
                return Reply(204, headers=self.directions(headers))
            if path == "/_keeper/sessions":
                return self.sessions_to_warm(int(headers.get("x-count", 0)))
            if prefix and path in ("/", prefix):
                return Reply(302, headers={"location": f"{prefix}/{mark}{query}"})
            return self.answer(method, self.route(target), headers, body)
        except Refusal as refusal:
            if self.stopping:
                return UNAVAILABLE
            if refusal.status >= 422:
                log.warning("%s", refusal)
            return Reply.of_text(refusal.status, str(refusal))
        except StorageError as error:
            return Reply.of_text(500, str(error))
        except ConnectionError:
            return UNAVAILABLE

    def route(self, target: str) -> Route:
        return routes.parse(target, self.options.path_prefix, self.options.capture)

    def session(self, route: Route) -> Session | None:
        return self.catalog.storage.session(route.run) if route.run else None

    def key(self, route: Route, session: Session | None, headers: dict[str, str]) -> str:
        """Names the answer for as long as it stays true. Empty for an answer that must not be kept."""
        if session and route.query.get("use_saved_result", "true").lower() == "true":
            return digest(self.options.edition, route.target, session.version)
        if route.is_static:
            return digest(self.options.edition, route.path, "gzip" in headers.get("accept-encoding", ""))
        return ""

    def directions(self, headers: dict[str, str]) -> dict[str, str]:
        """Where the gateway should keep the answer to a request, and what to choose a viewer by."""
        with contextlib.suppress(Refusal, StorageError):  # the request itself will be told
            route = self.route(headers.get("x-target", ""))
            return {"x-cache-key": self.key_now(route, headers), "x-session": route.run and digest(route.run)}
        return {}

    def answer(self, method: str, route: Route, headers: dict[str, str], body: bytes) -> Reply:
        if route.endpoint == "runs":
            return Reply.of_json(self.catalog.runs())
        session = self.session(route)
        key = self.key(route, session, headers)
        if session:
            reply = self.converter.answer(route, session, headers)
        elif route.run:
            raise Refusal(404, route.run if NOTICE in route.run else f"There is no profile in {route.run}.")
        else:
            reply = fetch(self.options.viewer_port, route.target, headers, method, body or None)
        # The files may have changed since the gateway asked, or while XProf read them.
        if reply.status == 200 and key and key == headers.get("x-cache-key") == self.key_now(route, headers):
            reply.headers.pop("expires", None)
            reply.headers["etag"] = f'"{key}"'
            reply.headers["x-accel-expires"] = str(DATA_SECONDS if session else STATIC_SECONDS)
            reply.headers["cache-control"] = "private, " + ("no-cache" if session else f"max-age={STATIC_SECONDS}")
        return reply

    def key_now(self, route: Route, headers: dict[str, str]) -> str:
        return self.key(route, self.session(route), headers)

    def sessions_to_warm(self, count: int) -> Reply:
        newest = self.catalog.newest_first(patience=math.inf)[:count]
        settled = [session for session in newest if abs(time.time() - session.modified) > SETTLED_SECONDS]
        usable = [session for session in settled if len(self.catalog.faults(session)) < len(session.files)]
        return Reply.of_json([[session.run, digest(self.options.edition, session.version)] for session in usable])


class Server(ThreadingHTTPServer):
    daemon_threads = False  # on SIGTERM, answers that are under way are finished
    request_queue_size = 256
    keeper: Keeper


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 60

    def answer(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > LARGEST_BODY:
            self.send_error(413)
            return
        headers = {name.lower(): value for name, value in self.headers.items() if name.lower() not in HOP_HEADERS}
        method = "GET" if self.command == "HEAD" else self.command
        reply = self.server.keeper.handle(method, self.path, headers, self.rfile.read(int(length)))
        with contextlib.suppress(ConnectionError):  # people close tabs
            self.send_response(reply.status)
            for name, value in {"cache-control": "no-store", **reply.headers}.items():
                self.send_header(name, value)
            self.send_header("content-length", str(len(reply.body)))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else reply.body)

    do_GET = do_HEAD = do_POST = answer

    def log_message(self, *_: object) -> None:
        """The gateway keeps the access log."""


def poll(catalog: Catalog, seconds: float) -> None:
    while True:
        time.sleep(seconds)
        try:
            catalog.newest_first(patience=math.inf)
        except OSError as error:
            log.warning("cannot update the tree of links: %s", error)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logdir", required=True, help="gs://bucket/path, or the folder that it is in this pod")
    parser.add_argument("--tree", type=Path, help="for a folder: the pod's links to it, which TensorBoard reads")
    parser.add_argument("--mirror-status", type=Path, help="for a mirrored folder: the file that mirror.sh writes")
    parser.add_argument("--poll-seconds", type=float, default=0, help="how often to look for new event files")
    parser.add_argument("--memory-limit", type=int, required=True, help="TensorBoard's, in bytes")
    parser.add_argument("--edition", default="", help="changes when TensorBoard would give other answers")
    parser.add_argument("--path-prefix", default="")
    parser.add_argument("--capture", action="store_true", help="allow capture from the page")
    parser.add_argument("--host", default="", help="default: every address")
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--viewer-port", type=int, default=9001)
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")

    while options.mirror_status and not options.mirror_status.exists():
        time.sleep(0.2)  # a new replica must not answer with half of the sessions
    folder = Folder(Path(options.logdir), options.tree, options.mirror_status) if options.tree else None
    catalog = Catalog(folder or Bucket(options.logdir))
    if folder:
        log.info("Found %d sessions. Profiles are expected at %s", len(catalog.newest_first()), LAYOUT)
        if options.poll_seconds:
            threading.Thread(target=poll, args=(catalog, options.poll_seconds), daemon=True).start()

    if not options.host and socket.has_dualstack_ipv6():
        Server.address_family = socket.AF_INET6
    with Server((options.host, options.port), Handler) as server:
        server.keeper = Keeper(catalog, options)
        try:
            server.serve_forever()
        finally:
            server.keeper.stopping = True
