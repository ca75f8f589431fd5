"""Unchanged programs on the real libraries, in their current releases and those of a year before."""

import asyncio

import pytest

from hooks.control.applied_rules import tell
from hooks.run.protocol import Notice
from tools.kube import wait_for

pytestmark = pytest.mark.slow
TRAINERS = ["with_trainer.py", "with_lightning.py"]


@pytest.mark.parametrize(
    ("program", "evaluation", "total"),
    [("with_trainer.py", 16, 37), ("with_lightning.py", 20, 40), ("with_lightning.py last loader", 20, 40)],
)
def test_stops_and_a_crash_after_the_end_lose_no_step_and_change_no_weight(
    training, undisturbed, program, evaluation, total
):
    undisturbed.start(f"python {program}")
    expected = undisturbed.result()
    places = ["step-3", "step-10", f"evaluation-{evaluation}", "step-33"]
    training.start(f"python {program} crash:end {' '.join(f'stop:{place}' for place in places)}")
    for place in places:
        training.evict_at(place)
    assert training.result() == expected
    assert expected["processes"] == 2
    assert training.steps() == list(range(1, total + 1))
    summary = training.cluster.summary()
    assert [event["steps_lost"] for event in summary["events"]][: len(places)] == [0] * len(places)
    assert summary["warnings"] == []
    progress = undisturbed.cluster.summary()["progress"]
    assert (progress["step"], progress["total"]) == (total, total)
    assert 0 < progress["loss"] < 20


@pytest.mark.parametrize("program", TRAINERS)
def test_a_crash_resumes_from_the_trainers_own_checkpoint_to_the_same_weights(training, undisturbed, program):
    undisturbed.start(f"python {program}")
    training.start(f"python {program} crash:step-28")
    assert training.result() == undisturbed.result()
    assert training.steps()[28] == (26 if program == "with_trainer.py" else 21)


@pytest.mark.parametrize(("program", "place", "last"), [("with_trainer.py", 35, 48), ("with_lightning.py", 23, 30)])
def test_a_call_that_keeps_only_its_best_stops_early_where_it_would_and_trains_no_further(
    training, program, place, last
):
    training.start(f"python {program} best stop:step-{place} crash:end")
    training.evict_at(f"step-{place}")
    assert training.result()["step"] == last
    assert training.steps() == list(range(1, last + 1))
    assert training.cluster.summary()["warnings"] == []


@pytest.mark.parametrize(("program", "step"), [("with_folds.py", 210), ("with_lightning.py stream tuned", 14)])
def test_folds_in_one_folder_and_a_tuned_fit_on_a_stream_end_with_their_own_weights(
    training, undisturbed, program, step
):
    undisturbed.start(f"python {program}")
    training.start(f"python {program} stop:step-{step} crash:end")
    training.evict_at(f"step-{step}")
    assert training.result() == undisturbed.result()
    assert training.steps() == undisturbed.steps()


def test_a_stream_resumes_in_the_pass_and_at_the_row_where_it_stopped(training, undisturbed):
    undisturbed.start("python with_trainer.py stream")
    places = ["step-3", "step-10", "step-13", "step-33"]
    training.start(f"python with_trainer.py stream {' '.join(f'stop:{place}' for place in places)}")
    for place in places:
        training.evict_at(place)
    assert training.result() == undisturbed.result()
    assert training.steps() == undisturbed.steps()


def test_a_script_that_says_not_to_resume_does_not(training):
    training.start("python with_trainer.py afresh stop:step-3")
    training.evict_at("step-3")
    training.result()
    assert training.steps().count(1) == 2


def test_a_changed_program_begins_again_and_so_does_a_run_that_has_succeeded(training):
    cluster = training.cluster
    training.start("python with_trainer.py stop:step-3")
    training.wait_for("step-3.reached")
    cluster.close()
    cluster.configure(request="edited")
    for cluster.launch in ("second", "third"):
        training.start("python with_trainer.py stop:step-3")
        training.result()
    assert training.steps().count(1) == 3
    assert training.logs().count("was saved before the program was changed") == 1


