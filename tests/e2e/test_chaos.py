"""Seeded kills, evictions, resizes and rollbacks. `make e2e-slow SEED=7 COUNT=100` chooses them."""

import os
import random
import signal
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import pytest

from tools.kube import wait_for
from tools.runs import Run

SEED, COUNT = int(os.environ.get("SEED") or 1), int(os.environ.get("COUNT") or 10)
ACTIONS = ["kill", "evict", "resize", "rollback", "two resizes", "kill and resize"]


def rounds_of(run):
    """What the program has noted, a list of (time, task, event, step) for each round, oldest first."""
    rounds = defaultdict(list)
    for path in run.shared.glob("train/notes/*"):
        for line in path.read_text().split("\n")[:-1]:
            name, at, task, event, step = line.split()
            rounds[name].append((float(at), int(task), event, int(step)))
    return sorted(map(sorted, rounds.values()))


def steps(notes, event):
    return [step for _, _, what, step in notes if what == event]


@pytest.mark.slow
def test_no_saved_step_is_lost_none_at_a_requested_stop_and_no_two_rounds_overlap(namespace):
    chance, run, sizes = random.Random(SEED), Run(namespace), [2]  # the size of each revision
    script = Path(__file__).with_name("lockstep.py").read_text()
    run.install({"script": script, "run": {"backoffLimit": 3, "healthySeconds": 1, "fastReplacement": True}})
    namespace.kubectl("rollout", "status", "deployment/train-replacer")
    killed = set()

    def settle(after):
        """Wait for a round of the size that the values say, and for its pods to be all that there are."""

        def settled():
            rounds = rounds_of(run)
            pods = [pod for pod in namespace.find("pods", component="worker") if pod["status"]["phase"] != "Failed"]
            stepping = {task for _, task, event, _ in rounds[-1] if event == "step"} if len(rounds) > after else ()
            return len(stepping) == len(pods) == sizes[-1] and run.summary()["failures"] == 0 and len(rounds)

        return wait_for(f"a round of {sizes[-1]}", settled)

    def resize():
        sizes.append(chance.choice([size for size in (1, 2, 3, 4) if size not in sizes[-2:]]))
        run.set(f"worker.replicas={sizes[-1]}")

    count = settle(0)
    for number in range(COUNT):
        action, task = chance.choice(ACTIONS), f"worker-{chance.randrange(sizes[-1])}"
        print(number, action, task, flush=True)
        if action.startswith("kill"):
            killed.add(count - 1)
            run.signal(task, signal.SIGKILL)
        if action == "evict":
            run.evict(task)
        elif action == "rollback" and len(sizes) > 1:
            namespace.helm.run("rollback", "train")
            sizes.append(sizes[-2])
        elif action != "kill":
            for _ in range(2 if action == "two resizes" else 1):
                resize()
        count = settle(count)
    (run.shared / "train/finish").touch()
    assert run.outcome() == "Complete"
    assert run.summary()["cluster"] == {"worker": sizes[-1]}

    rounds = rounds_of(run)
    assert len(rounds) > COUNT
    for number, (earlier, later) in enumerate(pairwise(rounds)):
        assert earlier[-1][0] < later[0][0], f"rounds {number} and {number + 1} overlap"
        (resumed,) = set(steps(later, "resume"))
        assert resumed >= max(steps(earlier, "save") + steps(earlier, "resume")), f"a save is lost after round {number}"
        if number not in killed:
            assert resumed == max(steps(earlier, "step") + steps(earlier, "resume")), f"round {number} lost steps"
