"""The process beside nginx, as its container starts it."""

import contextlib
import socket
import subprocess
import sys

import requests

from tools.kube import wait_for
from tools.paths import ROOT
from tools.ports import free_port


def test_what_nginx_reports_is_served_as_metrics():
    def scrape():
        with socket.socket(type=socket.SOCK_DGRAM) as reports, contextlib.suppress(requests.ConnectionError):
            reports.sendto(b"source=page cache=HIT status=200 conversion=-", ("127.0.0.1", port))
            reply = requests.get(f"http://127.0.0.1:{port}/metrics", timeout=30)
            return 'xprofiler_requests_total{source="page",cache="hit",status="2xx"}' in reply.text and reply

    port = free_port()
    command = [sys.executable, ROOT / "hooks", "viewer.gateway_sidecar", "--host=127.0.0.1", f"--port={port}"]
    with subprocess.Popen(command) as process:
        try:
            assert wait_for("the metric", scrape, 30).headers["Content-Type"] == "text/plain; version=0.0.4"
        finally:
            process.terminate()
