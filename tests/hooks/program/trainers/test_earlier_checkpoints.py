"""Which checkpoints outlast a series of edits and rollbacks. test_trainers.py has some with the real Trainer."""

import contextlib
import errno
import itertools
import json
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import pytest

from hooks.program import SAVES, STATE
from hooks.program.trainers import checkpoints
from hooks.program.trainers.checkpoints import calls, inputs
from hooks.program.trainers.checkpoints.earlier import written_at
from hooks.program.trainers.checkpoints.output_folder import by_age, step_of, with_their_best
from hooks.program.trainers.huggingface import Training


class SimpleOutput(NamedTuple):
    global_step: int


class Programs:
    """Versions of a script that have one output folder."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.out, self.monkeypatch = folder, folder / "out", monkeypatch
        self.clock = itertools.count(1)

    def start(self, version):
        """As far as its first line."""
        (state := self.folder / f"round-{next(self.clock)}").mkdir()
        self.monkeypatch.setenv(STATE, str(state))
        self.monkeypatch.setenv(SAVES, str(self.folder / "saves" / version))
        checkpoints.before_the_first_line()

    def run(self, version, *steps, limit=None, source="", given=None, best=None):
        """Start it, and stop it once it has saved at those steps. Return the step that it began from."""
        self.start(version)
        source = source() if callable(source) else source
        self.loaded = self.author(source)
        self.monkeypatch.setattr(inputs, "LOADED", {self.out / source})
        return self.call(version, *steps, limit=limit, given=given, best=best)

    def call(self, version, *steps, limit=None, given=None, best=None):
        trainer = SimpleNamespace(
            args=SimpleNamespace(
                output_dir=self.out, world_size=1, save_total_limit=limit, load_best_model_at_end=False
            ),
            is_world_process_zero=lambda: True,
            set_initial_training_values=print,
            state=SimpleNamespace(best_model_checkpoint=None),
        )
        self.training = Training(trainer)
        self.chosen = self.training.begin(given and str(self.out / given))
        began = step_of(self.chosen) if self.chosen else 0
        for step in steps:
            self.save(version, step, best and self.out / f"checkpoint-{best}")
            for rotated in sorted(self.out.glob("checkpoint-*"), key=written_at)[:-limit] if limit else ():
                shutil.rmtree(rotated) if step_of(rotated) != best else None
        return began

    def save(self, version, step, best):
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
        shutil.rmtree(self.folder / "saves")

    def date(self, file: Path):
        """Files that are written within a few milliseconds can have one time."""
        os.utime(file, (next(self.clock),) * 2)

    def edit(self, *steps, limit=None):
        assert {self.run(f"v{number}", step, limit=limit) for number, step in enumerate(steps, 1)} == {0}

    def kept(self):
        return sorted(map(step_of, self.out.glob("_earlier-*/checkpoint-*")))

    def in_place(self):
        return sorted(map(step_of, self.out.glob("checkpoint-*")))


@pytest.fixture
def programs(tmp_path, monkeypatch):
    monkeypatch.setattr(calls, "users_frames", list)  # or the strings of this file would be the script's
    return Programs(tmp_path, monkeypatch)


def refuse(*_):
    raise OSError(errno.ENOTSUP, "Operation not supported")


@pytest.fixture(params=["a disk", "a bucket, which renames no folder"])
def storage(request, monkeypatch):
    if request.param != "a disk":
        usual = os.rename
        monkeypatch.setattr(os, "rename", lambda path, to: refuse() if Path(path).is_dir() else usual(path, to))


@pytest.mark.usefixtures("storage")
def test_by_default_every_one_is_kept_also_two_of_one_step(programs):
    programs.run("v0", *range(1, 10))
    programs.edit(90, 7, 7, 1)
    assert (programs.kept(), programs.in_place()) == ([1, 2, 3, 4, 5, 6, 7, 7, 7, 8, 9, 90], [1])


def test_what_the_script_has_saved_itself_is_neither_moved_nor_deleted(programs):
    (own := programs.out / "checkpoint-best").mkdir(parents=True)
    programs.date(own)
    programs.edit(9, 7, 8, 1)
    assert (own.exists(), programs.kept()) == (True, [7, 8, 9])


def test_those_after_its_best_are_kept_when_a_call_has_ended_with_that_one(programs, capsys):
    programs.run("v1", 10, 20, 30, best=10)
    programs.training.saves.add(programs.out / "checkpoint-10")
    programs.run("v2", 30)
    assert programs.kept() == [10, 20, 30]
    assert "_earlier-1/checkpoint-30 was saved before" in capsys.readouterr().err


@pytest.mark.parametrize(("limit", "kept"), [(1, [5, 90]), (2, [5, 8, 90]), (0, [5, 7, 8, 90])])
def test_under_a_limit_the_newest_and_the_furthest_are_kept(programs, limit, kept):
    programs.edit(90, 7, 8, 5, 1, limit=limit)
    assert programs.kept() == kept
    assert len(list(programs.out.glob("_earlier-*"))) == len(kept)


def test_under_a_limit_an_older_program_keeps_its_last_and_its_best(programs):
    programs.run("v1", 10, 20, 30, limit=3, best=10)
    programs.run("v2", 1, 2, 3, limit=3)
    assert programs.kept() == [10, 20, 30]
    programs.run("v3", 1, limit=3)
    assert programs.kept() == [1, 2, 3, 10, 30]


def test_the_one_that_the_model_was_loaded_from_stays(programs):
    programs.edit(90, 7, 8, limit=1)
    programs.run("v4", 1, limit=1, source="_earlier-2/checkpoint-7")
    assert programs.kept() == [7, 8, 90]


@pytest.mark.parametrize("word", ["--teacher=out/checkpoint-20", "checkpoint-20", "./out/checkpoint-20/model.bin"])
def test_one_that_the_script_names_stays_in_place_and_is_kept_as_a_copy(programs, monkeypatch, capsys, word):
    monkeypatch.chdir(programs.folder)
    programs.run("v1", 10, 20, 30)
    monkeypatch.setattr(sys, "argv", ["train.py", word, "elsewhere/checkpoint-10"])
    programs.run("v2", 5)
    assert (programs.kept(), programs.in_place()) == ([10, 20, 30], [5, 20])
    assert f"a restart reads that from its copy: {programs.out}/_earlier-1/checkpoint-20" in capsys.readouterr().err


def test_a_last_one_that_was_loaded_is_copied_once_and_a_rollback_finds_the_copy(programs):
    programs.run("v1", 10)
    for steps in (), (), (10,):
        programs.run("v2", *steps, source="checkpoint-10")
    assert programs.kept() == [10]
    assert (programs.run("v1"), programs.author(programs.chosen)) == (10, "v1")


def test_a_script_that_asks_for_the_folders_last_gets_its_own_after_a_rollback(programs, capsys):
    programs.run("v1", 10)
    assert programs.run("v2", 21, given="checkpoint-10") == 10
    assert "as the script asks. Another version of the program saved it" in capsys.readouterr().err
    assert programs.run("v1", 12, given="checkpoint-21") == 10
    assert programs.run("v2", given="checkpoint-12") == 21


def test_a_rollback_keeps_the_checkpoint_that_it_leaves_so_that_it_can_be_undone(programs):
    programs.edit(74, 25, 36, limit=1)
    assert [programs.run(version, step, limit=1) for version, step in (("v2", 135), ("v3", 176))] == [25, 36]
    assert 135 in programs.kept()


def test_a_rollback_finds_its_own_best_and_not_the_later_programs_of_that_step(programs):
    programs.run("v1", 10, 20, best=10)
    programs.run("v2", 10, best=10)
    assert programs.run("v1") == 20
    assert (programs.author("checkpoint-10"), programs.in_place()) == ("v1", [10])


def test_a_program_whose_checkpoint_is_gone_never_resumes_from_anothers(programs):
    programs.edit(74, 47, 25, 36, limit=1)
    assert programs.run("v2", 50, limit=1) == 0


def test_a_path_in_the_script_says_where_it_begins_and_not_where_each_restart_does(programs):
    programs.edit(43, 5)
    assert [programs.run("v3", step, given="_earlier-1/checkpoint-43") for step in (63, 80, 90)] == [43, 63, 80]
    assert programs.kept() == [5, 43]
    assert programs.run("v3", 99, given="_earlier-2/checkpoint-5") == 5


def test_nothing_moves_for_a_program_that_carries_on_and_both_can_be_rolled_back_to(programs):
    programs.run("v1", 25, 50)
    assert [programs.run("v2", step, given=f"checkpoint-{step - 20}") for step in (70, 90)] == [50, 70]
    assert programs.in_place() == [25, 50, 70, 90]
    programs.run("v3", 50)
    assert [programs.run("v1", 55), programs.run("v2", 95)] == [50, 90]


def test_a_program_that_goes_on_from_an_older_one_keeps_that_and_its_best_in_place(programs):
    programs.run("v1", 10, 20, 30, 40, best=10)
    assert programs.run("v2", 40, given="checkpoint-30", best=10) == 30
    assert (programs.kept(), programs.in_place()) == ([20, 40], [10, 30, 40])


def test_an_edit_that_carries_on_under_a_limit_leaves_a_rollback_its_last_and_its_best(programs):
    programs.run("v1", 10, 20, 30, limit=2, best=10)
    assert programs.run("v2", 40, 50, given="checkpoint-30", limit=2, best=40) == 30
    assert (programs.kept(), programs.in_place()) == ([10, 30], [40, 50])
    assert programs.run("v1", limit=2) == 30
    assert (programs.author("checkpoint-10"), programs.in_place()) == ("v1", [10])
    assert programs.run("v2", limit=2) == 50
    assert programs.author("checkpoint-40") == "v2"


def test_a_rollback_finds_its_best_when_only_that_one_has_been_deleted(programs):
    programs.run("v1", 10, 20, 30, limit=3, best=10)
    programs.run("v2", 40, given="checkpoint-30", limit=3, best=40)
    assert programs.in_place() == [20, 30, 40]
    assert (programs.run("v1", limit=3), programs.author("checkpoint-10")) == (30, "v1")


def test_a_day_of_edits_that_carry_on_keeps_no_more_than_the_limit_aside(programs):
    programs.run("v0", 1, limit=2)
    for step in range(1, 9):
        assert programs.run(f"v{step}", step + 1, given=f"checkpoint-{step}", limit=2) == step
    assert programs.kept() == [7, 8]


@pytest.mark.usefixtures("storage")
@pytest.mark.parametrize("has_succeeded", [False, True])
@pytest.mark.parametrize("limit", [None, 1])
def test_each_restart_reads_the_teacher_that_the_first_start_read(programs, has_succeeded, limit):
    programs.run("teacher", 10, 20)
    programs.succeed() if has_succeeded else None
    for began, steps in (0, [10]), (10, [20]), (20, []), (20, [30]), (30, [40]):
        assert programs.run("student", *steps, source="checkpoint-20", limit=limit) == began
        assert programs.loaded == "teacher"
        assert not began or limit or programs.author(programs.chosen) == "student"
    assert programs.in_place() == ([40] if limit else [10, 20, 30, 40])
    assert programs.kept().count(20) == 1


def test_a_restart_reads_the_teacher_whole_after_a_kill_in_the_save_that_replaces_it(programs):
    programs.run("teacher", 20)
    programs.run("student", source="checkpoint-20")
    (programs.out / "checkpoint-20/weights").write_text("half a stud")
    programs.run("student", source="checkpoint-20")
    assert programs.loaded == "teacher"


def test_a_python_that_starts_during_training_changes_nothing(programs):
    programs.run("teacher", 20)
    programs.run("student", 20, source="checkpoint-20")
    checkpoints.before_the_first_line()
    assert programs.author("checkpoint-20") == "student"


def test_once_the_call_has_ended_a_later_stage_reads_the_student(programs):
    programs.run("teacher", 20)
    programs.run("student", 20, source="checkpoint-20")
    programs.end(20)
    programs.start("student")
    assert programs.author("checkpoint-20") == "student"


def test_an_edit_before_a_restart_has_begun_to_train_loses_neither_teacher_nor_student(programs):
    programs.run("teacher", 20)
    programs.run("student", 20, source="checkpoint-20")
    programs.start("student")
    programs.run("edited", 20)
    assert sorted(map(programs.author, programs.out.glob("**/checkpoint-20"))) == ["edited", "student", "teacher"]
    assert programs.run("student", source="checkpoint-20") == 20
    assert (programs.loaded, programs.author(programs.chosen)) == ("teacher", "student")


@pytest.mark.parametrize("is_on_show", [False, True])
def test_a_restart_whose_teacher_has_lost_its_copy_says_so(programs, capsys, is_on_show):
    programs.run("teacher", 20)
    programs.run("student", 20, source="checkpoint-20")
    programs.start("student") if is_on_show else None
    shutil.rmtree(programs.out / "_earlier-1")
    assert programs.run("student", source="checkpoint-20") == 20
    assert "WARNING: the program may read another checkpoint than its first start did" in capsys.readouterr().err


def test_one_that_the_trainer_will_leave_alone_is_not_copied(programs):
    programs.run("v1", 20)
    programs.succeed()
    programs.run("v2", 30, source="checkpoint-20", given="checkpoint-20")
    assert programs.kept() == []


def test_a_script_that_takes_the_folders_last_for_its_teacher_finds_the_same_at_a_restart(programs):
    def last():
        return f"checkpoint-{max(programs.in_place())}"

    programs.run("teacher", 25)
    for began, steps in (0, [10]), (10, [20, 30]), (30, []):
        assert (programs.run("student", *steps, source=last), programs.loaded) == (began, "teacher")
    assert programs.in_place() == [10, 20, 25, 30]


@pytest.mark.parametrize("limit", [None, 2])
def test_two_stages_in_one_folder_each_resume_from_their_own(programs, limit):
    programs.run("first", 10, 20, limit=limit, best=10)
    programs.end(20)
    programs.call("second", 10, 20, 30, 43, limit=limit)
    before = programs.in_place()
    assert programs.run("first", limit=limit, given="checkpoint-43") == 20
    assert {programs.author(each) for each in with_their_best(programs.chosen)} == {"first"}
    assert (programs.call("second", limit=limit), programs.in_place(), programs.kept()) == (43, before, [])


@pytest.mark.parametrize(("limit", "steps"), [(1, (10, 20, 30)), (None, (10, 13))])
def test_with_no_room_a_first_stage_trains_again_and_spares_the_seconds(programs, monkeypatch, capsys, limit, steps):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    programs.run("first", 10, 20, limit=limit, best=None if limit else 10)
    programs.end(20)
    programs.call("second", *steps, limit=limit)
    assert "no room for a copy of" in capsys.readouterr().err
    assert programs.run("first", 10, 20, limit=limit) == 0
    programs.end(20)
    assert (programs.call("second", limit=limit), programs.author(programs.chosen)) == (steps[-1], "second")


def test_each_fold_finds_its_own_under_the_name_that_the_script_spells_out(programs, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py", "checkpoint-20"])
    for last_steps, began in ([10], 0), ([20], 10):
        programs.start("folds")
        for fold in "first", "second":
            for step in (10, 20) if programs.call(fold) < 20 else ():
                programs.save(fold, step, None)
            programs.end(20)
            assert programs.author("checkpoint-20") == fold
        assert programs.call("third", *last_steps) == began


def test_a_call_whose_save_was_deleted_at_once_takes_no_other_for_its_own(programs):
    programs.run("v1", 30)
    programs.succeed()
    programs.run("v2")
    programs.training.saves.add(programs.out / "checkpoint-3")
    assert programs.run("v2") == 0


def test_the_trainer_deletes_the_oldest_first_whatever_its_number_and_the_best_last_but_one(programs):
    programs.run("v1", 900, 10, 15, 20)
    paths = {step: str(programs.out / f"checkpoint-{step}") for step in (10, 15, 20, 900)}
    assert by_age([*paths.values()], paths[10]) == [paths[step] for step in (900, 15, 10, 20)]


class Killed(BaseException):
    pass


@pytest.mark.usefixtures("storage")
def test_a_kill_at_any_moment_of_an_edit_or_a_restart_loses_nothing(tmp_path, monkeypatch, programs):
    """Each turn is killed one change of a file later than the turn before."""
    left = [0]

    def or_die(usual):
        def call(*given, **named):
            left[0] -= 1
            if left[0] == 0:
                raise Killed
            return usual(*given, **named)

        return call

    for name in "mkdir", "rename", "replace", "rmdir", "sendfile", "symlink", "unlink", "utime":
        monkeypatch.setattr(os, name, or_die(getattr(os, name)))

    def is_killed(programs, changes):
        left[0] = changes
        with contextlib.suppress(Killed):
            programs.run("v2", source="checkpoint-20")
        was_killed, left[0] = left[0] <= 0, 0
        return was_killed

    for changes in itertools.count(1):
        (folder := tmp_path / str(changes)).mkdir()
        programs = Programs(folder, monkeypatch)
        programs.run("v1", 10, 20, 30, best=10)
        kills = [is_killed(programs, changes)]
        assert (programs.run("v2", 10, 20, source="checkpoint-20"), programs.loaded) == (0, "v1")
        kills.append(is_killed(programs, changes))
        assert (programs.run("v2", source="checkpoint-20"), programs.loaded) == (20, "v1")
        assert programs.author(programs.chosen) == "v2"
        assert (programs.run("v1"), programs.author(programs.chosen)) == (30, "v1")
        assert programs.author("checkpoint-10") == "v1"
        if not any(kills):
            break
    assert changes > 10


def test_storage_that_takes_no_copy_is_warned_of_and_a_restart_still_resumes(programs, monkeypatch, capsys):
    programs.run("v1", 50)
    monkeypatch.setattr(Path, "touch", refuse)
    assert [programs.run("v2", step) for step in (10, 20)] == [0, 10]
    assert "cannot be set aside: [Errno 95] Operation not supported" in capsys.readouterr().err
