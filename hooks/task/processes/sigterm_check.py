"""Find out whether a program can hear SIGTERM at all. hooks/program/sigterm.py answers from inside it."""

from __future__ import annotations

import socket
from collections.abc import Iterable

from hooks.program.sigterm import address
from hooks.task.processes.family import Process

ANSWER_SECONDS = 15  # for JAX, the answer takes reading every loaded module's file


def ask(pid: int) -> str:
    try:
        with socket.socket(socket.AF_UNIX) as line:
            line.settimeout(ANSWER_SECONDS)
            line.connect(address(pid))
            return line.recv(1024).decode()
    except OSError:
        return ""


def why_ignored(processes: Iterable[Process]) -> str | None:
    """None unless it is certain that every process which catches the signal will do nothing about it."""
    answers = {ask(process.pid) for process in processes if process.handles_sigterm and process.state != "Z"}
    return min(answers, default="") or None
