"""Fixtures: what set-up fetches from."""

import pytest

from hooks.common import retry
from tools.origins import Faulty, GitOrigin, WebOrigin
from tools.standins import s3
from tools.standins.gcs_xml import Bucket
from tools.standins.metadata import Metadata
from tools.standins.web import serving


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retry, "PAUSES_SECONDS", (0.001, 0.01))


@pytest.fixture(scope="module")
def origin():
    with WebOrigin("127.0.0.1").running() as origin:
        yield origin


@pytest.fixture
def web(origin):
    origin.files, origin.faults = {}, {}
    origin.hits.clear()
    return origin


@pytest.fixture
def bucket(monkeypatch):
    """gs://data and s3://data."""
    bucket = Bucket({})
    amazon = Faulty(lambda request: Bucket(bucket.objects, reads=bucket.reads, allows=s3.is_signed)(request))
    bucket.fronts = {"gs": Faulty(bucket), "s3": amazon}
    with serving(bucket.fronts["gs"]) as gcs, serving(amazon) as aws, serving(Metadata()) as metadata:
        variables = {"STORAGE_EMULATOR_HOST": f"http://{gcs}", "AWS_ENDPOINT_URL": f"http://{aws}", **s3.KEY}
        variables |= {"GCE_METADATA_HOST": metadata, "GCE_METADATA_IP": metadata, "HOME": "/nonexistent"}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield bucket
        for front in bucket.fronts.values():
            front.released.set()


@pytest.fixture
def git(tmp_path):
    origin = GitOrigin(tmp_path / "models")
    origin.first = origin.commit({"version": "1"})
    origin.git("tag", "--annotate", "--message=v1", "v1")
    origin.second = origin.commit({"version": "2"})
    origin.git("branch", "release/2")
    origin.third = origin.commit({"version": "3"})
    origin.last = origin.commit({"version": "4"})
    origin.front = Faulty(origin)
    with serving(origin.front) as address:
        origin.url = f"http://{address}/models"
        yield origin
        origin.front.released.set()
