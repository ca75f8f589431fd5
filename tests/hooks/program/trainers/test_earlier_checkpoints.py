"""Which checkpoints of earlier programs outlast a series of edits. test_trainers.py has one with the real Trainer."""

import json
import os
from types import SimpleNamespace

import pytest

from hooks.program import SAVES, STATE
from hooks.program.trainers.huggingface import Training, step_of


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Start another program, and stop it at a step. Return the steps of the checkpoints that are kept."""
    out, programs = tmp_path / "out", []
    monkeypatch.setenv(STATE, str(tmp_path))

    def edit(step, limit=None, source=""):
        monkeypatch.setenv(SAVES, str(tmp_path / "saves" / str(len(programs))))
        args = SimpleNamespace(output_dir=out, world_size=1, save_total_limit=limit)
        model = SimpleNamespace(name_or_path=source and str(out / source))
        programs.append(training := Training(SimpleNamespace(args=args, model=model, is_world_process_zero=lambda: 1)))
        assert training.choose(None) is None
        (state := out / f"checkpoint-{step}/trainer_state.json").parent.mkdir(parents=True)
        state.write_text(json.dumps({"global_step": step}))
        # Files that are written within a few milliseconds can have one time.
        os.utime(state, (len(programs),) * 2)
        training.saves.add(state.parent)
        os.utime(training.saves.file, (2**32,) * 2)
        return sorted(map(step_of, out.glob("_earlier-*")))

    return edit


def test_by_default_every_one_is_kept_also_two_of_one_step(edit):
    assert [edit(step) for step in (90, 7, 7, 1)][-1] == [7, 7, 90]


@pytest.mark.parametrize(("limit", "kept"), [(1, [5, 90]), (2, [5, 8, 90]), (0, [5, 7, 8, 90])])
def test_under_a_limit_the_newest_and_the_furthest_are_kept(edit, limit, kept):
    assert [edit(step, limit) for step in (90, 7, 8, 5, 1)][-1] == kept


def test_the_one_that_the_model_was_loaded_from_stays(edit):
    assert [edit(step, 1) for step in (90, 7, 8)][-1] == [7, 90]
    assert edit(1, 1, source="_earlier-checkpoint-7") == [7, 8, 90]
