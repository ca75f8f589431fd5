"""The largest program that the chart accepts fits in what Kubernetes stores, with every hook switched on.

The quarter that must stay free is of what the charts bring. Helm stores a program three times, in the values, in the
reused defaults and in the manifest, so the largest takes about 60% of a release by itself.
"""

import base64
import json
import random
import string

import pytest

from tests.render import releases
from tests.render.test_generation import CHART, CLOUD_TPU, SET_UP
from tools.archives import PODS
from tools.paths import VALUES

EVERY_HOOK = (CLOUD_TPU, SET_UP, {"run": {"fastReplacement": True}, "command": ["true"]})
WITH_CAPTURE = (SET_UP, {"run": {"fastReplacement": True}, "command": ["true"]})  # a Cloud TPU has none
FULL_VIEWER = (VALUES / "prod.yaml", {"networkPolicy": {"enabled": True}})
FULLEST = {CHART: [EVERY_HOOK, WITH_CAPTURE], "xprofiler": [FULL_VIEWER, (*FULL_VIEWER, {"logdir": "pvc://logs"})]}
UPGRADE = ["--is-upgrade"]  # which renders the most
ANNOTATION_LIMIT = 256 * 1024
ROOM_FOR_OTHER_VALUES = 30_000
MOST_USED = 0.75  # of a limit, by what the charts themselves bring


def larger_than(limit, manifests):
    sizes = (
        (each["kind"], each["metadata"]["name"], len(json.dumps(each, separators=(",", ":")))) for each in manifests
    )
    return [found for found in sizes if found[2] > limit]


def largest_code():
    return base64.encodebytes(random.Random(0).randbytes(150_000)).decode().replace("\n", "\r\n")


def largest_script():
    """Of the characters that take one byte in JSON, at random, so that it hardly compresses."""
    alphabet = sorted(set(string.ascii_letters + string.digits + string.punctuation) - set('"\\<>&'))
    return "".join(random.Random(0).choices(alphabet, k=199_998))


@pytest.mark.parametrize("values", [EVERY_HOOK, WITH_CAPTURE], ids=["tpu", "workers"])
@pytest.mark.parametrize(("key", "largest"), [("code", largest_code), ("script", largest_script)])
def test_it_fits_in_a_release_that_reuses_its_values(values, key, largest):
    assert releases.after_reuse_values(CHART, *values, {key: largest()}) < releases.LIMIT - ROOM_FOR_OTHER_VALUES


@pytest.mark.parametrize("values", [EVERY_HOOK, WITH_CAPTURE], ids=["tpu", "workers"])
@pytest.mark.parametrize(("key", "largest"), [("code", largest_code), ("script", largest_script)])
def test_every_object_fits_in_the_annotation_that_kubectl_apply_and_argo_cd_copy_it_to(render, values, key, largest):
    assert larger_than(ANNOTATION_LIMIT - 4096, render(CHART, *values, {key: largest()}, flags=UPGRADE)) == []


@pytest.mark.parametrize(("chart", "scenarios"), FULLEST.items(), ids=FULLEST)
def test_the_charts_own_content_leaves_a_quarter_of_every_limit_free(render, chart, scenarios):
    """The annotation's limit is the lowest on an object: a ConfigMap may hold 1 MiB."""
    shipped = set()
    for values in scenarios:
        manifests = render(chart, *values, flags=UPGRADE)
        assert larger_than(MOST_USED * ANNOTATION_LIMIT, manifests) == []
        assert releases.after_reuse_values(chart, *values) < MOST_USED * releases.LIMIT
        shipped.update(name for each in manifests for name in each.get("binaryData", {}))
    assert shipped == {f"{pod}.tar.bz2" for pod in PODS[chart]}, "these scenarios must switch every hook on"
