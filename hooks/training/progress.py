"""Read the step from a program's output. docs/watching.md says which lines count.

Lines of one shape make a track, so that "step 120 loss" is never mixed up with "saved step 100".
"""

from __future__ import annotations

import dataclasses
import re
import time
import zlib
from typing import Any

LINE_BYTES = 1000  # the rest of a longer line is not read
KEPT_TRACKS = 50
BREAKS = re.compile(rb"[\r\n\x08]+")
COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
STEP_LINE = re.compile(
    r"(?<![\w-])(?<!s/)(?P<name>(?:global|train)[_ ]step|step|iter|iteration)['\"]? ?[:=#]? *\[? *"
    r"(?P<step>\d{1,3}(?:,\d{3})+|\d{1,15})(?: ?(?:/|of) ?(?P<total>\d{1,15}))?"
    r"(?!\w|\.\d| ?(?:[mun]?s|sec|seconds|%)\b)[^a-z]*(?P<after>[a-z]*)"
)
KERAS_EPOCH = re.compile(r"epoch (\d{1,9})/\d+ *$")
KERAS_BAR = re.compile(r" *(?P<step>\d{1,15})/(?:(?P<total>\d{1,15})|unknown) (?:━|\[[=>.]|- |\d+s ).*loss")
TQDM_BAR = re.compile(
    r"\d%\|[^|]*\| *(?P<step>\d{1,15})/(?P<total>\d{1,15}) \[[^,\]]*, *[\d.?]+ ?(?:s/)?(?:it|batch|step).*\]"
)
EPOCH = re.compile(r"epoch\W{0,3}(\d{1,9})")
WORDS = re.compile(r"[a-z]+")
NOT_TRAINING = re.compile(r"\b(?:eval|val\b|valid|test|predict|sav|resum|restor|check|ckpt|load|download|start|finish)")
TRAINING = re.compile(r"train|epoch|step|loss")


@dataclasses.dataclass
class Track:
    name: str
    per_epoch: bool  # whether the count starts again in each epoch
    weight: int  # 0 for a bar that does not say what it counts
    wraps: int | None  # how often it has started again, where no line names the epoch
    trusted: bool = False
    count: int = -1
    epoch: int | None = None
    step: int | None = None
    first: int | None = None
    first_at: float = 0
    at: float = 0
    longest_gap: float = 0
    score: float = 0

    def see(self, count: int, total: int | None, epoch: int | None, first_epoch: int) -> bool:
        """Return whether it has moved."""
        now, is_new = time.monotonic(), self.count < 0
        if not is_new and epoch == self.epoch and (self.count >= count > self.count / 2 or count == self.count):
            return False  # the same line again, or that of another process which is a little behind
        if not is_new and count <= self.count:
            self.per_epoch, self.wraps = True, None if self.wraps is None else self.wraps + 1
        elif not is_new and epoch != self.epoch:
            self.per_epoch = False
        done = 0 if not self.per_epoch else self.wraps if epoch is None else epoch - first_epoch
        step = count if done == 0 else done * total + count if done and total else None
        if is_new:
            self.first, self.first_at = step, now
        else:
            self.trusted, self.longest_gap = True, max(self.longest_gap, now - self.at)
            if step is None or self.step is None or step < self.step:
                step = None  # for good
        self.count, self.epoch, self.step, self.at = count, epoch, step, now
        return True


