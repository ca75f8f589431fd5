import pytest
from playwright.sync_api import expect

from tools import copies
from tools.kube import scratch_namespace
from tools.paths import KUBECONFIG

expect.set_options(timeout=120_000)  # its own 5 s are too few beside other tests


@pytest.fixture(scope="module")
def kube_config():
    """pytest-helm-charts would take the ambient KUBECONFIG."""
    assert KUBECONFIG.exists(), "the embedded cluster is not running: make cluster-up"
    assert not copies.differences(), "the charts have stale copies of the hooks: make generate"
    return str(KUBECONFIG)


@pytest.fixture
def namespace(kube_cluster):
    """A new namespace that enforces the `restricted` Pod Security level."""
    with scratch_namespace("test") as namespace:
        yield namespace


@pytest.fixture(scope="module")
def module_namespace(kube_cluster):
    """The same, shared by a module's tests. Mark them with one `xdist_group`."""
    with scratch_namespace("test") as namespace:
        yield namespace


@pytest.fixture
def tfd_cache(tmp_path, monkeypatch):
    """Otherwise tfd would remember each test's checksums in the user's home folder."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    for name in ("namespace", "module_namespace"):
        if report.failed and name in getattr(item, "funcargs", {}):
            report.sections.append((name, item.funcargs[name].describe()))
    return report
