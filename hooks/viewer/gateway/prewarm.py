"""Put the first pages of the newest sessions into the gateway's cache."""

from __future__ import annotations

import logging
import time
from collections import Counter
from urllib.parse import urlencode

from hooks.viewer.scheduling.backoff import Backoff
from hooks.viewer.web.messages import Reply, fetch
from hooks.viewer.web.routes import PLUGIN, REPORT, TRACE, VERDICT

log = logging.getLogger(__name__)

ATTEMPTS = 3
RETRY_SECONDS = 2


class Failure(Exception):
    pass


class Prewarmer:
    """`port` is the gateway's loopback port, which leads to the warmer pod and shares the cache."""

    def __init__(self, port: int, prefix: str, count: int) -> None:
        self.port, self.prefix, self.plugin, self.count = port, prefix, prefix + PLUGIN, count
        self.warmed: set[str] = set()
        self.backoff = Backoff(ATTEMPTS)
        self.outcomes = Counter(warmed=0, failed=0)

    def get(self, target: str, headers: dict[str, str] | None = None) -> Reply:
        reply = fetch(self.port, target, headers)
        if reply.status in (502, 503, 504):
            raise Failure("the warmer is not ready")
        if reply.status != 200:
            raise Failure(f"{reply.status} {reply.text().strip()[:500]}")
        return reply

    def fill(self, target: str) -> None:
        for _ in self.get(target).chunks():
            pass

    def warm(self, run: str) -> None:
        """The report comes first, as people open it first. If one page fails, the next may still work."""
        try:
            for path in (VERDICT, f"{REPORT}/"):
                self.fill(f"{self.prefix}{path}?{urlencode({'run': run})}")
        finally:
            self.warm_xprof(run)

    def warm_xprof(self, run: str) -> None:
        """Ask what the page asks. The list of tools comes first, since it is safe to ask of a damaged file."""
        self.fill(f"{self.plugin}run_tools?{urlencode({'run': run})}")
        try:
            self.warm_tool(run, "overview_page")
        finally:  # one host's trace can fit where all hosts' overview does not
            self.warm_tool(run, TRACE)

    def warm_tool(self, run: str, tag: str) -> None:
        for host in self.get(f"{self.plugin}hosts?{urlencode({'run': run, 'tag': tag})}").json()[:1]:
            self.fill(f"{self.plugin}data?{urlencode({'run': run, 'tag': tag, 'host': host['hostname']})}")

    def warm_next(self) -> bool:
        """Warm the newest session that needs it, if there is one."""
        sessions = self.get("/_keeper/sessions", {"x-count": str(self.count)}).json()
        self.warmed &= {version for _, version in sessions}
        for run, version in sessions:
            if version not in self.warmed and not self.backoff.seconds_left(version):
                start = time.monotonic()
                try:
                    self.warm(run)
                except Exception as error:  # whatever is wrong with one session, the others must have their turn
                    self.backoff.add(version)
                    self.outcomes["failed"] += 1
                    log.warning("Cannot warm %s: %s", run, error)
                else:
                    self.backoff.clear(version)
                    self.warmed.add(version)
                    self.outcomes["warmed"] += 1
                    log.info("Warmed %s in %.1f s", run, time.monotonic() - start)
                return True
        return False

    def run(self, poll_seconds: float) -> None:
        """With `poll_seconds` 0, ends once the sessions that are there now are warm."""
        waiting = False
        while True:
            try:
                busy, waiting = self.warm_next(), False
            except (OSError, ValueError, Failure) as error:
                if not waiting:
                    log.info("Waiting to warm: %s", error)
                waiting = True
                time.sleep(RETRY_SECONDS)
                continue
            if not busy:
                if not poll_seconds:
                    return
                time.sleep(poll_seconds)
