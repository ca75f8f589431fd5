"""A framework may catch SIGTERM and do nothing. Pass it on to the program's own handler, or say that it has none."""

from __future__ import annotations

import _signal
import _socket
import _thread
import os
import sys

from .frameworks import FRAMEWORKS

FIRST_QUESTION = _thread.allocate_lock()  # the launcher asks again and again, and only while it stops the program


def address(pid: int) -> bytes:
    return b"\0tf-distributed-%d" % pid


def library_of_the_handler() -> str:
    import ctypes

    handler = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))(_signal.SIGTERM)
    with open("/proc/self/maps", errors="replace") as maps:
        for line in maps:
            start, end = (int(number, 16) for number in line.split()[0].split("-"))
            if start <= handler < end:
                return line.split()[-1].rpartition("/")[2]
    return ""


def answer() -> str:
    """Why nothing will come of the signal, or nothing if something may."""
    library = library_of_the_handler()
    for framework in FRAMEWORKS.values():
        if any(word in library for word in framework.catchers) and not framework.may_pass_sigterm_on():
            if not callable(_signal.getsignal(_signal.SIGTERM)):
                return "it has no SIGTERM handler"
            if sys.version_info >= (3, 10):
                if FIRST_QUESTION.acquire(blocking=False):
                    _thread.interrupt_main(_signal.SIGTERM)
                return ""
            title, after = framework.title, framework.catches_after
            return f"{title} has replaced its SIGTERM handler, which it must install after {after}"
    return ""


def serve(server: _socket.socket) -> None:
    _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())  # they are for the program's own threads
    try:
        while True:
            caller = _socket.socket(fileno=server._accept()[0])  # type: ignore[attr-defined]
            try:
                caller.send(answer().encode(), _socket.MSG_NOSIGNAL)
            except ConnectionError:  # on a busy node the launcher may have given up, and will ask again
                pass
            finally:
                caller.close()
    except Exception:  # with no answer, the launcher waits for a save
        server.close()


def answer_questions() -> None:
    """From a thread that `threading` does not know of, since the program's own may be stuck in native code."""
    try:
        server = _socket.socket(_socket.AF_UNIX)
        server.bind(address(os.getpid()))
        server.listen()
        server.settimeout(None)
        _thread.start_new_thread(serve, (server,))
    except (OSError, RuntimeError):
        pass
