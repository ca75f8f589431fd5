"""Two stages in one folder, with a limit of one checkpoint. The second goes on from the first's best, its teacher."""

import places
import torch
from safetensors.torch import load_file
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, TrainingArguments, set_seed
from transformers.trainer_utils import get_last_checkpoint


class Places(TrainerCallback):
    def on_optimizer_step(self, args, state, control, **_):
        places.note_step(100 * (args.max_steps > 12) + state.global_step + 1)


def train(model, steps):
    every = {"eval_strategy": "steps", "eval_steps": 4, "save_steps": 4, "save_total_limit": 1}
    best = {"load_best_model_at_end": True, "greater_is_better": steps == 12}  # so the first stage's first is its best
    arguments = TrainingArguments("out", max_steps=steps, learning_rate=1e-2, report_to=[], **every, **best)
    trainer = Trainer(model, arguments, train_dataset=rows, eval_dataset=rows[:8], callbacks=[Places()])
    trainer.train()
    return trainer.state.best_model_checkpoint


set_seed(0)
rows = [{"input_ids": row, "labels": row} for row in torch.randint(64, (64, 8))]
student = GPT2LMHeadModel(GPT2Config(n_layer=1, n_embd=16, n_head=2, vocab_size=64))
taught = GPT2LMHeadModel.from_pretrained(train(student, 12)).lm_head.weight.sum().item()
stored = load_file(f"{get_last_checkpoint('out')}/model.safetensors")
train(student, 20)
places.write_result(student, teacher=[taught, sum(each.sum().item() for each in stored.values())])
