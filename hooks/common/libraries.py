"""Run pip, and with it install a hash-locked list of libraries, on images that lack them."""

from __future__ import annotations

import functools
import importlib
import importlib.metadata
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from hooks.common.errors import HookError
from hooks.common.retry import PassingError, Retrier, UnreachableError, fault_in, without_secrets

PIP_ERROR = re.compile(r"error|[\w.]+(Error|Exception):", re.IGNORECASE)  # its own words, or a traceback's last line
DAMAGED = re.compile(r"DO NOT MATCH THE HASHES|Wheel .* is invalid")  # also an older pip's words for a cut connection


def pip_install(python: str, arguments: list[str], is_repeat: bool = False) -> None:
    """A failure's kind says whether to try again."""
    command = [python, "-m", "pip", "install", "--no-cache-dir", "--disable-pip-version-check", *arguments]
    errors = []
    # pip takes an index that fails for one that lacks the package, and says otherwise only in its log file.
    with tempfile.NamedTemporaryFile("r", errors="replace") as log:
        env = {**os.environ, "PIP_LOG": log.name}
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            assert process.stdout
            try:
                for line in map(without_secrets, process.stdout):
                    print(line, end="", flush=True)
                    errors += [line.strip()] if PIP_ERROR.match(line) else []
            except BaseException:
                process.kill()  # the pod is stopping
                raise
        if not process.returncode:
            return
        skipped = re.findall(r"Could not fetch URL .*(?= - skipping)", without_secrets(log.read()))
    message = " ".join(errors)[-1500:] or f"pip exited with code {process.returncode}"
    for kind in (PassingError, UnreachableError):
        if cause := next((text for text in [*skipped, *errors] if fault_in(text, HookError) is kind), None):
            raise kind(message if cause in errors else f"{cause}. {message}")
    if is_repeat or not DAMAGED.search(message):
        raise HookError(message)
    print("A file is damaged, or its connection was cut: fetching it once more", flush=True)
    pip_install(python, arguments, is_repeat=True)


def is_installed(distribution: str) -> bool:
    try:
        importlib.metadata.distribution(distribution)
    except importlib.metadata.PackageNotFoundError:
        return False
    return True


def ensure(name: str, retrier: Retrier | None = None) -> None:
    """Make the libraries in requirements/NAME.txt importable. pip's own variables choose the index."""
    lock = Path(__file__).parent.parent / "requirements" / f"{name}.txt"
    target = Path(tempfile.gettempdir()) / f"hook-libraries-{name}"
    wanted = re.findall(r"^[\w.-]+", lock.with_suffix(".in").read_text(), re.MULTILINE)
    if all(map(is_installed, wanted)):
        return
    done = target / "done"  # a restarted container finds what the last one installed
    if not done.exists():
        print(f"This image lacks {', '.join(wanted)}: installing them", flush=True)
        arguments = ["--quiet", "--no-compile", "--upgrade", "--retries=2", "--require-hashes"]
        arguments += [f"--target={target}", f"--requirement={lock}"]
        attempt = functools.partial(pip_install, sys.executable, arguments)
        try:  # pip has its own few tries
            (retrier or Retrier()).retrying("libraries", ", ".join(wanted), attempt, few_tries=1)
        except HookError as error:
            raise HookError(
                f"could not install {', '.join(wanted)}. Set hooks.image to an image built from images/hooks, "
                f"or PIP_INDEX_URL in hooks.env to an index that this pod can reach. pip said:\n{error}"
            ) from None
        done.touch()
    sys.path.insert(0, str(target))
    importlib.invalidate_caches()
