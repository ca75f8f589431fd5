"""A real keeper and a real judge, on loopback."""

import contextlib
import json
import subprocess
import sys
import threading

from hooks.viewer import keeper
from hooks.viewer.server import Server
from hooks.viewer.verdicts import Verdicts
from tools.kube import wait_for
from tools.paths import CHARTS, ROOT
from tools.ports import free_port

# Any name will do for a run, a label or an operation.
HOSTILE = "<img src=x onerror=alert(1)>'\"&amp;#?=+% `<b>`"


def answers(port):
    with contextlib.suppress(ConnectionRefusedError):
        return Verdicts("", port, None).ask(logdir="", run="", files=[])


@contextlib.contextmanager
def judge():
    """Yields the flag that leads a keeper to it."""
    port = free_port()
    command = [sys.executable, "-m", "hooks", "viewer.judge", f"--port={port}"]
    with subprocess.Popen(command, cwd=ROOT) as process:
        try:
            wait_for("the judge", lambda: answers(port))
            yield f"--judge-port={port}"
        finally:
            process.terminate()


@contextlib.contextmanager
def serving_keeper(*flags):
    common = ["--path-prefix=/team", f"--memory-limit={2**32}", f"--assets={CHARTS}/xprofiler/files/report"]
    common += [f"--page={CHARTS}/xprofiler/files/page"]
    # Nothing listens on port 1, so a test that names no viewer or judge reaches none.
    dispatcher = keeper.assemble(keeper.parser().parse_args([*common, "--viewer-port=1", "--judge-port=1", *flags]))
    with Server("127.0.0.1", 0, dispatcher.answer) as server:
        server.dispatcher, server.report = dispatcher, f"http://127.0.0.1:{server.server_port}/team/report/"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def write_note(folder, label, **verdict):
    """As the capture Job does."""
    files = {path.name: path.stat().st_size for path in folder.glob("*.xplane.pb")}
    (folder / "capture.json").write_text(json.dumps({"label": label, "files": files, "verdict": verdict or None}))
