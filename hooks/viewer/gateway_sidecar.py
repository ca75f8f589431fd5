"""Run beside the gateway's nginx: warm its cache, and serve its metrics."""

from __future__ import annotations

import argparse
import logging
import socket
import threading

from hooks.viewer.gateway.metrics import Metrics
from hooks.viewer.gateway.prewarm import Prewarmer
from hooks.viewer.web.messages import Reply, Request
from hooks.viewer.web.server import Server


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

    def answer(_: Request) -> Reply:
        return Reply(200, metrics.text(prewarmer.outcomes).encode(), {"content-type": "text/plain; version=0.0.4"})

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as reports:
        reports.bind(("127.0.0.1", options.port))
        server = Server(options.host, options.port, answer)
        server.daemon_threads = True  # no scrape is worth waiting for when the pod stops
        threading.Thread(target=server.serve_forever, daemon=True).start()
        if options.sessions:
            threading.Thread(target=prewarmer.run, args=(options.poll_seconds,), daemon=True).start()
        while True:
            metrics.count(reports.recv(1024))
