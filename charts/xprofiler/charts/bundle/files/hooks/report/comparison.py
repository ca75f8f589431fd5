"""What got slower or faster between two verdicts."""

from __future__ import annotations

from collections import Counter
from statistics import mean
from typing import Any

SAME, MOST_CHANGES = 0.05, 5


def change(name: str, before: float, now: float) -> dict[str, Any]:
    return {"name": name, "before_ms": round(before, 3), "now_ms": round(now, 3), "change_ms": round(now - before, 3)}


def changes(before: dict[str, float], now: dict[str, float]) -> list[dict[str, Any]]:
    found = (change(name, before.get(name, 0), now.get(name, 0)) for name in {**before, **now})
    return sorted((it for it in found if it["change_ms"]), key=lambda it: -abs(it["change_ms"]))[:MOST_CHANGES]


def figures(verdict: dict[str, Any]) -> dict[str, dict[str, float]]:
    """Milliseconds of a step. With a straggler they are its own, since the others only wait."""
    workers = [worker for worker in verdict["workers"] if worker["steps"]]
    chosen = [worker for worker in workers if worker["task"] == verdict["culprit"]] or workers
    functions: Counter[Any] = Counter()
    for worker in chosen:
        for place in worker["functions"]:  # without the line, which an edit moves
            functions[f"{place['function']} ({place['file']})"] += place["ms"] / len(chosen)
    return {
        "parts": {part: mean(it["split_ms"][part] for it in chosen) for part in chosen[0]["split_ms"]},
        "functions": dict(functions),
        "operations": {operation["name"]: operation["step_ms"] for operation in verdict["top_ops"]},
        "workers": {worker["task"]: worker["step_ms"] for worker in workers},
    }


def compare(now: dict[str, Any], before: dict[str, Any]) -> dict[str, Any]:
    """The verdict `now`, with the changes under `against`."""
    against = {key: before[key] for key in ("sentence", "cause", "culprit", "step_ms", "unreadable")}
    against = {"before": against, "ratio": None, "parts": [], "functions": [], "operations": [], "workers": []}
    if not (now["step_ms"] and before["step_ms"]):
        against["sentence"] = "No comparison: one of the captures holds too few steps."
        return {**now, "against": against}
    old, new = figures(before), figures(now)
    for key in "operations", "workers":  # one that a list lacks may only have fallen off its end
        both = [name for name in new[key] if name in old[key]]
        least = [min(side[key].values(), default=0) for side in (old, new)]
        for side, other in (old, least[1]), (new, least[0]):
            side[key] = {k: ms for k, ms in side[key].items() if k in both or (key == "operations" and ms > 2 * other)}
    against.update({key: changes(old[key], new[key]) for key in new})
    ratio = now["step_ms"] / before["step_ms"]
    times = f"{now['step_ms']:.1f} ms, against {before['step_ms']:.1f} ms"
    if abs(ratio - 1) < SAME:
        sentence = f"A step takes about as long as before: {times}."
    else:
        sentence = f"A step is {max(ratio, 1 / ratio):.2f} x {'slower' if ratio > 1 else 'faster'}: {times}."
        if part := next((it for it in against["parts"] if (it["change_ms"] > 0) == (ratio > 1)), None):
            sentence += f" The largest change is in {part['name']}, {part['change_ms']:+.1f} ms"
            named = (it for it in against["functions"] if it["change_ms"] / part["change_ms"] >= 0.5)
            sentence += next((f", in {it['name']}." for it in named), ".")
    return {**now, "against": {**against, "ratio": round(ratio, 3), "sentence": sentence}}
