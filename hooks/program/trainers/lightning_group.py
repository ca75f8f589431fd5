"""Lightning's Trainer and Fabric: one group of all the workers."""

from __future__ import annotations

import inspect
import os
from typing import Any

from .. import ranks
from . import Optional, wrap

FIRST: list[object] = []  # how the program asked for its first trainer's devices


def in_one_group(kind: type) -> None:
    signature = inspect.signature(kind.__init__)  # type: ignore[misc]

    @wrap(kind, "__init__")
    def form(usual: Any, trainer: Any, *given: Any, **named: Any) -> None:
        is_ours = False
        with Optional("lightning"):
            if not given and ranks.workers():
                asked = [named.get(name, signature.parameters[name].default) for name in ("devices", "num_nodes")]
                FIRST[:] = FIRST or asked
                # Lightning's manual has rank 0 test by itself, with a second Trainer for one device.
                if is_ours := asked == FIRST or asked[0] != 1:
                    named |= counts(asked[0])
        usual(trainer, *given, **named)
        with Optional("lightning"):
            if is_ours and (devices := len(getattr(trainer.strategy, "parallel_devices", ()))) > local_processes():
                let_it_start(devices)


def local_processes() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def counts(devices: object) -> dict[str, int]:
    """The number of nodes is a fact of the run, which a resize changes, and so is that of processes which exist."""
    wanted, found = ranks.pending.take(), {} if ranks.is_independent() else {"num_nodes": ranks.workers()}
    if "LT_NUM_NODES" in os.environ:  # from `fabric run`, which lets the program give no other
        os.environ["LT_NUM_NODES"] = str(ranks.workers())
        return {}
    if local_processes() > 1 and (devices == "auto" or isinstance(devices, int)):
        return found | {"devices": local_processes()}
    return found | ({"devices": wanted} if wanted > 1 and devices == "auto" else {})


def let_it_start(devices: int) -> None:
    """With LOCAL_RANK set, it would wait for ever for processes that it takes someone else to have started."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        node, os.environ["MASTER_ADDR"], _ = ranks.meeting()
        os.environ.update(LOCAL_WORLD_SIZE=str(devices), NODE_RANK=str(node))
        for name in ("LOCAL_RANK", "RANK"):
            os.environ.pop(name, None)


def adapt_fabric(module: Any) -> None:
    in_one_group(module.Fabric)
