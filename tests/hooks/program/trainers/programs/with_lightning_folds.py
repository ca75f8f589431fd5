"""Three models, one after the other, whose checkpoints have the same names in one folder. It renames each best one."""

from pathlib import Path

import lightning
import places
import torch
from with_lightning import Regression

models = torch.nn.ModuleList()
for fold in range(3):
    lightning.seed_everything(fold)
    data = torch.utils.data.DataLoader(torch.randn(8, 8), 2)
    saver = lightning.pytorch.callbacks.ModelCheckpoint(
        "fixed", "best", monitor="val_loss", mode="max", save_last=True, enable_version_counter=False
    )
    lightning.Trainer(max_epochs=2 + fold, callbacks=[saver]).fit(Regression(), data, data)
    torch.distributed.barrier()
    models.extend(map(Regression.load_from_checkpoint, [saver.best_model_path, "fixed/last.ckpt"]))
    torch.distributed.barrier()
    if not torch.distributed.get_rank():
        Path(saver.best_model_path).replace(f"fixed/fold-{fold}.ckpt")
torch.distributed.barrier()
models.extend(map(Regression.load_from_checkpoint, sorted(Path("fixed").glob("*.ckpt"))))
places.write_result(models)
