"""An upgrade's new downloads and repositories are tried, and nothing of them is kept."""

import hashlib

import pytest

from hooks.common.errors import HookError
from hooks.pod.folder import Pod
from hooks.pod.trial_checks import Checks
from hooks.setup.try_sources import try_sources


@pytest.fixture
def attempt(tmp_path):
    def attempt(downloads=(), repositories=(), due=("download 0", "repository 0")):
        (pod := Pod(str(tmp_path / "pod"))).state.mkdir(parents=True, exist_ok=True)
        setup = {"downloads": downloads, "repositories": repositories}
        try:
            try_sources(Checks(setup, [], "", [], dict.fromkeys(due, "")), pod)
        except HookError as error:
            return str(error)
        assert {path.name for path in pod.state.iterdir()} <= {"steps.json"}
        return None

    return attempt


def test_a_missing_or_wrong_file_is_named_without_its_signature_and_a_passing_fault_is_not(attempt, web):
    web.files, web.faults = {"data": b"rows"}, {"data": [503]}
    assert attempt([{"url": f"{web.url}/data", "sha256": hashlib.sha256(b"rows").hexdigest().upper()}]) is None
    assert "its sha256 is" in attempt([{"url": f"{web.url}/data", "sha256": "0" * 64}])
    missing = [{"url": f"{web.url}/dta?signature=private"}]
    assert attempt(missing) == f"set-up step download ({web.url}/dta) failed: the server answers 404 Not Found"
    assert attempt(missing, due=()) is None


@pytest.mark.parametrize("scheme", ["gs", "s3"])
def test_a_prefix_must_hold_something_and_only_one_object_is_read(attempt, bucket, scheme):
    bucket.objects |= {f"shards/{number}": b"x" for number in range(40)}
    assert attempt([{"url": f"{scheme}://data/shards"}]) is None
    assert len(bucket.reads) == 1
    assert "nothing under that prefix" in attempt([{"url": f"{scheme}://data/shrds"}])


def test_a_repository_and_its_ref_must_exist(attempt, git):
    good = {"url": git.url, "ref": "v1", "secret": "", "submodules": True, "lfs": True}
    assert attempt(repositories=[good]) is None
    assert "no branch or tag 'mian'" in attempt(repositories=[good | {"ref": "mian"}])
    assert "no git repository" in attempt(repositories=[good | {"url": f"{git.url}s"}])
