"""Wait for a Cloud TPU to be ready, and print its endpoints."""

from __future__ import annotations

import argparse
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote

import google.auth
import google.auth.exceptions
import requests
from google.auth.transport.requests import AuthorizedSession

from hooks.common.errors import HookError
from hooks.common.files import write_json

PASSING_STATES = {"CREATING", "STARTING", "RESTARTING", "REIMAGING", "REPAIRING", "UNHIDING", "STATE_UNSPECIFIED"}
DEFAULT_PORT = 8470
LONGEST_PAUSE_SECONDS = 10


class NotYetError(Exception):
    """The answer may be different in a moment."""


def fetch(session: requests.Session, url: str) -> dict[str, Any]:
    try:
        response = session.get(url, timeout=30)
    except (requests.RequestException, google.auth.exceptions.TransportError) as error:
        raise NotYetError(f"the API cannot be reached: {error}") from None
    except google.auth.exceptions.RefreshError as error:
        raise (NotYetError if error.retryable else HookError)(f"no access token: {error}") from None
    if response.status_code == 429 or response.status_code >= 500:
        raise NotYetError(f"the API answers {response.status_code}")
    try:
        body = dict(response.json())
    except (ValueError, TypeError):
        raise HookError(f"the API answers {response.status_code}, but not with a JSON object") from None
    if response.ok:
        return body
    fix = {
        403: "Enable the Cloud TPU API, and give the run's service account roles/tpu.viewer.",
        404: "Check tpu.name, tpu.project and tpu.zone.",
    }.get(response.status_code, "")
    raise HookError(f"the API answers {response.status_code}: {body.get('error', {}).get('message', '')} {fix}".strip())


def endpoints_of(node: dict[str, Any]) -> list[str]:
    state, health = node.get("state", "STATE_UNSPECIFIED"), node.get("health", "HEALTHY")
    if state in PASSING_STATES:
        raise NotYetError(f"it is {state}")
    if state != "READY":
        raise HookError(f"it is {state}. Start it or create it again")
    if health not in ("HEALTHY", "HEALTH_UNSPECIFIED"):
        raise HookError(f"it is unhealthy: {health} {node.get('healthDescription', '')}".strip())
    hosts = node.get("networkEndpoints") or [node]  # API v1 may give one address, at the top
    if not all(host.get("ipAddress") for host in hosts):
        raise NotYetError("it has no address yet")
    return [f"grpc://{host['ipAddress']}:{host.get('port') or DEFAULT_PORT}" for host in hosts]


def discover(url: str, timeout: float) -> tuple[list[str], str]:
    """The endpoints, and the runtime's version."""
    try:
        credentials, _ = google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])
    except google.auth.exceptions.DefaultCredentialsError:
        raise HookError("no Google credentials. Use Workload Identity, or setup.credentials.secretName") from None
    session, deadline, pause = AuthorizedSession(credentials), time.monotonic() + timeout, 0.25
    while True:
        try:
            node = fetch(session, url)
            return endpoints_of(node), node.get("runtimeVersion") or node.get("tensorflowVersion", "")
        except NotYetError as obstacle:
            if time.monotonic() > deadline:
                raise HookError(f"after tpu.timeoutSeconds ({timeout:g} s), {obstacle}") from None
            print(f"Waiting: {obstacle}", flush=True)
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--name", "--project", "--zone"):
        parser.add_argument(name, required=True)
    parser.add_argument("--api-url", default="https://tpu.googleapis.com")
    parser.add_argument("--timeout-seconds", type=float, default=270)
    parser.add_argument("--output", type=Path, help="a file to write the endpoints to as well")
    options = parser.parse_args()
    node = f"projects/{options.project}/locations/{options.zone}/nodes/{options.name}"
    try:
        hosts, runtime = discover(f"{options.api_url.rstrip('/')}/v2/{quote(node)}", options.timeout_seconds)
    except HookError as error:
        raise HookError(f"TPU {node}: {error}") from None
    print(f"TPU {options.name} is ready at {','.join(hosts)}")
    if options.output:
        options.output.write_text(",".join(hosts))
        write_json(options.output.with_name("tpu_runtime.json"), runtime)
