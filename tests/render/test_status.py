"""The Jobs before and after an install, and followClaim."""

import pytest

from tests.render.manifests import Manifests, pod_of
from tools.helm import Helm
from tools.paths import CHARTS

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def events_of(manifest):
    return manifest["metadata"].get("annotations", {}).get("helm.sh/hook", "")


def job(manifests, event):
    (found,) = (job for job in manifests.all("Job", "status") if event in events_of(job))
    return found


def test_the_claim_hook_brings_all_that_it_needs_and_takes_it_away(render):
    manifests = render("xprofiler")
    pod = pod_of(job(manifests, "pre-install"))["spec"]
    needed = [manifests.named(kind, pod["serviceAccountName"]) for kind in ("ServiceAccount", "Role", "RoleBinding")]
    needed += [manifests.named("ConfigMap", v["configMap"]["name"]) for v in pod["volumes"] if "configMap" in v]
    for manifest in needed:
        annotations = manifest["metadata"]["annotations"]
        assert events_of(manifest) == "pre-install,pre-upgrade"
        assert int(annotations["helm.sh/hook-weight"]) < 0
        assert {"hook-succeeded", "hook-failed"} <= set(annotations["helm.sh/hook-delete-policy"].split(","))
    assert not any("patch" in rule["verbs"] for rule in needed[1]["rules"])


def test_under_an_umbrella_chart_a_sibling_may_still_create_the_claim(tmp_path):
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: umbrella, version: 1.0.0}")
    (tmp_path / "charts").mkdir()
    (tmp_path / "charts/xprofiler").symlink_to(CHARTS / "xprofiler")
    manifests = Manifests(Helm().template("ml", tmp_path, {"xprofiler": {"logdir": "pvc://logs"}}))
    assert "--may-be-missing" in pod_of(job(manifests, "pre-install"))["spec"]["containers"][0]["args"]


def test_a_changed_job_gets_a_new_name_so_that_kubectl_can_apply_it(render):
    jobs = [job(render("xprofiler", {"readyCheck": {"timeoutSeconds": s}}), "post-install") for s in (60, "60", 90)]
    first, same, other = (job["metadata"]["name"] for job in jobs)
    assert first == same != other


def test_both_checks_can_be_turned_off(render):
    manifests = render("xprofiler", {"readyCheck": {"enabled": False}, "preflight": {"enabled": False}})
    assert not manifests.all("Job") + manifests.all("Role")


def test_viewers_follow_the_claim_under_an_absolute_logdir_and_keep_the_users_affinity(render):
    claims = {"code": "/mnt", "runs": "/mnt/runs", "other": "/mnt/run"}
    term = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"a": "b"}}}
    values = {
        "logdir": "/mnt/runs/a",
        "followClaim": True,
        "volumes": [{"name": name, "persistentVolumeClaim": {"claimName": f"{name}-claim"}} for name in claims],
        "volumeMounts": [{"name": name, "mountPath": path} for name, path in claims.items()],
        "affinity": {"podAntiAffinity": {REQUIRED: [term]}},
    }
    manifests = render("xprofiler", values)
    viewer, label = manifests.pod("viewer"), "claim.xprofiler/runs-claim"
    (ours,) = viewer["spec"]["affinity"]["podAffinity"][REQUIRED]
    assert ours["labelSelector"]["matchLabels"] == {label: viewer["metadata"]["labels"][label]}
    assert viewer["spec"]["affinity"]["podAntiAffinity"] == {REQUIRED: [term]}
    assert {"runs-claim", f"--follow={label}"} <= set(
        pod_of(job(manifests, "pre-install"))["spec"]["containers"][0]["args"]
    )


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"logdir": "gs://bucket"}, 'followClaim: logdir "gs://bucket" is not on a claim'),
        ({"affinity": {"podAffinity": {REQUIRED: [{"topologyKey": "zone"}]}}}, "Make the term a preferred one"),
    ],
)
def test_follow_claim_is_refused_where_it_could_not_work(refusal, values, message):
    assert message in refusal("xprofiler", {"followClaim": True}, values)
