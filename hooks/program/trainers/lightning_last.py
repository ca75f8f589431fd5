"""Have a resumed fit end with the last.ckpt of an undisturbed one.

A ModelCheckpoint links or writes that file after each of its saves, and at the end if it has made none. Its own state
does not say which was its newest save, so each checkpoint here does.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from .checkpoints.earlier import copy

KEY = "tf_distributed_newest_saves"  # in a checkpoint: by each saver's key


class LastFiles:
    """Of the savers of one call of `fit`."""

    def __init__(self, trainer: Any, savers: list[Any]) -> None:
        self.trainer, self.savers = trainer, [saver for saver in savers if saver.save_last]
        self.saving = ""  # the path of the checkpoint that is being made

    @property
    def paths(self) -> list[str]:
        return [saver.last_model_path for saver in self.savers]

    @paths.setter
    def paths(self, paths: list[str]) -> None:
        for saver, path in zip(self.savers, paths):
            saver.last_model_path = path

    def save(self, checkpoint: dict[str, Any]) -> None:
        def newest(saver: Any) -> str:
            is_its = self.saving in (*saver.best_k_models, saver.best_model_path, saver.last_model_path)
            return self.saving if is_its else str(saver._last_checkpoint_saved)

        checkpoint[KEY] = {saver.state_key: newest(saver) for saver in self.savers}

    def load(self, checkpoint: dict[str, Any]) -> None:
        for saver in self.savers:
            saver._last_checkpoint_saved = checkpoint.get(KEY, {}).get(saver.state_key, "")

    def find_the_links(self) -> None:
        """The first is made after its checkpoint, which therefore does not know of it."""
        for saver in self.savers:
            if saver.save_last == "link" and not saver.last_model_path:
                newest, found = saver._last_checkpoint_saved, saver._find_last_checkpoints(self.trainer)
                link = next((path for path in found if os.path.realpath(path) == newest), "")
                saver.last_model_path = self.trainer.strategy.broadcast(link)

    def catch_up(self) -> None:
        """With a save after which the program was killed, if no later one has followed."""
        for saver in self.savers:
            newest = saver._last_checkpoint_saved
            if newest not in ("", saver.last_model_path) and saver.file_exists(newest, self.trainer):
                saver._save_checkpoint = lambda _, path, saver=saver: self.copy_the_newest(saver, path)
                try:
                    saver._save_last_checkpoint(self.trainer, saver._monitor_candidates(self.trainer))
                finally:
                    del saver._save_checkpoint
                    self.trainer.strategy.barrier()

    def copy_the_newest(self, saver: Any, path: str) -> None:
        if self.trainer.is_global_zero and "://" in path:
            saver._fs.copy(saver._last_checkpoint_saved, path)
        elif self.trainer.is_global_zero:
            copy(Path(saver._last_checkpoint_saved), Path(path))
