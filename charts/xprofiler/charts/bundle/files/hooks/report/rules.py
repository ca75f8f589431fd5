"""From the workers' figures to a cause. docs/verdict.md explains each rule and threshold."""

from __future__ import annotations

from statistics import median
from typing import Any, NamedTuple

Worker = dict[str, Any]

# The share of a step from which a part is to blame, on the worker where it is least.
BLAME = {"compile": 0.2, "input": 0.2, "host": 0.3, "communication": 0.4}
HOLDS_UP, HEALTHY = 0.2, 0.5
SLOWER = {"CPU": 2.0, "GPU": 1.2, "TPU": 1.2}  # a CPU is shared, so workers differ there for no fault of their own
OWN = ("host", "input", "compile", "compute")
DOING = {
    "input": "waiting for input",
    "host": "between operations on the host",
    "compile": "tracing and compiling",
    "communication": "in communication between workers",
    "compute": "in the model's operations",
}


class Finding(NamedTuple):
    cause: str
    sentence: str
    evidence: list[str]
    topic: str  # of the advice
    culprit: str | None = None
    place: dict[str, Any] | None = None


def share(worker: Worker, part: str) -> float:
    return float(worker["split_ms"][part] / (sum(worker["split_ms"].values()) or 1))


def usual(worker: Worker, part: str) -> float:
    """The share that three steps in four reach. Noise only adds time, and to some steps only."""
    return float(worker["quartiles_ms"][part][0] / (sum(worker["split_ms"].values()) or 1))


def place_of(worker: Worker, part: str, ms: float, others: list[Worker]) -> dict[str, Any] | None:
    """The function that accounts for at least 40% of those milliseconds, beyond what it takes on the others."""

    def extra(place: dict[str, Any]) -> float:
        def theirs(other: Worker) -> float:
            keys = "function", "file", "part", "in_framework"
            return float(sum(it["ms"] for it in other["functions"] if all(it[key] == place[key] for key in keys)))

        return float(place["ms"] - median(map(theirs, others)) if others else place["ms"])

    best = max((place for place in worker["functions"] if place["part"] == part), key=extra, default=None)
    return best if best and extra(best) >= 0.4 * ms else None


def where(place: dict[str, Any] | None) -> str:
    if not place:
        return ""
    inside = "in the framework, called from" if place["in_framework"] else "in"
    return f", {inside} `{place['function']}` ({place['file']}:{place['line']})"


