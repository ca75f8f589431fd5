"""Download a task's data and check out its code.

The leader takes each input from its source, and makes that version the run's: see hooks/pod/inputs.py. The other
tasks, and every later pod, get the same version, from the run's copy if there is one.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
from pathlib import Path
from typing import Any

from hooks.common.errors import HookError
from hooks.common.limits import Allowance
from hooks.common.retry import Retrier, without_secrets
from hooks.pod import input_copies, setup_steps
from hooks.pod.folder import Pod
from hooks.pod.input_copies import digest
from hooks.pod.inputs import Inputs, Kind, mix_error
from hooks.setup.download.fetch import Download, Volume
from hooks.setup.download.owners import Owners
from hooks.setup.download.records import UNRECORDED
from hooks.setup.threads import in_parallel

PARALLEL_DOWNLOADS = 4


class Stage:
    def __init__(self, pod: Pod) -> None:
        self.pod, self.plan, self.setup = pod, pod.plan(), pod.setup()
        self.retrier, self.inputs = Retrier(), Inputs(pod, leads=False)

    def downloads(self, root: str, size: str = "") -> list[Download]:
        """Those that go to one volume."""
        owners = Owners(Path(root), Path(self.plan.run_dir))
        volume = Volume(owners, Allowance(size, "setup.scratch.size"), self.setup["max_unpacked_size"], self.retrier)
        items = (
            Download(volume, **item) for item in self.setup["downloads"] if Path(item["path"]).is_relative_to(root)
        )
        downloads = {item.name: item for item in items}
        try:
            owners.want({name: item.target for name, item in downloads.items()})
        except OSError as error:
            raise HookError(f"set-up cannot keep its records in {root}: {error}") from None
        return list(downloads.values())

    def on_shared(self) -> list[Download]:
        """Records are kept there only once some download has gone there."""
        shared, paths = self.setup["shared"], (Path(item["path"]) for item in self.setup["downloads"])
        is_used = shared and (Path(shared, ".setup").exists() or any(path.is_relative_to(shared) for path in paths))
        return self.downloads(shared) if is_used else []

    def on_scratch(self) -> list[Download]:
        return self.downloads(self.setup["scratch"], self.setup["scratch_size"])

    def key_of(self, download: Download) -> str:
        """A record's name leaves its volume out."""
        return download.name if download.volume.owners.is_shared else digest("scratch", download.name)

    def check(self, download: Download) -> None:
        """Keep what is on the volume only if it is the run's version, or the current one for a run that has none."""
        owners, pinned = download.volume.owners, self.inputs.version(Kind.DOWNLOAD, self.key_of(download))
        if not (record := owners.finished.get(download.name)):
            return
        if pinned:
            will_do = record.version == pinned
        elif download.sha256 or (record.version == UNRECORDED and self.inputs.record.began_unrecorded):
            will_do = True
        else:
            with setup_steps.step(self.pod, "check", download.subject):
                will_do = download.source_has(record)
        if will_do:
            download.volume.space.take(sum(record.sizes.values()))
        else:
            owners.outdate(download.name)

    def fetch(self, download: Download) -> None:
        key, is_shared = self.key_of(download), download.volume.owners.is_shared
        with setup_steps.step(self.pod, "download", download.subject):
            record = download.run(self.inputs.version(Kind.DOWNLOAD, key), self.inputs.copy(Kind.DOWNLOAD, key))
            # On shared storage the files are the run's copy, until another version has to replace them.
            keep = None if is_shared else functools.partial(input_copies.keep, record.folder, record.entries())
            self.inputs.pin(Kind.DOWNLOAD, key, record.version, keep)
            self.inputs.note({f"{download.subject} (download {key[:6]})": record.version})

    def download(self, downloads: list[Download]) -> list[str]:
        for work in (self.check, self.fetch):
            in_parallel(work, downloads, PARALLEL_DOWNLOADS, self.retrier.cancelled)
        return [self.key_of(download) for download in downloads]

    def fetch_ahead(self, download: Download) -> None:
        """While the leader fetches a download for the first time, the source most likely gives this task the same."""
        if not self.inputs.version(Kind.DOWNLOAD, self.key_of(download)):
            download.retrier = Retrier()  # one try
            with contextlib.suppress(HookError), setup_steps.step(self.pod, "download", download.subject):
                download.run()

    def clone(self, item: dict[str, Any], commit: str | None, **options: Any) -> str:
        """dulwich takes a quarter of a second to import, which a pod that needs no git server can save."""
        from hooks.setup.git.checkouts import Checkout
        from hooks.setup.git.repositories import NoSuchRefError

        checkout = Checkout(item["url"], item["secret"], self.retrier, **options)
        try:
            return checkout.run(commit or item["ref"], Path(item["path"]))
        except NoSuchRefError:
            if commit:
                raise mix_error(f"the repository no longer has the commit {commit}") from None
            raise

    def check_out(self, item: dict[str, Any]) -> str:
        folder, subject = Path(item["path"]), f"{without_secrets(item['url'])} {item['ref']}"
        parts = {part: item.get(part, True) for part in ("submodules", "lfs")}
        # A key leaves out what has its default, as those from a .setup.json do.
        unusual = [part for part, is_on in parts.items() if not is_on] + [self.inputs.launch] * item["force_update"]
        key = digest(f"{item['url']} {item['ref']}", *unusual)
        self.inputs.wait_for(lambda record: record.version(Kind.CHECKOUT, key))
        with setup_steps.step(self.pod, "checkout", subject):
            commit = self.inputs.version(Kind.CHECKOUT, key)
            others = [Path(other["path"]) for other in self.setup["repositories"]]
            if copy := self.inputs.copy(Kind.CHECKOUT, key):
                input_copies.restore(copy, folder)
            else:
                commit = self.clone(item, commit, taken=others, **parts)
            names = list(input_copies.names_in(folder, without=others))
            self.inputs.pin(Kind.CHECKOUT, key, commit, functools.partial(input_copies.keep, folder, names))
            self.pod.put("commits", {**self.pod.get("commits", {}), item["path"]: commit})
            self.pod.add_search_paths("PYTHONPATH", item["python_path"])
        return key

    def run(self, task: str) -> None:
        self.retrier = self.pod.retrier(task)
        self.inputs = inputs = Inputs(self.pod, task == self.plan.leader, bool(self.setup["shared"]))
        with inputs.setting_up():
            inputs.finish(Kind.CHECKOUT, [self.check_out(item) for item in self.setup["repositories"]])
            inputs.wait_for(lambda record: record.launch)
            if not inputs.leads:
                in_parallel(self.fetch_ahead, self.on_scratch(), PARALLEL_DOWNLOADS, self.retrier.cancelled)
            inputs.wait_until_ready(Kind.DOWNLOAD)
            keys = self.download(self.on_shared()) if inputs.leads else []
            inputs.finish(Kind.DOWNLOAD, keys + self.download(self.on_scratch()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Pod.add_argument(parser)
    parser.add_argument("--task", required=True, help="role and index, such as worker-0")
    options = parser.parse_args()
    if options.pod.needs_setup():
        with options.pod.deferring_failure():
            Stage(options.pod).run(options.task)
