"""Checkouts and packages, and how the tasks of a run agree on them."""

import dataclasses
import json
import subprocess
import sys

import pytest

from hooks.errors import HookError
from hooks.files import write_json
from hooks.pod import Pod
from hooks.setup.repositories import check_out
from hooks.setup.stage import Stage
from hooks.training.environment import base_environment
from tests.hooks.plans import plan
from tools.origins import WebOrigin, index_files
from tools.paths import ROOT


def test_a_ref_can_be_a_branch_a_tag_or_a_commit(git, tmp_path):
    refs = {"HEAD": "4", "main": "4", "release/2": "2", "v1": "1", git.third: "3", git.third[:8]: "3"}
    for index, (ref, version) in enumerate(refs.items()):
        folder = tmp_path / str(index)
        assert check_out(git.url, ref, folder) == git.git("rev-parse", f"{ref}^{{commit}}")
        assert (folder / "version").read_text() == version
        assert subprocess.check_output(["git", "status", "--short"], cwd=folder) == b""


@pytest.mark.parametrize("ref", ["no-such", "0" * 40, "abcdef12"])
def test_a_missing_ref_is_named(git, tmp_path, ref):
    with pytest.raises(HookError, match=f"no branch.*'{ref}'"):
        check_out(git.url, ref, tmp_path / "to")


def test_a_private_repository_takes_its_secret(git, tmp_path):
    git.password = "hush"
    with pytest.raises(HookError, match="access is denied"):
        check_out(git.url, "main", tmp_path / "denied")
    (tmp_path / "password").write_text("hush\n")
    assert check_out(git.url, "main", tmp_path / "to", str(tmp_path)) == git.last
    assert "hush" not in (tmp_path / "to/.git/config").read_text()


@pytest.fixture
def new_pod(tmp_path_factory, tmp_path):
    def new_pod(launch="first", repository=None, **setup):
        folder = tmp_path_factory.mktemp("pod")
        item = {
            "ref": "main",
            "path": str(folder / "data/code"),
            "secret": "",
            "force_update": False,
            "python_path": [],
        }
        defaults = {"downloads": [], "scratch": str(folder / "data"), "scratch_size": "", "max_unpacked_size": "1Gi"}
        defaults |= {"shared": str(tmp_path), "repositories": [item | repository] if repository else []}
        write_json(folder / "run/setup.json", defaults | setup)
        write_json(folder / "run/plan.json", dataclasses.asdict(plan(run_dir=str(tmp_path / "train"))))
        pod = Pod(str(folder))
        pod.put("launch", launch)
        return pod

    return new_pod


@pytest.mark.parametrize("force_update", [False, True])
def test_every_task_gets_the_same_commit_though_the_branch_moves(git, new_pod, force_update):
    def commit_of(task, launch):
        pod = new_pod(launch, {"url": git.url, "force_update": force_update})
        Stage(pod).run(task)
        return list(pod.get("commits").values())

    assert commit_of("worker-0", "first") == [git.last]
    moved = git.commit({"version": "5"})
    assert commit_of("worker-1", "first") == commit_of("worker-0", "first") == [git.last]
    assert commit_of("worker-0", "second") == commit_of("worker-1", "second") == [moved if force_update else git.last]


def test_the_leaders_failure_ends_the_wait_of_the_others_and_is_timed(git, new_pod, capsys):
    for task in ("worker-0", "worker-1"):
        with pytest.raises(HookError, match=r"set-up step checkout \(.* gone\) failed: it has no branch or tag"):
            Stage(new_pod(repository={"url": git.url, "ref": "gone"})).run(task)
    step = json.loads(capsys.readouterr().out.splitlines()[0])
    assert (step["step"], step["ok"], step["seconds"] > 0) == ("checkout", False, True)


@pytest.mark.parametrize(("spec", "version"), [("greeting>=1.0,<3", "2.0"), ("greeting>=9", None)])
def test_a_pip_spec_is_text_and_installs_over_the_images_packages(new_pod, tmp_path, monkeypatch, spec, version):
    pod = new_pod(packages=[spec])
    with WebOrigin("127.0.0.1").running() as index:
        index.files = index_files("greeting", "1.0", "2.0", "3.0")
        monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
        monkeypatch.setenv("PIP_INDEX_URL", f"{index.url}/simple")
        subprocess.run(
            [sys.executable, ROOT / "hooks", "training.packages", f"--pod={pod.folder}"], cwd=tmp_path, check=True
        )
    assert not list(tmp_path.iterdir())
    if version:
        program = ["python3", "-c", "import greeting, pytest; print(greeting.VERSION)"]
        assert subprocess.check_output(program, env=base_environment(pod), text=True).strip() == version
    else:
        assert "No matching distribution found for greeting>=9" in pod.get("failure")


def test_a_run_that_has_failed_without_its_leaders_set_up_ends_the_wait_too(git, new_pod, tmp_path):
    write_json(tmp_path / "train/summary.json", {"launch": "first", "outcome": "failed", "reason": "no index"})
    with pytest.raises(HookError, match=r"wait \(worker-0\) failed: no index"):
        Stage(new_pod(repository={"url": git.url})).run("worker-1")
