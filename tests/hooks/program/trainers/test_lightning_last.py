"""Whatever has disturbed a fit, its last.ckpt ends as it would anywhere else."""

import re

import pytest

pytestmark = pytest.mark.slow
PROGRAM = "python with_lightning_last.py"


@pytest.mark.parametrize(
    ("saver", "disturbances", "last", "repeated"),
    [
        ("best", "stop:step-14 stop:evaluation-30 crash:end", 10, 0),
        ("best", "crash:step-14", 10, 4),
        ("best", "crash:before-the-last stop:step-14", 10, 0),
        ("best bucket", "crash:before-the-last stop:step-14 crash:end", 10, 0),
        ("link", "crash:step-14 stop:step-17", 10, 4),
        ("two-best", "stop:step-24", 20, 0),
        ("periodic", "stop:step-3 stop:step-26", 24, 0),
    ],
)
def test_the_folder_ends_as_an_undisturbed_one(training, undisturbed, saver, disturbances, last, repeated):
    undisturbed.start(f"{PROGRAM} {saver}")
    expected = undisturbed.result()
    assert expected["steps"]["last.ckpt"] == last
    training.start(f"{PROGRAM} {saver} {disturbances}")
    for kind, place in (each.split(":") for each in disturbances.split()):
        training.evict_at(place) if kind == "stop" else training.wait_for(f"{place}.reached")
    assert training.result() == expected
    assert len(training.steps()) == 30 + repeated


def test_each_edit_goes_on_from_the_stop_before_it_and_leaves_no_checkpoint_of_that(training):
    for place in "step-13", "step-17", "step-23":
        training.run_until(place, f"{PROGRAM} best", request=place)
    assert len([*training.cluster.folder.glob("fixed/stop-*")]) == 1
    training.start_again(f"{PROGRAM} best", request="the last edit")
    assert training.result()["steps"] == {"epoch=0-step=10.ckpt": 10, "last.ckpt": 30}
    assert training.steps() == list(range(1, 31))
    assert "training may replace" not in training.logs()


@pytest.mark.parametrize(("touched", "first_step"), [("stop-*", 15), ("last.ckpt", 11)])
def test_in_a_bucket_an_edit_goes_on_from_the_stop_unless_the_file_that_it_names_is_newer(
    training, touched, first_step
):
    training.run_until("step-13", f"{PROGRAM} best bucket", request="first")
    next(training.cluster.folder.glob(f"fixed/{touched}")).touch()
    assert training.run_until("step-17", f"{PROGRAM} best bucket", request="edited")[0] == first_step


def test_an_edit_that_passes_last_goes_on_from_a_stop_before_the_first_save(training):
    stopped_at = training.run_until("step-3", f"{PROGRAM} best keyword", request="first")[-1]
    assert training.run_until("step-7", f"{PROGRAM} best keyword", request="edited")[0] == stopped_at + 1


def test_the_log_names_the_stop_that_last_does_not_find_in_a_new_versions_folder(training):
    training.run_until("step-3", "python with_lightning.py last", request="first")
    assert training.run_until("step-2", "python with_lightning.py last", request="edited")[0] == 1
    assert re.search(r"begins at step 0, because \S+/version_0/checkpoints/stop-", training.logs())


@pytest.mark.parametrize(("first", "edit", "place"), [("periodic", "longer", 37), ("best", "anew", 14)])
def test_a_rollback_ends_with_its_own_and_not_with_the_edits(training, undisturbed, first, edit, place):
    undisturbed.start(f"{PROGRAM} {first}")
    expected = undisturbed.result()
    training.run_until("step-26", f"{PROGRAM} {first}", request="first")
    training.run_until(f"step-{place}", f"{PROGRAM} {first} {edit}", request="edited")
    training.start_again(f"{PROGRAM} {first} stop:step-26", request="first")
    result = training.result()
    assert result["sums"]["last.ckpt"] == expected["sums"]["last.ckpt"]
    assert (result["weights"], result["validated"]) == (expected["weights"], expected["validated"])
