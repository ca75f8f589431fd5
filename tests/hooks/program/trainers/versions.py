"""Scripts on a stand-in for Hugging Face's Trainer, which saves and deletes as the real one does, in no time."""

import errno
import itertools
import json
import os
import shutil
from os import utime
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from hooks.program import SAVES, STATE
from hooks.program.trainers import checkpoints
from hooks.program.trainers.checkpoints import inputs
from hooks.program.trainers.checkpoints.earlier import written_at
from hooks.program.trainers.checkpoints.output_folder import step_of
from hooks.program.trainers.huggingface import Training
from hooks.task.progress import checkpoints as of_the_launcher


class SimpleOutput(NamedTuple):
    global_step: int


class Programs:
    """Versions of a script that have one output folder."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.out, self.monkeypatch = folder, folder / "out", monkeypatch
        self.clock = itertools.count(1)

    def start(self, version):
        """As far as its first line."""
        self.state = self.folder / f"round-{next(self.clock)}"
        self.state.mkdir()
        self.monkeypatch.setenv(STATE, str(self.state))
        self.monkeypatch.setenv(SAVES, str(self.folder / ".run/saves" / version))
        self.monkeypatch.setattr(inputs, "loads", inputs.Loads())
        checkpoints.before_the_first_line()

    def run(self, version, *steps, limit=None, source="", given=None, best=None):
        """Start it, and stop it once it has saved at those steps. Return the step that it began from."""
        self.start(version)
        source = source() if callable(source) else source
        self.loaded = source and self.load(source)
        return self.call(version, *steps, limit=limit, given=given, best=best)

    def load(self, checkpoint):
        inputs.loads.note(str(self.out / checkpoint), is_a_model=True)
        return self.author(checkpoint)

    def call(self, version, *steps, limit=None, given=None, best=None):
        trainer = SimpleNamespace(
            args=SimpleNamespace(
                output_dir=self.out, world_size=1, save_total_limit=limit, load_best_model_at_end=False
            ),
            is_world_process_zero=lambda: True,
            set_initial_training_values=print,
            state=SimpleNamespace(best_model_checkpoint=None),
            _save_checkpoint=self.write,
        )
        self.training = Training(trainer)
        self.chosen = self.training.begin(given and str(self.out / given))
        began = step_of(self.chosen) if self.chosen else 0
        self.save(version, *steps, best=best)
        inputs.loads.is_the_trainers = False
        return began

    def stage(self, name, *steps, until=99, **options):
        """One call of a script that has several: it ends at its last step, unless it is stopped at `until`."""
        began = self.call(name, **options)
        self.save(name, *(step for step in steps if began < step <= until), best=options.get("best"))
        self.end(steps[-1]) if steps[-1] <= until else None
        return began

    def save(self, version, *steps, best=None):
        trainer = self.training.trainer
        for trainer.state.global_step in steps:
            trainer._save_checkpoint(version, trainer.state.global_step, best and self.out / f"checkpoint-{best}")
            limit = trainer.args.save_total_limit
            for rotated in sorted(self.out.glob("checkpoint-*"), key=written_at)[:-limit] if limit else ():
                shutil.rmtree(rotated) if step_of(rotated) != best else None

    def write(self, version, step, best):
        (file := self.out / f"checkpoint-{step}/trainer_state.json").parent.mkdir(parents=True, exist_ok=True)
        file.with_name("weights").write_text(version)
        file.write_text(json.dumps({"global_step": step, "best_model_checkpoint": best and str(best)}))
        self.date(file)
        self.training.saves.add(file.parent)
        self.date(self.training.saves.file)

    def author(self, checkpoint):
        weights = self.out / checkpoint / "weights"
        return weights.read_text() if weights.exists() else None

    def end(self, step):
        self.training.note_end(SimpleOutput(global_step=step))
        self.date(self.training.saves.file)

    def succeed(self):
        of_the_launcher.end(self.folder / ".run/saves", has_succeeded=True)

    def last(self):
        """As `get_last_checkpoint` finds it."""
        return f"checkpoint-{max(self.in_place())}"

    def authors(self):
        return {step: self.author(f"checkpoint-{step}") for step in self.in_place()}

    def date(self, file: Path):
        """Files that are written within a few milliseconds can have one time."""
        utime(file, (next(self.clock),) * 2)

    def edit(self, *steps, limit=None):
        assert {self.run(f"v{number}", step, limit=limit) for number, step in enumerate(steps, 1)} == {0}

    def kept(self):
        return sorted(map(step_of, self.out.glob("_earlier-*/checkpoint-*")))

    def in_place(self):
        return sorted(map(step_of, self.out.glob("checkpoint-*")))


def refuse(*_):
    raise OSError(errno.ENOTSUP, "Operation not supported")


class Killed(BaseException):
    pass


class Kills:
    """A block that is killed at a change of a file: in each turn, one change later than in the turn before."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.monkeypatch, self.left = folder, monkeypatch, 0
        for name in "link", "mkdir", "rename", "replace", "rmdir", "sendfile", "unlink", "utime":
            monkeypatch.setattr(os, name, self.or_die(getattr(os, name)))

    def or_die(self, usual):
        def call(*given, **named):
            self.left -= 1
            if self.left == 0:
                raise Killed
            return usual(*given, **named)

        return call

    def turns(self, at_least):
        for self.changes in itertools.count(1):
            self.has_killed = False
            (folder := self.folder / str(self.changes)).mkdir()
            yield Programs(folder, self.monkeypatch)
            if not self.has_killed:
                break
        assert self.changes > at_least

    def __enter__(self):
        self.left = self.changes

    def __exit__(self, kind, *_):
        self.has_killed |= self.left <= 0
        self.left = 0
        return kind is Killed
