"""Run beside the gateway's nginx: warm its cache, and serve its metrics."""

from __future__ import annotations

import argparse
import logging
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from hooks.viewer.gateway.metrics import Metrics
from hooks.viewer.gateway.prewarm import Prewarmer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=0, help="how many of the newest to keep warm")
    parser.add_argument("--poll-seconds", type=float, default=10, help="0 looks once")
    parser.add_argument("--path-prefix", default="")
    parser.add_argument("--warm-port", type=int, default=8081, help="nginx's loopback port")
    parser.add_argument("--host", default="", help="default: every address")
    parser.add_argument("--port", type=int, default=9090, help="for /metrics by TCP, and nginx's reports by UDP")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    metrics, prewarmer = Metrics(), Prewarmer(options.warm_port, options.path_prefix, options.sessions)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(metrics.text(prewarmer.outcomes).encode())

        def log_message(self, *_: object) -> None:
            pass

    if not options.host and socket.has_dualstack_ipv6():
        ThreadingHTTPServer.address_family = socket.AF_INET6
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as reports:
        reports.bind(("127.0.0.1", options.port))
        server = ThreadingHTTPServer((options.host, options.port), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        if options.sessions:
            threading.Thread(target=prewarmer.run, args=(options.poll_seconds,), daemon=True).start()
        while True:
            metrics.count(reports.recv(1024))
