"""A run has one version of each input from its start to its end, and a new run has the current one."""

import os
import shutil
import subprocess
import sys
import threading
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from hooks.common.errors import HookError
from hooks.common.files import write_json
from hooks.setup.download.fetch import digest
from hooks.setup.stage import Stage
from tests.hooks.setup.stages import checkout, contents, end, pod_for, set_up, tar_of
from tools.origins import index_files, wheel
from tools.paths import ROOT
from tools.standins.web import Reply, serving

REINSTALL = {"launch": "second", "install": {"uid": "second", "created_at": 2**32}}
UPGRADE = {"launch": "second"}


@pytest.fixture
def world(web, bucket, git, tmp_path):
    """An input of each kind, whose sources `publish` changes, and what a new pod gets of them."""
    root = tmp_path / "shared"

    def publish(version):
        web.files = {"shared": version, "own.tgz": tar_of(("own", version), ("link", "own"))}
        bucket.objects = {"shared/object": version, "own/object": version, f"own/{version.decode()}/only": version}
        git.commit({"version": version.decode()})

    def seen(task="worker-0", release="train", **state):
        downloads = [{"url": url, "path": str(root / "to")} for url in (f"{web.url}/shared", "gs://data/shared/")]
        downloads += [{"url": f"{web.url}/own.tgz", "path": "to", "unpack": True}]
        downloads += [{"url": "s3://data/own/", "path": "to"}]
        pod = pod_for(root, release, state=state, downloads=downloads, repositories=[checkout(git.url)])
        Stage(pod).run(task)
        files = [*contents(root / "to").values(), *contents(pod.folder / "data/to").values()]
        assert len(files) == 6
        return {*files, (pod.folder / "data/code/version").read_bytes()}

    publish(b"old")
    assert seen() == {b"old"}
    publish(b"new")
    return SimpleNamespace(root=root, seen=seen)


@pytest.fixture
def nearly_full(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4000))


def force_push(git):
    git.git("commit", "--amend", "--message=rewritten")
    git.git("reset", "--soft", git.first)
    git.git("commit", "--message=squashed")
    git.git("reflog", "expire", "--expire=now", "--all")
    git.git("gc", "--quiet", "--prune=now")


def test_every_later_pod_of_a_run_gets_its_first_versions_though_the_sources_are_gone(world, web, bucket, git):
    force_push(git)
    web.files, bucket.objects = {}, {}
    assert world.seen("worker-1") == world.seen() == {b"old"}
    end(world.root / "train", "stopped")
    assert world.seen(**UPGRADE) == world.seen("worker-1", **UPGRADE) == {b"old"}


@pytest.mark.parametrize(
    ("outcome", "start"),
    [
        ("stopped", REINSTALL),
        ("stopped", UPGRADE | {"release": "train/named"}),
        ("succeeded", UPGRADE),
        ("failed", UPGRADE),
    ],
    ids=["reinstall", "new name", "succeeded", "failed"],
)
def test_a_new_run_gets_the_current_versions(world, outcome, start):
    end(world.root / "train", outcome)
    assert world.seen(**start) == world.seen("worker-1", **start) == {b"new"}
    if outcome != "stopped":
        assert len(list(world.root.glob("train/.run/inputs/*.tar"))) == 3


def test_a_run_that_is_taken_up_again_gets_back_what_another_run_replaced(world):
    end(world.root / "train", "stopped")
    assert world.seen(release="train/other", **UPGRADE) == {b"new"}
    end(world.root / "train/other", "succeeded", "second")
    assert world.seen(launch="third") == {b"old"}
    assert not (world.root / "train/other/.run/inputs").exists()


def test_another_release_does_not_change_a_download_under_a_run(world):
    end(world.root / "train", "running")
    with pytest.raises(HookError, match=r"an earlier version of .* which the run in .*/train is using"):
        world.seen(release="other")
    assert world.seen() == {b"old"}


