"""From where each task stands, tell which one the others are waiting for. Where that is not clear, name none."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hooks.run.brief import Stall
from hooks.run.messages import Position

Frames = tuple[tuple[Any, ...], ...]
NAMED = 3


def frames_of(place: Position) -> Frames:
    return tuple(map(tuple, place.frames))


def words(frame: tuple[Any, ...]) -> str:
    return f"`{frame[0]}` ({Path(frame[1]).name}:{frame[2]})"


def names(tasks: list[str]) -> str:
    return ", ".join(tasks[:NAMED]) + (f" and {len(tasks) - NAMED} more" if len(tasks) > NAMED else "")


def grouped(places: Mapping[str, list[Position]], main_only: bool) -> list[list[str]]:
    """The tasks that stand in the same places, the largest group first."""
    groups: dict[frozenset[Frames], list[str]] = {}
    for task, own in places.items():
        groups.setdefault(frozenset(frames_of(each) for each in own if each.is_main >= main_only), []).append(task)
    return sorted(groups.values(), key=len, reverse=True)


def find(places: Mapping[str, list[Position]]) -> Stall:
    """Return a `text`, with the `task`, `function`, `file` and `line` that are certain."""
    if not (places := {task: own for task, own in sorted(places.items()) if own}):
        return Stall("No task shows a Python stack with a line of the program.")
    main_only = len(grouped(places, True)) > 1  # else a thread that loads data may differ
    groups = grouped(places, main_only)
    everywhere = set.intersection(*({frames_of(each) for each in own} for own in places.values()))

    def particular(group: list[str]) -> Position:
        own = [each for each in places[group[0]] if frames_of(each) not in everywhere] or places[group[0]]
        return min(own, key=lambda each: (each.is_main < main_only, bool(each.waits)))

    def seems_stuck(group: list[str]) -> int:
        return {False: 2, None: 1, True: 0}[particular(group).waits]

    # One that waits for nobody comes before those that wait, and then one that stands alone before a crowd.
    ranks = [(seems_stuck(group), -len(group)) for group in groups]
    if len(groups) == 2 and len(groups[0]) > len(groups[1]) == 1 and ranks[1][0] + 2 > ranks[0][0]:
        odd = groups[1]
    else:
        odd = groups[ranks.index(max(ranks))] if ranks.count(max(ranks)) == 1 else []
    if not odd or (len(odd) > 1 and len(groups) > 1):
        where = (f"{names(group)} in {words(frames_of(particular(group))[0])}" for group in groups[:NAMED])
        return Stall(f"The tasks stand in different places: {'; '.join(where)}.")

    frames, others = frames_of(particular(odd)), [group for group in groups if group is not odd]
    shared = {frame for group in others for each in places[group[0]] for frame in frames_of(each)}
    frame = next((frame for frame in frames if frame not in shared), frames[0])
    task = odd[0] if len(odd) == 1 else None
    if not others:
        return Stall(f"{task or 'Every task'} stands in {words(frame)}.", task, *frame)
    theirs = frames_of(particular(others[0]))
    elsewhere = words(next((each for each in theirs if each not in frames), theirs[0]))
    verb = "are" if len(others[0]) > 1 else "is"
    return Stall(f"{task} stands in {words(frame)}, while {names(others[0])} {verb} in {elsewhere}.", task, *frame)
