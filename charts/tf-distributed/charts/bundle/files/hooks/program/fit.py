"""KerasCallback: resume `fit` at the step where it stopped, mark its steps, and save when asked."""

from __future__ import annotations

import collections
import functools
import itertools
import os
import sys
import threading
import time
from typing import Any, ClassVar

from . import STATE, checkpoints
from .steps import step
from .trainers import Trainer, calling_trainer, refuse_keras_3_on_workers

SAVED_AND_STOPPED = 42
ALL = sys.maxsize  # of the batches in an epoch of unknown length, or of the epochs
# What Keras's own callbacks carry from one epoch to the next.
MEMORY = {
    "History": ("epoch", "history"),
    "EarlyStopping": ("wait", "best", "best_epoch"),
    "ModelCheckpoint": ("best",),
    "ReduceLROnPlateau": ("wait", "best", "cooldown_counter"),
}


def ignore(*_: Any, **__: Any) -> None:
    pass


class KerasCallback:
    """For `fit(callbacks=[...])`. docs/your-program.md has the options.

    It has no base class, because only the model shows which Keras the program means.
    """

    async_safe = _supports_tf_logs = True  # it reads no logs, so no step need wait for the device on its account

    def __init__(self, folder: str | os.PathLike[str] | None = None, *, seconds: float = 60, reread: bool = True):
        if not isinstance(seconds, (int, float)) or not seconds > 0:
            raise ValueError(f"KerasCallback's seconds must be a number above 0, not {seconds!r}")
        refuse_keras_3_on_workers()
        if folder is None and STATE in os.environ:
            folder = f"{os.environ['RUN_DIR'].rstrip('/')}/keras"
        self.folder, self.seconds, self.reread = folder and os.fspath(folder).rstrip("/"), seconds, reread
        self.fit: Fit | None = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_implements_"):  # tf-keras asks which hooks to call for each batch
            return lambda: "train" in name
        if name.startswith(("on_", "set_")):
            return getattr(self.fit, name, ignore)
        raise AttributeError(name)

    def on_train_begin(self, logs: Any = None) -> None:
        if self.folder:
            trainer = calling_trainer()
            others = [callback for callback in trainer.callbacks.callbacks if callback is not self]
            trainer.callbacks.callbacks = [*others, self]  # last, to save and restore what the others have changed
            self.fit = Fit(trainer, self.folder, self.seconds, self.reread)

    def on_train_end(self, logs: Any = None) -> None:
        fit, self.fit = self.fit, None
        if fit:
            fit.finish()


