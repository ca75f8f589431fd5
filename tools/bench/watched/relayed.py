"""Print a file again and again, through the launcher's own classes or through `cat`. The seconds go to stderr."""

import subprocess
import sys
import tempfile
import types
from typing import Any

from hooks.run.plan import Plan
from hooks.task.progress.kept_log import KeptLog
from hooks.task.progress.monitor import Monitor, seconds_between_reports
from hooks.task.progress.relay import Relay

PROGRAM = """
import sys, time
text, start = open(sys.argv[1], "rb").read(), time.perf_counter()
for _ in range(int(sys.argv[2])):
    sys.stdout.buffer.write(text)
print(time.perf_counter() - start, file=sys.stderr)
"""
reader, command = sys.argv[1], [sys.executable, "-c", PROGRAM, *sys.argv[2:]]
if reader == "cat":
    with subprocess.Popen(command, stdout=subprocess.PIPE) as program:
        subprocess.run(["cat"], stdin=program.stdout, check=True)
else:
    with tempfile.TemporaryDirectory() as folder:
        plan = Plan("logs", "multiWorker", {"worker": 1}, {}, 1, 2, "worker-0", "", folder, "chief", 0, 600, 1, 0)
        no_calls: Any = types.SimpleNamespace(all=dict)
        monitor = Monitor(plan, no_calls, kept_log := KeptLog(plan, "worker-0"), {}, lambda *_, **__: None)
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as program:
            relay = Relay(program, monitor.see)
            while relay.is_alive():
                relay.join(seconds_between_reports(plan))
                monitor.report()
        kept_log.close()
