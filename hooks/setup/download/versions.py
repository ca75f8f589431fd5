"""Tell one version of a download from another."""

from __future__ import annotations

from dataclasses import dataclass, field

from hooks.pod.input_copies import digest
from hooks.setup.download.sources import Remote, Source


@dataclass
class Fingerprint:
    """Sums over a download's objects, which may come in any order, and twice."""

    keys: set[str] = field(default_factory=set)
    contents: int = 0
    tags: int | None = 0

    def add(self, remote: Remote, tag: str | None, content: object = None) -> None:
        if remote.key not in self.keys:
            self.keys.add(remote.key)
            self.contents += int(digest(remote.name, content), 16)
            is_tagged = tag is not None and self.tags is not None
            self.tags = (self.tags or 0) + int(digest(remote.name, tag), 16) if is_tagged else None

    @property
    def version(self) -> str:
        """Of what has arrived. Equal content has one version, whichever server sent it and whenever."""
        return digest(self.contents)

    @property
    def source_tag(self) -> str | None:
        """Of what the source says about its objects, by which a later run may spare itself the download."""
        return None if self.tags is None else digest(self.tags)


def current_tag(source: Source) -> str | None:
    fingerprint = Fingerprint()
    for remote in source.list():
        fingerprint.add(remote, source.tag(remote))
    return fingerprint.source_tag
