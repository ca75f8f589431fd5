"""After a restart, each line of a script finds in the output folder what it found at the first start."""

import random
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from hooks.program.frameworks.base import SAVED_AND_STOPPED
from hooks.program.ranks import INDEPENDENT
from hooks.program.trainers.checkpoints import results
from hooks.program.trainers.checkpoints.output_folder import with_their_best
from hooks.run.messages import Exited, Failure
from hooks.task.progress.checkpoints import end, judge
from tests.hooks.program.trainers.versions import Programs

FOLDS = {"first": (10, 20), "second": (10, 20, 30), "third": (5, 10, 20)}


def run_folds(programs, folds=FOLDS, stop_in=None, until=0, tidy=lambda *_: None, **options):
    """One start. Return the step that each fold began from, and whose checkpoints the script saw after it."""
    programs.start("folds")
    began, seen = [], []
    for name, steps in folds.items():
        began.append(programs.stage(name, *steps, until=until if name == stop_in else 99, **options))
        if name == stop_in:
            break
        seen.append(programs.authors())
        tidy(programs.out, name)
    return began, seen


@pytest.fixture
def undisturbed(programs, monkeypatch):
    (folder := programs.folder / "undisturbed").mkdir()
    return Programs(folder, monkeypatch)


def tree(programs):
    return {str(each.relative_to(programs.out)): each.read_text() for each in programs.out.rglob("weights")}


@pytest.mark.usefixtures("storage")
@pytest.mark.parametrize("options", [{}, {"limit": 1}, {"limit": 2, "best": 10}], ids=str)
def test_the_script_sees_after_each_fold_what_an_undisturbed_one_does_and_no_step_is_repeated(
    programs, undisturbed, options
):
    _, expected = run_folds(undisturbed, **options)
    assert run_folds(programs, stop_in="second", until=20, **options) == ([0, 0], expected[:1])
    assert run_folds(programs, stop_in="third", until=10, **options) == ([20, 20, 0], expected[:2])
    assert run_folds(programs, **options) == ([20, 30, 10], expected)
    assert run_folds(programs, **options) == ([20, 30, 20], expected)
    assert tree(programs) == tree(undisturbed)


@pytest.mark.parametrize("seed", range(20))
def test_that_holds_for_any_folds_and_any_stops(programs, monkeypatch, undisturbed, seed):
    chance = random.Random(seed)
    folds = {f"fold {number}": sorted(chance.sample(range(1, 7), chance.randint(1, 4))) for number in range(4)}
    options = {"limit": chance.choice([None, 1, 2])}
    _, expected = run_folds(undisturbed, folds, **options)
    saved = []
    for done, (name, steps) in enumerate(folds.items()):
        saved.append(0)
        for until in sorted(chance.sample([0, *steps[:-1]], min(2, len(steps)))):
            assert run_folds(programs, folds, name, until, **options) == (saved, expected[:done])
            saved = [*(each[-1] for each in [*folds.values()][:done]), until]
    assert run_folds(programs, folds, **options)[1] == expected
    assert tree(programs) == tree(undisturbed)


@pytest.mark.usefixtures("storage")
@pytest.mark.parametrize("seed", range(10))
def test_it_holds_too_if_the_script_deletes_or_renames_checkpoints_between_folds(programs, undisturbed, seed):
    def tidy(out, name):
        chance = random.Random(f"{seed} {name}")
        for each in sorted(out.glob("checkpoint-*")):
            if (fate := chance.random()) < 0.3:
                shutil.rmtree(export := out / f"{name} {each.name}", ignore_errors=True)
                shutil.move(each, export) if fate < 0.15 else shutil.rmtree(each)

    chance = random.Random(seed)
    folds = {f"fold {number}": sorted(chance.sample(range(1, 7), chance.randint(2, 4))) for number in range(4)}
    options = {"limit": chance.choice([None, 1, 2]), "tidy": tidy}
    _, expected = run_folds(undisturbed, folds, **options)
    for done, (name, steps) in enumerate(folds.items()):
        assert run_folds(programs, folds, name, steps[0], **options)[1] == expected[:done]
        began, seen = run_folds(programs, folds, name, steps[0], **options)
        assert (began[-1], seen) == (steps[0], expected[:done])
        run_folds(programs, folds, chance.choice([*folds][: done + 1]), chance.randint(0, steps[0]), **options)
    for _ in range(4):
        assert run_folds(programs, folds, **options)[1] == expected
    assert len(list(programs.folder.glob(".run/saves/away/*"))) <= 2 * sum(map(len, folds.values()))
    programs.succeed()
    assert tree(programs) == tree(undisturbed)


def test_no_fold_trains_again_for_that_and_none_writes_in_what_the_script_has_moved(programs):
    def export(out, name):
        shutil.rmtree(out / name, ignore_errors=True)
        (out / "checkpoint-20").rename(out / name)

    run_folds(programs, stop_in="third", until=10, tidy=export)
    assert run_folds(programs, tidy=export)[0] == [20, 30, 10]
    assert run_folds(programs, tidy=export)[0] == [20, 30, 20]
    assert list(map(programs.author, FOLDS)) == list(FOLDS)


