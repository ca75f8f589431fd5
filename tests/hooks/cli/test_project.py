"""tfd sends what git would keep of a folder, and reads from it what it needs."""

import os
import subprocess

import pytest

from hooks.cli import values
from hooks.cli.output import TfdError
from hooks.cli.project import needs, snapshot
from tests.hooks.cli.folders import write

FILES = "a.py a.log keep.log data/x data/keep.log sub/a.log sub/b.tmp sub/top top out/deep/f é/ü x/y/z/n.txt"
IGNORED = {
    ".gitignore": "\ufeff*.log\r\n!keep.log\r\ndata/\r\n/top\r\n# a.py\r\nout/**\r\nx/**/n.txt\r\n!\r\n",
    "sub/.gitignore": "!a.log\n*.tmp\n",
}


def files_of(folder):
    return {name for name, entry in snapshot.take(folder).entries.items() if entry}


@pytest.mark.parametrize("start", [".", "sub"])
def test_the_files_are_those_that_git_lists(tmp_path, start):
    write(tmp_path, dict.fromkeys([*FILES.split(), "sub/c.log", "sub/mine"], "") | IGNORED)
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    write(tmp_path, {".git/info/exclude": "mine\n"})
    command = ["git", "-c", f"core.excludesFile={os.devnull}", "ls-files", "--others", "--exclude-standard", "-z"]
    listed = subprocess.check_output(command, cwd=tmp_path / start, text=True).split("\0")[:-1]
    assert files_of(tmp_path / start) == set(listed)


def test_tfdignore_sends_what_git_must_not_have_and_keeps_back_what_it_must(tmp_path):
    write(tmp_path, {".gitignore": "data/\n", ".tfdignore": "!data\nnotes\n", "data/a.csv": "", "notes/a.md": ""})
    assert files_of(tmp_path) == {".gitignore", ".tfdignore", "data/a.csv"}


def test_a_folder_that_its_repository_ignores_is_still_sent(tmp_path):
    write(tmp_path, {".git/HEAD": "", ".gitignore": "scratch/\n", "scratch/train.py": ""})
    assert files_of(tmp_path / "scratch") == {"train.py"}


def test_environments_caches_and_fetched_results_are_no_edit(tmp_path):
    before = snapshot.take(write(tmp_path, {"a.py": ""})).version
    write(tmp_path, {"env/pyvenv.cfg": "", "__pycache__/a.pyc": "", "got/.gitignore": "# all\n*\n", "got/model": ""})
    assert snapshot.take(tmp_path).version == before


def test_a_link_that_leaves_the_folder_is_named_and_not_followed(tmp_path):
    folder = write(tmp_path, {"secret": "", "project/sub/a": ""}) / "project"
    (folder / "out").symlink_to("../secret")
    (folder / "in").symlink_to(folder / "sub/a")
    taken = snapshot.take(folder)
    assert (taken.left_out, taken.entries["in"], "out" in taken.entries) == (["out"], {"link": "sub/a"}, False)


def test_too_large_a_folder_is_refused_with_its_largest_files(tmp_path):
    write(tmp_path, {"small": "x", "big": "", "huge": ""})
    os.truncate(tmp_path / "big", 2**29)
    os.truncate(tmp_path / "huge", 2**31)
    with pytest.raises(TfdError, match=r"2\.5 GiB.* huge \(2\.1 GB\), big \(536\.9 MB\), small.*\.gitignore"):
        snapshot.take(tmp_path)


