"""The functions with which a script reads a checkpoint, for checkpoints/inputs.py."""

from __future__ import annotations

import contextlib
import functools
import os
from typing import Any

from .checkpoints import inputs


def noting(usual: Any, place: int, name: str, is_a_model: bool) -> Any:
    """The path is the argument at that place, or of that name."""

    @functools.wraps(usual)
    def load(*given: Any, **named: Any) -> Any:
        path: Any = given[place] if len(given) > place else named.get(name)
        with contextlib.suppress(Exception):  # it may be no path, and the load is none the worse for it
            inputs.loads.note(os.fsdecode(path.name if hasattr(path, "read") else path), is_a_model)
        return usual(*given, **named)

    return load


def adapt_torch(module: Any) -> None:
    module.load = noting(module.load, 0, "f", is_a_model=False)


def adapt_safetensors(module: Any) -> None:
    module.load_file = noting(module.load_file, 0, "filename", is_a_model=False)


def adapt_transformers(module: Any) -> None:
    usual = module.PreTrainedModel.from_pretrained.__func__
    module.PreTrainedModel.from_pretrained = classmethod(noting(usual, 1, "pretrained_model_name_or_path", True))


def adapt_lightning(module: Any) -> None:
    module._load_from_checkpoint = noting(module._load_from_checkpoint, 1, "checkpoint_path", is_a_model=True)
