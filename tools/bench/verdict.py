"""The verdict: how often it is right about a planted cause, and what it costs. It needs no cluster."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from hooks.report.verdict import files_in, make_verdict
from tools.bench.verdict_captures import frameworks, play
from tools.bench.verdict_costs import Row, reading, sampling
from tools.paths import LOCAL

CAPTURES = LOCAL / "cache/verdict-bench"  # kept, for a look at any that was judged wrongly


def score(folder: Path) -> Iterator[Row]:
    right, named, blamed, withheld = [], [], [], []
    for file in sorted(folder.glob("*/truth.json")):
        truth, verdict = json.loads(file.read_text()), make_verdict(files_in(file.parent))
        right.append((verdict["cause"], verdict["culprit"]) == (truth["cause"], truth["culprit"]))
        if truth["function"]:
            named.append((verdict["place"] or {}).get("function") == truth["function"])
        if truth["cause"] == "compute":
            blamed.append(verdict["cause"] not in ("compute", "unknown"))
        if not right[-1]:
            withheld.append(verdict["cause"] == "unknown")
        if not right[-1] or (truth["function"] and not named[-1]):
            print(f"{file.parent} has {truth}, but: {verdict['sentence']}", file=sys.stderr)
    for measure, answers, target in (
        ("Planted cause and culprit right", right, "90% of at least 30"),
        ("Of the others, those that say `unknown`", withheld, ""),
        ("Healthy runs blamed", blamed, "none"),
        ("Planted function named", named, ""),
    ):
        yield measure, "", "", f"{sum(answers)} of {len(answers)}", target


def rows() -> Iterator[Row]:
    python = frameworks()
    for module in "heldout_tensorflow", "heldout_jax":
        play(python, module, CAPTURES)
    yield from score(CAPTURES)
    yield from reading(python)
    yield from sampling(python)


def main() -> None:
    print("| Measure | Baseline | Ours | Result | Target |\n|---|---|---|---|---|")
    for row in rows():
        print(f"| {' | '.join(row)} |", flush=True)