def straggler(workers: list[Worker]) -> Finding | None:
    """In a collective, the others wait for the worker that waits least."""
    slow, *others = sorted(workers, key=lambda worker: share(worker, "communication"))
    if not others:
        return None
    waiting = others[len(others) // 2]
    held = share(waiting, "communication") - share(slow, "communication")
    extra = {part: slow["split_ms"][part] - waiting["split_ms"][part] for part in OWN}
    part = max(extra, key=extra.__getitem__)
    place = place_of(slow, part, extra[part], others[len(others) // 2 :])
    (low, _), (_, high) = slow["quartiles_ms"][part], waiting["quartiles_ms"][part]
    is_steady = low > high and low >= waiting["split_ms"][part] * (SLOWER[slow["device"]] if not place else 1)
    # Now and then is enough only where the user's own code is seen to do it, as with a checkpoint.
    is_seen = place and not place["in_framework"] and extra[part] >= 0.3 * slow["step_ms"]
    if held < HOLDS_UP or extra[part] < max(held / 2, 0.15) * slow["step_ms"] or not (is_steady or is_seen):
        return None
    # Work done ahead hides in the others' waiting, so a worker that is merely last in line looks like the only one.
    for work in ["tf.data"] * (part == "input") + ([f"{place['file']}:{place['line']}"] if place else []):
        own, theirs = slow["busy"].get(work, 0), waiting["busy"].get(work, 0)
        if theirs >= max(0.7 * own, own - held / 2, held / 2):
            found = blame(part, [slow], who="The run")
            found.evidence.append(
                f"It is not alone: {work} is at work for {theirs:.0%} of the time on {waiting['task']}."
            )
            return found
    task = slow["task"]
    sentence = f"{task} holds the others up for {held:.0%} of each step{where(place) or ', ' + DOING[part]}."
    evidence = [
        f"{waiting['task']} spends {waiting['split_ms']['communication']:.1f} ms of a step in collectives, "
        f"and {task} only {slow['split_ms']['communication']:.1f} ms: the difference is waiting.",
        f"{task} spends {slow['split_ms'][part]:.1f} ms of a step {DOING[part]}, "
        f"against {waiting['split_ms'][part]:.1f} ms on {waiting['task']}.",
    ]
    return Finding("straggler", sentence, evidence, "slow machine" if part == "compute" else part, task, place)


def blame(part: str, workers: list[Worker], per: str = "each step", who: str = "") -> Finding:
    least, *_, most = sorted(workers * 2, key=lambda worker: share(worker, part))
    place = place_of(least, part, least["split_ms"][part], [])
    who = who or ("Every worker" if len(workers) > 1 else least["task"])
    sentence = f"{who} spends {share(least, part):.0%} of {per} {DOING[part]}{where(place)}."
    evidence = [
        f"{worker['task']} spends {worker['split_ms'][part]:.1f} of {sum(worker['split_ms'].values()):.1f} ms "
        f"{DOING[part]}, and {worker['split_ms']['compute']:.1f} ms {DOING['compute']}."
        for worker in ([least] if least is most else [least, most])
    ]
    return Finding(part, sentence, evidence, part, place=place)


def unknown(why: str, topic: str, *evidence: str) -> Finding:
    return Finding("unknown", f"No verdict: {why}.", list(evidence), topic)


def decide(everyone: list[Worker], is_whole: bool) -> Finding:
    if not everyone:
        return unknown("no profile could be read", "again")
    workers = [worker for worker in everyone if worker["steps"]]
    if not workers:
        if min(share(worker, "compile") for worker in everyone) >= HEALTHY:
            return blame("compile", everyone, "the capture")
        places = [f"{it['task']} is{where(it['functions'][0])[1:]}." for it in everyone if it["functions"]]
        return unknown("the capture holds too few steps", "longer", *places[:3])
    is_whole = is_whole and len(workers) == len(everyone)
    if found := straggler(workers):
        return found
    shares = {part: min((usual if part == "communication" else share)(it, part) for it in workers) for part in BLAME}
    place = next((place for place in workers[0]["functions"] if place["part"] == "host"), None)
    if place and place["in_framework"] and shares["host"] < HEALTHY:  # every small model has some of that
        shares["host"] = 0
    part = max(BLAME, key=lambda part: (shares[part] >= BLAME[part], shares[part]))
    if shares[part] >= BLAME[part]:
        if part == "communication" and not (is_whole and sum(worker["devices"] for worker in workers) > 1):
            return unknown("the time goes to collectives, perhaps in waiting for a worker not seen here", "all")
        return blame(part, workers)
    best = max(workers, key=lambda worker: share(worker, "compute"))
    uneven = [(share(it, part), it["task"], part) for it in workers for part in OWN[:3] if share(it, part) >= HEALTHY]
    if uneven:
        fraction, task, part = max(uneven)
        return unknown(f"{task} spends {fraction:.0%} of each step {DOING[part]}, but nobody waits for it", part)
    waits = median(usual(worker, "communication") for worker in [it for it in workers if it is not best] or workers)
    if waits - best["quartiles_ms"]["communication"][1] / best["step_ms"] >= HOLDS_UP:
        why = f"the others wait for {best['task']}, but it is slower by no more than a busy machine could explain"
        return unknown(why, "slow machine", f"They spend {waits:.0%} or more of most steps in collectives.")
    if share(best, "compute") >= HEALTHY and best["split_ms"]["compute"] > 0:
        sentence = f"The run is healthy: {share(best, 'compute'):.0%} of each step goes to the model's operations"
        rest = ", ".join(f"{name} {share(best, name):.0%}" for name in BLAME)
        evidence = [f"The rest of a step on {best['task']}: {rest}."]
        return Finding(
            "compute", sentence + (f", on {best['task']}." if len(workers) > 1 else "."), evidence, "compute"
        )
    if min(share(worker, "idle") for worker in workers) >= BLAME["host"]:
        return unknown("the workers wait for a task that is not in the capture, such as a chief or a ps", "driver")
    return unknown("no one cause stands out", "longer")
