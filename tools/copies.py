"""Copy common/ and hooks/ into the charts, so that a clone installs with no build step and no symbolic link.

A chart gets the hooks that its templates name, as "AREA.NAME" in quotes, and what those import. They go into
its subchart `bundle`: a release, which must fit in 1 MiB, stores all of a chart's own files, and none of a subchart's.
So does the locked list of images/viewer.
"""

import argparse
import re
import sys
from pathlib import Path

import grimp
import yaml

from tools.paths import CHARTS, ROOT

HOOKS = ROOT / "hooks"
BUNDLE = "charts/bundle"
VIEWER_LOCK = "files/viewer/requirements.txt"
FOLDERS = ("templates/common", BUNDLE)
MARK = "Generated from {} by `make generate`. Do not edit."
BUNDLE_CHART = """apiVersion: v2
name: bundle
description: Copies of the hooks. They stand in a subchart so that a release does not store them twice.
type: library
version: 0.0.0
"""


def source_of(module: str) -> Path:
    path = ROOT.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def needs(hook: str, imports: grimp.ImportGraph) -> list[str]:
    """The files in hooks/ that running a hook can read, through imports inside functions too."""
    area = "hooks." + hook.partition(".")[0]
    lists = re.findall(r'^REQUIRES = "(\w+)"', source_of(area).read_text(), re.MULTILINE)
    starts = {"hooks", "hooks.__main__", area, f"hooks.{hook}", *(["hooks.libraries"] if lists else [])}
    modules = starts.union(*map(imports.find_upstream_modules, starts))
    if "hooks.program" in modules:  # the user's Python starts there
        entries = ("hooks.program", "hooks.program.sitecustomize", "hooks.program.fit")  # fit is imported by name
        modules = modules.union(entries, *map(imports.find_upstream_modules, entries))
    modules |= {module.rpartition(".")[0] for module in modules if "." in module}
    sources = set(map(source_of, modules))
    lists += [name for source in sources for name in re.findall(r'\bensure\(\s*"(\w+)"', source.read_text())]
    sources |= {HOOKS / "requirements" / f"{name}.{suffix}" for name in lists for suffix in ("in", "txt")}
    return sorted(source.relative_to(HOOKS).as_posix() for source in sources)


def copies(chart: Path, imports: grimp.ImportGraph) -> dict[Path, str]:
    """What each file under the chart's FOLDERS should hold."""
    files = {}
    for source in (ROOT / "common").glob("*.tpl"):
        mark = "{{/* " + MARK.format(f"common/{source.name}") + " */}}\n"
        files[chart / "templates/common" / source.name] = mark + source.read_text().replace("CHART.", f"{chart.name}.")

    templates = "".join(path.read_text() for path in chart.glob("templates/**/*.yaml"))
    runnable = (path for path in HOOKS.glob("*/*.py") if "\ndef main(" in path.read_text())
    hooks = (f"{path.parent.name}.{path.stem}" for path in runnable)
    index = {hook: needs(hook, imports) for hook in hooks if f'"{hook}"' in templates}
    folder = chart / BUNDLE / "files/hooks"
    # The copies have no header of their own, so that a traceback's line numbers are those of hooks/.
    files |= {folder / name: (HOOKS / name).read_text() for names in index.values() for name in names}
    header = f"# {MARK.format('hooks/')} That goes for this whole folder.\n"
    files[folder / "GENERATED.yaml"] = f"{header}# The files that each hook needs:\n{yaml.safe_dump(index)}"
    if f'"{VIEWER_LOCK}"' in templates:
        lock = "images/viewer/requirements.txt"
        files[chart / BUNDLE / VIEWER_LOCK] = f"# {MARK.format(lock)}\n{(ROOT / lock).read_text()}"
    files[chart / BUNDLE / "Chart.yaml"] = header + BUNDLE_CHART
    return files


def differences() -> dict[Path, str | None]:
    """The copies that are stale or missing, with their right text, and the extra ones, with None."""
    imports = grimp.build_graph("hooks", exclude_type_checking_imports=True, cache_dir=None)
    # Only in a task's pod, where the launcher brings it.
    imports.remove_import(importer="hooks.__main__", imported="hooks.pod")
    found: dict[Path, str | None] = {}
    for chart in (path.parent for path in CHARTS.glob("*/Chart.yaml")):
        wanted = copies(chart, imports)
        present = {path for folder in FOLDERS for path in (chart / folder).rglob("*") if path.is_file()}
        found |= dict.fromkeys(present - wanted.keys())
        found |= {path: text for path, text in wanted.items() if path not in present or path.read_text() != text}
    return dict(sorted(found.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a copy is out of date")
    check, found = parser.parse_args().check, differences()
    if check and found:
        names = "".join(f"\n  {path.relative_to(ROOT)}" for path in found)
        sys.exit(f"These generated files are stale, extra or missing. Run `make generate`.{names}")
    for path, text in found.items():
        if text is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


if __name__ == "__main__":
    main()
