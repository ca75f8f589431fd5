"""Get verdicts from the judge, once each, and only while they fit in the viewer's memory."""

from __future__ import annotations

import json
import socket
import threading
from collections import Counter
from typing import Any

from hooks.viewer.memory import IDLE_BYTES, MIB, Budget, verdict_bytes
from hooks.viewer.routes import Refusal
from hooks.viewer.sessions import Session
from hooks.viewer.web import TIMEOUT_SECONDS

KEPT = 32
CRASHES_ALLOWED = 2  # one may be another session's doing

Verdict = dict[str, Any]


class Verdicts:
    def __init__(self, logdir: str, port: int, budget: Budget) -> None:
        self.logdir, self.port, self.budget = logdir, port, budget
        self.locks: dict[str, threading.Lock] = {}
        self.kept: dict[str, Verdict] = {}
        self.crashes = Counter[str]()

    def ask(self, **question: object) -> Verdict:
        """Raises ConnectionRefusedError if the judge is not there, and another ConnectionError if it died."""
        with (
            socket.create_connection(("127.0.0.1", self.port), TIMEOUT_SECONDS) as judge,
            judge.makefile("rb") as reply,
        ):
            judge.sendall(json.dumps(question).encode() + b"\n")
            line = reply.readline()
        if not line.endswith(b"\n"):
            raise ConnectionResetError
        answer = json.loads(line)
        if "error" in answer:
            raise Refusal(422, answer["error"])
        return dict(answer["verdict"])

    def of(self, session: Session) -> Verdict:
        with self.locks.setdefault(session.run, threading.Lock()):
            verdict = self.kept.get(session.version) or self.make(session)
            self.kept = dict([*self.kept.items(), (session.version, verdict)][-KEPT:])
        return verdict

    def make(self, session: Session) -> Verdict:
        largest = max(session.files, key=lambda file: file.size)
        needed = verdict_bytes(largest.size)
        if needed > self.budget.total:
            fix = f"resources.limits.memory of at least {(needed + IDLE_BYTES) // MIB + 1}Mi"
            raise Refusal(422, f"{session.run}: {largest.name} has {largest.size // MIB} MiB. A verdict needs {fix}.")
        if self.crashes[session.version] < CRASHES_ALLOWED:
            try:
                with self.budget.hold(needed):
                    return self.ask(logdir=self.logdir, run=session.run, files=[file.name for file in session.files])
            except ConnectionRefusedError:
                raise
            except ConnectionError:
                self.crashes[session.version] += 1
        cause = "A file is damaged, or resources.limits.memory is too low."
        raise Refusal(500, f"{session.run}: the judge died while reading it. {cause}")
