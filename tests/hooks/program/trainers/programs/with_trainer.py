"""A shuffled dataset, dropout and gathered gradients. It never asks to resume. An epoch has 10 steps on two workers."""

import sys
from pathlib import Path

import places
import torch
from transformers import (
    EarlyStoppingCallback,
    GPT2Config,
    GPT2LMHeadModel,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    set_seed,
)


class Places(TrainerCallback):
    def on_optimizer_step(self, args, state, control, **_):
        places.note_step(state.global_step + 1)

    def on_prediction_step(self, args, state, control, **_):
        places.reach(f"evaluation-{state.global_step}")


class Stream(torch.utils.data.IterableDataset):
    """Each pass has its own order, and ends in the middle of a step."""

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return iter((rows[self.epoch :] + rows)[:76])


BEST = {"save_steps": 16, "load_best_model_at_end": True, "greater_is_better": True}  # so its first is its best
for folder in (word.removeprefix("teacher=") for word in sys.argv if word.startswith("teacher=")):
    with Path("teachers.txt").open("a") as file:
        print(GPT2LMHeadModel.from_pretrained(folder).lm_head.weight.sum().item(), file=file)
set_seed(0)
rows = [{"input_ids": row, "labels": row} for row in torch.randint(64, (80, 8))]
arguments = TrainingArguments(
    "out",
    max_steps=99 if "best" in sys.argv else 37,
    per_device_train_batch_size=2,
    per_device_eval_batch_size=1,
    gradient_accumulation_steps=2,
    learning_rate=1e-2,
    save_total_limit=None if "unlimited" in sys.argv else 1,
    logging_steps=1,
    eval_strategy="steps",
    eval_steps=16,
    **(BEST if "best" in sys.argv else {"save_steps": 25}),
    report_to=[],
)
callbacks = [Places(), *([EarlyStoppingCallback(2)] if "best" in sys.argv else [])]
model = GPT2LMHeadModel(GPT2Config(n_layer=1, n_embd=16, n_head=2, vocab_size=64))
data = Stream() if "stream" in sys.argv else rows
trainer = Trainer(model, arguments, train_dataset=data, eval_dataset=rows[:60], callbacks=callbacks)
output = trainer.train(
    resume_from_checkpoint=False if "afresh" in sys.argv else "given" if "given" in sys.argv else None
)
evaluations = {entry["step"]: entry["eval_loss"] for entry in trainer.state.log_history if "eval_loss" in entry}
assert trainer.state.global_step == output.global_step
places.write_result(model, step=output.global_step, evaluations=evaluations)
