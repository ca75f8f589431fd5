"""Fetch the URLs in the arguments all at once, and print each one's seconds, or null if it failed.

The viewer benchmark runs this on the node, so that requests go through the Service and not through a port-forward.
"""

import http.client
import json
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def seconds(url: str) -> float | None:
    start = time.perf_counter()
    try:
        with OPENER.open(url, timeout=600) as response:
            response.read()
    except (OSError, http.client.HTTPException):
        return None
    return time.perf_counter() - start


if __name__ == "__main__":
    "".encode("idna")  # the first connection would otherwise pay for loading this codec
    with ThreadPoolExecutor(len(sys.argv)) as pool:
        print(json.dumps(list(pool.map(seconds, sys.argv[1:]))))
