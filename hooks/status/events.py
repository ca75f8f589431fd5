"""Keep a failure as an Event, because Helm deletes a hook's Job, and its log with it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from hooks.common.errors import HookError
from hooks.common.kube import Cluster, now


@contextmanager
def recording_failure(cluster: Cluster, service: str, reason: str) -> Iterator[None]:
    try:
        yield
    except HookError as error:
        event = {
            "metadata": {"generateName": f"{service}."},
            "involvedObject": {"apiVersion": "v1", "kind": "Service", "namespace": cluster.namespace, "name": service},
            "type": "Warning",
            "reason": reason,
            "message": str(error),
            "lastTimestamp": now(),
        }
        with suppress(HookError):
            cluster.create("events", event)
        raise
