"""Real servers for set-up to fetch from: HTTP that can misbehave, git, and the files of a package index."""

import base64
import io
import os
import subprocess
import threading
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

from tools.standins.web import App, Reply, Request


class WebOrigin(ThreadingHTTPServer):
    """Serves `files`. A request first uses up one of its file's `faults`: a status code, `cut`, `stall` or `page`."""

    def __init__(self, host: str) -> None:
        super().__init__((host, 0), WebHandler)
        self.url = f"http://{host}:{self.server_port}"
        self.files: dict[str, bytes] = {}
        self.faults: dict[str, list[int | str]] = {}
        self.hits = Counter[str]()
        self.closing = threading.Event()

    @contextmanager
    def running(self) -> Iterator["WebOrigin"]:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        with self:
            try:
                yield self
            finally:
                self.closing.set()
                self.shutdown()


class WebHandler(BaseHTTPRequestHandler):
    server: WebOrigin

    def do_GET(self) -> None:
        name = unquote(self.path.partition("?")[0]).lstrip("/")
        self.server.hits[name] += 1
        fault = self.server.faults[name].pop(0) if self.server.faults.get(name) else None
        if isinstance(fault, int) or name not in self.server.files:
            return self.send_error(fault if isinstance(fault, int) else 404)
        body = b"<html>Please sign in</html>" if fault == "page" else self.server.files[name]
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", "text/html" if fault == "page" or name.endswith("/") else "text/plain")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if fault in ("cut", "stall") else body)
        if fault == "stall":
            self.server.closing.wait()

    def log_message(self, *_: object) -> None:
        pass


def wheel(name: str, version: str, *requirements: str) -> bytes:
    """Of one module, which knows its own version."""
    content, info = io.BytesIO(), f"{name}-{version}.dist-info"
    requires = "".join(f"Requires-Dist: {requirement}\n" for requirement in requirements)
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(f"{name}.py", f"VERSION = {version!r}")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return content.getvalue()


def index_files(name: str, *versions: str) -> dict[str, bytes]:
    """A package index, at simple/, with one package."""
    files = {f"{name}-{version}-py3-none-any.whl": wheel(name, version) for version in versions}
    return {**files, f"simple/{name}/": "".join(f'<a href="/{file}">{file}</a>' for file in files).encode()}


@dataclass
class Faulty:
    """Stands before an app. Each request whose target holds `where` uses up one of `faults`: a status, or `stall`."""

    app: App
    faults: list[int | str] = field(default_factory=list)
    where: str = ""
    stalled: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def __call__(self, request: Request) -> Reply:
        fault = self.faults.pop(0) if self.faults and self.where in request.target else None
        if fault == "stall":
            self.stalled.set()
            self.released.wait()
        return Reply(fault) if isinstance(fault, int) else self.app(request)


@dataclass
class GitOrigin:
    """`git http-backend` over one repository, whose folder's name is its path on the server."""

    folder: Path
    password: str | None = None

    def __post_init__(self) -> None:
        self.folder.mkdir()
        self.git("init", "--initial-branch=main")

    def git(self, *arguments: str) -> str:
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        env = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.check_output(["git", *identity, *arguments], cwd=self.folder, env=env, text=True).strip()

    def commit(self, files: dict[str, str]) -> str:
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        self.git("add", ".")
        self.git("commit", "--message=change")
        return self.git("rev-parse", "HEAD")

    def __call__(self, request: Request) -> Reply:
        expected = f"Basic {base64.b64encode(f'git:{self.password}'.encode()).decode()}"
        if self.password and request.headers["Authorization"] != expected:
            return Reply(401, headers={"WWW-Authenticate": "Basic"})
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.folder.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": request.target.partition("?")[2],
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=request.body, env=env, capture_output=True, check=False)
        head, _, body = output.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Reply(int(headers.pop("Status", "200").split()[0]), body, headers)
