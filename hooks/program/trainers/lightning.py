"""Lightning's Trainer: save at a stop and resume, through a callback. lightning_group.py forms its group."""

from __future__ import annotations

import inspect
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from .. import scalars, steps
from ..frameworks.base import SAVED_AND_STOPPED
from . import Optional, guarded, say, wrap
from .checkpoints import inputs, lightning_folder, results
from .checkpoints.calls import is_like
from .checkpoints.earlier import contents_of, copies_of, delete, keeping, written_at
from .checkpoints.saves import Saves, StoredSaves, in_full, is_wanted
from .lightning_data import Position, note_random_states
from .lightning_group import in_one_group
from .lightning_last import LastFiles
from .trackers import continue_lightnings_log

SHORT_VALIDATION = 20  # batches. A stop waits for that many; a longer validation is done again after the restart
LOSS_STEPS = 50  # between two readings of the loss, each of which waits for the GPU


class Fit:
    """One call of `fit`. Each `on_` method is one of Callback's."""

    def __init__(self, trainer: Any, model: Any) -> None:
        self.trainer, self.optional = trainer, Optional("lightning")
        self.savers = [each for each in trainer.checkpoint_callbacks if hasattr(each, "last_model_path")]
        folders = [trainer.default_root_dir, *(saver.dirpath for saver in self.savers)]
        self.saves, self.position = Saves(type(model).__name__, folders), Position(trainer)
        self.last_files, self.stop_name = LastFiles(trainer, self.savers), lightning_folder.stop_name(self.saves)
        self.loss_step, self.saved_at, self.epoch = -LOSS_STEPS, -1, 0
        self.may_stop = self.takes_the_given = self.had_ended = self.resumes = False
        self.taken: set[Path] = set()  # the checkpoints that it may write over
        self.earlier: StoredSaves | None = None  # the call that last saved in its folders
        self.continued: Path | None = None  # that one's checkpoint of a stop, if it goes on from there

    def choose(self, given: Any) -> Any:
        """The checkpoint to resume from. A script's path stands until it is left behind; "last" is this same choice."""
        self.given, connector = given, self.trainer._checkpoint_connector
        own, folder = next(iter(self.saves.paths), None), self.saves.record.get("folder", "")
        places = filter(None, [self.trainer.default_root_dir, *(saver.dirpath for saver in self.savers)])
        self.earlier = self.saves.of_the_call_before(*map(in_full, places)) if self.trainer.is_global_zero else None
        is_left_behind = own and self.is_left_behind(given)
        self.takes_the_given = connector._user_managed or (given not in (None, "last") and not is_left_behind)
        own = None if self.takes_the_given else own
        for saver in self.savers if own and folder else ():  # or it would take a new folder, and forget its best model
            if not saver.dirpath or is_like(saver.dirpath, [folder]):
                saver.dirpath = folder
        if own and folder:
            continue_lightnings_log(self.trainer.logger, Path(folder).parent, self.trainer.is_global_zero)
        wrap(connector, "_restore_modules_and_callbacks")(self.restore)
        return own or given

    def is_left_behind(self, given: Any) -> bool:
        path, earlier = in_full(given), self.earlier
        is_anothers = earlier and path in (*earlier.paths, *lightning_folder.last_files(earlier))
        is_its_last = path in lightning_folder.last_files(self.saves) or os.path.realpath(path) == self.saves.paths[0]
        is_beside_its_result = self.saves.result and Path(path).parent in self.saves.folders
        return bool(self.saves.began_from(given) or is_anothers or is_its_last or is_beside_its_result)

    def restore(self, usual: Any, path: Any = None, *given: Any, **named: Any) -> None:
        """The ranks have met by now, and follow the first."""
        del self.trainer._checkpoint_connector._restore_modules_and_callbacks
        inputs.loads.is_the_trainers = True
        with self.optional:
            self.trainer.strategy.barrier()  # each has read its inputs
            if self.trainer.is_global_zero:
                path = self.prepare(path)
        own = path, self.takes_the_given, self.resumes, self.taken, self.saves.record
        chosen, self.takes_the_given, self.resumes, self.taken, self.saves.record = self.trainer.strategy.broadcast(own)
        usual(path if self.takes_the_given else chosen, *given, **named)
        with self.optional:
            if self.resumes:
                self.last_files.find_the_links()
            if self.trainer.is_global_zero and not self.had_ended:
                self.make_room()

    def prepare(self, path: Any) -> Any:
        """Have the folders hold what this call is to find there, and return where its checkpoint is then."""
        has_a_result = bool(self.saves.result) and not self.takes_the_given
        self.had_ended = has_a_result and results.show(self.saves)
        if not self.had_ended:
            results.before_training(self.saves, folders := [Path(in_full(saver.dirpath)) for saver in self.savers])
            if has_a_result or not self.saves.paths:
                path = self.begin(None if has_a_result else path, folders)
            with keeping():
                self.saves.use(folders)
                self.taken = set(contents_of(folders))
        if self.saves.paths and not self.takes_the_given:
            say(f"resuming from {(path := self.saves.paths[0])}")
            self.resumes = True
        return path

    def begin(self, path: Any, folders: list[Path]) -> Any:
        """`path` is Lightning's reading of the script's choice."""
        asked = self.given if self.takes_the_given else None
        if (given := self.saves.begin(asked)) != asked or (path and written_at(path) == -1 and not asked):
            self.takes_the_given, path = False, given
        if self.earlier and (stop := lightning_folder.stop_meant_by(self.given, path, folders, self.earlier)):
            say(f"going on from {stop}, which the earlier program saved at its stop")
            self.takes_the_given, self.continued, path = False, Path(stop), stop
        elif not (path or self.takes_the_given):
            self.saves.say_why_it_begins_at_0("ckpt_path", self.earlier)
        return path

    def make_room(self) -> None:
        """A fit that begins anew saves under new names, unless the script has turned that off."""
        savers = [saver for saver in self.savers if self.trainer.ckpt_path or not saver._enable_version_counter]
        ranked = (saver for saver in savers if saver.save_top_k > 0)
        taken_over = {Path(in_full(path)) for saver in ranked for path in (*saver.best_k_models, saver.best_model_path)}
        named = self.given if self.continued and self.given != "last" else self.trainer.ckpt_path
        resumed = named and Path(in_full(named))
        lightning_folder.arrange(self.saves, [Path(in_full(saver.dirpath)) for saver in savers], taken_over, resumed)

    def save(self, usual: Any, filepath: Any, weights_only: Any = None, *given: Any, **named: Any) -> None:
        if (target := Path(in_full(filepath))) in self.taken:
            self.taken.remove(target)
            if self.trainer.is_global_zero:
                results.before_writing_over(self.saves, target)
            self.trainer.strategy.barrier()
        self.last_files.saving = str(filepath)
        usual(filepath, weights_only, *given, **named)
        if self.resumes:  # or Lightning would never delete the one that it has resumed from
            self.trainer._checkpoint_connector._ckpt_path = None
        with self.optional:
            if self.trainer.is_global_zero and not weights_only:
                self.note_save(filepath)

    def note_save(self, filepath: Any) -> None:
        """The checkpoint of a stop lasts only until the next."""
        self.saved_at, before = self.trainer.global_step, self.saves.paths
        self.saves.record |= {"metrics": self.metrics(), **lightning_folder.describe(self.savers)}
        self.saves.add(filepath)
        for path in {*before} - {self.saves.paths[0]}:
            if path.endswith(self.stop_name):
                self.trainer.strategy.remove_checkpoint(path)
        if self.continued and copies_of(self.continued):
            delete(self.continued)

    def save_and_exit(self) -> None:
        folder = next((saver.dirpath for saver in self.savers), f"{self.trainer.default_root_dir}/checkpoints")
        self.trainer.save_checkpoint(path := os.path.join(folder, self.stop_name), weights_only=False)
        if self.trainer.is_global_zero:
            say(f"saved {path}, and stopping")
        sys.exit(SAVED_AND_STOPPED)

    def on_train_start(self, trainer: Any, _: Any) -> None:
        accumulated, batches = trainer.accumulate_grad_batches, trainer.num_training_batches
        epoch = 0 if batches == float("inf") else -(-batches // accumulated)
        batch = (getattr(trainer.train_dataloader, "batch_size", 0) or 0) * accumulated * trainer.world_size
        steps.own.describe(total=0, batch=batch, epoch=epoch)
        self.epoch = epoch
        if steps.own.step(trainer.global_step):
            sys.exit(SAVED_AND_STOPPED)

    def total(self, done: int) -> int:
        """`done` steps into the epoch. Earlier epochs may have had another length, and each optimizer's step counts."""
        trainer = self.trainer
        epochs = (trainer.max_epochs or 0) - trainer.current_epoch
        is_known = self.epoch and epochs > 0 and len(trainer.optimizers) == 1
        limits = (trainer.max_steps, trainer.global_step + epochs * self.epoch - done if is_known else 0)
        return int(min((limit for limit in limits if limit > 0), default=0))

    def on_train_batch_start(self, *_: Any) -> None:
        self.position.restore_random_states()

    def on_train_batch_end(self, trainer: Any, _: Any, outputs: Any, __: Any, index: int) -> None:
        """A resume would leave out gathered gradients, and a validation or an epoch's end that is due."""
        loop, step = trainer.fit_loop.epoch_loop, trainer.global_step
        if loop._should_accumulate():
            return
        if self.loss_step < 0:
            steps.own.describe(total=self.total(done=index // trainer.accumulate_grad_batches + 1))
        is_last = trainer.is_last_batch or trainer.should_stop or step == trainer.max_steps
        if (is_last or step - self.loss_step >= LOSS_STEPS) and isinstance(outputs, dict) and "loss" in outputs:
            self.loss_step, loss = step, float(outputs["loss"])
            loss *= trainer.accumulate_grad_batches if trainer.lightning_module.automatic_optimization else 1
            steps.own.note_loss(loss, step)
            scalars.write("loss", loss, step) if trainer.is_global_zero else None
        self.may_stop = not (is_last or loop._should_check_val_fx(trainer.fit_loop._data_fetcher))

    def end_batch(self, usual: Any) -> None:
        """After the module's own `on_train_batch_end`, which follows every callback's and may change its weights."""
        usual()
        may_stop, self.may_stop = self.may_stop, False
        with self.optional:
            if may_stop and steps.own.step(self.trainer.global_step):
                self.save_and_exit()

    def on_train_end(self, trainer: Any, _: Any) -> None:
        """A monitored ModelCheckpoint keeps only the best, from which a restart would train all the rest again."""
        steps.own.count(trainer.global_step)
        is_due = self.saved_at != trainer.global_step or any(path.endswith(self.stop_name) for path in self.saves.paths)
        if trainer.strategy.broadcast(is_due and self.has_room_for_another()):
            trainer.save_checkpoint(self.saves.file.with_suffix(".ckpt"), weights_only=False)
            trainer.strategy.barrier()  # or another rank could still see the stop's

    def on_fit_end(self, *_: Any) -> None:
        if self.resumes and "ended_at" in self.saves.record:
            self.last_files.paths = self.saves.record.get("last_at_the_end", [])
        elif self.resumes:
            self.last_files.catch_up()

    def note_end(self) -> None:
        """Also of a fit that was killed after its last save, and so has had nothing left to do."""
        for name, value in self.saves.record.get("metrics", {}).items() if self.resumes else ():
            self.trainer.callback_metrics.setdefault(name, sys.modules["torch"].tensor(value))
        if self.trainer.is_global_zero and not self.had_ended:
            step = self.trainer.global_step
            self.saves.record |= {"last_at_the_end": self.last_files.paths, **lightning_folder.describe(self.savers)}
            self.saves.end(step, is_saved=self.saved_at == step and bool(self.saves.paths), metrics=self.metrics())
            results.link(self.saves)
            inputs.note_end(self.saves)

    def metrics(self) -> dict[str, Any]:
        """No checkpoint holds them. The trainer's own property may compute some, which takes every rank."""
        known = self.trainer._logger_connector._callback_metrics
        numbers = {name: value.tolist() for name, value in known.items() if hasattr(value, "tolist")}
        return {**self.saves.record.get("metrics", {}), **numbers}

    def has_room_for_another(self) -> bool:
        """With enough left for the script's own last save. One that has saved nothing gets none."""
        sizes = lightning_folder.sizes_of(self.saves)
        return bool(sizes) and shutil.disk_usage(self.saves.file.parent).free > 3 * max(sizes)

    def on_validation_batch_start(self, trainer: Any, _: Any, __: Any, index: int, *___: Any) -> None:
        if index >= SHORT_VALIDATION and not trainer.sanity_checking and steps.own.is_asked_to_stop():
            self.position.is_validating = True
            self.save_and_exit()

    def on_save_checkpoint(self, trainer: Any, _: Any, checkpoint: dict[str, Any]) -> None:
        self.position.save(checkpoint)
        self.last_files.save(checkpoint)

    def on_load_checkpoint(self, trainer: Any, _: Any, checkpoint: dict[str, Any]) -> None:
        self.position.load(checkpoint)
        if self.resumes:
            self.last_files.load(checkpoint)
        if not self.takes_the_given:
            self.saved_at = checkpoint["global_step"]
        if checkpoint["global_step"] == self.saves.record.get("ended_at"):  # it may have stopped early
            trainer.should_stop = True


def cannot_take_a_callback(trainer: Any) -> str:
    if hasattr(trainer.strategy.launcher, "_start_method"):
        return "its strategy forks or spawns. Use strategy='ddp'"
    return ""


def adapt_trainer(module: Any) -> None:
    package, signature = module.__name__.removesuffix(".trainer.trainer"), inspect.signature(module.Trainer.fit)
    in_one_group(module.Trainer)
    note_random_states(sys.modules[f"{package}.loops.fetchers"])

    @wrap(module.Trainer, "fit")
    def fit(usual: Any, trainer: Any, *given: Any, **named: Any) -> Any:
        call, callback = signature.bind(trainer, *given, **named), None
        with Optional("lightning"):
            # The Tuner calls `fit` too, with a finder that ends it early.
            is_real = not trainer.fast_dev_run and not any(vars(each).get("_early_exit") for each in trainer.callbacks)
            if is_wanted() and is_real and (why := cannot_take_a_callback(trainer)):
                say(f"Lightning will not save at a stop, because {why}")
            elif is_wanted() and is_real:
                run = Fit(trainer, call.arguments["model"])
                call.arguments["ckpt_path"] = run.choose(call.arguments.get("ckpt_path"))
                callback = guarded(run, sys.modules[f"{package}.callbacks"].Callback)
                trainer.callbacks.append(callback)
                wrap(trainer, "save_checkpoint")(run.save)
                wrap(trainer._logger_connector, "on_batch_end")(run.end_batch)
                wrap(trainer.fit_loop.epoch_loop, "on_run_start")(run.position.begin_epoch)
                # Its handler for SIGTERM starts a collective at any moment, which can deadlock the ranks.
                trainer._signal_connector.register_signal_handlers = lambda: None
        try:
            result = usual(*call.args, **call.kwargs)
            if callback and not run.optional.has_failed:
                with run.optional:
                    run.note_end()
            return result
        finally:
            if callback:
                inputs.loads.is_the_trainers = False
                steps.own.rest()
                trainer.callbacks[:] = [each for each in trainer.callbacks if each is not callback]
                vars(trainer).pop("save_checkpoint", None)
                with run.optional:
                    del trainer._logger_connector.on_batch_end, trainer.fit_loop.epoch_loop.on_run_start
                    del trainer._signal_connector.register_signal_handlers
