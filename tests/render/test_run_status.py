"""The reporter and the copy ask for little, and keep out of the run's way."""

import pytest

from tools.paths import VALUES

CHART = "tf-distributed"


def test_the_reporter_may_change_only_its_config_map_and_the_runs_jobs_and_the_program_nothing(render):
    manifests = render(CHART)
    rules = manifests.named("Role", "train-status")["rules"]
    writing = [
        (rule["resources"], rule["resourceNames"]) for rule in rules if {*rule["verbs"]} - {"list", "get", "watch"}
    ]
    job = manifests.one("Job", "worker")["metadata"]["name"]
    assert writing == [(["configmaps"], ["train-status"]), (["jobs"], [job])]
    assert manifests.pod("status")["spec"]["serviceAccountName"] == "train-status"
    assert not any(manifests.pod(name)["spec"]["automountServiceAccountToken"] for name in ("worker", "copy"))
    assert manifests.one("ConfigMap", "status")["data"].keys() == {"key", "hint"}


def test_neither_takes_a_gpu_or_a_place_in_a_gang_or_queue(render):
    scheduling = {"queue": "team", "gang": "coscheduling", "priorityClassName": "high"}
    hooks = {"resources": {"limits": {"cpu": 1, "memory": "1Gi", "nvidia.com/gpu": 1}}}
    manifests = render(CHART, VALUES / "multi-worker-gpu.yaml", {"scheduling": scheduling, "hooks": hooks})
    for manifest in (manifests.one("Job", "status"), manifests.one("CronJob", "copy")):
        assert not [word for word in ("kueue", "pod-group", "priority", "/generation") if word in str(manifest)]
    for component in ("status", "copy"):
        assert manifests.container(component)["resources"]["limits"] == {"cpu": 1, "memory": "1Gi"}


def test_a_reporters_job_keeps_its_name_exactly_as_long_as_its_pod_stays_the_same(render):
    own = {"worker": {"nodeSelector": {"pool": "gpu"}}}
    rules = {"worker": {"replicas": 5}, "run": {"backoffLimit": 9, "suspend": True}}
    first, ruled, moved = (render(CHART, own, more) for more in ({}, rules, {"nodeSelector": {"pool": "cpu"}}))
    names = [manifests.one("Job", "status")["metadata"]["name"] for manifests in (first, ruled, moved)]
    assert names[0] == names[1] != names[2]
    assert first.pod("status") == ruled.pod("status")
    assert ruled.one("Job", "status")["spec"]["suspend"]
    assert first.role_jobs() == moved.role_jobs()


@pytest.mark.parametrize("values", [{"status": {"enabled": False}}, {"rbac": {"create": False}}])
def test_without_a_reporter_the_results_can_still_be_copied(render, values):
    manifests = render(CHART, values)
    assert not [manifest for manifest in manifests if "train-status" in str(manifest.get("spec", manifest["metadata"]))]
    assert manifests.one("CronJob", "copy")


def test_a_copy_of_a_host_path_goes_where_the_leader_went(render):
    values = {"storage": {"hostPath": "/mnt/disk"}, "worker": {"nodeSelector": {"kubernetes.io/hostname": "a"}}}
    assert render(CHART, values).pod("copy")["spec"]["nodeSelector"] == {"kubernetes.io/hostname": "a"}
