"""Install the locked TensorBoard and XProf on an image that has only Python, and become TensorBoard."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from hooks.common.errors import HookError
from hooks.common.libraries import pip_install

FIX = (
    "Give the viewer an image that has TensorBoard and XProf, or Python 3.11 and an index that it can reach: "
    "`env` takes PIP_INDEX_URL and HTTPS_PROXY."
)


def install(lock: Path, target: Path) -> None:
    done = target / "done"  # a restarted container finds what the last one installed
    if done.exists():
        return
    print("This image lacks TensorBoard: installing it, with XProf", flush=True)
    shutil.rmtree(target, ignore_errors=True)
    arguments = ["--quiet", "--no-compile", "--retries=2", "--require-hashes", "--only-binary=:all:"]
    try:
        pip_install(sys.executable, [*arguments, f"--target={target}", f"--requirement={lock}"])
    except HookError as error:  # the kubelet tries again
        raise HookError(f"could not install TensorBoard. {FIX} pip said:\n{error}") from None
    done.touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lock", type=Path, default="/opt/chart/packages/requirements.txt")
    parser.add_argument("arguments", nargs="*", help="for TensorBoard, after --")
    options, target = parser.parse_args(), Path(tempfile.gettempdir(), "viewer-packages")
    install(options.lock, target)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(target)]))
    os.execv(sys.executable, [sys.executable, "-m", "tensorboard.main", *options.arguments])
