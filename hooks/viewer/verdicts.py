"""Get verdicts from the judge, once each, and only while they fit in the viewer's memory."""

from __future__ import annotations

import json
import socket
import threading
from typing import Any

from hooks.viewer.memory import MIB, reading_bytes
from hooks.viewer.routes import Refusal
from hooks.viewer.sessions import Session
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

    def of(self, session: Session, request: Request) -> Verdict:
        if verdict := self.kept.get(session.version):
            return verdict
        with self.turns.take(self.work(session), request):
            names = [file.name for file in session.files]
            verdict = self.kept.get(session.version) or self.ask(logdir=self.logdir, run=session.run, files=names)
            self.kept = dict([*self.kept.items(), (session.version, verdict)][-KEPT:])
        return verdict

    def work(self, session: Session) -> Work:
        largest = max(session.files, key=lambda file: file.size)
        needed = reading_bytes(largest.size)
        self.turns.budget.require(needed, f"{session.run}: {largest.name} has {largest.size // MIB} MiB. A verdict")
        cause = "A file is damaged, or resources.limits.memory is too low."
        obituary = f"{session.run}: the judge died while reading it. {cause}"
        return Work(session.version, self.locks.setdefault(session.run, threading.Lock()), needed, obituary)
