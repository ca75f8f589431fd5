"""Have the trainers and launchers that a program imports form one group, save at a stop and resume, one file for each.

A file is loaded only once the program has imported its library. If that library's insides are not as the file expects,
it says so and does no more, and the program goes on as it would anywhere else.
"""

from __future__ import annotations

import sys

from ..imports import AfterImport

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# The library's module, and the file and function here that get it.
ADAPTERS = {
    "torch.serialization": "loaders.adapt_torch",
    "safetensors.torch": "loaders.adapt_safetensors",
    "transformers.modeling_utils": "loaders.adapt_transformers",
    "lightning.pytorch.core.module": "loaders.adapt_lightning",
    "pytorch_lightning.core.module": "loaders.adapt_lightning",
    "transformers.trainer": "huggingface.adapt",
    "accelerate.state": "accelerate.adapt_state",
    "accelerate.utils.launch": "accelerate.adapt_launcher",
    "lightning.pytorch.trainer.trainer": "lightning.adapt_trainer",
    "pytorch_lightning.trainer.trainer": "lightning.adapt_trainer",
    "lightning.fabric.fabric": "lightning_group.adapt_fabric",
    "lightning_fabric.fabric": "lightning_group.adapt_fabric",
    "deepspeed.launcher.runner": "deepspeed.adapt_launcher",
    "deepspeed.runtime.engine": "deepspeed.adapt_engine",
    "torch.distributed.launcher.api": "torchrun.adapt_meeting",
    "torch.distributed.elastic.multiprocessing.api": "torchrun.adapt_stops",
    "torch.distributed.rendezvous": "torchrun.adapt_store",
    "wandb": "trackers.adapt_wandb",
    "mlflow.tracking.client": "trackers.adapt_mlflow",
    "orbax.checkpoint.checkpoint_manager": "orbax.adapt",
}


def say(text: str) -> None:
    print(f"[launcher] {text}", file=sys.stderr, flush=True)


class Optional:
    """A block whose failure ends this library's adapting, and never the program."""

    def __init__(self, library: str) -> None:
        self.library, self.has_failed = library, False

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if isinstance(error, Exception) and not self.has_failed:
            self.has_failed = True
            say(f"this version of {self.library} is not set up for you, and runs as it would elsewhere: {error!r}")
        return isinstance(error, Exception)


def wrap(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Put the decorated function in the place of that one, which it gets as its first argument."""
    import functools

    usual = getattr(owner, name)

    def replace(wrapper: Callable[..., Any]) -> None:
        setattr(owner, name, functools.wraps(usual)(lambda *given, **named: wrapper(usual, *given, **named)))

    return replace


def guarded(hooks: Any, callback: type) -> Any:
    """One of the library's callbacks, with the `on_` methods of `hooks`. They are called until one has failed."""
    from .. import steps

    def guard(hook: Callable[..., None]) -> Any:
        def call(*given: Any, **named: Any) -> None:
            if not hooks.optional.has_failed:
                with hooks.optional:
                    hook(*given, **named)
                if hooks.optional.has_failed:
                    steps.own.rest()

        return staticmethod(call)

    methods = {name: guard(getattr(hooks, name)) for name in dir(hooks) if name.startswith("on_")}
    return type("SaveAtAStop", (callback,), methods)()


def adapter(module: str) -> Callable[[], None]:
    def adapt() -> None:
        file, function = ADAPTERS[module].split(".")
        with Optional(module.partition(".")[0]):
            getattr(__import__(file, globals(), fromlist=[function], level=1), function)(sys.modules[module])

    return adapt


def adapt_on_import() -> None:
    sys.meta_path[:0] = [AfterImport(module, adapter(module)) for module in ADAPTERS]
