"""Google's proxy-forwarding-agent: it polls the proxy for requests, and relays each to one host.

Like the real one, it ends on an unknown flag, keeps the Host header, gives up on a page after --proxy-timeout,
and retries a failed poll for ever. It streams each reply: chunked, inside a POST that is chunked too.
"""

import argparse
import http.client
import io
import json
import os
import threading
import time
import urllib.parse
import urllib.request
from collections.abc import Iterable, Iterator
from contextlib import closing

from tools.standins.web import HOP_BY_HOP


def metadata(path: str) -> str:
    url = f"http://{os.environ['GCE_METADATA_HOST']}/computeMetadata/v1/instance/service-accounts/default/{path}"
    with urllib.request.urlopen(urllib.request.Request(url, headers={"Metadata-Flavor": "Google"}), timeout=5) as reply:
        return str(reply.read().decode())


def call(options: argparse.Namespace, path: str, request_id: str = "", body: Iterable[bytes] | None = None) -> bytes:
    identity = urllib.parse.urlencode({"format": "full", "audience": options.proxy})
    headers = {
        "Authorization": f"Bearer {json.loads(metadata('token'))['access_token']}",
        "X-Inverting-Proxy-VM-ID": metadata(f"identity?{identity}"),
        "X-Inverting-Proxy-Backend-ID": options.backend,
        "X-Inverting-Proxy-Request-ID": request_id,
    }
    request = urllib.request.Request(options.proxy + path, body, headers)
    with urllib.request.urlopen(request, timeout=options.proxy_timeout) as reply:
        return bytes(reply.read())


def on_the_wire(reply: http.client.HTTPResponse) -> Iterator[bytes]:
    kept = [f"{name}: {value}" for name, value in reply.getheaders() if name.lower() not in HOP_BY_HOP]
    yield "\r\n".join([f"HTTP/1.1 {reply.status} {reply.reason}", "Transfer-Encoding: chunked", *kept, "", ""]).encode()
    while chunk := reply.read(2**15):
        yield b"%x\r\n%b\r\n" % (len(chunk), chunk)
    yield b"0\r\n\r\n"


def relay(options: argparse.Namespace, request_id: str) -> None:
    raw = io.BytesIO(call(options, "agent/request", request_id))
    method, target, _ = raw.readline().decode().split()
    headers = {name: value for name, value in http.client.parse_headers(raw).items() if name.lower() not in HOP_BY_HOP}
    connection = http.client.HTTPConnection(options.host, timeout=options.proxy_timeout)
    try:
        connection.request(method, target, raw.read() or None, headers)
        response = on_the_wire(connection.getresponse())
    except OSError as error:
        print(f"proxy error: {error}", flush=True)
        response = iter([b"HTTP/1.1 502 Bad Gateway\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"])
    with closing(connection):
        call(options, "agent/response", request_id, response)


def duration(text: str) -> float:
    if text[-1:] not in ("s", "m", "h"):
        raise ValueError("a duration needs a unit")
    return float(text[:-1]) * {"s": 1, "m": 60, "h": 3600}[text[-1]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--proxy", required=True, help="must end in a slash")
    parser.add_argument("--backend", required=True)
    parser.add_argument("--host", default="localhost:8080")
    parser.add_argument("--proxy-timeout", type=duration, default="60s")
    options = parser.parse_args()
    seen: set[str] = set()
    while True:
        try:
            pending = set(json.loads(call(options, "agent/pending")))
        except OSError as error:
            print(f"Failed to read pending requests: {error}", flush=True)
            time.sleep(1)
            continue
        for request_id in pending - seen:
            threading.Thread(target=relay, args=(options, request_id), daemon=True).start()
        seen |= pending


if __name__ == "__main__":
    main()
