"""Have a restart continue the program's run in W&B or MLflow, and Lightning's version_N.

Their variables cannot do that safely. WANDB_RUN_ID would merge the runs of every process, Lightning ignores
MLFLOW_RUN_ID, and in both a continued run raises an error at a setting that has changed, as a resize changes some.
"""

from __future__ import annotations

import csv
import functools
import hashlib
import json
import os
import re
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import STATE, TRACKERS
from . import say

WANDB_CHOICES = ("id", "run_id", "resume", "resume_from", "fork_from", "sweep_id")


def note_of(*identity: object) -> str:
    """The file for the id of this process's run.

    A program that begins several alike, as a sweep does, may begin with any after a restart. So none is continued.
    """
    process = json.loads(os.environ["TF_CONFIG"])["task"], os.environ.get("LOCAL_RANK"), sys.argv[0]
    key = hashlib.sha256(repr((process, identity)).encode()).hexdigest()[:24]
    os.makedirs(os.environ[TRACKERS], exist_ok=True)
    note = f"{os.environ[TRACKERS]}/{key}"
    try:
        open(f"{os.environ[STATE]}/round.{key}", "x").close()
    except FileExistsError:
        open(f"{note}.several", "w").close()
    return "" if os.path.exists(f"{note}.several") else note


def run_of(
    identity: object, begin: Callable[[], Any], resume: Callable[[str], Any], id_of: Callable[[Any], str]
) -> Any:
    note = ""
    try:
        if os.path.exists(note := note_of(identity)):
            with open(note) as file:
                return resume(file.read().split()[0])
    except Exception as error:  # it has been deleted, perhaps. The error's text may hold a password
        say(f"the tracker begins a new run, after a {type(error).__name__}")
    run = begin()
    try:
        with open(note, "w") as file:
            file.write(id_of(run))
    except Exception:
        pass
    return run


def adapt_wandb(wandb: Any) -> None:
    if not os.environ.get(TRACKERS):
        return
    config: Any = sys.modules["wandb.sdk.wandb_config"].Config
    init, check = wandb.init, config._sanitize

    @functools.wraps(init)
    def continuing(*arguments: Any, **options: Any) -> Any:
        def resume(run_id: str) -> Any:
            config._sanitize = lambda self, key, val, *_, **__: check(self, key, val, allow_val_change=True)
            return init(**options | {"id": run_id, "resume": "allow"})

        settings = options.get("settings") or {}
        given = [options, settings if isinstance(settings, dict) else vars(settings)]
        chosen = {each.get(name) for each in given for name in WANDB_CHOICES} - {None, "allow"}  # as Lightning passes
        if arguments or chosen or any(f"WANDB_{name.upper()}" in os.environ for name in WANDB_CHOICES):
            return init(*arguments, **options)
        identity = [options.get(name) for name in ("entity", "project", "name", "group", "job_type")]
        return run_of(["wandb", identity], lambda: init(**options), resume, lambda run: run.id)

    wandb.init = continuing


def adapt_mlflow(module: Any) -> None:
    if not os.environ.get(TRACKERS):
        return
    client = module.MlflowClient
    create, log_param, log_batch = client.create_run, client.log_param, client.log_batch
    stored: dict[str, dict[str, str]] = {}  # the parameters of each continued run, which MLflow cannot change

    def create_run(self: Any, experiment_id: str, *arguments: Any, **options: Any) -> Any:
        def resume(run_id: str) -> Any:
            if (run := self.get_run(run_id)).info.lifecycle_stage != "active":
                raise LookupError
            self.update_run(run_id, "RUNNING")
            stored[run_id] = run.data.params
            return self.get_run(run_id)

        def begin() -> Any:
            return create(self, experiment_id, *arguments, **options)

        tags = options.get("tags") or {}
        identity = [experiment_id, options.get("run_name"), tags.get("mlflow.runName"), tags.get("mlflow.parentRunId")]
        return begin() if arguments else run_of(["mlflow", identity], begin, resume, lambda run: run.info.run_id)

    def log_one(self: Any, run_id: str, key: str, value: Any, *arguments: Any, **options: Any) -> Any:
        return log_param(self, run_id, key, stored.get(run_id, {}).get(key, value), *arguments, **options)

    def log_many(self: Any, run_id: str, metrics: Any = (), params: Any = (), *arguments: Any, **options: Any) -> Any:
        params = params and [param for param in params if param.key not in stored.get(run_id, ())]
        return log_batch(self, run_id, metrics, params, *arguments, **options)

    client.create_run, client.log_param, client.log_batch = create_run, log_one, log_many


def continue_lightnings_log(logger: Any, folder: Path, writes: bool) -> None:
    """The script may look for its checkpoints in the logger's folder."""
    is_local = hasattr(logger, "_version") and logger.root_dir and folder.is_dir()
    if not is_local or Path(logger.root_dir).absolute() != folder.parent.absolute():
        return
    match = re.fullmatch(r"version_(\d+)", folder.name)
    if match and not isinstance(logger._version, str) and logger._version != int(match[1]):
        logger._version, logger._experiment = int(match[1]), None  # a `validate` or a Tuner may have begun the next
    if writes and Path(logger.log_dir).name == folder.name and (table := folder / "metrics.csv").exists():
        with table.open(newline="") as file:
            columns = next(csv.reader(file), [])
        kept = table.rename(table.with_suffix(".kept"))  # a CSVLogger begins by deleting it
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                logger.experiment.metrics_keys = columns
        finally:
            kept.rename(table)
