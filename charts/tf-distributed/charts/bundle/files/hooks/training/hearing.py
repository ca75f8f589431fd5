"""Find out whether a program can hear SIGTERM at all. hooks/program/sigterm.py answers from inside it."""

from __future__ import annotations

import socket
from collections.abc import Iterable

from hooks.program.sigterm import PERHAPS_HEARD, REPLACED, UNHEARD, address
from hooks.training.processes import Process

WORDS = {
    REPLACED: "TensorFlow has replaced its SIGTERM handler, which it must install after making its strategy",
    UNHEARD: "it has no SIGTERM handler",
}


def ask(pid: int) -> bytes:
    try:
        with socket.socket(socket.AF_UNIX) as line:
            line.settimeout(2)
            line.connect(address(pid))
            return line.recv(64)
    except OSError:
        return PERHAPS_HEARD


def why_deaf(processes: Iterable[Process]) -> str | None:
    """None unless it is certain that every process which catches the signal will do nothing about it."""
    answers = {ask(process.pid) for process in processes if process.handles_sigterm and process.state != "Z"}
    return WORDS[min(answers)] if answers and answers <= WORDS.keys() else None
