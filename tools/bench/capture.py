"""From creating a capture Job to its verdict, against the capture alone of charts 1.0.1, on the same run."""

import copy
import json
import re
import subprocess
import time
from datetime import datetime
from statistics import median

from tools.kube import Namespace, Object, scratch_namespace
from tools.paths import ROOT
from tools.runs import Run

RELEASED = "fe6db77"
ITS_FILES = "__init__ __main__ errors training/__init__ training/capture training/plan training/pod training/probe"
REPEATS = 3
SECONDS = 2
TARGET = 0.5


def with_released_hook(namespace: Namespace, job: Object) -> Object:
    paths = {f"{name.replace('/', '--')}.py": f"{name}.py" for name in ITS_FILES.split()}
    show = ["git", "-C", str(ROOT), "show"]
    data = {key: subprocess.check_output([*show, f"{RELEASED}:hooks/{path}"], text=True) for key, path in paths.items()}
    namespace.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "released"}, "data": data})
    job = copy.deepcopy(job)
    pod = job["spec"]["template"]["spec"]
    source = {"name": "released", "items": [{"key": key, "path": path} for key, path in paths.items()]}
    pod["volumes"] = [{"name": "hooks", "configMap": source} if it["name"] == "hooks" else it for it in pod["volumes"]]
    pod["containers"][0]["args"].remove("--job=$(JOB_NAME)")
    return job


def overhead(namespace: Namespace, job: Object, name: str, words: str) -> float:
    """Seconds until the log has these words, less the profile's length."""
    job["metadata"]["name"] = name
    start = time.time()
    namespace.kubectl("create", "--filename=-", stdin=json.dumps(job))
    # A watch, since polling would take CPU from what is measured.
    namespace.kubectl("wait", f"job/{name}", "--for=jsonpath={.status.conditions[0].status}=True", "--timeout=10m")
    log = namespace.logs(f"job/{name}", "--timestamps")
    if not (found := re.search(rf"^(\S+) {words}", log, re.MULTILINE)):
        raise RuntimeError(log)
    return datetime.fromisoformat(found[1]).timestamp() - start - SECONDS


def main() -> None:
    with scratch_namespace("bench") as namespace:
        run = Run(namespace)
        run.install({"capture": {"durationMs": SECONDS * 1000}, "args": ["--steps=1000000"]})
        run.wait_for_log("step 100 loss")
        job = json.loads(
            namespace.kubectl(*["create", "job", "x", "--from=cronjob/train-capture", "--dry-run=client", "-o", "json"])
        )
        released = with_released_hook(namespace, job)
        before, now = [], []
        for repeat in range(REPEATS):
            before.append(overhead(namespace, released, f"released-{repeat}", "Captured "))
            now.append(overhead(namespace, job, f"verdict-{repeat}", "Verdict$"))
    figures = [f"{median(times):.1f} s ({min(times):.1f} to {max(times):.1f})" for times in (before, now)]
    print(
        f"A {SECONDS} s capture of the bundled example on two workers: the median of {REPEATS}, turn and turn about\n"
    )
    print("| Measure | 1.0.1, the capture alone | Capture and verdict | Result | Target |\n|---|---|---|---|---|")
    measure = "From creating the Job, beyond the profile's length"
    print(f"| {measure} | {' | '.join(figures)} | {median(now) / median(before):.2f} x | at most {TARGET} x |")
