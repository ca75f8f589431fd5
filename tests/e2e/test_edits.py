"""An edit keeps the pods of a run that trains, and gets new ones where the run has ended."""

import pytest

from tools.helm import HelmError
from tools.runs import Run

SAYS = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(print("saved FIRST")))
print("FIRST has", sys.argv[1:], os.environ.get("RATE"))
while "end" not in sys.argv:
    time.sleep(0.1)
"""
SOON = 30  # a kubelet that is not hurried takes a minute or more


def uids(run):
    return [run.pod(task)["metadata"]["uid"] for task in ("worker-0", "worker-1")]


def started(namespace, helm):
    run = Run(namespace)
    run.install({"image": {"repository": "localhost/python"}, "script": SAYS, "env": {"RATE": "1"}}, helm=helm)
    for task in ("worker-0", "worker-1"):
        run.wait_for_log(r"FIRST has \[\] 1\n", task)
    return run


def test_the_pods_stay_and_run_the_new_script_arguments_and_variables(namespace, tmp_path):
    run = started(namespace, helm=4)
    before = uids(run)
    (tmp_path / "script").write_text(SAYS.replace("FIRST", "SECOND"))
    run.set("args={$(RUN_DIR)},env.RATE=2", flags=(f"--set-file=script={tmp_path / 'script'}",))
    for task in ("worker-0", "worker-1"):
        run.wait_for_log(r"saved FIRST\n.*SECOND has \['/shared/train'\] 2\n", task, SOON)
    assert (uids(run), run.summary()["failures"]) == (before, 0)


@pytest.mark.slow
@pytest.mark.parametrize("helm", [3, 4])
def test_an_edit_is_refused_rolled_back_given_to_a_new_pod_and_run_after_the_end(namespace, helm):
    run, client = started(namespace, helm), namespace.helm if helm == 4 else namespace.helm3
    before = uids(run)
    run.set("env.RATE=2", helm)
    run.wait_for_log(r"FIRST has \[\] 2\n", timeout=SOON)
    with pytest.raises(HelmError, match="the edit could not start"):
        run.set("script=print(1", helm, ("--atomic" if helm == 3 else "--rollback-on-failure",))
    client.run("rollback", "train", "1")
    run.wait_for_log(r"has \[\] 2\n.*FIRST has \[\] 1\n", timeout=SOON)
    assert (uids(run), run.log().count("FIRST has")) == (before, 3)

    run.set("worker.replicas=3,args={end}", helm)
    assert run.outcome() == "Complete"
    assert (uids(run), "has []" in run.log("worker-2")) == (before, False)
    run.set("env.RATE=3", helm)
    run.wait_for_log(r"FIRST has \['end'\] 3\n")
    assert run.outcome() == "Complete"
