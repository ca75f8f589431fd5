"""End a process whose main thread has failed, and which now only waits for a thread or a child that will never end.

Python waits for those before it exits, so the crash would look like a hang. The launcher says when, since such a thread
may be finishing a save. Any process that fails also leaves a note of why.
"""

from __future__ import annotations

import _signal
import _thread
import atexit
import os
import sys
import time

from . import failure_note, pipelines
from .profiling import looks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

LOOK_SECONDS = 0.5
LOOKS = 4  # an ordinary exit has joined its threads by then
RETURNS = {(lambda: None).__code__.co_code[-2], (lambda value: value).__code__.co_code[-2]}  # opcodes
JOINS = {("threading.py", "_shutdown"), ("util.py", "_exit_function")}  # the second is multiprocessing's


class Watcher:
    def __init__(self) -> None:
        self.main, self.exit = _thread.get_ident(), sys.exit
        self.asked_code, self.looks_since_asked = 0, 0
        self.outermost: FrameType | None = None  # of the main thread, once it has asked
        self.pid, self.why_asked, self.noted = os.getpid(), "", ""

    def note_exit(self, status: object = None, /) -> None:
        """In the place of sys.exit, because Python keeps the code where no thread can see it."""
        if _thread.get_ident() == self.main:
            self.asked_code, self.looks_since_asked = status if isinstance(status, int) else int(status is not None), 0
            self.outermost = sys._getframe()
            while self.outermost.f_back:
                self.outermost = self.outermost.f_back
            if self.asked_code:
                self.note_why(sys._getframe())
        self.exit(status)  # type: ignore[arg-type]

    def note_why(self, frame: FrameType) -> None:
        """An exit in an `except` block is for that exception."""
        try:
            error = sys.exc_info()[1]
            is_handling = isinstance(error, Exception)
            self.why_asked = failure_note.of_exception(error) if error and is_handling else failure_note.of_exit(frame)
        except Exception:
            self.why_asked = ""

    def leave_a_note(self, is_exiting: bool = True) -> None:
        """Before its exit, a process may yet catch a SystemExit, but no exception that has left the outermost frame."""
        try:
            error, traceback = getattr(sys, "last_value", None), getattr(sys, "last_traceback", None)
            has_raised = traceback.tb_frame.f_back is None if traceback else isinstance(error, SyntaxError)
            if self.noted or os.getpid() != self.pid:
                return
            if error and has_raised:
                self.noted = failure_note.of_exception(error)
            elif is_exiting and self.exit_code():
                self.noted = self.why_asked
            if self.noted:
                failure_note.write(self.exit_code() or 1, self.noted)
        except Exception:
            pass

    def is_joining(self) -> bool:
        codes = [frame.f_code for frame in looks.outwards(looks.frames().get(self.main))]
        return any((os.path.basename(code.co_filename), code.co_name) in JOINS for code in codes)

    def exit_code(self) -> int:
        """Of the main thread, once it has ended."""
        traceback = getattr(sys, "last_traceback", None)
        # Others than the interpreter set that too, but never for an exception that left the outermost frame.
        if traceback is not None and traceback.tb_frame.f_back is None:
            return 1
        has_caught_the_exit = self.outermost and self.outermost.f_code.co_code[self.outermost.f_lasti] in RETURNS
        return 0 if has_caught_the_exit else self.asked_code

    def has_crashed(self) -> bool:
        if not self.exit_code():
            return False
        self.looks_since_asked += 1
        if not (is_joining := self.is_joining()) and self.looks_since_asked > LOOKS:  # the program has caught it
            self.asked_code = 0
        return is_joining

    def watch(self) -> None:
        try:
            _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
            sleep, looks = time.sleep, 0
            while looks < LOOKS:
                sleep(LOOK_SECONDS)
                self.leave_a_note(is_exiting=False)
                looks = looks + 1 if self.has_crashed() else 0
            self.leave_a_note()
            from . import steps

            line = steps.Line()
            line.own[steps.PHASE] = steps.CRASHED
            while not line.own[steps.MAY_END]:
                sleep(0.05)
            if self.is_joining():
                try:
                    sys.stdout.flush()
                finally:
                    os._exit(self.exit_code() & 255 or 1)
        except Exception:
            pass


def watch() -> None:
    watcher = Watcher()
    atexit.register(watcher.leave_a_note)
    # A reader that stops early, as `head` does, is no fault of the writer.
    pipelines.watch(lambda: 0 if getattr(sys, "last_type", None) is BrokenPipeError else watcher.exit_code())

    def exit(status: object = None, /) -> None:
        watcher.note_exit(status)

    exit.__module__, exit.__qualname__, exit.__doc__ = "sys", "exit", sys.exit.__doc__  # so that it pickles as before
    try:
        _thread.start_new_thread(watcher.watch, ())
        sys.exit = exit  # type: ignore[assignment]
    except RuntimeError:
        pass
