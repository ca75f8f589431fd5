import pytest

from tests.hooks.launchers import Launchers


@pytest.fixture
def cluster(tmp_path):
    cluster = Launchers(tmp_path)
    yield cluster
    cluster.close()
