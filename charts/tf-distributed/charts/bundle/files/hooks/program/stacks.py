"""Give the launcher the stacks of this process's threads when it asks, without disturbing any of them.

A thread of its own answers on a socket. If native code holds the interpreter's lock, it cannot. The launcher then sends
that thread a signal, whose handler needs no lock; it is safe only then, because no stack can change meanwhile.
"""

from __future__ import annotations

import _signal
import _socket
import _thread
import faulthandler
import os

from . import STATE

SIGNAL = _signal.SIGURG  # harmless to a process that has no handler for it
FILE = "stacks-of-thread-"  # the handler's file has no name on disk: the launcher finds it among the descriptors


def address(pid: int) -> bytes:
    return b"\0tf-distributed-stacks-%d" % pid


def serve(server: _socket.socket, folder: str) -> None:
    try:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, _signal.valid_signals() - {SIGNAL})
        path = f"{folder}/{FILE}{_thread.get_native_id()}"
        file = os.open(path, os.O_CREAT | os.O_RDWR | os.O_APPEND, 0o600)
        os.unlink(path)
        faulthandler.register(SIGNAL, file, chain=True)
        while True:
            caller = server._accept()[0]  # type: ignore[attr-defined]
            os.ftruncate(file, 0)
            faulthandler.dump_traceback(file)
            os.close(caller)
    except Exception:
        pass


def answer_questions() -> None:
    try:
        server = _socket.socket(_socket.AF_UNIX)
        server.bind(address(os.getpid()))
        server.listen()
        _thread.start_new_thread(serve, (server, os.environ[STATE]))
    except (OSError, RuntimeError):
        pass
