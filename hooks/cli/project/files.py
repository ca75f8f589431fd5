"""Which of a folder's files are sent: those that git would not ignore, whether or not it is a repository.

A .tfdignore has the last word in its folder.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

NEVER = (".git", "__pycache__")
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")  # such a folder is of this machine, and no use in a pod
Rules = list[tuple[str, GitIgnoreSpec]]  # each with the folder that it is for, outermost first


def rules_in(folder: Path, name: str = ".gitignore") -> Rules:
    if not (path := folder / name).is_file():
        return []
    lines = path.read_text("utf-8-sig", "surrogateescape").splitlines()
    return [(folder.as_posix().rstrip("/") + "/", GitIgnoreSpec.from_lines(filter(is_a_pattern, lines)))]


def is_a_pattern(line: str) -> bool:
    """git passes over a line that it cannot read."""
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True


def is_ignored(path: str, rules: Rules) -> bool:
    """A folder's path ends with a slash."""
    for folder, spec in reversed(rules):
        if (verdict := spec.check_file(path.removeprefix(folder)).include) is not None:
            return verdict
    return False


def rules_around(root: Path) -> Rules:
    """Those of the repository that the folder is a part of. One that ignores the whole folder has no say in it."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), None)
    if not top:
        return []
    rules = rules_in(top, ".git/info/exclude")
    for folder in reversed(root.parents):
        rules += rules_in(folder) if folder.is_relative_to(top) else []
    return [] if root != top and is_ignored(root.as_posix() + "/", rules) else rules


def walk(folder: Path, ignored: list[str], rules: Rules | None = None) -> Iterator[os.DirEntry[str]]:
    """Every file, link and folder, each folder before what it holds. The paths that a rule names go to `ignored`."""
    rules = (rules_around(folder) if rules is None else rules) + rules_in(folder) + rules_in(folder, ".tfdignore")
    with os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: entry.name)
    for entry in entries:
        is_folder = entry.is_dir(follow_symlinks=False)
        if entry.name in NEVER or (is_folder and is_of_this_machine(entry.path)):
            continue
        if is_ignored(entry.path.replace(os.sep, "/") + "/" * is_folder, rules):
            ignored.append(entry.path)
            continue
        yield entry
        if is_folder:
            yield from walk(Path(entry), ignored, rules)


def is_of_this_machine(folder: str) -> bool:
    if not os.access(folder, os.X_OK):  # it may yet be ignored
        return False
    return any(Path(folder, mark).exists() for mark in ENVIRONMENT_MARKS) or ignores_itself(Path(folder))


def ignores_itself(folder: Path) -> bool:
    """As the caches of tools and the results of `tfd get` do. Even empty, such a folder would count as an edit."""
    path = folder / ".gitignore"
    return path.is_file() and [line for line in path.read_bytes().splitlines() if line[:1] not in b"#"] == [b"*"]
