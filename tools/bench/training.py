"""tf-distributed against plain pods with one ClusterIP Service a task, which run the bundled example."""

import argparse
import json
import re
import signal
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import yaml

from hooks.control import gate
from hooks.program.frameworks import FRAMEWORKS
from hooks.program.frameworks.base import Position
from tools.bench.logs import Logs
from tools.helm import Helm, Values
from tools.kube import Namespace, Object, scratch_namespace
from tools.paths import CHARTS
from tools.profiles import new_claim
from tools.progress import step
from tools.runs import Run

LATE_SECONDS = 15
EVICTIONS = 5
ARGS = ["--log-every=1", "--pause=0.1"]
TABLE = yaml.safe_load((CHARTS / "tf-distributed/files/frameworks.yaml").read_text())
NO_HANDLER = {"script": Path(__file__).with_name("no_handler.py").read_text()}
WARM = "[launcher] the next restart will be warm"


def values(framework: str) -> Values:
    image = {"repository": f"localhost/{framework}"}
    return {"framework": framework, "image": image, "args": ARGS, "storage": {"existingClaim": "train-shared"}}


def prepare(namespace: Namespace) -> None:
    """Both sides start with a claim that is already bound."""
    new_claim(namespace, "train-shared")
    namespace.kubectl("wait", "pvc/train-shared", "--for=jsonpath={.status.phase}=Bound")


def plain_objects(framework: str, script: str) -> list[Object]:
    """They run none of the hooks, so `step` does nothing, and JAX is told its place by hand."""
    files = {file.name: file.read_text() for file in (CHARTS / "tf-distributed/files/examples").glob("*.py")}
    example = TABLE[framework]["modes"]["multiWorker"]["example"]
    place = 'num_processes=2, process_id=int(__import__("os").environ["JAX_PROCESS_ID"])'
    files[example] = script or files[example].replace("distributed.initialize()", f"distributed.initialize({place})")
    files["tf_distributed.py"] = "def step(number): return False"
    objects: list[Object] = [{"kind": "ConfigMap", "metadata": {"name": "code"}, "data": files}]
    mounts = {"code": "/code", "shared": "/shared"}
    ports = [{"name": "task", "port": 2222}, {"name": "meeting", "port": 2223}]
    for index in range(2):
        name = f"worker{index}"
        config = {"cluster": {"worker": ["worker0:2222", "worker1:2222"]}, "task": {"type": "worker", "index": index}}
        env = {"TF_CONFIG": json.dumps(config), "RUN_DIR": "/shared", "METRICS_FILE": "/shared/metrics.json"}
        env |= FRAMEWORKS[framework].variables(Position(index, 2, "worker0:2223", 2222), {})
        container = {
            "name": "tensorflow",
            "image": f"localhost/{framework}:dev",
            "command": ["python3", "-u", f"/code/{example}", *ARGS],
            "env": [{"name": key, "value": value} for key, value in env.items()],
            "resources": {"requests": {"cpu": "20m", "memory": "256Mi"}},
            "volumeMounts": [{"name": volume, "mountPath": path} for volume, path in mounts.items()],
        }
        volumes = [
            {"name": "code", "configMap": {"name": "code"}},
            {"name": "shared", "persistentVolumeClaim": {"claimName": "train-shared"}},
        ]
        metadata = {"name": name, "labels": {"task": name}}
        objects += [
            {"kind": "Service", "metadata": metadata, "spec": {"selector": {"task": name}, "ports": ports}},
            {"kind": "Pod", "metadata": metadata, "spec": {"containers": [container], "volumes": volumes}},
        ]
    return [{"apiVersion": "v1", **item} for item in objects]


def cold_start(namespace: Namespace, framework: str, script: str = "") -> dict[str, float]:
    """Of the bundled example, or of that script."""
    namespace.enforce("baseline")
    start = time.time()
    namespace.apply(*plain_objects(framework, script))
    return {"cold": Logs(namespace).first_step(start)}


