"""A pod runs one version of the hooks from start to end, whatever an upgrade does to their ConfigMap."""

import runpy
import shutil
import subprocess

import pytest

from tools import archives
from tools.paths import BIN, ROOT

LOADER = ROOT / "common/loader.py"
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
    for name in ("__main__.py", "task.tar.bz2"):
        (tmp_path / "hooks" / name).symlink_to(f"..data/{name}")
    publish(tmp_path / "hooks", 1)
    return tmp_path / "hooks"


def publish(mount, version, main=MAIN):
    """As the kubelet does: write a new folder, swap the link, and remove the old folder."""
    folder = mount / f"..{version}"
    folder.mkdir()
    shutil.copy(LOADER, folder / "__main__.py")
    names = ("__init__", "area/__init__", "area/first", "area/second")
    files = {f"hooks/{name}.py": f"VERSION = {version}\n" for name in names}
    (folder / "task.tar.bz2").write_bytes(archives.pack(files | {"hooks/__main__.py": main}))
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


def test_a_traceback_shows_the_lines_of_the_source(mount):
    publish(mount, 2, main="\nshare = 1 / 0\n")
    errors = subprocess.run([BIN / "python3.9", mount], capture_output=True, text=True, check=False).stderr
    assert 'hooks/__main__.py", line 2, in <module>\n    share = 1 / 0\n' in errors


def test_the_second_of_two_unpackings_at_once_leaves_the_first_as_it_is(tmp_path):
    unpack = runpy.run_path(str(LOADER))["unpack"]
    for text in ("first", "second"):
        (tmp_path / "archive").write_bytes(archives.pack({"hooks/a.py": text}))
        unpack(tmp_path / "archive", tmp_path / "code")
    assert {path: path.read_text() for path in tmp_path.rglob("*.py")} == {tmp_path / "code/hooks/a.py": "first"}
