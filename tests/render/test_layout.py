"""The hooks' folders stay small enough to take in at a glance."""

from collections import Counter

from tools.paths import ROOT

MOST_MODULES = 16


def test_no_folder_of_the_hooks_has_too_many_modules():
    modules = [path for path in ROOT.glob("hooks/**/*.py") if path.name != "__init__.py"]
    counts = Counter(path.parent.relative_to(ROOT).as_posix() for path in modules)
    assert counts["hooks/common"]
    assert {folder: count for folder, count in counts.items() if count > MOST_MODULES} == {}, "split it by job"
