"""Tell a learning rate that the user has changed, which wins, from one that training had changed, which is restored."""

from __future__ import annotations

from typing import Any

from .trainers import Trainer


class Rates:
    """Each list has a rate for each optimizer. What the program does at a resume is compared with what it did then."""

    def __init__(self, trainer: Trainer, stored: dict[str, Any] | None, is_only_resized: bool) -> None:
        self.trainer, self.stored, self.is_only_resized = trainer, stored, is_only_resized
        self.given = self.read()  # by the program, to `fit`
        self.before_epoch = self.scheduled = self.given  # before and after the callbacks' on_epoch_begin
        self.changed: dict[int, float] = {}

    def read(self) -> list[float]:
        return [float(variable.numpy()) for variable in self.trainer.rates()]

    def write(self, rates: dict[int, float]) -> None:
        for index, rate in rates.items():
            self.trainer.rates()[index].assign(rate)

    def facts(self) -> dict[str, list[float]]:
        return {"given": self.given, "before_epoch": self.before_epoch, "scheduled": self.scheduled}

    def resume(self, is_within_epoch: bool) -> None:
        """Call it with the variables restored, before the callbacks hear of the epoch."""
        if not self.stored or len(self.stored["given"]) != len(self.given):
            self.stored = None
            return
        rates = self.stored["before_epoch"] if is_within_epoch else self.read()
        for index, (old, new) in enumerate(zip(self.stored["given"], self.given)):
            if old != new:  # a program that scales its rate by the number of workers keeps its decay
                self.changed[index] = rates[index] * new / old if self.is_only_resized and old else new
        self.write({**dict(enumerate(rates)), **self.changed})

    def keep_changes(self) -> dict[int, float]:
        """Call it with the variables restored once more, after the callbacks. Return the rates that are new."""
        if self.stored:
            pairs = enumerate(zip(self.stored["scheduled"], self.scheduled))
            self.changed = {index: new for index, (old, new) in pairs if old != new or index in self.changed}
            self.write(self.changed)
        return self.changed
