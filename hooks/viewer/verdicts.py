"""Get verdicts from the judge, once each, and only while they fit in the viewer's memory."""

from __future__ import annotations

import json
import socket
import threading
from typing import Any

from hooks.report.basis import may_differ_next_time
from hooks.viewer.memory import MIB, reading_bytes
from hooks.viewer.routes import Refusal
from hooks.viewer.sessions import Session, digest
from hooks.viewer.turns import Turns, Work
from hooks.viewer.web import TIMEOUT_SECONDS, Request

KEPT = 32

Verdict = dict[str, Any]


class Verdicts:
    def __init__(self, logdir: str, port: int, turns: Turns) -> None:
        self.logdir, self.port, self.turns = logdir, port, turns
        self.locks: dict[str, threading.Lock] = {}
        self.kept: dict[str, Verdict] = {}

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

    def of(self, session: Session, expected: list[str], request: Request) -> Verdict:
        """`expected` names the files that the session's capture asked for."""
        names = [file.name for file in session.files]
        missing = sorted(set(expected) - set(names))
        key = digest(session.version, missing) if missing else session.version
        if verdict := self.kept.get(key):
            return verdict
        with self.turns.take(self.work(session), request):
            verdict = self.kept.get(key) or self.ask(logdir=self.logdir, run=session.run, files=names, expected=missing)
            if not may_differ_next_time(verdict):
                self.kept = dict([*self.kept.items(), (key, verdict)][-KEPT:])
        return verdict

    def work(self, session: Session) -> Work:
        largest = max(session.files, key=lambda file: file.size)
        needed = reading_bytes(largest.size)
        self.turns.budget.require(needed, f"{session.run}: {largest.name} has {largest.size // MIB} MiB. A verdict")
        cause = "A file is damaged, or resources.limits.memory is too low."
        obituary = f"{session.run}: the judge died while reading it. {cause}"
        return Work(session.version, self.locks.setdefault(session.run, threading.Lock()), needed, obituary)
