"""Tell the launcher whether SIGTERM goes unheard. TensorFlow catches it, and does nothing unless it was told to."""

from __future__ import annotations

import _signal
import _socket
import _thread
import os

UNHEARD, REPLACED, PERHAPS_HEARD = b"unheard", b"replaced", b"perhaps heard"
# What learns of SIGTERM from TensorFlow's own handler.
LISTENERS = {"PreemptionCheckpointHandler", "PreemptionWatcher"}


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


def answer() -> bytes:
    import gc

    if "tensorflow" not in library_of_the_handler():
        return PERHAPS_HEARD
    kinds = set(map(type, gc.get_objects()))  # in one step: no other thread may run while this holds every object
    if gc.get_freeze_count() or LISTENERS & {base.__name__ for kind in kinds for base in kind.__mro__}:
        return PERHAPS_HEARD
    return REPLACED if callable(_signal.getsignal(_signal.SIGTERM)) else UNHEARD


def serve(server: _socket.socket) -> None:
    _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())  # they are for the program's own threads
    try:
        while True:
            with open(server._accept()[0], "wb") as caller:  # type: ignore[attr-defined]
                caller.write(answer())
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