class Reader:
    """For one start of the program. `memo` is what earlier starts have learnt of how it counts."""

    def __init__(self, memo: dict[str, Any]) -> None:
        self.memo = dict(memo)
        self.pattern: re.Pattern[str] | None = None
        self.tracks: dict[str, Track] = {}
        self.unfinished: dict[int, bytes] = {}
        self.keras_epoch: int | None = None
        self.keras_has_finished = False

    def feed(self, stream: int, chunk: bytes) -> None:
        *lines, rest = BREAKS.split(self.unfinished.get(stream, b"") + chunk)
        self.unfinished[stream] = rest = rest[:LINE_BYTES]
        for line in lines:
            self.read(line, is_whole=True)
        self.read(rest, is_whole=False)  # a bar's line has no end until the next one begins

    def read(self, raw: bytes, is_whole: bool) -> None:
        line = COLOURS.sub("", raw[:LINE_BYTES].decode(errors="replace"))
        if self.pattern:
            match = self.pattern.search(line) if is_whole else None
            if match and re.fullmatch(r"[0-9]{1,15}", number := re.sub("[,_ ]", "", match[match.re.groups > 0] or "")):
                self.see(self.pattern.pattern, {"step": number}).trusted = True
            return
        line = line.lower()
        if is_whole and (match := KERAS_EPOCH.match(line)):
            self.keras_epoch, self.keras_has_finished = int(match[1]), False
        elif match := KERAS_BAR.match(line):
            if not self.keras_has_finished:  # else it is evaluate()'s
                self.see("keras", match.groupdict(), self.keras_epoch, per_epoch=True).trusted = True
                self.keras_has_finished = match["step"] == match["total"]
        elif match := TQDM_BAR.search(line):
            title = line[: match.start()]
            if not NOT_TRAINING.search(title):
                shape, epoch = f"{WORDS.findall(title)[:1]} {match['total']}", self.epoch_in(title)
                weight = int(bool(TRAINING.search(line)))
                if weight or not WORDS.search(title):
                    self.see(shape, match.groupdict(), epoch, per_epoch=epoch is not None, weight=weight)
        elif is_whole and (match := STEP_LINE.search(line)):
            words = [*WORDS.findall(line, 0, match.start())[-3:], match["name"], match["after"]]
            if not NOT_TRAINING.search(" ".join(words)) and ("step" in match["name"] or "loss" in line):
                weight = 100 if match["name"].startswith("global") else 1
                track = self.see(" ".join(words[-3:]), match.groupdict(), self.epoch_in(line), weight=weight)
                track.trusted |= "loss" in line or weight > 1

    def epoch_in(self, text: str) -> int | None:
        if match := EPOCH.search(text):
            if int(match[1]) == 0:
                self.memo["first_epoch"] = 0
            return int(match[1])
        return None

    def see(
        self, shape: str, found: dict[str, Any], epoch: int | None = None, per_epoch: bool = False, weight: int = 1
    ) -> Track:
        name = f"{zlib.crc32(shape.encode()):08x}"  # this reaches the summary, which holds none of the output
        if not (track := self.tracks.get(name)):
            has_wrapped = self.memo.get(name)
            track = Track(name, self.memo.get(name, per_epoch), weight, None if has_wrapped and epoch is None else 0)
            kept = sorted(self.tracks.values(), key=lambda other: other.score)[-KEPT_TRACKS:]
            self.tracks = {each.name: each for each in [*kept, track]}  # a new one, for another thread reads it
        count, total = int(found["step"].replace(",", "")), int(found.get("total") or 0)
        track.weight = max(track.weight, weight)
        if track.see(count, total, epoch, 1 if shape == "keras" else self.memo.get("first_epoch", 1)):
            for other in self.tracks.values():
                other.score *= 0.95
            track.score += 1
        return track

    def report(self) -> dict[str, Any] | None:
        """None until steps are seen. If it can see them but not count them, `step` is None."""
        if not (tracks := [track for track in self.tracks.values() if track.trusted]):
            return None
        best = max(tracks, key=lambda track: track.score * track.weight)
        return {
            "source": "run.progressPattern" if self.pattern else "output",
            "track": best.name,
            "first": best.first,
            "first_at": best.first_at,
            "step": best.step if best.weight or len(tracks) == 1 else None,
            "at": max(track.at for track in tracks),
            "longest_gap": best.longest_gap,
            "memo": {
                "first_epoch": self.memo.get("first_epoch", 1),
                best.name: best.per_epoch and (best.epoch is not None or best.wraps != 0),
            },
        }
