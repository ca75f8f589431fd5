"""Checkouts and packages, and how the tasks of a run agree on them."""

import json
import subprocess
import sys

import pytest

from hooks.common.errors import HookError
from hooks.setup.git.repositories import check_out
from hooks.setup.stage import Stage
from hooks.task.environment import base_environment
from tests.hooks.setup.stages import checkout, end, pod_for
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


def test_the_leaders_failure_ends_the_wait_of_the_others_and_is_timed(git, tmp_path, capsys):
    for task in ("worker-0", "worker-1"):
        with pytest.raises(HookError, match=r"set-up step checkout \(.* gone\) failed: it has no branch or tag"):
            Stage(pod_for(tmp_path, repositories=[checkout(git.url, ref="gone")])).run(task)
    step = json.loads(capsys.readouterr().out.splitlines()[0])
    assert (step["step"], step["ok"], step["seconds"] > 0) == ("checkout", False, True)


@pytest.mark.parametrize(("spec", "version"), [("greeting>=1.0,<3", "2.0"), ("greeting>=9", None)])
def test_a_pip_spec_is_text_and_installs_over_the_images_packages(tmp_path, monkeypatch, spec, version):
    pod = pod_for(tmp_path, packages=[spec], shared="")
    with WebOrigin("127.0.0.1").running() as index:
        index.files = index_files("greeting", "1.0", "2.0", "3.0")
        monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
        monkeypatch.setenv("PIP_INDEX_URL", f"{index.url}/simple")
        subprocess.run(
            [sys.executable, ROOT / "hooks", "install.packages", f"--pod={pod.folder}"], cwd=tmp_path, check=True
        )
    assert not list(tmp_path.iterdir())
    if version:
        program = ["python3", "-c", "import greeting, pytest; print(greeting.VERSION)"]
        assert subprocess.check_output(program, env=base_environment(pod), text=True).strip() == version
    else:
        assert "No matching distribution found for greeting>=9" in pod.get("failure")


def test_a_run_that_has_failed_without_its_leaders_set_up_ends_the_wait_too(git, tmp_path):
    end(tmp_path / "train", "failed", reason="no index")
    with pytest.raises(HookError, match=r"wait \(worker-0\) failed: no index"):
        Stage(pod_for(tmp_path, repositories=[checkout(git.url)])).run("worker-1")
