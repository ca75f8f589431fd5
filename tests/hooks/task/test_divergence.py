"""A loss that stays NaN fails the run. Nothing that only looks like one does."""

import os
import random

import pytest

from hooks.control import status_text
from hooks.leader.record import checkpoints, prometheus
from hooks.run.brief import RunBrief
from hooks.run.fields import read
from hooks.run.status import Status, shortened
from hooks.task.progress.reader import Reader
from tests.hooks.task.outputs import keras3, tqdm
from tests.hooks.task.test_endings import agreed_reason
from tools.pythons import with_trainers

NAN, LENGTH = float("nan"), 40
FORMS = {
    "plain": lambda epoch, batch, step, loss: f"step {step} loss {loss}\n",
    "epochs": lambda epoch, batch, step, loss: f"Epoch [{epoch}/5], Step [{batch}/40], Loss: {loss}\n",
    "keras": lambda epoch, batch, step, loss: (
        f"Epoch {epoch}/5\n" * (batch == 1) + keras3(batch, LENGTH, f" - loss: {loss}")
    ),
    "tqdm": lambda epoch, batch, step, loss: tqdm(batch, LENGTH, f"Epoch {epoch}: ", postfix=f", loss={loss}"),
}
EVALUATIONS = [
    "eval step {n} loss nan\n",
    "step {n} val_loss nan\n",
    "scoring step {n} loss {late}\n",
    "step {n} loss nan\n",
    "step {n} loss {late}\n",
    "Test: [{n}/30] loss: nan (nan)\n",
    "skipped step {n}: the loss scale is inf\n",
]


def lines(form, losses):
    return [FORMS[form](n // LENGTH + 1, n % LENGTH + 1, n + 1, f"{loss:.4f}") for n, loss in enumerate(losses)]


def divergence(texts):
    reader = Reader({})
    for now, text in enumerate(texts, start=1000):
        reader.feed(1, text.encode(), now)
    return reader.report(now).divergence


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(5))
def test_a_loss_that_stays_nan_is_found_with_its_first_step(form, seed):
    chance = random.Random(seed)
    good = chance.choice([0, chance.randrange(1, 100)])
    losses = [chance.uniform(1, 3) for _ in range(good)] + [chance.choice([NAN, float("inf")])] * (200 - good)
    assert divergence(lines(form, losses)[: good + 10]).step == good + 1
    found = divergence(lines(form, losses))
    assert (found.step, found.is_certain, found.since_finite is None) == (good + 1, True, not good)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(10))
def test_overflows_a_spoilt_mean_and_an_evaluations_nan_are_never_a_divergence(form, seed):
    chance = random.Random(seed)
    losses = [NAN if chance.random() < 0.1 else chance.uniform(1, 3) for _ in range(200)]
    assert not divergence(lines(form, losses)[: chance.randrange(20, 200)])

    losses = [chance.uniform(1, 3) for _ in range(200)]
    for evaluation in EVALUATIONS:
        after = [evaluation.format(n=n, late=0.5 if n < 5 else NAN) for n in range(1, 31)]
        found = divergence([*lines(form, losses), "\n", *after])
        assert not (found and found.is_certain), evaluation

    losses[chance.randrange(160, 190)] = NAN
    means = [sum(losses[n - n % LENGTH : n + 1]) / (n % LENGTH + 1) for n in range(200)]
    texts = [f"Epoch {n // LENGTH}\n" * (n % LENGTH == 0) + text for n, text in enumerate(lines(form, means))]
    assert not divergence(texts).is_certain


def test_the_checkpoint_is_the_last_from_while_the_loss_was_finite(tmp_path):
    times = {"model.pt": 5, "out/checkpoint-10/a": 20, "features.pt": 30, "out/checkpoint-20/a": 30}
    for name, at in (times | {"out/checkpoint-20/b": 50, "last.ckpt": 39.5}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (at, at))
    assert checkpoints.last_before(tmp_path, 10, 40) == str(tmp_path / "out/checkpoint-10")
    assert checkpoints.last_before(tmp_path, 10, 15) is checkpoints.last_before(tmp_path, 10, None) is None


def test_it_shows_at_once_outlasts_a_restart_and_fails_the_run_at_its_end(cluster):
    cluster.configure(replicas={"worker": 1})
    cluster.start("""
        if attempt == 1:
            for step in range(1, 61):
                print(f"step {step} loss {0.5 if step <= 40 else 'nan'}", flush=True)
                if step in (5, 50):
                    wait_for_log(f"step {step} loss")  # a step has the time at which it is read
                    touch(f"ckpt-{step}.pt")
                time.sleep(0.05)
            wait_until("seen")
            sys.exit(42)
    """)
    summary = cluster.summary_with("checkpoint_before")
    good = cluster.folder / "ckpt-5.pt"
    words = f"NaN or infinite since step 41. The last checkpoint that is known to be older is {good}"
    brief = read(RunBrief, summary)
    assert words.replace(" ", "") in "".join(status_text.text("train", Status(brief=shortened(brief))).split())
    assert "tf_distributed_diverged 1\n" in prometheus.text(brief)
    assert summary["outcome"] == "running"
    cluster.touch("seen")
    assert agreed_reason(cluster, "failed") == f"the run has diverged: its loss is {words}."


@pytest.mark.parametrize(
    ("loss", "rule", "outcome"),
    [
        ("'nan' if 20 < step < 60 else 1", "chief", "succeeded"),
        ("'nan' if task == 'worker-1' else 1", "chief", "succeeded"),
        ("'nan' if task == 'worker-1' else 1", "all", "failed"),
    ],
    ids=["it passes", "one rank's", "an independent worker's"],
)
def test_what_counts_is_the_models_loss_at_the_end(cluster, loss, rule, outcome):
    cluster.configure(success_rule=rule)
    cluster.start(f"for step in range(1, 71): print('step', step, 'loss', {loss}, flush=True); time.sleep(0.02)")
    agreed_reason(cluster, outcome)


TRAINER = """
import torch, transformers
class Model(torch.nn.Linear):
    calls = 0
    def forward(self, x):
        self.calls += 1
        return {"loss": super().forward(x).square().mean() * (float("nan") if self.calls > 20 else 1)}
options = transformers.TrainingArguments("out", max_steps=40, logging_steps=10, use_cpu=True, report_to=[])
transformers.Trainer(Model(1, 1), options, train_dataset=[{"x": torch.ones(1)}] * 64).train()
"""


@pytest.mark.slow
def test_hugging_faces_trainer_diverges_although_it_logs_a_loss_of_zero(cluster):
    cluster.python = str(with_trainers("current"))
    cluster.configure(replicas={"worker": 1}, framework="pytorch")
    cluster.start(TRAINER)
    assert "NaN or infinite since step 21" in agreed_reason(cluster, "failed")
