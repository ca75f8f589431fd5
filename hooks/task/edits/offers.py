"""The versions of the program that a task could start.

A kubelet renews a pod's mounted files only every minute or so, but at once when the pod's readiness changes. So a
launcher that expects an edit fails one probe. That needs no right in the API, and no code comes over the control port.
"""

from __future__ import annotations

import asyncio
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hooks.common.background import in_background
from hooks.common.errors import HookError
from hooks.common.files import remove
from hooks.install import built_files, code
from hooks.pod import program_files
from hooks.pod.folder import Pod
from hooks.pod.program_files import ProgramFiles
from hooks.run.messages import HasVersion, Message, TaskWarning
from hooks.run.plan import LONE_LEADER

LOOK_SECONDS, EAGER_LOOK_SECONDS, EAGER_SECONDS = 0.5, 0.05, 5
AGAIN_SECONDS = 10


@dataclass
class Offer:
    files: ProgramFiles
    code: Path | None = None  # its `code`, laid out, unless the pod has the same in place


class Offers:
    """Made before the launcher leaves the folder that its container starts in."""

    def __init__(self, pod: Pod, task: str) -> None:
        self.pod, self.task, self.working_dir = pod, task, Path.cwd()
        self.all = [Offer(program_files.in_place(pod))]  # the one in place, and those that have come since
        self.wants_a_refresh = self.was_ready = False
        self.eager_until = 0.0

    @property
    def versions(self) -> list[str]:
        return [offer.files.version for offer in self.all]

    def refresh(self) -> None:
        self.wants_a_refresh, self.eager_until = True, time.monotonic() + EAGER_SECONDS

    def is_ready(self) -> bool:
        """The answer to the kubelet's probe."""
        self.was_ready, self.wants_a_refresh = not (self.wants_a_refresh and self.was_ready), False
        return self.was_ready

    def lay_out(self, text: bytes) -> Path:
        folder, usual = Path(tempfile.mkdtemp(prefix=".code.", dir=self.pod.folder)), self.pod.folder.resolve() / "code"
        try:
            folder.chmod(0o755)
            code.fill(folder, text, lambda: self.pod.plan().run_dir)
            built_files.restore(folder, self.pod.state / "packages")
            if self.working_dir.is_relative_to(usual) and not (folder / self.working_dir.relative_to(usual)).is_dir():
                raise HookError(f"workingDir: there is no folder {self.working_dir} in `code`")
        except BaseException:
            remove(folder)
            raise
        return folder

    def get_ready(self) -> Offer:
        files = program_files.latest(self.pod)
        is_new = self.task != LONE_LEADER and any(offer.files.code != files.code for offer in self.all)
        return Offer(files, self.lay_out(files.code) if files.code and is_new else None)

    async def look(self) -> Message | None:
        if program_files.latest_version(self.pod) in (None, self.versions[-1]):
            return None
        try:
            self.all.append(await in_background(self.get_ready))
        except (HookError, OSError) as error:
            return TaskWarning(f"the run goes on without the edit, which cannot be set up: {error}")
        return HasVersion(self.versions[-1])

    async def watch(self, send: Callable[[Message], None]) -> None:
        said = None
        while True:
            if (news := await self.look()) and news != said:
                send(said := news)
            if isinstance(news, TaskWarning):  # tfd may yet send the folder
                await asyncio.sleep(AGAIN_SECONDS)
            await asyncio.sleep(EAGER_LOOK_SECONDS if time.monotonic() < self.eager_until else LOOK_SECONDS)

    def take(self, version: str) -> tuple[Offer, list[Offer]]:
        """The newest with that version, and those before it, which no round will start any more."""
        index = max(index for index, each in enumerate(self.versions) if each == version)
        earlier, self.all = self.all[:index], self.all[index:]
        return self.all[0], earlier
