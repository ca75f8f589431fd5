"""The `proxy-url` annotation on the Service, which is where people and Google's CLI look for the URL."""

from __future__ import annotations

import requests

from hooks.status.cluster import Cluster

KEY = "proxy-url"


def viewer_answers(health_url: str) -> bool:
    with requests.Session() as session:
        session.trust_env = False  # HTTP_PROXY is for the way out of the cluster
        try:
            return session.get(health_url, timeout=(3, 15), allow_redirects=False).status_code == 200
        except requests.RequestException:
            return False


def read(cluster: Cluster, service: str) -> str | None:
    found = cluster.get("service", service)
    return found["metadata"].get("annotations", {}).get(KEY) if found else None


def write(cluster: Cluster, service: str, url: str | None) -> None:
    """None removes it."""
    if read(cluster, service) != url:
        cluster.patch("service", service, {"metadata": {"annotations": {KEY: url}}})


def publish(cluster: Cluster, service: str, url: str, health_url: str) -> bool:
    """Write the URL once the viewer answers, and say whether it is there. An older one goes at once."""
    if read(cluster, service) == url:
        return True
    answers = viewer_answers(health_url)
    write(cluster, service, url if answers else None)
    if answers:
        print(f"The viewer is at {url}")
    return answers
