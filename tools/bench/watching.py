"""What it costs to watch a run, and how true the goodput is."""

import random
import re
import signal
import time
import timeit
from datetime import datetime
from pathlib import Path

from hooks.program.frameworks import FRAMEWORKS
from tools.bench import crowd
from tools.bench.logs import Logs
from tools.kube import Namespace, scratch_namespace, wait_for
from tools.progress import step
from tools.runs import Run

PROGRAMS = Path(__file__).with_name("watched")
PYTHON = {"image": {"repository": "localhost/python"}, "worker": {"replicas": 1}}
FAULTS, SEED = 20, 1
FLOOD = """
import os
for _ in range(2**14):
    os.write(1, b"x" * 2**16)
peak = int(open("/proc/1/status").read().split("VmHWM:")[1].split()[0])
open(os.environ["METRICS_FILE"], "w").write('{"peak": %d}' % peak)
"""
MARKING = """
import os, timeit, tf_distributed, {module}
seconds = timeit.timeit("step(1)", globals={{"step": tf_distributed.step}}, number=10**5) / 10**5
open(os.environ["METRICS_FILE"], "w").write('{{"seconds": %r}}' % seconds)
"""
Row = tuple[str, str, str]


def step_time(namespace: Namespace) -> Row:
    """The two take turns, a second each, so that both meet the same machine."""
    namespace.enforce("baseline")
    run, script, end = Run(namespace), (PROGRAMS / "chatty.py").read_text(), str(time.time() + 55)
    work = str(int(10**6 / min(timeit.repeat(lambda: sum(range(10**6)), number=1)) * 0.0008))
    run.install(PYTHON, {"script": script, "args": ["0", end, work]})
    namespace.kubectl("run", "plain", "--image=localhost/python:dev", "--", "python3", "-c", script, "1", end, work)
    time.sleep(max(float(end) - time.time(), 0))

    def result_of(pod: str) -> list[float]:
        found = wait_for("a result", lambda: re.search(r"result (.+) (.+)", namespace.logs(pod, "--tail=2")))
        return list(map(float, found.groups()))

    (watched, lines), (plain, _) = result_of(run.pod_name("worker-0")), result_of("plain")
    assert run.summary()["progress"]["step"]
    result = f"{watched * 1e3:.2f} ms against {plain * 1e3:.2f} ms, {watched / plain:.3f} x"
    return f"step time at {lines:,.0f} lines a second, against a plain pod", result, "1.02 x"


def flood(namespace: Namespace) -> Row:
    run = Run(namespace)
    run.install(PYTHON, {"script": FLOOD})
    assert run.outcome() == "Complete"
    peak = run.summary()["metrics"]["peak"] * 1024 / 1e6
    return "the launcher's peak memory after 1 GiB of output with no line break", f"{peak:.0f} MB", "40 MB"


def marking(namespace: Namespace) -> Row:
    results = []
    for name, framework in FRAMEWORKS.items():
        run, image = Run(namespace, name), {"repository": f"localhost/{name}"}
        run.install(PYTHON, {"framework": name, "image": image, "script": MARKING.format(module=framework.module)})
        assert run.outcome() == "Complete"
        seconds = run.summary()["metrics"]["seconds"]
        results.append(f"{framework.title} {seconds * 1e6:.0f} µs, {seconds / 0.01:.2%}")
    return "`tf_distributed.step`, and its share of a 10 ms step", "; ".join(results), "1%"


def goodput(namespace: Namespace) -> Row:
    run, logs, chance, size = Run(namespace), Logs(namespace), random.Random(SEED), 2
    rules = {"backoffLimit": FAULTS, "healthySeconds": 1, "fastReplacement": True}
    run.install(PYTHON, {"script": (PROGRAMS / "recorded.py").read_text(), "worker": {"replicas": size}, "run": rules})
    namespace.kubectl("rollout", "status", "deployment/train-replacer")
    logs.first_step(0)
    for _ in range(FAULTS):
        time.sleep(chance.uniform(2, 6))
        fault, task = chance.choice(["kill", "kill", "evict", "resize"]), f"worker-{chance.randrange(size)}"
        with logs.restart():
            if fault == "kill":
                run.signal(task, signal.SIGKILL)
            elif fault == "evict":
                run.evict(task)
            else:
                run.set(f"worker.replicas={(size := 5 - size)}")
    (run.shared / "train/finish").touch()
    assert run.outcome() == "Complete"
    record = [line.split() for line in (run.shared / "train/record").read_text().splitlines()]
    kept = sum({number: float(seconds) for number, seconds, _ in record}.values())  # each step's last time
    began = datetime.fromisoformat(run.jobs()["worker"]["status"]["startTime"]).timestamp()
    own, reported = kept / (float(record[-1][2]) - began), run.summary()["goodput"]["share"]
    title = f"goodput over {FAULTS} seeded faults, against the program's own record"
    return title, f"{reported:.1%} against {own:.1%}", "within 2 points"


def main() -> None:
    rows = []
    for measure in (step_time, flood, marking, goodput):
        with step(measure.__name__), scratch_namespace("bench") as namespace:
            rows.append(measure(namespace))
    with step("leaders of 100 and of 1,000 tasks"):
        few, many = crowd.measure(100), crowd.measure(1000)
    for title, unit, small, large in zip(("peak memory", "summary writes"), ("MB", "kB/s"), few, many, strict=True):
        result = f"{large:.0f} against {small:.0f} {unit}, {large / small:.1f} x"
        rows.append((f"the leader's {title} at 1,000 tasks, against 100", result, "10 x"))
    print("\n| Measure | Result | Target |\n|---|---|---|")
    for row in rows:
        print("| {} | {} | {} |".format(*row))
