"""Prometheus metrics, counted from the one-line reports that nginx sends for each request."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping

REPORT = re.compile(rb"source=(\w+) cache=(\S+) status=(\d)\d\d conversion=(?:.*?([\d.]+)|.*)$")
BUCKETS = (0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 180, 600, float("inf"))


class Metrics:
    def __init__(self) -> None:
        self.requests = Counter[str]()
        self.conversions = dict.fromkeys(BUCKETS, 0)
        self.conversion_seconds = 0.0

    def count(self, report: bytes) -> None:
        if not (match := REPORT.search(report)):
            return
        source, cache, status, seconds = (group.decode() for group in match.groups(b""))
        cache = {"HIT": "hit", "-": "none", "BYPASS": "none"}.get(cache, "miss")
        self.requests[f'source="{source}",cache="{cache}",status="{status}xx"'] += 1
        if seconds and cache != "hit":  # a hit repeats the header of the answer that was kept
            self.conversion_seconds += float(seconds)
            for bound in BUCKETS:
                self.conversions[bound] += float(seconds) <= bound

    def text(self, prewarmed: Mapping[str, int]) -> str:
        buckets = {f"{bound:g}".replace("inf", "+Inf"): count for bound, count in self.conversions.items()}
        return "\n".join(
            [
                "# HELP xprofiler_requests_total Requests, by what the cache did with them.",
                "# TYPE xprofiler_requests_total counter",
                *(f"xprofiler_requests_total{{{labels}}} {count}" for labels, count in self.requests.copy().items()),
                "# HELP xprofiler_conversion_seconds Time that XProf took for an answer, without the queue.",
                "# TYPE xprofiler_conversion_seconds histogram",
                *(f'xprofiler_conversion_seconds_bucket{{le="{bound}"}} {count}' for bound, count in buckets.items()),
                f"xprofiler_conversion_seconds_sum {self.conversion_seconds:.3f}",
                f"xprofiler_conversion_seconds_count {buckets['+Inf']}",
                "# HELP xprofiler_prewarm_total Attempts to warm a session.",
                "# TYPE xprofiler_prewarm_total counter",
                *(f'xprofiler_prewarm_total{{outcome="{outcome}"}} {count}' for outcome, count in prewarmed.items()),
                "",
            ]
        )
