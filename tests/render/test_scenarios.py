"""Promises that hold for both charts, in every file of values/."""

import shutil

import pytest
import yaml

from tests.render.manifests import Manifests, containers_of
from tools.paths import RELEASED, ROOT, VALUES
from tools.schema import fewest_released_defaults

SCENARIOS = sorted(VALUES.rglob("*.yaml"))
CHARTS = ["xprofiler", "tf-distributed"]


def chart_of(scenario):
    """A scenario's first line names its chart."""
    chart = scenario.read_text().split()[1]
    assert chart in CHARTS, f"{scenario} must start with '# <chart> ...'"
    return chart


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda path: str(path.relative_to(VALUES)))
def test_a_scenario_renders_the_same_on_the_oldest_and_newest_helm_and_kubernetes(render, scenario):
    chart = chart_of(scenario)
    assert render(chart, scenario, helm=4, kubernetes="1.34") == render(chart, scenario, helm=3, kubernetes="1.31")


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda path: str(path.relative_to(VALUES)))
def test_a_scenario_renders_the_same_when_reuse_values_hides_the_newer_values(render, scenario, tmp_path):
    chart = chart_of(scenario)
    copy = shutil.copytree(ROOT / "charts" / chart, tmp_path / chart)
    expected = render(chart, RELEASED / f"{chart}.yaml", scenario)
    for defaults in ((RELEASED / f"{chart}.yaml").read_text(), yaml.safe_dump(fewest_released_defaults(chart))):
        (copy / "values.yaml").write_text(defaults)
        assert render(chart, scenario, source=copy) == expected


@pytest.mark.parametrize("chart", CHARTS)
def test_two_releases_never_select_each_others_pods(render, chart):
    ours, theirs = render(chart, release="one"), render(chart, release="two")
    for service in ours.all("Service"):
        selector = service["spec"]["selector"].items()
        assert not any(selector <= pod["metadata"]["labels"].items() for pod in theirs.pods())
    names = [{(m["kind"], m["metadata"]["name"]) for m in manifests} for manifests in (ours, theirs)]
    assert not names[0] & names[1]


@pytest.mark.parametrize("chart", CHARTS)
def test_every_container_has_requests_and_no_object_is_cluster_wide(render, chart):
    manifests = render(chart)
    assert {manifest["metadata"]["namespace"] for manifest in manifests} == {"ml"}
    assert not [manifest for manifest in manifests if manifest["kind"].startswith("Cluster")]
    for pod in manifests.pods():
        for container in containers_of(pod):
            assert container["resources"]["requests"].keys() >= {"cpu", "memory"}


@pytest.mark.parametrize("chart", CHARTS)
def test_one_value_moves_every_image_to_a_private_registry(render, chart):
    pods = render(chart, {"global": {"imageRegistry": "mirror.example:5000/ml"}}).pods()
    images = {container["image"] for pod in pods for container in containers_of(pod)}
    assert images
    assert all(image.startswith("mirror.example:5000/ml/") and "pkg.dev" not in image for image in images)


POD = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, %s}]}}"


@pytest.mark.parametrize(
    ("fault", "message"),
    [("name: b", "duplicate keys"), ("env: [{name: A}, {name: A}]", "duplicate env"), ("imag: x", "imag")],
)
def test_the_fixture_catches_what_helm_lets_through(fault, message):
    with pytest.raises(Exception, match=message):
        Manifests(POD % fault)
