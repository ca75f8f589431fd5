"""Which checkpoints outlast a series of edits and rollbacks. test_trainers.py has some with the real Trainer."""

import shutil
import sys
from pathlib import Path

import pytest

from hooks.program.trainers import checkpoints
from hooks.program.trainers.checkpoints.output_folder import by_age
from tests.hooks.program.trainers.versions import refuse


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
    def write_half(*_):
        (programs.out / "checkpoint-20").mkdir(exist_ok=True)
        (programs.out / "checkpoint-20/weights").write_text("half a stud")

    programs.run("teacher", 20)
    programs.write = write_half
    programs.run("student", 20, source="checkpoint-20")
    programs.run("student", source="checkpoint-20")
    assert programs.loaded == "teacher"


def test_a_python_that_starts_during_training_changes_nothing(programs):
    programs.run("teacher", 20)
    programs.run("student", 20, source="checkpoint-20")
    checkpoints.before_the_first_line()
    assert programs.author("checkpoint-20") == "student"


def test_an_edit_before_a_restart_has_begun_to_train_loses_neither_teacher_nor_student(programs):
    programs.run("teacher", 20)
    programs.run("student", 20, source="checkpoint-20")
    programs.start("student")
    programs.run("edited", 20)
    assert sorted(map(programs.author, programs.out.glob("**/checkpoint-20"))) == ["edited", "student", "teacher"]
    assert programs.run("student", source="checkpoint-20") == 20
    assert (programs.loaded, programs.author(programs.chosen)) == ("teacher", "student")


def test_a_restart_whose_teacher_has_lost_its_copy_says_so(programs, capsys):
    programs.run("teacher", 20)
    programs.run("student", 20, source="checkpoint-20")
    shutil.rmtree(programs.out / "_earlier-1")
    assert programs.run("student", source="checkpoint-20") == 20
    assert "WARNING: the program may read another checkpoint than its first start did" in capsys.readouterr().err


def test_one_that_the_trainer_will_leave_alone_is_not_copied(programs):
    programs.run("v1", 20)
    programs.succeed()
    programs.run("v2", 30, source="checkpoint-20", given="checkpoint-20")
    assert programs.kept() == []


def test_a_script_that_takes_the_folders_last_for_its_teacher_finds_the_same_at_a_restart(programs):
    programs.run("teacher", 25)
    for began, steps in (0, [10]), (10, [20, 30]), (30, []):
        assert (programs.run("student", *steps, source=programs.last), programs.loaded) == (began, "teacher")
    assert programs.in_place() == [10, 20, 25, 30]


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


@pytest.mark.usefixtures("storage")
def test_a_kill_at_any_moment_of_an_edit_or_a_restart_loses_nothing(kills):
    for programs in kills.turns(at_least=10):
        programs.run("v1", 10, 20, 30, best=10)
        with kills:
            programs.run("v2", source="checkpoint-20")
        assert (programs.run("v2", 10, 20, source="checkpoint-20"), programs.loaded) == (0, "v1")
        with kills:
            programs.run("v2", source="checkpoint-20")
        assert (programs.run("v2", source="checkpoint-20"), programs.loaded) == (20, "v1")
        assert programs.author(programs.chosen) == "v2"
        assert (programs.run("v1"), programs.author(programs.chosen)) == (30, "v1")
        assert programs.author("checkpoint-10") == "v1"


def test_storage_that_takes_no_copy_is_warned_of_and_a_restart_still_resumes(programs, monkeypatch, capsys):
    programs.run("v1", 50)
    monkeypatch.setattr(Path, "touch", refuse)
    assert [programs.run("v2", step) for step in (10, 20)] == [0, 10]
    assert "cannot be set aside: [Errno 95] Operation not supported" in capsys.readouterr().err
