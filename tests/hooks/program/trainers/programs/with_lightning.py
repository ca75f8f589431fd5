"""A shuffled dataset, dropout, a schedule and gathered gradients. An epoch has 10 steps on two workers."""

import csv
import sys
from pathlib import Path

import lightning
import places
import torch


class Regression(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Dropout(0.2), torch.nn.Linear(8, 1))
        self.is_tuning = False

    def loss(self, batch):
        return torch.nn.functional.mse_loss(self.net(batch), batch.sum(1, keepdim=True))

    def training_step(self, batch, _):
        return self.loss(batch)

    def on_before_optimizer_step(self, _):
        if not self.is_tuning:
            places.note_step(self.global_step + 1)

    def on_train_batch_end(self, *_):
        self.net[0].weight.data *= 0.999  # as an average of the weights would be kept here

    def validation_step(self, batch, _):
        places.reach(f"evaluation-{self.global_step}")
        self.log("val_loss", self.loss(batch), sync_dist=True)

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), 0.01)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.7)]


class Stream(torch.utils.data.IterableDataset):
    def __init__(self, rows):
        self.rows = rows

    def __iter__(self):
        return iter(self.rows)


if __name__ == "__main__":
    lightning.seed_everything(0)
    rows, model = torch.randn(80, 8), Regression()
    saver = lightning.pytorch.callbacks.ModelCheckpoint(save_last="last" in sys.argv)
    stopper = lightning.pytorch.callbacks.EarlyStopping("val_loss", patience=9)
    if "best" in sys.argv:  # its first epoch is
        saver = lightning.pytorch.callbacks.ModelCheckpoint(monitor="val_loss", mode="max")
        stopper = lightning.pytorch.callbacks.EarlyStopping("val_loss", patience=2, mode="max")
    if "fixed" in sys.argv:
        saver = lightning.pytorch.callbacks.ModelCheckpoint("fixed", monitor="val_loss", save_last=True)
    if "taught" in sys.argv:
        with Path("teachers.txt").open("a") as file:
            print(Regression.load_from_checkpoint(f"{saver.dirpath}/last.ckpt").net[0].weight.sum().item(), file=file)
    if "searching" in sys.argv:
        newest = max(Path(saver.dirpath).glob("epoch*"), key=lambda path: path.stat().st_mtime)
        with Path("teachers.txt").open("a") as file:
            print(torch.load(newest, weights_only=False)["state_dict"]["net.0.weight"].sum().item(), file=file)
    trainer = lightning.Trainer(
        max_epochs=4,
        accumulate_grad_batches=2,
        callbacks=[saver, stopper],
        **({"devices": 2} if "two" in sys.argv else {}),
    )
    data = torch.utils.data.DataLoader(rows, 2, shuffle=True, num_workers=int("loader" in sys.argv))
    if "stream" in sys.argv:
        data = torch.utils.data.DataLoader(Stream(rows[:40]), 2)
    if "tuned" in sys.argv:
        model.is_tuning = True
        lightning.pytorch.tuner.Tuner(trainer).lr_find(model, data, num_training=5, update_attr=False)
        model.is_tuning = False
    checkpoint = next((word for word in sys.argv if word in ("last", "given")), None)
    trainer.fit(model, data, torch.utils.data.DataLoader(rows[:60]), ckpt_path=checkpoint)
    logs = Path(trainer.log_dir)
    places.write_result(
        model,
        step=trainer.global_step,
        losses=[float(stopper.best_score), float(trainer.callback_metrics["val_loss"])],
        saved=[logs.name, *sorted(each.name for each in logs.glob("checkpoints/*"))],
        logged=sorted({row["epoch"] for row in csv.DictReader((logs / "metrics.csv").read_text().splitlines())}),
    )
