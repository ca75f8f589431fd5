"""Which files XProf reads for a page, and the memory that this takes."""

from __future__ import annotations

import os

from hooks.viewer.scheduling.memory import conversion_bytes, reading_bytes
from hooks.viewer.storage.sessions import File, Session
from hooks.viewer.web.routes import Route

CORES = os.cpu_count() or 1  # the node's: XProf takes no notice of a CPU limit
ALL_HOSTS_TOOLS = ("overview_page", "pod_viewer", "smart_suggestion", "events_db")  # whichever host is asked for
MODULE_TOOLS = ("graph_viewer", "memory_viewer")  # their "host" is an HLO module, which one host's file holds


def files_read(route: Route, session: Session) -> list[File]:
    """The largest first."""
    tag = route.query.get("tag")
    hosts = route.hosts or ([] if tag in ALL_HOSTS_TOOLS else [route.query.get("host", "")])
    files = sorted(session.files_of(hosts), key=lambda file: file.size, reverse=True)
    return files[:1] if tag in MODULE_TOOLS else files


def memory(route: Route, files: list[File]) -> int:
    if route.endpoint == "hosts":
        return 0
    if route.endpoint in ("run_tools", "module_list"):
        return reading_bytes(files[0].size)
    is_trace = route.query.get("tag", "").startswith("trace_viewer")
    return conversion_bytes(sum(file.size for file in files), is_trace)