def test_an_upgrade_fetches_only_the_input_that_it_changes(web, tmp_path):
    def seen(*names, **state):
        pod = pod_for(tmp_path, state=state, downloads=[{"url": f"{web.url}/{name}", "path": "to"} for name in names])
        Stage(pod).run("worker-0")
        return contents(pod.folder / "data/to")

    web.files = {"a": b"old", "b": b"old"}
    seen("a", "b?v=1")
    web.files = {"a": b"new", "b": b"new"}
    assert seen("a", "b?v=2", **UPGRADE) == {"a": b"old", "b": b"new"}
    assert len(list(tmp_path.glob("train/.run/inputs/*.tar"))) == 2


def test_a_task_that_fetched_beside_the_leader_and_got_another_version_takes_the_leaders(tmp_path):
    asked, second_has_come = [], threading.Event()

    def source(request):
        asked.append(request)
        if len(asked) > 1:
            second_has_come.set()
            return Reply(200, b"new")
        follower.start()
        assert second_has_come.wait(30)
        return Reply(200, b"old")

    with serving(source) as address:
        downloads = [{"url": f"http://{address}/x", "path": "to"}]
        pods = [pod_for(tmp_path, downloads=downloads, scratch_size="0.6Ki") for _ in range(2)]
        follower = threading.Thread(target=Stage(pods[1]).run, args=["worker-1"])
        Stage(pods[0]).run("worker-0")
        follower.join()
    assert [contents(pod.folder / "data/to") for pod in pods] == [{"x": b"old"}] * 2


def test_a_new_run_keeps_a_download_that_its_source_says_is_unchanged(bucket, tmp_path):
    bucket.objects = {"set/a": b"1", "set/b": b"1", "set/sub/": b"", "one": b"1"}
    for state in ({}, REINSTALL):
        set_up(tmp_path, "gs://data/set", "s3://data/one", state=state)
    assert set(bucket.reads.values()) == {1}
    del bucket.objects["set/b"]
    assert set_up(tmp_path, "gs://data/set", release="train/next") == {"a": b"1"}


@pytest.mark.parametrize(
    ("headers", "is_trusted"),
    [
        (lambda: {"ETag": '"1"'}, True),
        (lambda: {"Last-Modified": formatdate(0, usegmt=True)}, True),
        (lambda: {"ETag": 'W/"1"'}, False),
        (lambda: {"ETag": '"1"', "Last-Modified": formatdate(time.time() + 60, usegmt=True)}, False),
        (dict, False),
    ],
    ids=["tag", "time", "weak tag", "just written", "nothing"],
)
def test_a_web_server_is_believed_only_where_it_could_tell_a_change(tmp_path, headers, is_trusted):
    reply = Reply(200, b"old", headers())
    with serving(lambda _: reply) as address:
        set_up(tmp_path, f"http://{address}/x")
        reply.body = b"new"
        assert set_up(tmp_path, f"http://{address}/x", state=REINSTALL) == {"x": b"old" if is_trusted else b"new"}
        reply.headers = {"ETag": '"2"'}
        assert set_up(tmp_path, f"http://{address}/x", release="train/next") == {"x": b"new"}


def test_two_downloads_with_a_file_in_common_may_both_change_it(bucket, tmp_path):
    for version, state in {b"old": {}, b"new": REINSTALL}.items():
        bucket.objects = {"a/LICENSE": version, "b/LICENSE": version}
        assert set_up(tmp_path, "gs://data/a", "gs://data/b", state=state) == {"LICENSE": version}