def pauses(run: Run, logs: Logs, evictions: int) -> dict[str, float]:
    """A kill and a resize each meet a run that has settled: every task has its standby."""
    results, since = {}, 0.0
    for name, workers, disturb in (
        ("kill", 2, lambda: run.signal("worker-1", signal.SIGKILL)),
        ("grow", 2, lambda: run.set("worker.replicas=3")),
        ("shrink", 3, lambda: run.set("worker.replicas=2")),
        ("evict", 2, lambda: run.evict("worker-1")),
    ):
        logs.wait_for(WARM, since, workers)
        with logs.restart():
            disturb()  # type: ignore[no-untyped-call]
        results[name], since = logs.pause, time.time()
    results["lost"] = logs.steps_repeated(workers=3)

    run.set("run.fastReplacement=true")
    run.namespace.kubectl("rollout", "status", "deployment/train-replacer")
    for number in range(1, evictions + 1):
        with logs.restart():
            run.evict("worker-0")
        results[f"leader {number}"] = logs.pause
    with logs.restart():
        run.evict("worker-1")
    return results | {"fast": logs.pause}


def megabytes(text: str, *fields: str) -> float:
    return sum(int(re.findall(rf"{field}:\s+(\d+)", text)[0]) for field in fields) * 1024 / 1e6


def with_the_example(namespace: Namespace, framework: str) -> dict[str, float]:
    run, logs, start = Run(namespace), Logs(namespace), time.time()
    run.install(values(framework))
    results = {"install": logs.first_step(start)}

    def shell(line: str) -> str:
        return namespace.kubectl("exec", run.pod_name("worker-0"), "--container=tensorflow", "--", "sh", "-c", line)

    # While the launchers wait to start their standbys. A PyTorch optimizer brings torch._dynamo with it.
    modules = "torch._dynamo" if framework == "pytorch" else FRAMEWORKS[framework].module
    imported = shell(f"python3 -c \"import {modules}; print(open('/proc/self/status').read())\"")
    logs.wait_for(WARM, start, 2)
    standby = shell("cat $(grep -l ^standby /proc/[0-9]*/cmdline | sed s/cmdline/status/)")
    results |= {"standby": megabytes(standby, "RssAnon"), "import": megabytes(imported, "RssAnon")}
    results["launcher"] = megabytes(shell("cat /proc/1/status"), "VmHWM")
    query = f"labelSelector={gate.GENERATION}&limit={gate.PODS_ASKED_FOR}"
    answer = namespace.kubectl("get", "--raw", f"/api/v1/namespaces/{namespace.name}/pods?{query}")
    results["traffic"] = 1000 * len(answer) / gate.pause_for(1000) / 1e6
    # How the pause grows with evictions is up to Kubernetes, so once is enough.
    return results | pauses(run, logs, EVICTIONS if framework == "tensorflow" else 1)


def with_no_handler(namespace: Namespace, framework: str) -> dict[str, float]:
    run = Run(namespace)
    run.install(values(framework), NO_HANDLER)
    return {f"{name}, no handler": value for name, value in pauses(run, Logs(namespace), EVICTIONS).items()}


def evicted_together(namespace: Namespace, framework: str) -> dict[str, float]:
    """A program that imports nothing, since seven TensorFlows on two cores would measure only the cores."""
    run, logs, results = Run(namespace), Logs(namespace), {}
    run.install(values(framework), {"script": "import time; print('back'); time.sleep(999)", "worker": {"replicas": 8}})
    logs.wait_for("back", 0, 8)
    for name, indexes in (("one", [7]), ("seven", range(7))):
        pods, start = [run.pod_name(f"worker-{index}") for index in indexes], time.time()
        for pod in pods:
            run.evict_pod(pod)
        results[name] = logs.wait_for("back", start, 8)
    return results


def late_leader(namespace: Namespace, framework: str) -> dict[str, float]:
    run = Run(namespace)
    run.install(values(framework), {"scheduling": {"schedulerName": "by-hand"}})
    run.bind("worker-1")
    time.sleep(LATE_SECONDS)
    start = time.time()
    run.bind("worker-0")
    return {"late": Logs(namespace).first_step(start)}


def objects_at(workers: int) -> int:
    text = Helm().template("train", "tf-distributed", {"worker": {"replicas": workers}})
    return len(list(filter(None, yaml.safe_load_all(text))))


