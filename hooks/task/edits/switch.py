"""Make a pod look as a new one with another version of the program would."""

from __future__ import annotations

import os
from pathlib import Path

from hooks.common.background import in_background
from hooks.common.files import remove
from hooks.pod.program_files import reader_of
from hooks.task import defaults, working_folder
from hooks.task.edits.offers import Offer, Offers
from hooks.task.warm import Starter


class Switch:
    """Made before the launcher changes any of its variables, since a program's are the launcher's own."""

    def __init__(self, offers: Offers) -> None:
        self.offers, self.pod, self.role = offers, offers.pod, reader_of(offers.task)
        self.files, self.of_the_pod = offers.all[0].files, dict(os.environ)
        self.has_started = False
        os.environ.update(self.files.variables(self.role))

    @property
    def command(self) -> list[str]:
        return self.files.command(self.role)

    def set_variables(self, starter: Starter) -> None:
        wanted = self.of_the_pod | self.files.variables(self.role)
        for name in {*os.environ, *wanted} - {"PWD"}:
            if name not in wanted:
                del os.environ[name]
            elif os.environ.get(name) != wanted[name]:
                os.environ[name] = wanted[name]
        defaults.set_variables(starter.plan, self.offers.task, self.command)

    def put_in_place(self, offer: Offer) -> Path | None:
        """Return where the old `code` has gone."""
        folder, old = Path.cwd(), None
        if offer.files is not self.files:
            offer.files.put_in_place(self.pod)
        if offer.code:
            place = working_folder.original_code(self.pod)
            old = place.rename(offer.code.with_name(f"{offer.code.name}.replaced"))
            offer.code.rename(place)
            offer.code = None
        working_folder.renew(self.pod, offer.files.version)
        os.chdir(folder)
        return old

    async def to(self, version: str, starter: Starter) -> bool:
        """Return whether the version is another. A pod that came during an edit may have filled the shared folder."""
        offer, earlier = self.offers.take(version)
        if not version or (self.has_started and len(self.offers.all + earlier) == 1):
            return False
        old = await in_background(self.put_in_place, offer)
        for folder in filter(None, [old, *(each.code for each in earlier)]):
            in_background(remove, folder)
        before, self.files, self.has_started = self.files, offer.files, True
        starter.plan.request = self.pod.plan().request
        if (self.command, self.files.variables(self.role)) != (before.command(self.role), before.variables(self.role)):
            self.set_variables(starter)
            starter.change(self.command)
        return self.files is not before