def test_a_finished_call_needs_no_checkpoint_that_was_there_before_it(programs):
    programs.run("another", 5)
    programs.succeed()
    run_folds(programs, one := {"first": (10,)})
    shutil.rmtree(programs.out / "checkpoint-5")
    assert run_folds(programs, one) == ([10], [{10: "first"}])


@pytest.mark.usefixtures("storage")
@pytest.mark.parametrize("limit", [None, 1])
def test_a_kill_at_any_moment_of_a_fold_or_of_a_restart_changes_nothing_that_the_script_sees(kills, undisturbed, limit):
    folds = {"first": (10, 20), "second": (20, 30)}
    _, expected = run_folds(undisturbed, folds, limit=limit)
    for programs in kills.turns(at_least=10):
        programs.start("folds")
        programs.stage("first", 10, 20, limit=limit)
        with kills:
            programs.stage("second", 20, 30, until=20, limit=limit)
        with kills:
            run_folds(programs, folds, "second", 20, limit=limit)
        began, seen = run_folds(programs, folds, limit=limit)
        assert (began[0], seen) == (20, expected), kills.changes


@pytest.mark.parametrize("limit", [None, 2])
def test_a_first_stage_that_asks_for_the_folders_last_gets_its_own_with_its_best(programs, limit):
    programs.start("stages")
    programs.stage("first", 10, 20, limit=limit, best=10)
    programs.call("second", 10, 20, 30, 43, limit=limit)
    before = programs.authors()
    assert programs.run("stages", limit=limit, given="checkpoint-43") == 20
    assert {programs.author(each) for each in with_their_best(programs.chosen)} == {"first"}
    assert (programs.call("second", limit=limit), programs.authors(), programs.kept()) == (43, before, [])


@pytest.mark.parametrize("limit", [None, 1])
def test_a_second_stage_is_taught_by_the_first_at_each_restart_also_after_it_has_ended(programs, limit):
    for until, began in (10, 0), (20, 10), (99, 20), (99, 30):
        programs.start("stages")
        programs.stage("first", 10, 20, limit=limit)
        assert programs.load(programs.last()) == "first"
        assert programs.stage("second", 10, 20, 30, until=until, limit=limit) == began
    assert (programs.load(programs.last()), programs.kept()) == ("second", [])


def test_a_teacher_of_another_program_is_read_again_after_the_call_has_ended(programs):
    programs.run("teacher", 20)
    for began in 0, 20:
        programs.start("student")
        assert (programs.load("checkpoint-20"), programs.stage("student", 20)) == ("teacher", began)
        assert programs.author("checkpoint-20") == "student"


def test_a_script_that_skips_that_call_is_started_again_and_reads_the_student(programs, monkeypatch):
    programs.run("teacher", 20)
    programs.run("student", 20, source="checkpoint-20")
    programs.end(20)
    programs.start("student")
    monkeypatch.setattr("sys.argv", ["evaluate.py"])
    with pytest.raises(SystemExit, match=str(SAVED_AND_STOPPED)):
        programs.load("checkpoint-20")
    programs.start("student")
    assert programs.load("checkpoint-20") == "student"


def test_a_run_that_succeeds_while_it_shows_an_earlier_fold_leaves_the_last_ones_checkpoints(programs, undisturbed):
    run_folds(undisturbed)
    run_folds(programs)
    run_folds(programs, {"first": FOLDS["first"]})
    assert programs.authors() == {10: "first", 20: "first"}
    programs.succeed()
    assert (programs.authors(), tree(programs)) == (undisturbed.authors(), tree(undisturbed))


def test_what_the_script_writes_after_that_fold_outlasts_the_success(programs):
    run_folds(programs)
    run_folds(programs, {"first": FOLDS["first"]})
    shutil.copytree(programs.out / "checkpoint-10", programs.out / "checkpoint-30", copy_function=shutil.copy)
    programs.succeed()
    assert programs.author("checkpoint-30") == "first"


@pytest.mark.parametrize(
    ("code", "error", "judged"),
    [(0, None, 42), (1, "OSError: no file out/checkpoint-30/weights", 42), (1, "OSError: no network", 1)],
)
def test_a_script_that_has_skipped_the_later_folds_and_missed_them_starts_again_once(programs, code, error, judged):
    exited = Exited(code, "exited", failure=error and Failure(error))
    run_folds(programs)
    assert judge(exited, programs.state) == exited
    run_folds(programs, {"first": FOLDS["first"]})
    assert judge(exited, programs.state).code == judged
    _, (seen,) = run_folds(programs, {"first": FOLDS["first"]})
    assert (seen[20], seen.get(30)) == ("first", "second" if judged == 42 else None)
    assert judge(exited, programs.state) == exited


