"""Get verdicts from the verdict server, once each, and only while they fit in the viewer's memory."""

from __future__ import annotations

import json
import socket
import threading
from typing import Any

from hooks.report.basis import may_differ_next_time
from hooks.viewer.scheduling.memory import MIB, reading_bytes
from hooks.viewer.scheduling.scheduler import Scheduler, Work
from hooks.viewer.storage.sessions import Session, digest
from hooks.viewer.web.messages import TIMEOUT_SECONDS, Request
from hooks.viewer.web.routes import Refusal

KEPT = 32

Verdict = dict[str, Any]


class VerdictClient:
    def __init__(self, logdir: str, port: int, scheduler: Scheduler) -> None:
        self.logdir, self.port, self.scheduler = logdir, port, scheduler
        self.locks: dict[str, threading.Lock] = {}
        self.kept: dict[str, Verdict] = {}

    def ask(self, **question: object) -> Verdict:
        """Raises ConnectionRefusedError if the verdict server is not there, and another ConnectionError if it died."""
        with (
            socket.create_connection(("127.0.0.1", self.port), TIMEOUT_SECONDS) as server,
            server.makefile("rb") as reply,
        ):
            server.sendall(json.dumps(question).encode() + b"\n")
            line = reply.readline()
        if not line.endswith(b"\n"):
            raise ConnectionResetError
        answer = json.loads(line)
        if "error" in answer:
            raise Refusal(422, answer["error"])
        return dict(answer["verdict"])

    def of(self, session: Session, expected: list[str], request: Request) -> Verdict:
        """`expected` names the files that the session's capture asked for."""
        names = [file.name for file in session.files]
        missing = sorted(set(expected) - set(names))
        key = digest(session.version, missing) if missing else session.version
        if verdict := self.kept.get(key):
            return verdict
        with self.scheduler.slot(self.work(session), request):
            verdict = self.kept.get(key) or self.ask(logdir=self.logdir, run=session.run, files=names, expected=missing)
            if not may_differ_next_time(verdict):
                self.kept = dict([*self.kept.items(), (key, verdict)][-KEPT:])
        return verdict

    def work(self, session: Session) -> Work:
        largest = max(session.files, key=lambda file: file.size)
        needed = reading_bytes(largest.size)
        self.scheduler.budget.require(needed, f"{session.run}: {largest.name} has {largest.size // MIB} MiB. A verdict")
        cause = "A file is damaged, or resources.limits.memory is too low."
        crash_message = f"{session.run}: the judge died while reading it. {cause}"
        return Work(session.version, self.locks.setdefault(session.run, threading.Lock()), needed, crash_message)
