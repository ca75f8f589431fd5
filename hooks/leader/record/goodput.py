"""Which steps were kept, and what the rest of the time went to. docs/reference/progress.md has the method."""

from __future__ import annotations

from hooks.run.brief import Goodput
from hooks.run.summary import StoredTimeline

KEPT_STRETCHES = 100


def is_later_stage(timeline: StoredTimeline) -> bool:
    return bool(timeline.past and timeline.past.round == timeline.round_started_at)


def steps_ahead(timeline: StoredTimeline) -> int | None:
    """How far this stage's first step is past the last stage's last. None if the two cannot be compared."""
    past, report = timeline.past, timeline.report
    if not (past and report and past.track == report.track) or past.step is None or report.first is None:
        return None
    is_another_loop = 0 != past.loop != report.loop != 0
    if is_later_stage(timeline):  # to go back is to repeat steps, and to begin again is not
        carries_on = not is_another_loop and report.first > (past.first or 0)
    else:
        carries_on = not report.stage and not (is_another_loop and report.first <= 1)
    return report.first - past.step if carries_on and report.step is not None else None


def settled(timeline: StoredTimeline) -> tuple[list[list[float]], float, float | None]:
    """The kept stretches, and the seconds of repeated steps and of set-up, with this stage counted in."""
    past, report, repeated, setup = timeline.past, timeline.report, timeline.repeated, timeline.setup
    if not report or report.step is None or report.first is None:
        return timeline.stretches, repeated, setup
    first, last, ahead, kept = report.first, report.step, steps_ahead(timeline), []
    for start, end, seconds in timeline.stretches:
        if ahead is None:  # counted in another way, so no later step can be said to repeat it
            start = end = min(first, 0) - 1
        share = min(max((first - start) / max(end + 1 - start, 1), 0), 1)  # a program's count may go back
        repeated += seconds * (1 - share)
        kept += [[start, min(end, first - 1), seconds * share]] if share else []
    # The steps up to the first that was seen took time too.
    since = past.stepped_at if past and is_later_stage(timeline) else timeline.round_started_at
    seconds = max(report.stepped_at - max(report.first_at, since) - timeline.round_stalls, 0)
    unseen = max(ahead or 1, 1)
    before = min(unseen * seconds / max(last - first, 1), max(report.first_at - since, 0))
    kept.append([first + 1 - unseen, last, seconds + before])
    if len(kept) > KEPT_STRETCHES:
        kept[:2] = [[kept[0][0], max(kept[0][0], kept[1][1]), kept[0][2] + kept[1][2]]]
    return kept, repeated, max(report.first_at - before - timeline.began, 0) if setup is None else setup


def goodput_of(timeline: StoredTimeline, now: float) -> Goodput | None:
    stretches, repeated, setup = settled(timeline)
    if setup is None:
        return None
    stalls = timeline.stalls + timeline.round_stalls
    if timeline.stalled_since:
        stalls += now - timeline.stalled_since
    elif timeline.report and timeline.round_is_on:  # a program that reports seldom is not pausing meanwhile
        now = timeline.report.at
    spent = {"kept": sum(each[2] for each in stretches), "setup": setup, "stalls": stalls, "repeated": repeated}
    spent["pauses"] = max(now - timeline.began - sum(spent.values()), 0)
    share = spent["kept"] / (sum(spent.values()) or 1)
    return Goodput(round(share, 4), {name: round(seconds, 1) for name, seconds in spent.items()})
