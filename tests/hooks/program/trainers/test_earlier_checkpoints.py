"""Which checkpoints outlast a series of edits and rollbacks. test_trainers.py has some with the real Trainer."""

import itertools
import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from hooks.program import SAVES, STATE
from hooks.program.trainers.huggingface import Training, step_of


class Programs:
    """Versions of a script that have one output folder."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.out, self.monkeypatch = folder, folder / "out", monkeypatch
        self.clock = itertools.count(1)

    def run(self, version, step, limit=None, source="", given=None, best=None):
        """Start it, and stop it at that step. Return the step that it began from."""
        (state := self.folder / f"round-{next(self.clock)}").mkdir()
        self.monkeypatch.setenv(STATE, str(state))
        self.monkeypatch.setenv(SAVES, str(self.folder / "saves" / version))
        trainer = SimpleNamespace(
            args=SimpleNamespace(output_dir=self.out, world_size=1, save_total_limit=limit),
            model=SimpleNamespace(name_or_path=source and str(self.out / source)),
            is_world_process_zero=lambda: True,
            set_initial_training_values=print,
        )
        training = Training(trainer)
        chosen = training.choose(given and str(self.out / given))
        began = step_of(chosen) if chosen else 0
        for rotated in self.out.glob("checkpoint-*") if limit else ():
            shutil.rmtree(rotated)
        (file := self.out / f"checkpoint-{step}/trainer_state.json").parent.mkdir(parents=True)
        file.write_text(json.dumps({"global_step": step, "best_model_checkpoint": best and str(self.out / best)}))
        self.date(file)
        training.saves.add(file.parent)
        for record in sorted(self.folder.glob("saves/*/*.json"), key=lambda each: each == training.saves.file):
            self.date(record)
        return began

    def date(self, file: Path):
        """Files that are written within a few milliseconds can have one time."""
        os.utime(file, (next(self.clock),) * 2)

    def edit(self, *steps, limit=None):
        assert {self.run(f"v{number}", step, limit) for number, step in enumerate(steps, 1)} == {0}

    def kept(self):
        return sorted(map(step_of, self.out.glob("_earlier-*")))


@pytest.fixture
def programs(tmp_path, monkeypatch):
    return Programs(tmp_path, monkeypatch)


def test_by_default_every_one_is_kept_also_two_of_one_step(programs):
    programs.edit(90, 7, 7, 1)
    assert programs.kept() == [7, 7, 90]


@pytest.mark.parametrize(("limit", "kept"), [(1, [5, 90]), (2, [5, 8, 90]), (0, [5, 7, 8, 90])])
def test_under_a_limit_the_newest_and_the_furthest_are_kept(programs, limit, kept):
    programs.edit(90, 7, 8, 5, 1, limit=limit)
    assert programs.kept() == kept


def test_the_one_that_the_model_was_loaded_from_stays(programs):
    programs.edit(90, 7, 8, limit=1)
    programs.run("v4", 1, limit=1, source="_earlier-checkpoint-7")
    assert programs.kept() == [7, 8, 90]


def test_a_rollback_keeps_the_checkpoint_that_it_leaves_so_that_it_can_be_undone(programs):
    programs.edit(74, 25, 36, limit=1)
    assert [programs.run(version, step, limit=1) for version, step in (("v2", 135), ("v3", 176))] == [25, 36]
    assert 135 in programs.kept()


def test_a_program_whose_checkpoint_is_gone_never_resumes_from_anothers(programs):
    programs.edit(74, 47, 25, 36, limit=1)
    assert programs.run("v2", 50, limit=1) == 0


def test_a_path_in_the_script_says_where_it_begins_and_not_where_each_restart_does(programs):
    programs.edit(43, 5)
    assert [programs.run("v3", step, given="_earlier-checkpoint-43") for step in (63, 80, 90)] == [43, 63, 80]
    assert programs.kept() == [5, 43]
    assert programs.run("v3", 99, given="_earlier-checkpoint-5") == 5


def test_the_best_model_of_a_program_that_went_on_from_it_keeps_its_name(programs):
    programs.edit(50)
    assert programs.run("v2", 70, given="checkpoint-50", best="checkpoint-50") == 50
    assert programs.run("v2", 90, given="checkpoint-70") == 70
    assert step_of(programs.out / "checkpoint-50") == 50
