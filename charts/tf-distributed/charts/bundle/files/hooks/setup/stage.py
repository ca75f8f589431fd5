"""Download a task's data and check out its code.

The leader fetches what goes to shared storage, chooses each repository's commit, and then says so in the run's
.setup.json. The other tasks wait for that. No lock is needed, which not every shared file system has.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import time
from pathlib import Path
from typing import Any

from hooks.errors import HookError
from hooks.files import read_json, write_json
from hooks.patience import Patience
from hooks.pod import Pod
from hooks.setup.downloads import Download, Volume
from hooks.setup.ledger import Ledger
from hooks.setup.limits import Allowance
from hooks.setup.threads import in_parallel
from hooks.steps import step

FORMAT_VERSION = 1
PARALLEL_DOWNLOADS = 4


def pin_of(repository: dict[str, Any]) -> str:
    return f"{repository['url']} {repository['ref']}"


class Stage:
    def __init__(self, pod: Pod) -> None:
        self.pod, self.plan, self.setup, self.launch = pod, pod.plan(), pod.setup(), pod.get("launch")
        self.notice = Path(self.plan.run_dir) / ".setup.json"
        self.patience = Patience()

    def downloads(self, root: str) -> list[dict[str, Any]]:
        return [item for item in self.setup["downloads"] if root and Path(item["path"]).is_relative_to(root)]

    def download(self, root: str, size: str = "") -> None:
        ledger = Ledger(Path(root), Path(self.plan.run_dir))
        volume = Volume(ledger, Allowance(size, "setup.scratch.size"), self.setup["max_unpacked_size"], self.patience)
        downloads = {item.name: item for item in (Download(volume, **item) for item in self.downloads(root))}
        try:
            ledger.want({name: item.target for name, item in downloads.items()})
        except OSError as error:
            raise HookError(f"set-up cannot keep its records in {root}: {error}") from None

        def fetch(download: Download) -> None:
            with step(self.pod, "download", download.subject):
                download.run()

        in_parallel(fetch, downloads.values(), PARALLEL_DOWNLOADS, self.patience.cancelled)

    def check_out(self, pins: dict[str, str]) -> None:
        """Use the commits in `pins`, and add those that it lacks."""
        for item in self.setup["repositories"]:
            from hooks.setup.repositories import check_out  # a quarter of a second that downloads alone can save

            with step(self.pod, "checkout", pin_of(item)):
                ref = pins.get(pin_of(item), item["ref"])
                attempt = functools.partial(check_out, item["url"], ref, Path(item["path"]), item["secret"])
                pins[pin_of(item)] = commit = self.patience.retrying("checkout", pin_of(item), attempt)
                self.pod.put("commits", {**self.pod.get("commits", {}), item["path"]: commit})
                self.pod.add_search_paths("PYTHONPATH", item["python_path"])

    def lead(self) -> None:
        earlier = read_json(self.notice, {})
        pins, same_launch = earlier.get("pins", {}), earlier.get("launch") == self.launch
        for item in self.setup["repositories"]:
            if item["force_update"] and not same_launch:
                pins.pop(pin_of(item), None)

        def announce(**news: Any) -> None:
            try:
                write_json(self.notice, {"format_version": FORMAT_VERSION, "launch": self.launch, "pins": pins, **news})
            except OSError as error:
                raise HookError(news.get("failure", f"set-up cannot write to shared storage: {error}")) from None

        try:
            self.check_out(pins)
            announce()  # a leader that dies in a download keeps its commits
            self.download(self.setup["shared"])
        except HookError as error:
            announce(failure=str(error))
            raise
        announce(ready=True)

    def news(self) -> dict[str, Any] | None:
        notice = read_json(self.notice, {})
        return notice if notice.get("launch") == self.launch and notice.keys() & {"ready", "failure"} else None

    def wait_for_leader(self) -> dict[str, str]:
        with step(self.pod, "wait", self.plan.leader):
            deadline, looks = time.monotonic() + self.plan.start_deadline_seconds, itertools.count()
            while not (notice := self.news()):
                if next(looks) % 20 == 0:  # the leader may have failed before its set-up could say so
                    summary = read_json(self.notice.with_name("summary.json"), {})
                    if (summary.get("launch"), summary.get("outcome")) == (self.launch, "failed"):
                        raise HookError(summary["reason"])
                if time.monotonic() > deadline:
                    raise HookError(self.plan.never_arrived([self.plan.leader]))
                time.sleep(0.3)
        if "failure" in notice:
            raise HookError(notice["failure"])
        return dict(notice["pins"])

    def run(self, task: str) -> None:
        self.patience = Patience.of(self.pod, task)
        together = self.setup["shared"] and (self.setup["repositories"] or self.downloads(self.setup["shared"]))
        leads = together and task == self.plan.leader
        if leads:
            self.lead()
        self.download(self.setup["scratch"], self.setup["scratch_size"])
        if not leads:
            self.check_out(self.wait_for_leader() if together else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Pod.add_argument(parser)
    parser.add_argument("--task", required=True, help="role and index, such as worker-0")
    options = parser.parse_args()
    if options.pod.needs_setup():
        with options.pod.deferring_failure():
            Stage(options.pod).run(options.task)
