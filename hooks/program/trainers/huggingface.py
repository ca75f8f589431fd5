"""Hugging Face's Trainer: save at a stop and resume, through a callback. accelerate.py forms its group."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import sys
from pathlib import Path
from typing import Any

from .. import scalars, steps
from ..frameworks.base import SAVED_AND_STOPPED
from . import Optional, guarded, say, wrap
from .checkpoints import inputs, results
from .checkpoints.earlier import delete, written_at
from .checkpoints.output_folder import OutputFolder, by_age, state_of, step_of
from .checkpoints.saves import Saves, is_wanted

UTILITIES = "transformers.trainer_utils"
SHORT_EVALUATION = 20  # batches. A stop waits for that many; a longer evaluation is done again after the restart


def path_of(given: object) -> Path | None:
    """Of `resume_from_checkpoint`, which may also be a bool."""
    return Path(given).absolute() if isinstance(given, (str, Path)) else None


class StepsOfAStream(int):
    """The Trainer divides its step by this to find the pass and the step in it at which it resumes.

    For data with no length it takes `max_steps`, and so would resume in the first pass. The stored `epoch` is right:
    it is the number of whole passes, plus the steps since as a share of `max_steps`.
    """

    epoch: float
    max_steps: int

    @classmethod
    def stored_as(cls, steps_each: int, epoch: float, max_steps: int) -> StepsOfAStream:
        made = cls(steps_each)
        made.epoch, made.max_steps = epoch, max_steps
        return made

    def __rfloordiv__(self, step: int) -> int:
        return math.ceil(self.epoch) - 1 if self.epoch else 0

    def __rmod__(self, step: int) -> int:
        return math.ceil(round((self.epoch - step // self) * self.max_steps, 3))


class Training:
    """One call of `train`. Each `on_` method is one of TrainerCallback's."""

    def __init__(self, trainer: Any) -> None:
        self.trainer, self.optional = trainer, Optional("transformers")
        self.folder = Path(os.path.abspath(trainer.args.output_dir))
        self.saves = Saves(str(self.folder))
        self.is_stopping = self.is_over = self.had_ended = False
        self.evaluated = self.logged_at = 0
        self.checkpoint: Any = None
        self.is_only_for_the_stop = False  # the save that is under way
        self.undo = contextlib.ExitStack()

    def override(self, owner: object, name: str, value: object) -> None:
        """Until the call returns."""
        if name in vars(owner):
            self.undo.callback(setattr, owner, name, getattr(owner, name))
        else:
            self.undo.callback(vars(owner).pop, name)
        setattr(owner, name, value)

    def begin(self, given: Any) -> Any:
        """Return the checkpoint to resume from. All ranks follow the first, which acts once none reads or writes."""
        self.wait_for_the_others()
        shared: list[Any] = [None] * 5
        with self.optional:
            shared = self.prepare(given) if self.trainer.is_world_process_zero() else shared
        if self.trainer.args.world_size > 1:
            sys.modules["torch.distributed"].broadcast_object_list(shared)
        if shared[-1] is None:
            raise RuntimeError("the first rank has not chosen a checkpoint")
        self.checkpoint, chosen, self.had_ended, taken, self.saves.record = shared
        self.override(inputs.loads, "is_the_trainers", True)
        if self.checkpoint and chosen == self.checkpoint:
            usual = self.trainer.set_initial_training_values
            self.override(self.trainer, "set_initial_training_values", functools.partial(self.count_passes, usual))
        if taken:
            usual = self.trainer._save_checkpoint
            self.override(self.trainer, "_save_checkpoint", functools.partial(self.write_over, taken, usual))
        return chosen

    def wait_for_the_others(self) -> None:
        if self.trainer.args.world_size > 1:
            self.trainer.accelerator.wait_for_everyone()

    def prepare(self, given: Any) -> list[Any]:
        folder = OutputFolder(self.folder, self.saves, max(self.trainer.args.save_total_limit or 0, 0))
        chosen = self.choose(given, folder)
        if folder.result and chosen == folder.result:
            if folder.show_the_result():
                say(f"resuming from {(result := self.saves.result)}")
                return [result, result, True, [], self.saves.record]
            self.saves.begin(self.saves.record.get("began_from"))
            return self.prepare(given)
        if not folder.own:
            chosen = self.saves.begin(chosen)
        folder.arrange(path_of(chosen))
        self.say_where_it_begins(chosen, folder)
        return [folder.own, chosen, False, folder.taken, self.saves.record]

    def write_over(self, taken: list[str], usual: Any, *given: Any, **named: Any) -> Any:
        """Every rank writes in a checkpoint, so none does until the first has kept what is there."""
        if (name := f"checkpoint-{self.trainer.state.global_step}") in taken:
            taken.remove(name)
            if self.trainer.is_world_process_zero():
                results.before_writing_over(self.saves, self.folder / name)
            self.wait_for_the_others()
        return usual(*given, **named)

    def choose(self, given: Any, folder: OutputFolder) -> Any:
        """The script's own choice stands, unless it is half-written, left behind, or the folder's last by an edit."""
        own = folder.own
        if given is True:
            last = sys.modules[UTILITIES].get_last_checkpoint(self.trainer.args.output_dir)
            given = last or own or True
        if own and (named := path_of(given)):
            is_not_its_own = not step_of(named) or folder.is_anothers(named) or folder.result
            is_unfit = named.parent == self.folder and is_not_its_own
            return own if named == Path(own) or is_unfit or self.saves.began_from(given) else given
        return own if given is None else given

    def say_where_it_begins(self, chosen: Any, folder: OutputFolder) -> None:
        if folder.own and chosen == folder.own:
            say(f"resuming from {chosen}")
        elif folder.is_anothers(path_of(chosen)):
            say(f"resuming from {chosen} as the script asks. Another version of the program saved it")
        elif chosen is None:
            self.saves.say_why_it_begins_at_0("resume_from_checkpoint", folder.earlier)

    def count_passes(self, usual: Any, args: Any, loader: Any, *given: Any, **named: Any) -> Any:
        epochs, steps_each, *rest = usual(args, loader, *given, **named)
        with self.optional:
            if not sys.modules[UTILITIES].has_length(loader):
                stored = state_of(self.checkpoint)
                steps_each = StepsOfAStream.stored_as(steps_each, stored["epoch"], stored["max_steps"])
        return epochs, steps_each, *rest

    def on_train_begin(self, args: Any, state: Any, control: Any, train_dataloader: Any = None, **_: Any) -> None:
        self.logged_at = state.global_step
        self.is_over = state.global_step >= min(state.max_steps, self.saves.record.get("ended_at", state.max_steps))
        if state.global_step and not args.restore_callback_states_from_checkpoint:
            self.remind_callbacks(state.stateful_callbacks)
        if state.global_step == self.saves.record.get("evaluation_cut_at"):
            self.evaluate_again(state)
            self.is_over |= control.should_training_stop
        if self.is_over:  # it would take one more step
            self.override(self.trainer, "get_batch_samples", lambda *_, **__: ([], None))
            control.should_training_stop = True
            if self.had_ended:
                self.leave_the_folder_alone(args)
            return
        has_length = sys.modules[UTILITIES].has_length
        batches = len(train_dataloader) if has_length(train_dataloader) else 0
        accumulated = args.gradient_accumulation_steps
        batch = args.train_batch_size * accumulated * args.world_size
        steps.own.describe(total=state.max_steps, batch=batch, epoch=-(-batches // accumulated))
        if steps.own.step(state.global_step):
            sys.exit(SAVED_AND_STOPPED)

    def leave_the_folder_alone(self, args: Any) -> None:
        """This call had ended before the restart, and later ones may need what it would replace."""
        self.override(self.trainer, "_save_checkpoint", lambda *_, **__: None)
        self.override(args, "save_total_limit", None)

    def remind_callbacks(self, stored: dict[str, Any]) -> None:
        """Of what they had counted, such as EarlyStoppingCallback's patience. The Trainer's own way replaces them."""
        for callback in self.trainer.callback_handler.callbacks:
            if isinstance(state := stored.get(type(callback).__name__), dict):
                vars(callback).update(state.get("attributes", {}))

    def evaluate_again(self, state: Any) -> None:
        self.trainer._determine_best_metric(metrics=self.trainer._evaluate(None, None), trial=None)
        if state.best_global_step == state.global_step:
            state.best_model_checkpoint = self.checkpoint

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """A resume would leave out an evaluation or an epoch's end that is due, so the stop comes after those."""
        self.evaluated = 0
        is_due = control.should_training_stop or control.should_evaluate or float(state.epoch).is_integer()
        if not is_due and steps.own.step(state.global_step):
            self.prepare_to_stop(args)
            self.is_only_for_the_stop, control.should_save = not control.should_save, True

    def on_prediction_step(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.evaluated += 1
        if self.evaluated > SHORT_EVALUATION and not self.is_over and steps.own.is_asked_to_stop():
            self.prepare_to_stop(args)
            self.trainer._save_checkpoint(self.trainer.model_wrapped, None)
            self.saves.record["evaluation_cut_at"] = state.global_step
            self.on_save(args, state, control)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        steps.own.count(state.global_step)

    def prepare_to_stop(self, args: Any) -> None:
        self.is_stopping = True
        args.save_only_model = args.push_to_hub = False

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if "loss" in logs:
            self.note_loss(float(logs["loss"]), logs.get("grad_norm"), state.global_step)
        for name in ("loss", "eval_loss") if state.is_world_process_zero else ():
            if name in logs:
                scalars.write(name, logs[name], state.global_step)

    def note_loss(self, loss: float, norm: Any, step: int) -> None:
        """The Trainer logs a mean that leaves each NaN out, so it is 0 if there was nothing else."""
        since, self.logged_at = max(step - self.logged_at, 1), step
        if norm is None or math.isfinite(norm):
            steps.own.note_loss(loss if math.isfinite(loss) else None, step)
        elif loss == 0:
            steps.own.note_loss(math.nan, step, since)
        else:
            steps.own.note_loss(None if math.isfinite(loss) else loss, step)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        path = Path(args.output_dir, f"checkpoint-{state.global_step}")
        if state.is_world_process_zero and not args.save_only_model and not self.had_ended:
            self.note_save(path.absolute())
        if self.is_stopping:
            for callback in self.trainer.callback_handler.callbacks:  # or a bar ends in a traceback, as Python exits
                if (bar := getattr(callback, "training_bar", None)) is not None:
                    bar.close()
            if state.is_world_process_zero:
                say(f"saved {path}, and stopping")
            sys.exit(SAVED_AND_STOPPED)

    def note_save(self, path: Path) -> None:
        """A checkpoint that the script did not ask for lasts until the next one, or each eviction would leave one."""
        extra = self.saves.record.pop("extra", {})
        if self.is_only_for_the_stop and not self.trainer.args.save_total_limit:
            self.saves.record["extra"] = {str(path): written_at(path)}
        self.saves.add(path)
        for old, at in extra.items():
            with contextlib.suppress(OSError):
                delete(Path(old)) if written_at(old) == at else None

    def note_end(self, output: Any) -> Any:
        """A call that had ended before the restart gives what it gave then."""
        if self.had_ended:
            output = type(output)(*self.saves.record["output"])
            self.trainer.state.global_step = output.global_step
            return output
        if self.trainer.is_world_process_zero():
            # With its best model loaded, that one's checkpoint is its result, and may be the only one left.
            has_the_last = any(step_of(path) == output.global_step for path in self.saves.paths[:1])
            needs_the_best = self.trainer.args.load_best_model_at_end and not has_the_last
            if best := needs_the_best and self.trainer.state.best_model_checkpoint:
                self.saves.add(best)
            step = (best and step_of(best)) or output.global_step
            self.saves.end(step, is_saved=any(step_of(path) == step for path in self.saves.paths[:1]), output=output)
            results.link(self.saves)
            inputs.note_end(self.saves)
        return output


def adapt(module: Any) -> None:
    @wrap(module, "skip_first_batches")
    def skip(usual: Any, loader: Any, *given: Any, **named: Any) -> Any:
        """An older Trainer would shuffle the rest of any epoch as it did the first."""
        rest = usual(loader, *given, **named)
        if hasattr(loader, "iteration"):
            rest.iteration = loader.iteration
        return rest

    def in_order(usual: Any, *given: Any, **named: Any) -> list[str]:
        state = getattr(next(iter(given), None), "state", None)  # of an older Trainer, which sorts in a method
        found: list[str] = usual(*given, **named)
        return by_age(found, state and state.best_model_checkpoint) if is_wanted() else found

    for owner, name in (module.Trainer, "_sorted_checkpoints"), (sys.modules[UTILITIES], "sort_checkpoints"):
        if hasattr(owner, name):
            wrap(owner, name)(in_order)

    @wrap(module.Trainer, "train")
    def train(usual: Any, trainer: Any, resume_from_checkpoint: Any = None, *given: Any, **named: Any) -> Any:
        callback = None
        if is_wanted() and next(iter(given), named.get("trial")) is None:  # a search has trials of its own
            with Optional("transformers"):
                training = Training(trainer)
                resume_from_checkpoint = training.begin(resume_from_checkpoint)
                trainer.add_callback(callback := guarded(training, module.TrainerCallback))
        try:
            output = usual(trainer, resume_from_checkpoint, *given, **named)
        finally:
            if callback:
                steps.own.rest()
                trainer.remove_callback(callback)
                training.undo.close()
        if callback:
            with training.optional:
                return training.note_end(output)
        return output
