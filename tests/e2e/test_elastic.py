"""A run with worker.minReplicas trains on through the loss of a worker, a node or its leader."""

import signal

import pytest

from tools.elastic import PROGRAM, SMALL, ElasticRun, steps_in
from tools.kube import wait_for
from tools.second_node import second_node

BOTH_NODES = {"storage": {"accessMode": "ReadWriteMany"}}


def test_it_goes_on_without_worker_0_grows_back_and_ends_without_a_worker(namespace):
    run = ElasticRun(namespace)
    run.begin()
    run.place("worker-0", "worker-1", "worker-2")
    run.wait_for_size(3)
    run.evict("worker-0")
    run.wait_for_size(2)
    wait_for("the status", lambda: "2 workers, without worker-0" in run.status())
    run.place("worker-0")
    run.wait_for_size(3)
    run.evict("worker-2")
    run.wait_for_size(2)
    summary = run.finish()
    assert [resize["to"]["worker"] for resize in summary["resizes"]] == [2, 3, 2]
    assert (summary["failures"], run.lost_steps(), run.overlaps()) == (0, 0, [])
    assert 0 < summary["goodput"]["workers_share"] < 1
    wait_for("the replacer to stop", lambda: not namespace.find("pods", component="replacer"))


@pytest.mark.slow
@pytest.mark.parametrize("helm", [3, 4])
def test_the_replacer_is_back_for_the_next_run_with_a_reporter_or_without(namespace, helm):
    run = ElasticRun(namespace)
    values = {"script": PROGRAM.read_text(), "worker": {"replicas": 1}, "run": {"fastReplacement": True}}
    run.install(SMALL, values, helm=helm)
    for name, change in ("train", "run.name=second"), ("train/second", "run.name=third,status.enabled=false"):
        wait_for("a step", lambda name=name: steps_in(run.shared / name))
        (run.shared / name / "end").touch()
        wait_for("the replacer to stop", lambda: not namespace.find("pods", component="replacer"))
        run.set(change, helm)
        wait_for("the replacer", lambda: namespace.find("pods", component="replacer"))


@pytest.mark.slow
def test_it_is_suspended_resized_and_loses_its_leader_with_no_step_lost(namespace):
    run = ElasticRun(namespace)
    run.begin({"scheduling": {"schedulerName": ""}})
    run.wait_for_size(3)
    run.evict("leader-0")
    run.wait_for_new_round(3)
    run.set("worker.replicas=2")
    run.wait_for_size(2)
    run.set("run.suspend=true")
    wait_for("the status", lambda: run.status().startswith("train: suspended"))
    run.set("run.suspend=false")
    run.wait_for_new_round(2)
    assert (run.finish()["failures"], run.lost_steps(), run.overlaps()) == (0, 0, [])


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["kill", "cut_off"])
def test_it_goes_on_without_a_lost_node_and_has_its_pod_replaced(namespace, fault):
    with second_node("python") as node:
        run = ElasticRun(namespace)
        run.begin(BOTH_NODES, {"worker": {"tolerations": node.placement["tolerations"]}})
        run.place("worker-1", "worker-2")
        run.place("worker-0", node=node.name)
        run.wait_for_size(3)
        getattr(node, fault)()
        run.wait_for_size(2)
        cause = run.summary()["events"][0]["cause"]
        assert cause == f"worker-0 is gone: the leader has lost touch with its node {node.name}"
        run.place("worker-0")
        run.wait_for_size(3)
        node.start() if fault == "kill" else node.reconnect()
        wait_for("the node to be back", node.is_ready)
        assert (run.finish()["failures"], run.overlaps()) == (0, [])


@pytest.mark.slow
def test_a_pod_that_its_nodes_reboot_has_ended_does_not_lengthen_the_jobs_wait(namespace):
    with second_node("python") as node:
        run = ElasticRun(namespace)
        run.begin(BOTH_NODES, {"worker": {"tolerations": node.placement["tolerations"]}})
        run.place("worker-1", "worker-2")
        run.place("worker-0", node=node.name)
        run.wait_for_size(3)
        node.kill()
        node.start()
        run.place("worker-0")
        assert run.pod("worker-0")["metadata"]["annotations"]["batch.kubernetes.io/job-index-failure-count"] == "0"
        run.wait_for_new_round(3)
        assert (run.finish()["outcome"], run.overlaps()) == ("succeeded", [])


@pytest.mark.slow
def test_a_node_whose_program_keeps_dying_is_named_and_left_out(namespace):
    with second_node("python") as node:
        run = ElasticRun(namespace)
        run.begin(BOTH_NODES, {"worker": {"tolerations": node.placement["tolerations"]}, "run": {"backoffLimit": 3}})
        run.place("worker-0", "worker-2")
        run.place("worker-1", node=node.name)
        run.wait_for_size(3)
        for size in 3, 3, 2:
            run.signal("worker-1", signal.SIGKILL)
            run.wait_for_new_round(size)
        named = f"the last 3 failures all came from the node {node.name}"
        wait_for("the status", lambda: named in (text := run.status()) and "2 workers, without worker-1" in text)
        assert (run.finish()["outcome"], run.overlaps()) == ("succeeded", [])


@pytest.mark.slow
def test_a_leader_that_is_cut_off_with_enough_workers_gives_way_to_its_successor(namespace):
    with second_node("python") as node:
        run = ElasticRun(namespace)
        run.begin(BOTH_NODES, {"worker": {"tolerations": node.placement["tolerations"]}}, leader_on=node.name)
        run.place("worker-0", "worker-1", node=node.name)
        run.place("worker-2")
        run.wait_for_size(3)
        node.cut_off()
        run.wait_for_size(2)  # those on the second node, which still reach the storage
        run.place("leader-0", "worker-0", "worker-1")
        run.wait_for_size(3)
        assert (run.finish()["outcome"], run.overlaps()) == ("succeeded", [])


@pytest.mark.slow
def test_an_upgrade_of_a_run_of_a_fixed_size_does_not_wait_for_the_pods_of_a_dead_node(namespace):
    with second_node("python") as node:
        run = ElasticRun(namespace)
        values = {"worker": {"replicas": 2, "minReplicas": 0, "tolerations": node.placement["tolerations"]}}
        run.begin(BOTH_NODES, values, leader_on=None)
        run.place("worker-0")
        run.place("worker-1", node=node.name)
        run.wait_for_size(2)
        # Kubernetes marks a dead node's pod within a minute only if it was ready.
        namespace.kubectl("wait", "--for=condition=Ready", f"pod/{run.pod_name('worker-1')}", "--timeout=240s")
        node.kill()
        run.set("scheduling.schedulerName=,env.CHANGED=yes,nodeSelector.kubernetes\\.io/hostname=node1")
        run.wait_for_new_round(2)
        assert (run.finish()["outcome"], run.overlaps()) == ("succeeded", [])
