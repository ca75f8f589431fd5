"""Make verdicts for the sidecar, in TensorBoard's container: a line of JSON in, and a line of JSON out.

Each verdict has a process of its own, which gives its memory back, and never holds up TensorBoard's probes.
"""

from __future__ import annotations

import argparse
import functools
import json
import socketserver
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hooks.report.verdict import make_verdict
from hooks.viewer.storage.bucket import Bucket
from hooks.viewer.storage.logdir import Logdir
from hooks.viewer.storage.sessions import StorageError, folder_of


def verdict_on(logdir: str, run: str, files: list[str], expected: Sequence[str] = ()) -> dict[str, Any]:
    if logdir.startswith("gs://"):
        bucket = Bucket(logdir)
        return make_verdict(((name, functools.partial(bucket.read, run, name)) for name in files), expected)
    session = Logdir(Path(logdir)).session(run)
    folder = Path(logdir, session.folder if session else folder_of(run))
    return make_verdict(((name, (folder / name).read_bytes) for name in files), expected)


class Handler(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        answer: dict[str, Any]
        try:
            answer = {"verdict": verdict_on(**json.loads(self.rfile.readline()))}
        except StorageError as error:
            answer = {"error": str(error)}
        except Exception as error:
            traceback.print_exc()
            answer = {"error": f"the verdict failed with {error!r}. The viewer's log has the traceback."}
        self.wfile.write(json.dumps(answer).encode() + b"\n")


class Server(socketserver.ForkingTCPServer):
    allow_reuse_address = True  # a restarted container keeps the pod's sockets
    request_queue_size = 256


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9002, help="on loopback")
    with Server(("127.0.0.1", parser.parse_args().port), Handler) as server:
        server.serve_forever()
