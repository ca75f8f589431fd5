"""Which call of a trainer finds which checkpoint."""

import pytest

# Each call notes what it finds. The first start crashes in the middle of call b.
PROGRAM = """
from _tf_distributed.trainers.checkpoints.saves import Saves
def train(own):
    saves = Saves("out")
    with open("found.txt", "a") as file:
        print(own, *map(os.path.basename, saves.paths), file=file)
    touch(own)
    saves.add(own)
    if own == "b" and not os.path.exists("crashed"):
        touch("crashed")
        os._exit(1)
    saves.write(ended_at=1)
    touch(f"{own}.done")
def is_wanted(own):
    return not (SKIPS and os.path.exists(f"{own}.done"))
"""
TURNS = {
    "a loop": ("for own in 'abc':\n is_wanted(own) and train(own)", "$TRAIN"),
    "what is left": ("for n, own in enumerate(filter(is_wanted, 'abc')):\n train(own)", "$TRAIN"),
    "numbered objects": ("for n, own in enumerate(map(set, 'abc')):\n is_wanted(*own) and train(*own)", "$TRAIN"),
    "a comprehension": ("[train(own) for own in 'abc' if is_wanted(own)]", "$TRAIN"),
    "a while loop": ("n = -1\nwhile (n := n + 1) < 3:\n is_wanted('abc'[n]) and train('abc'[n])", "$TRAIN"),
    "stages": ("\n".join(f"is_wanted('{own}') and train('{own}')" for own in "abc"), "$TRAIN"),
    "a shell's variable": (
        "is_wanted(own := os.environ['FOLD']) and train(own)",
        "for fold in a b c; do FOLD=$fold $TRAIN || exit; done",
    ),
    "a shell's dates": (
        "is_wanted(own := 'abc'[int(sys.argv[-1][-1]) - 1]) and train(own)",
        "for day in 1 2 3; do $TRAIN 2020-01-0$day || exit; done",
    ),
}


def found(cluster, program, shell, skips=False):
    cluster.configure(framework="pytorch", replicas={"worker": 1})
    cluster.start(f"SKIPS = {skips}{PROGRAM}{program}", shell=shell)
    assert cluster.codes() == [0]
    return cluster.text("found.txt").splitlines()


@pytest.mark.parametrize(("program", "shell"), TURNS.values(), ids=TURNS)
def test_a_program_that_skips_its_finished_calls_resumes_the_unfinished_one(cluster, program, shell):
    assert found(cluster, program, shell, skips=True) == ["a", "b", "b b", "c"]


def test_calls_that_differ_only_in_their_order_each_find_their_own(cluster):
    program = "for own in map(set, 'abc'):\n train(own.pop())"
    assert found(cluster, program, "$TRAIN") == ["a", "b", "a a", "b b", "c"]


def test_the_time_of_a_start_in_its_arguments_makes_no_other_call(cluster):
    shell = "$TRAIN run-$(date +%F-%T) $(date +%s)"
    assert found(cluster, "train('a')\ntime.sleep(1)\ntrain('b')", shell) == ["a", "b", "a a", "b b"]


def test_a_lone_call_resumes_also_from_another_line(cluster):
    program = "if os.path.exists('b'):\n train('b')\nelse:\n train('b')"
    assert found(cluster, program, "$TRAIN") == ["b", "b b"]


SKIPS_THE_SECOND = """
from _tf_distributed.trainers.checkpoints import results
from _tf_distributed.trainers.checkpoints.saves import Saves
def train(name):
    saves, out = Saves("out"), pathlib.Path("out").absolute()
    if not (saves.result and results.show(saves)):
        results.before_training(saves, [out])
        saves.use([out])
        out.mkdir(exist_ok=True)
        touch(out / name)
        saves.add(out / name)
        saves.end(1, is_saved=True)
train("a.ckpt")
if attempt == 1:
    train("b.ckpt")
    os._exit(1)
pathlib.Path("found.txt").write_text(" ".join(sorted(os.listdir("out"))))
"""


def test_a_program_that_has_ended_without_a_skipped_calls_checkpoint_is_started_again(cluster):
    cluster.configure(framework="pytorch", replicas={"worker": 1}, backoff_limit=1)
    cluster.start(SKIPS_THE_SECOND)
    assert cluster.codes() == [0]
    assert cluster.text("found.txt") == "a.ckpt b.ckpt"
    assert "has skipped a finished call" in cluster.summary()["events"][-1]["cause"]
