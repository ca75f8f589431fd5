"""One namespace of the pod's own cluster, with objects as the JSON that `kubectl get` shows."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from typing import Any

import urllib3
from kubernetes import client, config

from hooks.errors import HookError

Object = dict[str, Any]

TIMEOUT_SECONDS = 15
RETRIES = urllib3.Retry(4, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503, 504), allowed_methods=None)


def now() -> str:
    """The time as Kubernetes writes it. Such texts sort as the times do."""
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


class Cluster:
    """A kind is named as in the client's methods: `pod`, `config_map`, `stateful_set`."""

    def __init__(self, namespace: str) -> None:
        settings = client.Configuration()
        try:
            config.load_incluster_config(settings)  # type: ignore[no-untyped-call]
        except config.ConfigException as error:
            raise HookError(f"this hook runs in a pod, with its ServiceAccount's token: {error}") from None
        settings.retries = RETRIES
        settings.proxy = None  # HTTPS_PROXY in hooks.env is for the way out of the cluster
        self.connection = client.ApiClient(settings)
        self.namespace = namespace

    def call(self, verb: str, kind: str, **arguments: Any) -> Object | None:
        """None if there is no such object."""
        api = client.AppsV1Api if kind in ("deployment", "stateful_set") else client.CoreV1Api
        method = getattr(api(self.connection), f"{verb}_namespaced_{kind}")
        try:
            reply = method(
                namespace=self.namespace, _preload_content=False, _request_timeout=TIMEOUT_SECONDS, **arguments
            )
            status, body = reply.status, reply.data
        except client.ApiException as error:
            status, body = error.status, error.body
        except urllib3.exceptions.HTTPError as error:
            raise HookError(f"the Kubernetes API does not answer: {error}") from None
        if status == 404:
            return None
        if not 200 <= status < 300:
            raise HookError(f"the Kubernetes API refused to {verb} a {kind.replace('_', ' ')}: {status} {body!r}")
        return dict(json.loads(body))

    def get(self, kind: str, name: str) -> Object | None:
        return self.call("read", kind, name=name)

    def find(self, kind: str, labels: str = "", fields: str = "") -> list[Object]:
        found = self.call("list", kind, label_selector=labels, field_selector=fields)
        return found["items"] if found else []

    def patch(self, kind: str, name: str, change: Object) -> Object | None:
        """A value of None removes its key."""
        merge = "application/merge-patch+json"
        return self.call("patch", kind, name=name, body=change, field_manager="xprofiler-hooks", _content_type=merge)

    @contextmanager
    def recording_failure(self, service: str, reason: str) -> Iterator[None]:
        """Keep a failure as an Event, because Helm deletes a hook's Job, and its log with it."""
        try:
            yield
        except HookError as error:
            event = {
                "metadata": {"generateName": f"{service}."},
                "involvedObject": {"apiVersion": "v1", "kind": "Service", "namespace": self.namespace, "name": service},
                "type": "Warning",
                "reason": reason,
                "message": str(error),
                "lastTimestamp": now(),
            }
            with suppress(HookError):
                self.call("create", "event", body=event)
            raise
