"""A pod runs one version of the hooks from start to end, whatever an upgrade does to their ConfigMap."""

import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

from tools.paths import BIN, CHARTS

LOADER = CHARTS / "tf-distributed/files/loader.py"
MAIN = """\
import pathlib, sys
sys.path[0] = str(pathlib.Path(__file__).parent.parent)
from hooks.area import first, second
print(first.VERSION, second.VERSION, *sys.argv[1:])
sys.exit(3)
"""


@pytest.fixture
def mount(tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "hooks").mkdir()
    (tmp_path / "hooks/__main__.py").symlink_to("..data/__main__.py")
    publish(tmp_path / "hooks", 1)
    return tmp_path / "hooks"


def publish(mount, version):
    """As the kubelet does: write a new folder, swap the link, and remove the old folder."""
    folder = mount / f"..{version}"
    folder.mkdir()
    shutil.copy(LOADER, folder / "__main__.py")
    (folder / "hooks--__main__.py").write_text(MAIN)
    for name in ("__init__", "area--__init__", "area--first", "area--second"):
        (folder / f"hooks--{name}.py").write_text(f"VERSION = {version}\n")
    (mount / "..data_tmp").symlink_to(folder.name)
    (mount / "..data_tmp").replace(mount / "..data")
    if version > 1:
        shutil.rmtree(mount / f"..{version - 1}")


def start(mount, *arguments):
    return subprocess.Popen([BIN / "python3.9", mount, *arguments], stdout=subprocess.PIPE, text=True)


def result(process):
    return process.communicate()[0], process.returncode


def test_a_pod_keeps_the_version_that_it_started_with_and_a_new_pod_takes_the_new_one(mount):
    assert result(start(mount, "area.first", "--flag")) == ("1 1 area.first --flag\n", 3)
    publish(mount, 2)
    assert result(start(mount)) == ("1 1\n", 3)
    shutil.rmtree(mount.parent / "state/code")
    assert result(start(mount)) == ("2 2\n", 3)


def test_a_pod_waits_while_an_upgrade_has_reached_only_some_config_maps(mount):
    for part, version in (("hooks", "2"), ("hooks-setup", "1")):
        (mount / f"..1/{part}.version").write_text(version)
    process = start(mount)
    assert process.stdout.readline().startswith("Waiting")
    publish(mount, 2)
    assert result(process)[0].splitlines()[-1] == "2 2"


@pytest.mark.parametrize("reads_before", range(6))
def test_an_upgrade_during_the_copy_gives_the_new_version_whole(mount, monkeypatch, reads_before):
    read_one_version, read_bytes, reads = runpy.run_path(str(LOADER))["read_one_version"], Path.read_bytes, []

    def interrupted(path):
        content = read_bytes(path)
        if len(reads) == reads_before:
            publish(mount, 2)
        reads.append(path)
        return content

    monkeypatch.setattr(Path, "read_bytes", interrupted)
    files = read_one_version(mount)
    assert files == {path.name: read_bytes(path) for path in (mount / "..2").iterdir()}


def test_the_second_of_two_copies_at_once_leaves_the_first_as_it_is(tmp_path):
    write_whole = runpy.run_path(str(LOADER))["write_whole"]
    write_whole({"hooks--a.py": b"first"}, tmp_path / "code")
    write_whole({"hooks--a.py": b"second"}, tmp_path / "code")
    assert {path: path.read_text() for path in tmp_path.rglob("*.py")} == {tmp_path / "code/hooks/a.py": "first"}
