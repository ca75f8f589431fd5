import pytest

from tests.render.manifests import containers_of
from tools.paths import VALUES

PROD = VALUES / "prod.yaml"


@pytest.fixture(scope="module")
def prod(render):
    return render("xprofiler", PROD)


def test_helm_holds_neither_the_url_nor_the_registration(prod):
    assert "proxy-url" not in prod.named("Service", "xprofiler")["metadata"].get("annotations", {})
    assert "data" not in prod.one("ConfigMap", "proxy")


def test_the_proxy_may_change_only_its_own_service_and_config_map(prod):
    writes = [rule for rule in prod.one("Role", "proxy")["rules"] if rule["verbs"] != ["list"]]
    assert [(rule["resources"], rule["resourceNames"]) for rule in writes] == [
        (["services"], ["xprofiler"]),
        (["configmaps"], ["xprofiler-proxy"]),
    ]


def test_the_agent_gets_no_token_of_the_cluster(prod):
    assert prod.pod("proxy")["spec"]["automountServiceAccountToken"] is False
    assert [mount["name"] for mount in prod.container("proxy", "agent")["volumeMounts"]] == ["handover"]


def test_on_the_nodes_network_the_agent_still_finds_the_service_and_waits_for_slow_pages(prod):
    pod = prod.pod("proxy")
    assert (pod["spec"]["hostNetwork"], pod["spec"]["dnsPolicy"]) == (True, "ClusterFirstWithHostNet")
    assert not any("ports" in container for container in containers_of(pod))
    assert {"--host=xprofiler-relay.ml.svc:8080", "--proxy-timeout=600s"} <= set(
        prod.container("proxy", "agent")["args"]
    )


def test_the_labels_for_googles_cli_are_opt_in(prod, render):
    assert "role" not in prod.named("Service", "xprofiler")["metadata"]["labels"]
    service = render("xprofiler", PROD, {"proxy": {"cliZone": "us-central1-a"}}).named("Service", "xprofiler")
    wanted = {"role": "xprofiler-proxy-service", "instance": "xprofiler", "zone": "us-central1-a"}
    assert wanted.items() <= service["metadata"]["labels"].items()
    assert service["metadata"]["annotations"]["log-directory"] == "gs://my-bucket/profiles"


def test_the_longest_release_name_fits_every_object(render):
    manifests = render("xprofiler", PROD, {"logdir": "pvc://logs"}, release="r" * 53)
    assert len(manifests.one("StatefulSet", "proxy")["metadata"]["name"]) <= 52
    assert max(len(job["metadata"]["name"]) for job in manifests.all("Job", "status")) <= 63


@pytest.mark.parametrize(
    ("proxy", "message"),
    [
        ({"region": "us-central1-a"}, 'proxy.region: "us-central1-a" is a zone. Use its region, us-central1.'),
        ({"region": None}, 'proxy.region: "" is not a region'),
        ({"cliZone": "us-central1"}, 'proxy.cliZone: "us-central1" is not a zone'),
        ({"configUrl": "gs://bucket/file"}, "proxy.configUrl: give an https:// URL"),
    ],
)
def test_a_wrong_setting_is_refused_with_the_fix(refusal, proxy, message):
    assert message in refusal("xprofiler", PROD, {"proxy": proxy})
