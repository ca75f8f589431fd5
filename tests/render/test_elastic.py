"""worker.minReplicas gives the leader a pod of its own, and is refused where a run cannot do without a worker."""

import pytest

from tests.render.test_generation import CHART

ELASTIC = {"worker": {"replicas": 3, "minReplicas": 2}}


def test_the_leader_has_no_devices_and_may_be_kept_off_the_workers_nodes(render):
    worker = ELASTIC["worker"] | {
        "nodeSelector": {"pool": "spot"},
        "tolerations": [{"key": "gpu", "operator": "Exists"}],
    }
    values = {"worker": worker, "leader": {"nodeSelector": {"pool": "steady"}}, "runtimeClassName": "nvidia"}
    values |= {"resources": {"limits": {"nvidia.com/gpu": 8, "memory": "900Gi"}}}
    leader = render(CHART, values).pod("leader")["spec"]
    assert (leader["nodeSelector"], leader.get("runtimeClassName")) == ({"pool": "steady"}, None)
    assert [each["key"] for each in leader["tolerations"]] == ["gpu", "node.kubernetes.io/unreachable"]
    limits = [container["resources"]["limits"] for container in leader["initContainers"] + leader["containers"]]
    assert limits == [{"memory": "4Gi"}] * 2


def test_the_pods_that_look_after_the_run_stay_with_the_leader(render):
    leader = {"nodeSelector": {"pool": "steady"}, "tolerations": [{"key": "steady", "operator": "Exists"}]}
    manifests = render(CHART, ELASTIC, {"leader": leader}, flags=["--is-upgrade"])
    for component in ("status", "upgrade", "trial", "setup-trial", "copy", "replacer"):
        pod = manifests.pod(component)["spec"]
        assert (pod["nodeSelector"], pod["tolerations"][:1]) == tuple(leader.values()), component
    assert "nodeSelector" not in render(CHART, {"leader": leader}).pod("status")["spec"]


def test_the_replacer_stays_off_nodes_that_only_the_workers_tolerate(render):
    manifests = render(CHART, ELASTIC, {"worker": {"tolerations": [{"key": "spot", "operator": "Exists"}]}})
    assert "spot" not in [each["key"] for each in manifests.pod("replacer")["spec"]["tolerations"]]


def test_an_upgrade_that_turns_it_off_does_not_wait_for_a_dead_node(render):
    manifests = render(CHART, flags=["--is-upgrade"])
    for component in ("upgrade", "trial", "setup-trial"):
        pod = manifests.pod(component)["spec"]
        (preferred,) = pod["affinity"]["podAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
        assert "leader" in preferred["podAffinityTerm"]["labelSelector"]["matchLabels"].values()
        assert [each["tolerationSeconds"] for each in pod["tolerations"]] == [10]


def test_the_number_can_change_under_running_pods(render):
    pods = [render(CHART, {"worker": {"replicas": 3, "minReplicas": count}}).pod("worker") for count in (1, 2, 0)]
    assert pods[0] == pods[1] != pods[2]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"mode": "parameterServer"}, "needs mode multiWorker"),
        ({"mode": "tpu", "tpu": {"slice": {"accelerator": "tpu-v5p-slice", "topology": "2x2x2"}}}, "a TPU needs all"),
        ({"chief": {"enabled": True}}, "needs a run with no chief"),
        ({"run": {"successRule": "all"}}, "needs run.successRule=chief"),
        ({"storage": {"enabled": False}}, "needs storage.enabled"),
        ({"scheduling": {"queue": "team"}}, "needs a run in no queue"),
        ({"rbac": {"create": False}}, "needs rbac.create"),
        ({"istioSidecar": True}, "needs pods without istioSidecar"),
        ({"worker": {"replicas": 1, "minReplicas": 2}}, "2 is more than worker.replicas"),
    ],
)
def test_it_is_refused_where_it_cannot_work(refusal, values, words):
    error = refusal(CHART, ELASTIC | values)
    assert "worker.minReplicas: " in error
    assert words in error
