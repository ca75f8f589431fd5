"""What an install writes into `code`, such as an extension or a version file. Other pods and edits need it too."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from hooks.pod.input_copies import names_in

BUILT = "built"  # their folder in an environment


@contextlib.contextmanager
def keeping(project: Path | None, environment: Path) -> Iterator[None]:
    before = set(names_in(project)) if project else set()
    yield
    if not project:
        return
    for name in set(names_in(project)) - before:
        if (project / name).is_file() and not {"build", "__pycache__"} & set(Path(name).parts):
            (environment / BUILT / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(project / name, environment / BUILT / name)


def restore(project: Path, environment: Path) -> None:
    for name in names_in(environment / BUILT):
        if (environment / BUILT / name).is_file() and not (project / name).exists():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(environment / BUILT / name, project / name)