def test_a_rollback_ends_with_its_own_best_model_and_not_with_the_edits_of_that_step(training, undisturbed):
    undisturbed.start("python with_trainer.py best")
    expected = undisturbed.result()
    training.run_until("step-20", "python with_trainer.py best", "first")
    training.run_until("step-18", "python with_trainer.py best stream", "edited")
    training.start_again("python with_trainer.py best stop:step-20", "first")
    assert training.result() == expected
    assert training.steps().count(1) == 2
    assert (training.cluster.folder / "out/checkpoint-16").exists()
    assert "does not exist anymore" not in training.logs()


def test_the_checkpoint_of_a_stop_outlasts_a_changed_program_and_a_rollback_resumes_from_it(training):
    training.run_until("step-18", "python with_trainer.py", "the furthest")
    stopped_at = training.run_until("step-13", "python with_trainer.py", "first")[-1]
    # The edit saves at step 25, and keeps only one checkpoint.
    assert training.run_until("step-28", "python with_trainer.py", "edited")[0] == 1
    assert f"out/_earlier-2/checkpoint-{stopped_at} was saved before the program was changed" in training.logs()
    before = len(training.steps())
    training.start_again("python with_trainer.py stop:step-13", "first")
    training.result()
    assert training.steps()[before] == stopped_at + 1


def test_a_rollback_gets_its_last_and_its_best_from_a_fit_that_went_on_from_them(training):
    def fit(request, place, words=""):
        return training.run_until(place, f"python with_lightning.py fixed last {words}", request)

    best = training.cluster.folder / "fixed/epoch=0-step=10.ckpt"
    stopped_at = fit("first", "step-13", "stop:step-17")[-1]
    assert fit("edited", "step-33")[0] == stopped_at + 1
    assert not best.exists()
    before = len(training.steps())
    training.start_again("python with_lightning.py fixed last stop:step-17 stop:step-13", "first")
    training.wait_for("step-17.reached")
    assert (training.steps()[before], best.exists()) == (stopped_at + 1, True)


@pytest.mark.parametrize("how", ["taught", "searching"])
def test_a_restart_of_a_fit_loads_the_teacher_that_it_has_since_replaced(training, how):
    training.run_until("step-13", "python with_lightning.py fixed last", "first")
    training.start_again(f"python with_lightning.py fixed last {how} stop:step-25", "edited")
    training.evict_at("step-25")
    total = training.result()["step"]
    assert training.steps() == list(range(1, total + 1))
    teachers = training.cluster.text("teachers.txt").split()
    assert (len(teachers), len(set(teachers))) == (4, 1)


def test_two_stages_in_one_folder_repeat_no_step_and_end_as_if_undisturbed(training, undisturbed):
    undisturbed.start("python with_stages.py")
    training.start("python with_stages.py stop:step-102 stop:step-114 crash:end")
    training.evict_at("step-102")
    training.evict_at("step-114")
    assert training.result() == undisturbed.result()
    assert training.steps() == [*range(1, 13), *range(101, 121)]


def test_each_finished_fit_has_its_own_best_after_a_later_one_has_taken_its_name(training, undisturbed):
    undisturbed.start("python with_lightning_folds.py")
    training.start("python with_lightning_folds.py stop:step-7 crash:end")
    training.evict_at("step-7")
    assert training.result() == undisturbed.result()
    assert training.steps() == undisturbed.steps()
    assert "the earlier checkpoints are kept" not in training.logs()


def test_the_checkpoint_of_a_stop_lasts_only_until_the_next(training):
    training.start("python with_trainer.py unlimited stop:step-3 stop:step-13")
    training.evict_at("step-3")
    training.evict_at("step-13")
    training.result()
    assert sorted(each.name for each in training.cluster.folder.glob("out/check*")) == [
        "checkpoint-25",
        "checkpoint-37",
    ]


def test_every_rank_of_a_restart_loads_the_teacher_that_the_trainer_has_since_deleted(training):
    training.start("python with_trainer.py")
    training.result()
    training.cluster.launch = "second"
    training.start("python with_trainer.py teacher=out/checkpoint-37 stream stop:step-3 stop:step-33")
    training.evict_at("step-3")
    training.evict_at("step-33")
    training.result()
    teachers = training.cluster.text("teachers.txt").split()
    assert (len(teachers), len(set(teachers))) == (6, 1)
    assert training.steps() == 2 * list(range(1, 38))
    assert not (training.cluster.folder / "out/checkpoint-37").is_symlink()


