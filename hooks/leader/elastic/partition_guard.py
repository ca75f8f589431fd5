"""A launcher's side of fence.py. In a run of a fixed size only the leader's watches it, as the rest stop with that."""

from __future__ import annotations

import asyncio
import itertools
import os
import signal
from collections.abc import Callable
from pathlib import Path

from hooks.common.background import in_background, meanwhile
from hooks.common.errors import EXIT_STOPPED, report
from hooks.leader.elastic.fence import LOOK_SECONDS, SILENT_SECONDS, STALE_SECONDS, Fence
from hooks.leader.wire import Wire
from hooks.run.messages import Welcome
from hooks.run.plan import Plan


class PartitionGuard:
    def __init__(self, plan: Plan, task: str) -> None:
        self.plan, self.task, self.fence = plan, task, Fence(Path(plan.run_dir))

    async def is_the_latest(self, leader_number: int) -> bool:
        if await in_background(self.fence.latest_leader) <= leader_number:
            return True
        if self.task == self.plan.leader:  # it must not even write its summary
            report("this pod was cut off, and another leads the run now")
            os._exit(EXIT_STOPPED)
        return False

    async def hang_up_when_it_has_a_successor(self, wire: Wire, leader_number: int) -> None:
        while not wire.writer.is_closing() and await self.is_the_latest(leader_number):
            await asyncio.sleep(LOOK_SECONDS)
        wire.writer.transport.abort()

    async def admits(self, wire: Wire, welcome: Welcome) -> bool:
        """Whether to obey this leader. If so, the connection is watched from now on."""
        if self.plan.is_elastic:
            meanwhile(wire.give_up_after(SILENT_SECONDS))
        if not (welcome.leader_number and (self.plan.is_elastic or self.task == self.plan.leader)):
            return True
        meanwhile(self.hang_up_when_it_has_a_successor(wire, welcome.leader_number))
        return self.task == self.plan.leader or await self.is_the_latest(welcome.leader_number)

    async def say_that_it_stops(self, running: asyncio.Task[None], send_signal: Callable[[int], None]) -> None:
        """Until a program that has lost its leader has gone. It may finish a save, which the next round waits for."""
        if not (self.plan.is_elastic or self.plan.has_shared_storage):
            return
        name = f"{self.task}-{os.urandom(4).hex()}"
        for count in itertools.takewhile(lambda _: not running.done(), itertools.count()):
            saying = in_background(self.fence.say_stopping, name, count)
            if not (await asyncio.wait([saying], timeout=STALE_SECONDS / 2))[0] and self.plan.is_elastic:
                send_signal(signal.SIGKILL)  # or its save would go on when the storage is back
            await asyncio.wait([running], timeout=LOOK_SECONDS)
        await in_background(self.fence.say_stopping, name, None)
