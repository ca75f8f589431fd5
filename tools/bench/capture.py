"""The time from creating a capture Job to its verdict."""

import re
import time
from datetime import datetime
from statistics import median

from tools.kube import Namespace, scratch_namespace
from tools.runs import Run

REPEATS = 3
SECONDS = 2


def overhead(namespace: Namespace, name: str) -> float:
    """Seconds until the log has the verdict, less the profile's length."""
    start = time.time()
    namespace.kubectl("create", "job", name, "--from=cronjob/train-capture")
    # A watch, since polling would take CPU from what is measured.
    namespace.kubectl("wait", f"job/{name}", "--for=jsonpath={.status.conditions[0].status}=True", "--timeout=10m")
    log = namespace.logs(f"job/{name}", "--timestamps")
    if not (found := re.search(r"^(\S+) Verdict$", log, re.MULTILINE)):
        raise RuntimeError(log)
    return datetime.fromisoformat(found[1]).timestamp() - start - SECONDS


def main() -> None:
    with scratch_namespace("bench") as namespace:
        run = Run(namespace)
        run.install({"capture": {"durationMs": SECONDS * 1000}, "args": ["--steps=1000000"]})
        run.wait_for_log("step 100 loss")
        times = [overhead(namespace, f"verdict-{repeat}") for repeat in range(REPEATS)]
    print(f"A {SECONDS} s capture of the bundled example on two workers: the median of {REPEATS}\n")
    print("| Measure | Capture and verdict |\n|---|---|")
    measure = "From creating the Job, beyond the profile's length"
    print(f"| {measure} | {median(times):.1f} s ({min(times):.1f} to {max(times):.1f}) |")