def report(framework: str, samples: dict[str, list[float]]) -> None:
    """A row that was not measured is left out."""
    median = {name: statistics.median(values) for name, values in samples.items()}

    def against_cold(name: str) -> str:
        return f"{median[name]:.1f} s, {median[name] / median['cold']:.2f} x" if name in median else ""

    print(f"\nA cold start of {FRAMEWORKS[framework].title} takes {median['cold']:.1f} s.\n")
    programs = {"The example": "", "No handler": ", no handler"}
    programs = {title: suffix for title, suffix in programs.items() if f"kill{suffix}" in median}
    if programs:
        print(f"| Pause | {' | '.join(programs)} | Target |\n|---|{'---|' * len(programs)}---|")
    for name, title, target in (
        ("kill", "a worker's program is killed", "0.3 x"),
        ("grow", "from 2 to 3 workers", "0.5 x"),
        ("shrink", "from 3 to 2", "0.5 x"),
        ("evict", "a pod is evicted, the first time", f"10 s + 1.5 x: {10 / median['cold'] + 1.5:.2f} x"),
        ("fast", "the same with `run.fastReplacement`", "2 x"),
        ("leader 1", "the leader's, with it", "2 x"),
        (f"leader {EVICTIONS}", "the leader's, for the fifth time in a row", "2 x"),
    ):
        if any(cells := [against_cold(name + suffix) for suffix in programs.values()]):
            print(f"| {title} | {' | '.join(cells)} | {target} |")
    rows = [
        ("`helm install` to the first step", against_cold("install"), "1.25 x"),
        (f"worker 0 arrives {LATE_SECONDS} s late, from then to the first step", against_cold("late"), "1.25 x"),
    ]
    if "seven" in median:
        together = f"{median['seven']:.1f} s against {median['one']:.1f} s, {median['seven'] / median['one']:.2f} x"
        rows.append(("7 pods evicted at once, until all are back, against one", together, "1.5 x"))
    if "install" in median:
        rows += [
            ("steps that the example lost in growing (the most)", f"{max(samples['lost']):g}", "0"),
            ("API traffic while 1,000 gates wait", f"{median['traffic']:.1f} MB/s", "5 MB/s"),
            ("memory of a standby", f"{median['standby']:.0f} MB", f"one import's: {median['import']:.0f} MB"),
            ("the leader's launcher, peak resident memory", f"{median['launcher']:.0f} MB", "30 MB"),
            ("objects at 1,000 workers, and at 2", f"{objects_at(1000)}, {objects_at(2)}", "equal"),
        ]
    print("\n| Measure | Result | Target |\n|---|---|---|")
    for row in rows:
        if row[1]:
            print("| {} | {} | {} |".format(*row))


Measure = Callable[[Namespace, str], dict[str, float]]
PARTS: dict[str, Measure] = {
    "example": with_the_example,
    "no-handler": with_no_handler,
    "together": evicted_together,
    "late": late_leader,
}


def sample(framework: str, measures: list[Measure], repeats: int) -> dict[str, list[float]]:
    samples = defaultdict(list)
    for repeat in range(repeats):
        for measure in measures:
            with step(f"{framework}: {measure.__name__} {repeat + 1}/{repeats}"):
                with scratch_namespace("bench") as namespace:
                    prepare(namespace)
                    # The kubelet looks at its containers once a second. Spread the starts over that second.
                    time.sleep(repeat / repeats)
                    results = measure(namespace, framework)
                print("   ", ", ".join(f"{name} {value:.1f}" for name, value in results.items()), flush=True)
                for name, value in results.items():
                    samples[name].append(value)
                namespace.kubectl("wait", "--for=delete", "pods", "--all", "--timeout=60s", check=False)
    return samples


def main(*arguments: str) -> None:
    parser = argparse.ArgumentParser("python -m tools.bench training", description=__doc__)
    known = f"frameworks ({', '.join(FRAMEWORKS)}) and parts ({', '.join(PARTS)})"
    parser.add_argument("only", nargs="*", help=f"{known}. Only TensorFlow has the last three")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args(arguments)
    if unknown := set(options.only) - {*FRAMEWORKS, *PARTS}:
        parser.error(f"{', '.join(unknown)} is none of the {known}")
    parts = [part for part in PARTS if part in options.only] or PARTS
    plan = {
        framework: measures
        for framework in [name for name in FRAMEWORKS if name in options.only] or FRAMEWORKS
        if (measures := [PARTS[part] for part in parts if part == "example" or framework == "tensorflow"])
    }
    if not plan or options.repeats < 1:
        parser.error("that leaves nothing to measure")
    for framework, measures in plan.items():
        report(framework, sample(framework, [cold_start, *measures], options.repeats))
