"""Copy into each chart what it shares with the other, so that a clone installs with no build step."""

import argparse
import sys
from pathlib import Path

from tools.paths import ROOT

HEADER = "Generated from {source} by `make generate`. Do not edit."
FOLDERS = ("templates/common",)


def copies(root: Path, chart: Path) -> dict[Path, str]:
    """What each file under the chart's FOLDERS should hold."""
    files = {}
    for source in (root / "common").glob("*.tpl"):
        header = "{{/* " + HEADER.format(source=f"common/{source.name}") + " */}}\n"
        files[chart / "templates/common" / source.name] = header + source.read_text().replace(
            "CHART.", f"{chart.name}."
        )
    return files


def differences(root: Path) -> dict[Path, str | None]:
    """The copies that are stale or missing, with their right text, and the extra ones, with None."""
    found: dict[Path, str | None] = {}
    for chart in (root / "charts").iterdir():
        wanted = copies(root, chart)
        present = {path for folder in FOLDERS for path in (chart / folder).rglob("*") if path.is_file()}
        found |= dict.fromkeys(present - wanted.keys())
        found |= {path: text for path, text in wanted.items() if path not in present or path.read_text() != text}
    return dict(sorted(found.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a copy is out of date")
    check, found = parser.parse_args().check, differences(ROOT)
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
