"""Run benchmarks: each module here with a main() prints one Markdown table."""

import argparse
import importlib
from pathlib import Path

names = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if "\ndef main(" in path.read_text())
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name", nargs="?", choices=names, help="default: all")
chosen = parser.parse_args().name
for name in [chosen] if chosen else names:
    importlib.import_module(f"tools.bench.{name}").main()
