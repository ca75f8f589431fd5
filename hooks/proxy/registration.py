"""A registration with the proxy, and the ConfigMap in which it outlives pods, upgrades and rollbacks."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass, fields

from hooks.common.errors import HookError
from hooks.common.kube import Cluster, Object

# Raise it only for a change that an older chart would misread. Unknown keys are ignored.
FORMAT_VERSION = 1
KEY = "registration.json"
SAVED_BY_ANY_RELEASE = "xprofiler/proxy-registration"

# These end up in the agent's arguments, in headers and in the URL.
LABEL = r"[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?"
PATTERNS = {
    "proxy_url": r"https?://[\w.:-]+(/[\w.~-]+)*",
    "backend_id": r"\w[\w.:=@+/-]{0,252}",
    "hostname": rf"(?=.{{1,253}}$){LABEL}(\.{LABEL})*(:[0-9]{{1,5}})?",
}


def is_valid(field: str, value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(PATTERNS.get(field, ".+"), value, re.ASCII))


@dataclass(frozen=True)
class Registration:
    owner: str  # namespace/name, so that a copy of the ConfigMap is not taken for the original
    config_url: str
    region: str
    endpoint: str
    proxy_url: str
    backend_id: str
    hostname: str
    registered_at: str

    def dumps(self) -> str:
        return json.dumps({"version": FORMAT_VERSION, **asdict(self)}, indent=2)


class NewerFormatError(HookError):
    pass


def loads(text: str) -> Registration | None:
    """None for anything that is not a whole registration."""
    try:
        saved = json.loads(text)
    except ValueError:
        return None
    if not isinstance(saved, dict) or not isinstance(saved.get("version"), int):
        return None
    if saved["version"] > FORMAT_VERSION:
        raise NewerFormatError(
            f"the saved registration has format {saved['version']}, and this chart reads {FORMAT_VERSION}. "
            f"Go back to the newer chart, or give up the URL: remove {KEY} from the proxy's ConfigMap."
        )
    values = {field.name: saved.get(field.name, "") for field in fields(Registration)}
    return Registration(**values) if all(is_valid(*item) for item in values.items()) else None


class Store:
    def __init__(self, cluster: Cluster, config_map: str) -> None:
        self.cluster, self.config_map = cluster, config_map
        self.owner = f"{cluster.namespace}/{config_map}"

    def held_by(self, config_map: Object) -> Registration | None:
        saved = loads(config_map.get("data", {}).get(KEY, ""))
        return saved if saved and saved.owner == f"{self.cluster.namespace}/{config_map['metadata']['name']}" else None

    def load(self) -> Registration | None:
        found = self.cluster.get("configmaps", self.config_map)
        return self.held_by(found) if found else None

    def save(self, registration: Registration | None) -> None:
        change = {"data": {KEY: registration.dumps() if registration else None}}
        if not self.cluster.patch("configmaps", self.config_map, change):
            raise HookError(f"ConfigMap {self.config_map} is missing. Upgrade the release to bring it back.")

    def rivals(self, ours: Registration) -> list[Registration]:
        """The other releases of this namespace that have the same id or hostname."""
        rivals = []
        for config_map in self.cluster.find("configmaps", SAVED_BY_ANY_RELEASE):
            try:
                theirs = self.held_by(config_map)
            except NewerFormatError:
                continue
            if not theirs or theirs.owner == ours.owner:
                continue
            if theirs.backend_id == ours.backend_id or theirs.hostname == ours.hostname:
                rivals.append(theirs)
        return rivals