@pytest.mark.parametrize("kind", ["download", "checkout"])
def test_without_room_for_a_copy_a_pod_gets_the_runs_version_from_the_source_or_fails(
    web, git, nearly_full, tmp_path, kind
):
    def start(task, **state):
        setup = {"downloads": [{"url": f"{web.url}/x", "path": "to"}], "repositories": [checkout(git.url)]}
        Stage(pod := pod_for(tmp_path / "shared", state=state, **setup)).run(task)
        return (pod.folder / "data/code/version").read_text(), contents(pod.folder / "data/to")

    web.files = {"x": b"old"}
    start("worker-0")
    git.commit({"version": "5"})
    assert start("worker-1") == ("4", {"x": b"old"})
    assert not list(tmp_path.rglob("*.tar*"))
    force_push(git) if kind == "checkout" else web.files.update(x=b"new")
    with pytest.raises(HookError, match=rf"step {kind} .* would mix two versions.* a new run.name") as error:
        start("worker-1")
    end(tmp_path / "shared/train", "failed", reason=str(error.value))
    with pytest.raises(HookError, match="would mix two versions"):
        start("worker-0", **UPGRADE)


def test_force_update_looks_a_branch_up_at_each_upgrade_and_not_between(git, tmp_path):
    def commit_of(task, **state):
        pod = pod_for(tmp_path / "shared", state=state, repositories=[checkout(git.url, force_update=True)])
        Stage(pod).run(task)
        return list(pod.get("commits").values())

    assert commit_of("worker-0") == [git.last]
    moved = git.commit({"version": "5"})
    assert commit_of("worker-1") == commit_of("worker-0") == [git.last]
    assert commit_of("worker-0", **UPGRADE) == commit_of("worker-1", **UPGRADE) == [moved]


@pytest.mark.parametrize(("state", "expected"), [(UPGRADE, ("2", b"old")), (REINSTALL, ("4", b"new"))])
@pytest.mark.parametrize("charts", ["1.0.1", "1.1.0"])
def test_a_run_of_earlier_charts_keeps_its_inputs_through_the_upgrade(web, git, tmp_path, charts, state, expected):
    root, web.files = tmp_path / "shared", {"x": b"new"}
    (root / "to").mkdir(parents=True)
    (root / "to/x").write_bytes(b"old")
    record = {"format_version": 1, "url": f"{web.url}/x", "files": {"x": 3}}
    if charts == "1.1.0":
        record |= {"path": "to", "folders": [], "modified": {"x": (root / "to/x").stat().st_mtime_ns}}
    write_json(root / f".setup/{digest(record['url'], 'to', '', False)}.json", record)
    pins = {f"{git.url} main": git.second}
    write_json(root / "train/.setup.json", {"format_version": 1, "launch": "old", "pins": pins, "ready": True})
    end(root / "train", "stopped", "old")
    for _ in range(2):
        downloads = [{"url": f"{web.url}/x", "path": str(root / "to")}]
        Stage(pod := pod_for(root, state=state, downloads=downloads, repositories=[checkout(git.url)])).run("worker-0")
        assert ((pod.folder / "data/code/version").read_text(), (root / "to/x").read_bytes()) == expected


def test_a_run_keeps_its_packages_and_their_requirements_and_no_signature(web, tmp_path, monkeypatch):
    def publish(*versions):
        web.files = index_files("greeting", *versions) | {"app-1-py3-none-any.whl": app}

    def version(task, **state):
        pod = pod_for(root, state={"task": task, **state}, packages=[f"{web.url}/app-1-py3-none-any.whl?sig=hush"])
        output = subprocess.check_output([sys.executable, ROOT / "hooks", "install.packages", f"--pod={pod.folder}"])
        assert pod.get("failure") is None
        assert not any(b"hush" in text for text in [output, *contents(root).values()])
        program = [pod.state / "packages/bin/python3", "-c", "import greeting; print(greeting.VERSION)"]
        return subprocess.check_output(program, text=True).strip()

    root, app = tmp_path / "shared", wheel("app", "1", "greeting")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"{web.url}/simple")
    publish("1.0")
    assert version("worker-0") == "1.0"
    publish("2.0")
    assert version("worker-0", **UPGRADE) == version("worker-1", **UPGRADE) == "1.0"
    publish("1.0", "2.0")
    (copy,) = root.glob("train/.run/inputs/*.tar")
    copy.unlink()
    assert version("worker-1", **UPGRADE) == "1.0"
    assert version("worker-0", **REINSTALL | {"launch": "third"}) == "2.0"