@pytest.mark.parametrize(
    ("program", "saved"), [("with_trainer.py", "out/checkpoint-*"), ("with_lightning.py", "**/*.ckpt")]
)
def test_a_restart_does_not_go_back_to_the_checkpoint_that_the_script_names(training, program, saved):
    training.start(f"python {program} stop:step-3")
    training.wait_for("step-3.reached")
    training.cluster.close()
    (checkpoint,) = training.cluster.folder.glob(saved)
    checkpoint.rename(training.cluster.folder / "given")
    training.start_again(f"python {program} given stop:step-13", "edited")
    training.evict_at("step-13")
    total = training.result()["step"]
    assert training.steps() == list(range(1, total + 1))


@pytest.mark.parametrize("program", TRAINERS)
def test_a_resize_says_what_it_did_to_the_batch_and_the_epoch(training, program):
    training.start(f"python {program} stop:step-3")
    training.wait_for("step-3.reached")
    training.cluster.upgrade(replicas={"worker": 3})
    training.cluster.start("", "worker-2", shell=training.line)
    assert training.result()["processes"] == 3
    (event,) = training.cluster.summary()["events"]
    assert event["cause"].endswith("the global batch went from 8 to 12, and the epoch went from 10 to 7 steps")
    assert event["steps_lost"] == 0
    progress = training.cluster.summary()["progress"]
    # Lightning's 4 steps were 32 rows, which are 2 whole steps of the new epoch's 7.
    assert progress["step"] == progress["total"] == (37 if program == "with_trainer.py" else 4 + 5 + 3 * 7)


def test_zero_refuses_a_resize_and_keeps_its_checkpoint_through_one_that_is_forced(training):
    cluster = training.cluster

    def checkpoint():
        return {path: path.read_bytes() for path in (cluster.folder / "out").rglob("*") if path.is_file()}

    def refusal():
        notice = Notice("one", cluster.rules() | {"replicas": {"worker": 1}})
        return getattr(asyncio.run(tell(f"127.0.0.1:{cluster.plan.control_port}", notice)), "why", "")

    cluster.configure(backoff_limit=0)
    training.start("python with_zero.py")
    training.wait_for("training.reached")
    assert "ZeRO" in wait_for("a refusal", refusal)
    saved = checkpoint()
    cluster.upgrade(replicas={"worker": 1})
    cluster.launchers.pop("worker-1").terminate()
    assert training.codes() != [0]
    assert "world size" in cluster.text("worker-0.message")
    assert checkpoint() == saved != {}


@pytest.mark.parametrize(
    ("line", "processes", "in_all"),
    [
        ("python with_trainer.py", 2, 4),
        ("python with_lightning.py", 2, 4),
        ("python with_lightning.py two", 1, 4),
        ("python with_a_loop.py", 2, 4),
        ("python with_a_loop.py accelerate", 1, 2),
        ("python with_a_loop.py fabric", 2, 4),
        ("fabric run with_a_loop.py fabric", 1, 2),
        ("accelerate launch with_a_loop.py accelerate", 2, 4),
        ("deepspeed with_a_loop.py", 2, 4),
        ("torchrun with_lightning.py", 2, 4),
        ("torchrun --standalone with_a_loop.py", 2, 4),
        ("python -m torch.distributed.run --nnodes=1 --nproc-per-node=1 with_a_loop.py", 2, 2),
    ],
)
def test_every_way_to_start_forms_one_group(training, line, processes, in_all):
    training.cluster.configure(processes=processes)
    training.start(line)
    assert training.result()["processes"] == in_all


@pytest.mark.parametrize("launcher", ["accelerate launch", "deepspeed", "torchrun"])
def test_no_launcher_cuts_a_slow_save_short(training, launcher):
    training.start(f"{launcher} with_a_loop.py slow-save")
    training.evict_at("training")
    training.result()
    assert (training.cluster.folder / "saved-1").exists()
    assert training.cluster.summary()["warnings"] == []


def test_orbax_exits_after_its_save_at_a_stop(training):
    training.cluster.configure(framework="jax")
    training.start("python with_orbax.py")
    training.evict_at("training")
    assert training.result()["saved"] >= 3
    assert "Orbax has saved step" in training.logs()
    assert training.cluster.summary()["warnings"] == []
