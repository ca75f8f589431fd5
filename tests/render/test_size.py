"""The largest program that the chart accepts fits in what Kubernetes stores, with every hook switched on."""

import base64
import json
import random
import string

import pytest

from tests.render import releases
from tests.render.test_generation import CHART, CLOUD_TPU, SET_UP
from tools.paths import VALUES

EVERY_HOOK = (CLOUD_TPU, SET_UP, {"run": {"fastReplacement": True}, "command": ["true"]})
WITH_CAPTURE = (SET_UP, {"run": {"fastReplacement": True}, "command": ["true"]})  # a Cloud TPU has none
ANNOTATION_LIMIT = 256 * 1024
ROOM_FOR_OTHER_VALUES = 30_000
MOST_USED = 0.75  # of a limit, by what the charts themselves bring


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
def test_every_object_fits_in_the_annotation_that_kubectl_apply_and_argo_cd_copy_it_to(render, values):
    manifests = render(CHART, *values, {"code": largest_code()})
    sizes = {each["metadata"]["name"]: len(json.dumps(each, separators=(",", ":"))) for each in manifests}
    assert {name: size for name, size in sizes.items() if size > ANNOTATION_LIMIT - 4096} == {}


@pytest.mark.parametrize(
    ("chart", "values"), [(CHART, EVERY_HOOK), (CHART, WITH_CAPTURE), ("xprofiler", [VALUES / "prod.yaml"])]
)
def test_the_charts_own_content_leaves_a_quarter_of_every_limit_free(render, chart, values):
    """The annotation's limit is the lowest on an object: a ConfigMap may hold 1 MiB."""
    sizes = {each["metadata"]["name"]: len(json.dumps(each, separators=(",", ":"))) for each in render(chart, *values)}
    assert {name: size for name, size in sizes.items() if size > MOST_USED * ANNOTATION_LIMIT} == {}
    assert releases.after_reuse_values(chart, *values) < MOST_USED * releases.LIMIT
