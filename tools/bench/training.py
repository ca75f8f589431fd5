"""tf-distributed against plain pods with one ClusterIP Service a task, all running the bundled example."""

import json
import re
import signal
import statistics
import time
from collections import defaultdict
from datetime import datetime

import yaml

from tools.helm import Helm
from tools.kube import Namespace, Object, scratch_namespace, wait_for
from tools.paths import CHARTS, LOCAL
from tools.profiles import new_claim
from tools.progress import step
from tools.runs import Run

REPEATS = 7
LATE_SECONDS = 15
ARGS = ["--log-every=1", "--pause=0.1"]
VALUES = {"args": ARGS, "storage": {"existingClaim": "train-shared"}}


def next_step(namespace: Namespace, since: float) -> tuple[float, int]:
    """Seconds from `since` to the first step of the next start, and its number.

    It reads the node's log files, since polling with kubectl would take CPU from what is measured.
    """

    def find() -> tuple[float, int] | None:
        for path in (LOCAL / "cluster/state/log/pods").glob(f"{namespace.name}_*/tensorflow/*.log"):
            text = path.read_text() if path.exists() else ""
            for stamp, number in re.findall(r"starting at step.*?\n(\S+) stdout F step (\d+) loss", text, re.DOTALL):
                if (seconds := datetime.fromisoformat(stamp).timestamp() - since) > 0:
                    return seconds, int(number)
        return None

    return wait_for("a first step", find)


def prepare(namespace: Namespace) -> None:
    """Both sides start with a claim that is already bound."""
    new_claim(namespace, "train-shared")
    namespace.kubectl("wait", "pvc/train-shared", "--for=jsonpath={.status.phase}=Bound")


def plain_objects() -> list[Object]:
    examples = {path.name: path.read_text() for path in (CHARTS / "tf-distributed/files/examples").glob("*.py")}
    objects: list[Object] = [{"kind": "ConfigMap", "metadata": {"name": "code"}, "data": examples}]
    for index in range(2):
        name = f"worker{index}"
        config = {"cluster": {"worker": ["worker0:2222", "worker1:2222"]}, "task": {"type": "worker", "index": index}}
        env = {"TF_CONFIG": json.dumps(config), "RUN_DIR": "/shared", "METRICS_FILE": "/shared/metrics.json"}
        container = {
            "name": "tensorflow",
            "image": "localhost/tensorflow:dev",
            "command": ["python3", "-u", "/code/multi_worker.py", *ARGS],
            "env": [{"name": key, "value": value} for key, value in env.items()],
            "resources": {"requests": {"cpu": "20m", "memory": "256Mi"}},
            "volumeMounts": [{"name": "code", "mountPath": "/code"}, {"name": "shared", "mountPath": "/shared"}],
        }
        volumes = [
            {"name": "code", "configMap": {"name": "code"}},
            {"name": "shared", "persistentVolumeClaim": {"claimName": "train-shared"}},
        ]
        metadata = {"name": name, "labels": {"task": name}}
        objects += [
            {"kind": "Service", "metadata": metadata, "spec": {"selector": {"task": name}, "ports": [{"port": 2222}]}},
            {"kind": "Pod", "metadata": metadata, "spec": {"containers": [container], "volumes": volumes}},
        ]
    return [{"apiVersion": "v1", **item} for item in objects]


def cold_start(namespace: Namespace) -> dict[str, float]:
    namespace.enforce("baseline")
    start = time.time()
    namespace.apply(*plain_objects())
    return {"cold": next_step(namespace, start)[0]}


def lifecycle(namespace: Namespace) -> dict[str, float]:
    run, results, start = Run(namespace), {}, time.time()
    run.install(VALUES)
    results["install"] = next_step(namespace, start)[0]

    start = time.time()
    run.signal("worker-1", signal.SIGKILL)
    results["kill"] = next_step(namespace, start)[0]

    start = time.time()
    namespace.kubectl("delete", "pod", run.pod_name("worker-1"), "--wait=false")
    results["delete"] = next_step(namespace, start)[0]
    status = run.python("worker-0", "print(open('/proc/1/status').read())")
    results["memory"] = int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / 1e6

    with run.recording() as log:
        start = time.time()
        run.set("worker.replicas=3")
        results["resize"], first = next_step(namespace, start)
    results["lost"] = int(re.findall(r"step (\d+) loss", log.getvalue())[-1]) + 1 - first
    return results


def late_leader(namespace: Namespace) -> dict[str, float]:
    """No scheduler serves these pods, so they arrive when this binds them."""
    run = Run(namespace)

    def bind(task: str) -> None:
        binding = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": run.pod_name(task)}}
        namespace.kubectl(
            "create", "-f", "-", stdin=json.dumps({**binding, "target": {"kind": "Node", "name": "node1"}})
        )

    run.install(VALUES, {"scheduling": {"schedulerName": "by-hand"}})
    bind("worker-1")
    time.sleep(LATE_SECONDS)
    start = time.time()
    bind("worker-0")
    return {"late": next_step(namespace, start)[0]}


def objects_at(workers: int) -> int:
    text = Helm().template("train", "tf-distributed", {"worker": {"replicas": workers}})
    return len(list(filter(None, yaml.safe_load_all(text))))


def main() -> None:
    samples = defaultdict(list)
    for repeat in range(REPEATS):
        for measure in (cold_start, lifecycle, late_leader):
            with step(f"{measure.__name__} {repeat + 1}/{REPEATS}"):
                with scratch_namespace("bench") as namespace:
                    prepare(namespace)
                    # The kubelet looks at its containers once a second. Spread the starts over that second.
                    time.sleep(repeat / REPEATS)
                    for name, value in measure(namespace).items():
                        samples[name].append(value)
                namespace.kubectl("wait", "--for=delete", "pods", "--all", "--timeout=60s", check=False)
    median = {name: statistics.median(values) for name, values in samples.items()}

    print(f"\n| Measure | Result | Against a cold start of {median['cold']:.1f} s | Target |\n|---|---|---|---|")
    for name, title, target in (
        ("install", "`helm install` to the first step", "1.25 x"),
        ("late", f"worker 0 arrives {LATE_SECONDS} s late, from then to the first step", "1.25 x"),
        ("kill", "a worker's program is killed, to the next step", "2 x"),
        ("delete", "a worker's pod is deleted, to the next step", "2 x"),
        ("resize", "`helm upgrade` from 2 to 3 workers, to the next step", "2 x"),
    ):
        print(f"| {title} | {median[name]:.1f} s | {median[name] / median['cold']:.2f} x | {target} |")
    print(f"| steps lost in that resize (the most) | {max(samples['lost'])} | | 0 |")
    print(f"| objects at 1,000 workers, and at 2 | {objects_at(1000)}, {objects_at(2)} | | equal |")
    print(f"| the leader's launcher, peak resident memory | {median['memory']:.0f} MB | | 30 MB |")
