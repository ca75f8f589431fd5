"""Take a profile of this PyTorch process when its launcher asks. Until then, a thread sleeps on a socket."""

from __future__ import annotations

import _socket
import os
import sys
import time

from .. import STATE
from ..groups import tell
from . import in_a_thread, kineto, lines, looks, loop, stack
from .recording import recorder
from .rows import Listed
from .sampling import Sampling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A process that stands in one of these only starts or serves others.
HELPING = ("/distributed/launcher/api.py", "/subprocess.py", "/compile_worker/", "/accelerate/commands/")
JOINING = ("join", "_worker_loop", "serve_forever")

listening: dict[int, _socket.socket] = {}  # by the pid that opened it


def main_stack() -> list[Any]:
    return stack.outwards(looks.frames().get(recorder.main))


def greeting() -> dict[str, Any]:
    group, codes = kineto.group(), [frame.f_code for frame in main_stack()]
    rank = str(group.get("rank", os.environ.get("RANK", "")))
    joins = any(code.co_name in JOINING and "/threading.py" not in code.co_filename for code in codes)
    return {
        "trains": bool(group or loop.own.thread),
        "helps": joins or any(part in code.co_filename for code in codes for part in HELPING),
        "rank": int(rank) if rank.isdecimal() else 0,
        "step_seconds": loop.own.step_seconds(),
    }


def wait_until_done(line: lines.Line, order: dict[str, Any], is_on: bool) -> str:
    """For the training thread to start or stop the profiler. Return why it has not."""
    began, seconds = time.monotonic(), float(order["seconds"])
    patience = min(1 + 2 * loop.own.step_seconds(), seconds / 2) if loop.own.thread else 0  # for a step to end
    while bool(recorder.profiler) != is_on and not recorder.fault:
        if time.monotonic() - began > seconds and not recorder.is_acting:
            if recorder.is_theirs:
                return f"the program's own profiler has been on for {seconds:.0f} s, and PyTorch allows only one"
            return f"it has stood in {stack.best_place(iter(main_stack()))} for {seconds:.0f} s, and may be hung"
        if time.monotonic() - began > patience:
            recorder.interrupt()
        line.poll(0.01)  # which fails if the launcher has hung up
    with recorder.lock:  # it may be noting a fault just now
        return recorder.fault


def record(line: lines.Line) -> dict[str, Any]:
    order = line.receive(60)
    edges = loop.own.edges = []
    recorder.want(True)
    if fault := wait_until_done(line, order, is_on=True):
        return {"fault": fault}
    line.send({})
    rows = Listed()
    sampling = Sampling(rows, recorder.thread)
    try:
        while (last := line.poll(looks.REST)) is None and not recorder.fault:
            sampling.look()
    finally:
        sampling.close()
    recorder.want(False, lines.trace_of(os.environ[STATE], os.getpid()))
    if fault := recorder.fault or wait_until_done(line, last or {}, is_on=False):
        return {"fault": fault}
    threads = getattr(sys.modules.get("threading"), "_active", {})
    thread = getattr(threads.get(recorder.thread), "native_id", None) if recorder.thread != recorder.main else None
    return {"thread": thread or os.getpid(), "steps": loop.step_edges(edges), "events": rows.events}


def clean_up() -> None:
    """The profiler must not stay on, whatever has become of the launcher."""
    loop.own.edges = None
    recorder.want(False)
    began = time.monotonic()
    while recorder.profiler:
        if time.monotonic() - began > 1 + 2 * loop.own.step_seconds():
            recorder.interrupt()
        time.sleep(0.02)


def tell_of_a_fault(line: lines.Line, error: Exception) -> None:
    """Or else the launcher would say that this process has ended."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    where = f" in {trace.tb_frame.f_code.co_name}:{trace.tb_lineno}" if trace else ""
    try:
        line.send({"fault": f"the chart's recorder failed with {type(error).__name__}{where}"})
    except Exception:  # the launcher has hung up
        pass


def serve(server: _socket.socket) -> None:
    while True:
        line = lines.Line(_socket.socket(fileno=server._accept()[0]))  # type: ignore[attr-defined]
        try:
            if recorder.is_watching:  # or else PyTorch's import has not finished
                line.send(greeting())
                line.send(record(line))
        except Exception as error:
            tell_of_a_fault(line, error)
        finally:
            line.close()
            clean_up()


def listen() -> None:
    """Call it again in a forked child that trains."""
    if (pid := os.getpid()) in listening or STATE not in os.environ:
        return
    try:
        server = listening[pid] = _socket.socket(_socket.AF_UNIX)
        server.bind(lines.address(pid))
        server.listen()
        server.settimeout(None)
    except OSError:
        return
    os.register_at_fork(after_in_child=server.close)  # or it would take calls for a parent that has ended
    in_a_thread(serve, server)
    tell(f"{lines.REGISTERED}.{pid}")
