"""The viewer's Service: whether it answers, and the annotation in which people and Google's CLI look for its URL."""

from __future__ import annotations

import http.client
from urllib.parse import urlsplit

from hooks.common.kube import Cluster

URL_KEY = "proxy-url"
FIELD_MANAGER = "xprofiler-hooks"
CONNECT_SECONDS, ANSWER_SECONDS = 3, 15


def answers(health_url: str) -> bool:
    """http.client follows no redirect, and ignores HTTP_PROXY, which is for the way out of the cluster."""
    url = urlsplit(health_url)
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    connection = kind(url.netloc, timeout=CONNECT_SECONDS)
    try:
        connection.request("GET", url._replace(scheme="", netloc="").geturl())
        connection.sock.settimeout(ANSWER_SECONDS)
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()


def read_url(cluster: Cluster, name: str) -> str | None:
    found = cluster.get("services", name)
    return found["metadata"].get("annotations", {}).get(URL_KEY) if found else None


def write_url(cluster: Cluster, name: str, url: str | None) -> None:
    """None removes it."""
    if read_url(cluster, name) != url:
        cluster.patch("services", name, {"metadata": {"annotations": {URL_KEY: url}}})
