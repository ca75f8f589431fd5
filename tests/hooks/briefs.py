"""What a leader tells those who watch its run."""

EVENT = {"at": "2026-01-01T10:05:00+00:00", "kind": "failure", "cause": "worker-1 was killed", "task": "worker-1"}
EVENT |= {"pause_seconds": 10.5, "steps_lost": 12}


def brief(**changes):
    seconds = {"kept": 558, "setup": 30, "pauses": 10.5, "stalls": 0, "repeated": 1.5}
    return {
        "launch": "worker",
        "outcome": "running",
        "reason": "",
        "updated_at": "2026-01-01T10:10:00+00:00",
        "wall_seconds": 600,
        "cluster": {"chief": 1, "worker": 2},
        "restarts": 0,
        "resizes": [],
        "failures": 0,
        "warnings": [],
        "progress": {"step": 1200, "steps_per_second": 8.4, "source": "output", "at": "2026-01-01T10:10:00+00:00"},
        "goodput": {"share": 0.93, "seconds": seconds},
        "events": [],
        "stall": None,
        "waiting_for": [],
    } | changes