def test_an_edit_that_keeps_the_size_and_the_date_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "SETTLE_NANOSECONDS", -(10**12))
    before, found = snapshot.take(write(tmp_path, {"a": "1"})).version, (tmp_path / "a").stat()
    assert snapshot.take(tmp_path).version == before
    (write(tmp_path, {"b": "2"}) / "b").replace(tmp_path / "a")
    os.utime(tmp_path / "a", ns=(found.st_atime_ns, found.st_mtime_ns))
    assert snapshot.take(tmp_path).version != before


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"train.py": "import jax.numpy", "other.py": "import torch"}, ("jax", "the imports of train.py")),
        ({"train.py": "", "requirements.txt": "torch==2\r\n".encode("utf-16")}, ("pytorch", "requirements.txt")),
        ({"pyproject.toml": '[project]\ndependencies = ["flax>=1"]'}, ("jax", "pyproject.toml")),
        ({"train.py": "import jax\nimport tensorflow", "requirements.txt": "jax"}, ("jax", "requirements.txt")),
        ({"train.py": "from transformers import Trainer"}, ("pytorch", "the imports of train.py")),
        ({"train.py": "import transformers", "m.py": "import tensorflow"}, ("tensorflow", "the folder's imports")),
        ({"train.py": "# import torch", "requirements.txt": "tensorflow-datasets\n# jax"}, None),
    ],
)
def test_the_framework_comes_from_the_nearest_sign(tmp_path, files, expected):
    taken = snapshot.take(write(tmp_path, files))
    assert needs.framework_of(taken, ["python3", "./train.py"], needs.requirements_of(taken)) == expected


def test_two_frameworks_are_not_guessed_between(tmp_path):
    with pytest.raises(TfdError, match=r"jax and pytorch.*--framework"):
        needs.framework_of(snapshot.take(write(tmp_path, {"a.py": "import jax\nimport torch"})), [], None)


@pytest.mark.parametrize(
    ("files", "earlier", "settings", "expected"),
    [
        (["requirements.txt"], {}, [], {"requirements": "requirements.txt"}),
        (["requirements.txt"], {}, ["a=b,setup.requirements="], None),
        (["requirements.txt", "gpu.txt"], {"setup": {"requirements": "gpu.txt"}}, [], None),
        (["pyproject.toml"], {}, [], None),
        (["a"], {"setup": {"requirements": "requirements.txt"}}, [], {"requirements": None}),
    ],
)
def test_requirements_are_found_unless_the_user_has_chosen(tmp_path, files, earlier, settings, expected):
    taken, given = snapshot.take(write(tmp_path, dict.fromkeys(files, ""))), values.Given(earlier, [], settings)
    assert values.defaults(taken, [], given, None, is_new=False).get("setup") == expected


def test_a_later_run_keeps_the_framework_and_size_and_drops_the_earlier_program(tmp_path):
    taken = snapshot.take(write(tmp_path, {"a.py": "import torch"}))
    earlier = {"framework": "jax", "args": ["--old"], "script": "pass", "worker": {"resources": {"requests": {}}}}
    given = values.Given(earlier, [], [])
    assert values.defaults(taken, [], given, None, is_new=False) == {"run": {"suspend": False}}
    assert values.chosen(taken, ["true"], given, None, 2, None, None) == {
        "code": f"sha256:{taken.version}",
        "command": ["true"],
        "args": [],
        "script": "",
        "worker": {"resources": {"limits": {"nvidia.com/gpu": 2}}},
    }


@pytest.mark.parametrize(
    ("image", "parts"),
    [
        ("host:5000/a", ("host:5000/a", "latest", "")),
        ("a:1.0", ("a", "1.0", "")),
        ("a@sha256:0", ("a", "", "sha256:0")),
    ],
)
def test_an_image_is_read_as_docker_reads_it(image, parts):
    assert tuple(values.image_values(image).values()) == parts


def test_a_home_folder_is_not_sent(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(write(tmp_path, {"train.py": "", ".ssh/key": ""})))
    with pytest.raises(TfdError, match="home folder"):
        snapshot.take(tmp_path)


def test_the_digest_in_code_changes_only_with_what_pip_reads(tmp_path):
    def digest(files):
        return values.code(snapshot.take(write(tmp_path / "project", files)), "requirements.txt").partition("+")[2]

    first = digest({"train.py": "", "requirements.txt": "-r more.txt", "more.txt": "six"})
    assert first == digest({"train.py": "print(1)"}) != digest({"more.txt": "seven"})