class Fit:
    """One call of `fit`. Its place is `batch` batches into `epoch`, which began after `before` steps of the run."""

    calls: ClassVar[collections.Counter[str]] = collections.Counter()  # by folder
    steps_of_the_run = 0

    def __init__(self, trainer: Trainer, folder: str, seconds: float, reread: bool) -> None:
        self.calls[folder] += 1
        self.trainer, self.path = trainer, f"{folder}/fit-{self.calls[folder]}.npz"
        self.seconds, self.reread = seconds, reread or not trainer.steps  # only reading finds an unknown end
        self.facts, self.parts = checkpoints.read(self.path)
        self.epoch = self.facts.get("epoch", trainer.epochs.start)
        self.before, self.batch = self.facts.get("before", Fit.steps_of_the_run), self.facts.get("batch") or 0
        if len({*map(int, trainer.gather((self.before + self.batch) % 2**24))}) > 1:
            raise RuntimeError(f"The workers do not all see the same {self.path}. It must be on shared storage.")
        if trainer.steps and self.facts.get("steps"):  # the epoch is shorter if the global batch has grown
            scaled = self.batch * trainer.steps // self.facts["steps"]
            self.before, self.batch = self.before + self.batch - scaled, scaled
        self.done, self.lock, self.train_function = 0, threading.Lock(), None
        self.marked = self.saved_step = self.check_at = 0
        self.saved_at, self.save_seconds = time.monotonic(), 0.0
        self.validation_began, self.validation_seconds = 0.0, float("inf")
        if self.facts:
            trainer.start_at(self.epoch, self.reread, self.restore)

    def say(self, text: str) -> None:
        if self.trainer.is_leader:
            print(f"[KerasCallback] {text}", flush=True)

    def others(self) -> dict[str, tuple[Any, list[str]]]:
        """The callbacks that have a memory, with its attributes."""
        found, counts = {}, collections.Counter[str]()
        for callback in self.trainer.callbacks.callbacks:
            for kind in MEMORY.keys() & {base.__name__ for base in type(callback).__mro__}:
                counts[kind] += 1
                found[f"{kind}{counts[kind]}"] = callback, [name for name in MEMORY[kind] if hasattr(callback, name)]
        return found

    def save(self, batch: int | None) -> None:
        """With None, the epoch has not begun."""
        began, parts, memory = time.monotonic(), self.trainer.values(), {}
        for key, (callback, names) in self.others().items():
            memory[key] = {name: getattr(callback, name) for name in names}
            if getattr(callback, "best_weights", None):
                parts[key] = callback.best_weights
        if self.trainer.is_leader:
            place = {"epoch": self.epoch, "before": self.before, "batch": batch, "steps": self.trainer.steps}
            checkpoints.write(self.path, {**place, "callbacks": memory}, parts)
        self.saved_step, self.saved_at, self.check_at = self.marked, time.monotonic(), self.marked + 1
        self.save_seconds = self.saved_at - began

    def restore(self, variables: bool = True) -> None:
        for part, found in self.trainer.variables().items() if variables else ():
            shapes = [[tuple(each.shape) for each in group] for group in (self.parts[part], found)]
            change = next((pair for pair in itertools.zip_longest(*shapes) if pair[0] != pair[1]), None)
            if not change:
                self.trainer.assign(part, self.parts[part])
            elif part != "metrics":
                raise ValueError(
                    f"{self.path} is from another {part}: it has {len(shapes[0])} variables and this one has "
                    f"{len(shapes[1])}, and the first that differs had the shape {change[0]} and has {change[1]}. "
                    "The file is as it was. Undo the change, or set a new run.name to start afresh."
                )
        for key, (callback, _) in self.others().items():
            vars(callback).update(self.facts["callbacks"].get(key, {}))
            if key in self.parts:
                callback.best_weights = self.parts[key]

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.trainer.started()
        if self.parts:
            # Once more, since Keras has reset the metrics, and a schedule has changed the rate a second time.
            self.restore(variables=epoch == self.epoch and self.facts["batch"] is not None)
            self.parts = {}
            where = "the end" if self.batch == ALL else f"batch {self.batch}"
            self.say(f"resuming at {where} of epoch {epoch + 1} from {self.path}")
            if self.batch and epoch == self.epoch:
                self.begin_skipping()
        self.epoch, self.done = epoch, 0

    def begin_skipping(self) -> None:
        """Keras goes through the batches that are done, but nothing trains, and no other callback hears of them."""

        def on_end(batch: int, logs: Any = None) -> None:
            for callback in trainer.callbacks.callbacks:
                if type(callback).__name__ == "ProgbarLogger":  # which fails on an epoch with no batch
                    callback.on_train_batch_end(batch, logs)
            self.on_train_batch_end(batch)
            if self.done >= self.batch:
                self.end_skipping()

        trainer, model = self.trainer, self.trainer.model
        self.train_function = model.train_function
        model.train_function = functools.partial(trainer.idle_step, model.get_metrics_result(), self.reread)
        vars(trainer.callbacks).update(on_train_batch_begin=ignore, on_train_batch_end=on_end)

    def end_skipping(self) -> None:
        if self.train_function:
            self.trainer.model.train_function, self.train_function = self.train_function, None
            del self.trainer.callbacks.on_train_batch_begin, self.trainer.callbacks.on_train_batch_end

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        number, is_first = self.before + batch + 1, not self.marked
        if number <= self.marked:  # Keras began that step only to find the data's end
            return
        self.marked = number
        if is_first:  # tf-keras times the hooks of the first few batches, and would warn of a check
            self.saved_step, self.saved_at, self.check_at = number, time.monotonic(), number + 8
        if step(number, mark=not self.trainer.marks_steps):
            if self.facts or not is_first:  # before a first step, some variables are yet to be made
                self.save(batch)
            self.say(f"saved step {number - 1}, stopping")
            raise SystemExit(SAVED_AND_STOPPED)
        if number >= self.check_at:
            # All must save at one step, so the leader's clock decides. It is asked about as often as the wait doubles.
            elapsed, wanted = time.monotonic() - self.saved_at, max(self.seconds, 10 * self.save_seconds)
            ahead = int(self.trainer.gather(int((number - self.saved_step) * min(1, wanted / elapsed - 1)))[0])
            self.check_at = number + ahead
            if ahead < 1:
                self.save(batch)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        with self.lock:  # Keras 3 calls this from several threads
            self.done = max(self.done, min(batch + 1, self.trainer.steps or ALL))

    def on_test_begin(self, logs: Any = None) -> None:
        """A stop waits for the next step, and a long validation may outlast the grace."""
        is_long = self.validation_seconds > max(1, 10 * self.save_seconds)
        if self.marked and not self.trainer.model.stop_training and self.trainer.gather(int(is_long))[0]:
            self.save(self.trainer.steps or ALL)
        self.validation_began = time.monotonic()

    def on_test_end(self, logs: Any = None) -> None:
        self.validation_seconds = time.monotonic() - self.validation_began

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.end_skipping()
        self.epoch, self.before = epoch + 1, self.before + self.done

    def finish(self) -> None:
        self.trainer.started()
        Fit.steps_of_the_run = self.before
        if self.parts:
            self.restore()  # once more, since Keras has put the moving averages in place of the weights
            self.say(f"this fit has finished before: its result is from {self.path}")
        elif self.done:
            self.epoch = ALL if self.trainer.model.stop_training else self.epoch
            self.save(None)
            self.trainer.gather(0)  # a worker that exited now could take the leader down in the middle of its save
