"""Tell memory that keeps growing from a plateau, a sawtooth and a cache that fills.

A cache may fill at a steady rate too. So growth counts only once it has taken half of the room that there was.
"""

from __future__ import annotations

from collections.abc import Sequence

LEAST_SECONDS, PARTS, KEPT = 120, 6, 1000
Size = tuple[float, int]  # a time, and the bytes in use


def steady_rate(sizes: Sequence[Size], limit: int) -> float | None:
    """By the lowest size in each part, which passing peaks do not move."""
    length = len(sizes) // PARTS
    parts = [sizes[len(sizes) - (index + 1) * length :][:length] for index in reversed(range(PARTS))]
    floors = [min(size for _, size in part) for part in parts]
    rates = [(floors[i + 1] - floors[i]) / (parts[i + 1][0][0] - parts[i][0][0]) for i in range(PARTS - 1)]
    usual, peak = sum(rates) / len(rates), max(size for _, size in parts[-1])
    is_steady = usual > 0 and min(rates) > usual / 2 and rates[-1] > 0.8 * usual
    has_stopped = peak - max(size for _, size in parts[-2]) < (floors[-1] - floors[-2]) / 2
    return rates[-1] if is_steady and not has_stopped and floors[-1] - floors[0] >= limit - peak else None


class Memory:
    """For one start of the program."""

    def __init__(self) -> None:
        self.sizes: list[Size] = []

    def add(self, at: float, size: int) -> None:
        """They stay evenly spread over the whole start, however long it lasts."""
        if len(self.sizes) < 2 or at - self.sizes[-1][0] >= (at - self.sizes[0][0]) / KEPT:
            self.sizes.append((at, size))
        if len(self.sizes) > 2 * KEPT:
            sizes, self.sizes = self.sizes, self.sizes[:1]
            for each in sizes:
                self.sizes += [each] * (each[0] - self.sizes[-1][0] >= (at - sizes[0][0]) / KEPT)

    def rate(self, limit: int) -> float | None:
        """In bytes a second. The growth may have begun at any time."""
        sizes = self.sizes
        while len(sizes) >= 2 * PARTS and sizes[-1][0] - sizes[0][0] >= LEAST_SECONDS:
            earlier_peak = max((size for _, size in self.sizes[: -len(sizes)]), default=0)  # which it came down from
            if sizes[-1][1] > earlier_peak * 1.02 and (rate := steady_rate(sizes, limit)):
                return rate
            sizes = sizes[len(sizes) // 5 :]
        return None
