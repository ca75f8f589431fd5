"""Before an upgrade stops a run: see that its new downloads and repositories can be fetched, and keep nothing."""

from __future__ import annotations

import argparse
import contextlib
import functools
import hashlib
import itertools
import tempfile
import time
from pathlib import Path
from typing import Any

from hooks.common.errors import HookError
from hooks.pod import setup_steps
from hooks.pod.folder import Pod
from hooks.pod.trial_checks import Checks, retrier
from hooks.setup.download.sources import FolderMarkerError, Source

CHECKSUM_SECONDS = 30  # a download that takes longer is taken on its beginning
OBJECTS_TRIED = 16  # the first under a prefix may all mark folders


def source_of(item: dict[str, Any]) -> Source:
    from hooks.setup.download.bucket import Bucket
    from hooks.setup.download.web import Web

    if item["url"].startswith("http"):
        return Web(item["url"], bool(item.get("sha256")))
    return Bucket(item["url"], item.get("anonymous", False), retrier())


def try_download(item: dict[str, Any]) -> None:
    source, wanted = source_of(item), item.get("sha256", "").lower()
    remotes = list(itertools.islice(source.list(), OBJECTS_TRIED))
    if not remotes:
        raise HookError("there is no such object, and nothing under that prefix")
    if wanted and len({remote.key for remote in remotes if remote.size}) > 1:
        raise HookError("sha256 is for one object, and this prefix has more")
    checksum, deadline = hashlib.sha256(), time.monotonic() + CHECKSUM_SECONDS
    with contextlib.suppress(FolderMarkerError):
        for chunk in source.read(max(remotes, key=lambda remote: remote.size or 0)):
            if not wanted or time.monotonic() > deadline:
                return
            checksum.update(chunk)
        if wanted and checksum.hexdigest() != wanted:
            raise HookError(f"its sha256 is {checksum.hexdigest()}, not {wanted}")


def try_repository(item: dict[str, Any], scratch: Path) -> None:
    from hooks.setup.git.checkouts import Checkout

    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        Checkout(item["url"], item["secret"], retrier(), item["submodules"], item["lfs"]).run(item["ref"], Path(folder))


def try_sources(checks: Checks, pod: Pod) -> None:
    for number, item in enumerate(checks.setup["downloads"]):
        if checks.is_due(f"download {number}"):
            with setup_steps.step(pod, "download", item["url"]):
                retrier().retrying("download", item["url"], functools.partial(try_download, item))
    for number, item in enumerate(checks.setup["repositories"]):
        if checks.is_due(f"repository {number}"):
            with setup_steps.step(pod, "checkout", f"{item['url']} {item['ref']}"):
                try_repository(item, pod.state)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Pod.add_argument(parser)
    Checks.add_argument(parser)
    options = parser.parse_args()
    if not (checks := Checks.load(options.checks)).lacks_settings():
        try_sources(checks, options.pod)
