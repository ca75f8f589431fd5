"""What quotas, queues, GitOps tools and GKE read in tf-distributed's objects."""

import pytest

from tests.render.manifests import containers_of, env_of
from tests.render.test_generation import CHART, CLOUD_TPU, SET_UP
from tools.paths import CHARTS, VALUES

WAVE = "argocd.argoproj.io/sync-wave"
UPGRADE = ("--is-upgrade",)


@pytest.mark.parametrize("values", [CLOUD_TPU, {"evaluator": {"enabled": True}}])
def test_with_limits_for_the_tasks_every_container_has_limits_and_none_above_theirs(render, values):
    limits, hooks_limits = {"cpu": "1500m", "memory": "2G"}, {"cpu": "500m", "memory": "384Mi"}
    manifests = render(
        CHART, values, SET_UP, {"resources": {"limits": limits}, "run": {"fastReplacement": True}}, flags=UPGRADE
    )
    for container in (container for pod in manifests.pods() for container in containers_of(pod)):
        allowed = [{"cpu": "0", "memory": "0"}] if container["name"] == "trial" else [limits, hooks_limits]
        assert container["resources"]["limits"] in allowed, container["name"]


def test_a_limit_that_the_chart_fills_in_is_never_below_its_request(render):
    large = {"resources": {"requests": {"cpu": 2.5, "memory": 5e9}}}
    manifests = render(CHART, {"hooks": large, "capture": large, "resources": {"limits": {"cpu": 64, "memory": "1Ti"}}})
    for component in ("status", "capture"):
        assert manifests.container(component)["resources"]["limits"] == large["resources"]["requests"]
    roomy = render(CHART, {"resources": {"limits": {"cpu": 64, "memory": "1Ti"}}})
    assert roomy.container("capture")["resources"]["limits"] == {"cpu": 2, "memory": "4Gi"}
    assert "limits" not in render(CHART).container("capture")["resources"]


@pytest.mark.parametrize(
    ("scratch", "resources", "requested"),
    [
        ({"size": "9Gi"}, {}, "10240Mi"),
        ({"size": "1.5G"}, {}, "2455Mi"),
        ({"size": "9Gi"}, {"requests": {"ephemeral-storage": "1Gi"}}, "1Gi"),
        ({"size": "9Gi"}, {"limits": {"ephemeral-storage": "2Gi"}}, None),
        ({"size": "9Gi", "type": "claim"}, {}, None),
        ({}, {}, None),
    ],
)
def test_a_task_requests_the_disk_that_its_data_takes(render, scratch, resources, requested):
    container = render(CHART, {"setup": {"scratch": scratch}, "resources": resources}).container("worker")
    assert container["resources"]["requests"].get("ephemeral-storage") == requested


@pytest.mark.parametrize("gang", ["volcano", "coscheduling"])
def test_the_evaluator_takes_no_place_in_a_gang_and_volcano_gets_the_queue_and_the_priority(render, gang):
    scheduling = {"gang": gang, "queue": "gpus", "priorityClassName": "high"}
    manifests = render(CHART, {"evaluator": {"enabled": True}, "scheduling": scheduling})
    group, evaluator = manifests.one("PodGroup"), manifests.pod("evaluator")["metadata"]
    assert group["metadata"]["name"] not in (evaluator["labels"] | evaluator["annotations"]).values()
    if gang == "volcano":
        assert group["spec"] == {"minMember": 2, "queue": "gpus", "priorityClassName": "high"}
        assert evaluator["annotations"]["scheduling.volcano.sh/queue-name"] == "gpus"
    else:
        assert group["spec"] == {"minMember": 2}


def test_argo_cd_checks_a_tpu_after_making_what_the_check_needs_and_before_the_run(render):
    def wave(item):
        return int(item["metadata"].get("annotations", {}).get(WAVE, 0))

    manifests = render(CHART, CLOUD_TPU)
    check, pod = manifests.one("Job", "discovery"), manifests.pod("discovery")["spec"]
    sources = [source for volume in pod["volumes"] for source in volume.get("projected", {}).get("sources", [volume])]
    needed = [manifests.named("ConfigMap", source["configMap"]["name"]) for source in sources if "configMap" in source]
    needed.append(manifests.named("ServiceAccount", pod["serviceAccountName"]))
    assert check["metadata"]["annotations"]["argocd.argoproj.io/hook"] == "Sync"
    assert max(map(wave, needed)) < wave(check) < wave(manifests.one("Job", "chief"))
    # Before a later wave or a hook, Argo CD would wait for the run to end.
    assert wave(manifests.one("Job", "chief")) == max(map(wave, manifests))


def test_a_slice_keeps_to_one_node_pool_of_its_own_and_to_the_users_affinity(render):
    zone = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]}
    own = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [zone]}}}
    manifests = render(CHART, VALUES / "tpu-slice.yaml", {"affinity": own})
    affinity = manifests.pod("worker")["spec"]["affinity"]
    assert affinity.keys() == {"nodeAffinity", "podAffinity", "podAntiAffinity"}
    assert manifests.pod("chief")["spec"]["affinity"] == own
    one_host = render(CHART, VALUES / "tpu-slice.yaml", {"tpu": {"slice": {"topology": "2x2"}}})
    assert "affinity" not in one_host.pod("worker")["spec"]


@pytest.mark.parametrize(
    ("limits", "watched"),
    [({"nvidia.com/gpu": 1}, True), ({"nvidia.com/mig-1g.5gb": "1"}, True), ({"nvidia.com/gpu": 0}, False)],
)
def test_only_a_task_that_asks_for_a_gpu_is_watched_for_one(render, limits, watched):
    manifests = render(CHART, {"chief": {"enabled": True}, "worker": {"resources": {"limits": limits}}})
    assert ("TF_DISTRIBUTED_GPUS" in env_of(manifests.container("worker"))) == watched
    assert "TF_DISTRIBUTED_GPUS" not in env_of(manifests.container("chief"))


def test_a_subchart_tries_only_its_image_since_its_parent_may_be_making_the_rest(render, tmp_path):
    values = {"envFrom": [{"secretRef": {"name": "theirs"}}], "storage": {"existingClaim": "theirs"}}
    assert str(render(CHART, values, flags=UPGRADE).pod("trial")).count("theirs") == 2
    (tmp_path / "charts").mkdir()
    (tmp_path / "charts" / CHART).symlink_to(CHARTS / CHART)
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: parent, version: 1.0.0}")
    assert "theirs" not in str(render(CHART, {CHART: values}, flags=UPGRADE, source=tmp_path).pod("trial"))


def test_every_fixed_id_can_be_left_to_openshift(render):
    unset = dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"))
    for pod in render(CHART, {"podSecurityContext": unset}, flags=UPGRADE).pods():
        assert not pod["spec"]["securityContext"].keys() & unset.keys()
