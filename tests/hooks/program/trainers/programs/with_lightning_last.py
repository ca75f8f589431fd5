"""It resumes from last.ckpt if that exists, and ends by reading every checkpoint. Its first epoch is its best."""

import sys
from pathlib import Path

import fsspec
import lightning
import places
import torch
from fsspec.implementations.local import LocalFileSystem
from with_lightning import Regression

OPTIONS = {
    "best": {"monitor": "val_loss", "mode": "max", "save_last": True},
    "link": {"monitor": "val_loss", "mode": "max", "save_last": "link"},
    "two-best": {"monitor": "val_loss", "mode": "max", "save_last": "link", "save_top_k": 2},
    "periodic": {"save_top_k": 0, "every_n_train_steps": 12, "save_last": True},
}


class Bucket(LocalFileSystem):
    """Lightning reaches it only through fsspec, as it does gs://."""

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(str(path).removeprefix("bucket://"))


class Model(Regression):
    def on_save_checkpoint(self, _):
        if saver.last_model_path:
            places.reach("before-the-last")


fsspec.register_implementation("bucket", Bucket)
folder = "bucket://fixed" if "bucket" in sys.argv else "fixed"
lightning.seed_everything(int("anew" in sys.argv))
rows, model = torch.randn(80, 8), Model()
saver = lightning.pytorch.callbacks.ModelCheckpoint(folder, **OPTIONS[sys.argv[1]])
trainer = lightning.Trainer(max_epochs=4 if "longer" in sys.argv else 3, callbacks=[saver])
data, held_out = torch.utils.data.DataLoader(rows, 4, shuffle=True), torch.utils.data.DataLoader(rows[:60])
given = f"{folder}/last.ckpt" if Path("fixed/last.ckpt").exists() and "anew" not in sys.argv else None
trainer.fit(model, data, held_out, ckpt_path="last" if "keyword" in sys.argv else given)
last = Path(saver.last_model_path).name
validated = trainer.validate(Model(), held_out, ckpt_path="last")
found = {path.name: torch.load(path, weights_only=False) for path in Path("fixed").glob("*.ckpt")}
places.write_result(
    model,
    last=last,
    validated=validated,
    steps={name: each["global_step"] for name, each in found.items()},
    sums={name: each["state_dict"]["net.0.weight"].sum().item() for name, each in found.items()},
)
