import random
import re
import signal

import pytest

from tools.runs import Run

STEPS = 1500
# Every worker's output also goes to shared storage, which outlives its pod.
LOGGED = '''exec > >(trap "" TERM; exec tee -a "/shared/$HOSTNAME.log")
exec python3 /opt/chart/run/multi_worker.py "$@"'''


@pytest.mark.slow
def test_ten_random_kills_evictions_and_resizes_skip_no_step(namespace):
    chance, run, workers = random.Random(4), Run(namespace), 2
    command = ["bash", "-c", LOGGED, "-", f"--steps={STEPS}", "--log-every=1", "--checkpoint-every=10", "--pause=0.03"]
    run.install({"worker": {"command": command}, "run": {"backoffLimit": 10}})
    run.wait_for_log("step 1 loss")
    for _ in range(10):
        action, task = chance.choice(["kill", "evict", "resize"]), f"worker-{chance.randrange(workers)}"
        print(action, task)
        with run.recovering():
            if action == "kill":
                run.signal(task, signal.SIGKILL)
            elif action == "evict":
                run.evict(task)
            else:
                workers = chance.choice([count for count in (1, 2, 3) if count != workers])
                run.set(f"worker.replicas={workers}")
    assert run.outcome(timeout=600) == "Complete"

    logs = "".join(path.read_text() for path in run.shared.glob("*-0.log"))
    assert {int(step) for step in re.findall(r"step (\d+) loss", logs)} == set(range(1, STEPS + 1))
    assert run.summary()["metrics"]["steps"] == STEPS
