"""Three models, one after the other, in one folder. Each is read back as the folder's last checkpoint."""

import places
import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, TrainingArguments, set_seed
from transformers.trainer_utils import get_last_checkpoint


class Places(TrainerCallback):
    def on_optimizer_step(self, args, state, control, **_):
        places.note_step(100 * fold + state.global_step + 1)


models = torch.nn.ModuleList()
for fold, epochs in enumerate((2, 2, 3)):
    set_seed(fold)
    rows = [{"input_ids": row, "labels": row} for row in torch.randint(64, (64, 8))]
    model = GPT2LMHeadModel(GPT2Config(n_layer=1, n_embd=16, n_head=2, vocab_size=64))
    arguments = TrainingArguments("out", num_train_epochs=epochs, save_strategy="epoch", report_to=[])
    Trainer(model, arguments, train_dataset=rows, callbacks=[Places()]).train()
    torch.distributed.barrier()
    models.append(GPT2LMHeadModel.from_pretrained(get_last_checkpoint("out")))
places.write_result(models)