def test_so_does_one_that_skips_a_fold_on_its_way_to_a_third(programs, monkeypatch):
    def first_and_third():
        run_folds(programs, {"first": FOLDS["first"]})
        teacher = programs.author("checkpoint-30")
        monkeypatch.setattr(sys, "argv", ["train.py", "third"])
        return teacher, programs.call("third")

    monkeypatch.setattr(sys, "argv", ["train.py"])
    run_folds(programs, {name: FOLDS[name] for name in ("first", "second")})
    monkeypatch.setattr(sys, "argv", ["train.py", "third"])
    programs.call("third", 5)
    monkeypatch.setattr(sys, "argv", ["train.py"])
    with pytest.raises(SystemExit, match=str(SAVED_AND_STOPPED)):
        first_and_third()
    monkeypatch.setattr(sys, "argv", ["train.py"])
    assert first_and_third() == ("second", 5)


def test_a_run_that_fails_leaves_no_checkpoint_away(programs):
    run_folds(programs)
    before = programs.authors()
    run_folds(programs, {"first": FOLDS["first"]})
    end(programs.folder / ".run/saves", has_succeeded=False)
    assert (programs.authors(), run_folds(programs)[0]) == (before, [20, 30, 20])


def test_a_fold_that_trains_again_does_not_go_on_from_a_later_ones_checkpoint(programs):
    run_folds(programs, stop_in="third", limit=None)
    shutil.rmtree(programs.folder / ".run/saves/away")
    programs.start("folds")
    assert programs.call("first", given=programs.last()) == 0


@pytest.mark.usefixtures("storage")
@pytest.mark.parametrize("has_succeeded", [False, True])
def test_a_file_that_was_added_to_a_checkpoint_outlasts_a_restart(programs, has_succeeded):
    run_folds(programs)
    (added := programs.out / "checkpoint-5/model.onnx").write_text("exported")
    run_folds(programs, FOLDS if has_succeeded else {"first": FOLDS["first"]})
    end(programs.folder / ".run/saves", has_succeeded)
    assert added.read_text() == "exported"


def test_a_file_that_the_script_has_written_since_its_last_call_stays(programs):
    def save_a_state(out, name):
        (out / "state.ckpt").unlink(missing_ok=True)
        (out / "state.ckpt").write_text(name)
        programs.date(out / "state.ckpt")

    run_folds(programs, tidy=save_a_state)
    run_folds(programs)
    assert ((programs.out / "state.ckpt").read_text(), list(programs.out.glob("_earlier-*"))) == ("third", [])


def test_another_run_in_the_same_folder_neither_changes_this_ones_checkpoints_nor_loses_its_own(programs, undisturbed):
    run_folds(programs, one := {"first": (10, 20)})
    undisturbed.out, undisturbed.clock = programs.out, programs.clock
    run_folds(undisturbed, {"another": (10, 20)})
    undisturbed.succeed()
    assert run_folds(programs, one) == ([20], [{10: "first", 20: "first"}])
    programs.succeed()
    assert [programs.author(each) for each in programs.out.glob("_earlier-*/checkpoint-*")] == ["another"] * 2


def test_a_save_goes_through_no_link_into_another_checkpoint(programs):
    programs.run("v1")
    programs.out.mkdir()
    (best := programs.out / "best.ckpt").write_text("best")
    for link in Path.symlink_to, Path.hardlink_to:
        link(last := programs.out / "last.ckpt", best)
        results.before_writing_over(programs.training.saves, last)
        assert (best.read_text(), last.exists()) == ("best", False)


def test_the_evaluator_leaves_the_workers_folder_as_it_is(programs):
    run_folds(programs)
    _, (seen,) = run_folds(programs, {"first": FOLDS["first"]})
    programs.start("folds-evaluator-0")
    assert programs.authors() == seen


def test_an_independent_worker_takes_its_own_folder_back_after_an_edit_and_touches_no_others(programs, monkeypatch):
    monkeypatch.setenv(INDEPENDENT, "true")
    programs.start("v1-worker-0")
    programs.stage("first", *FOLDS["first"])
    programs.stage("second", *FOLDS["second"])
    programs.start("v1-worker-1")
    programs.call("neighbour", 100)
    programs.start("v1-worker-0")
    programs.stage("first", *FOLDS["first"])
    assert programs.authors() == {10: "first", 20: "first", 100: "neighbour"}
    programs.start("v2-worker-0")
    assert programs.authors() == {10: "second", 20: "second", 30: "second", 100: "neighbour"}


def test_an_edit_and_a_rollback_between_two_folds_lose_neither(programs, undisturbed):
    _, expected = run_folds(undisturbed)
    run_folds(programs, stop_in="second", until=20)
    run_folds(programs, {"first": FOLDS["first"]})
    programs.run("edited", 10, 20)
    began, seen = run_folds(programs)
    assert (began, seen[0], seen[1][30], seen[2][20]) == ([20, 20, 0], expected[0], "second", "third")


@pytest.mark.parametrize("limit", [None, 1])
def test_with_no_room_a_fold_trains_again_and_spares_the_next(programs, undisturbed, monkeypatch, capsys, limit):
    _, expected = run_folds(undisturbed, limit=limit)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    run_folds(programs, stop_in="second", until=20, limit=limit)
    assert "WARNING: there is no room to keep" in capsys.readouterr().err
    assert run_folds(programs, stop_in="third", limit=limit) == ([0, 20, 0], expected[:2])
