"""A checkout has its LFS files and its submodules, or set-up fails with their paths."""

import shutil
import subprocess
from contextlib import ExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hooks.common.errors import HookError
from hooks.setup.stage import Stage
from tests.hooks.setup.stages import checkout, contents, pod_for
from tools.origins import Faulty, GitOrigin
from tools.standins.lfs import Lfs
from tools.standins.web import Reply, serving

TRACKED = {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"}


class Forge:
    """Repositories and their LFS objects, on one host."""

    def __init__(self, folder, stack, password=None):
        folder.mkdir()
        self.folder, self.password, self.logins = folder, password, set()
        self.lfs = Lfs(self.repository("any"), password)
        self.front = Faulty(self.lfs)
        self.address = stack.enter_context(serving(self))
        self.url = f"http://{self.address}"

    def __call__(self, request):
        self.logins.add(request.headers["Authorization"])
        return self.front(request)

    def repository(self, name):
        return GitOrigin(self.folder / name, self.password)


def link(parent, path, url, commit, more=""):
    with (parent.folder / ".gitmodules").open("a") as file:
        file.write(f'[submodule "{path}"]\n\tpath = {path}\n\turl = {url}\n{more}' if url else "")
    (parent.folder / path).mkdir(parents=True)
    parent.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
    return parent.commit({})


@pytest.fixture
def forges(tmp_path):
    (tmp_path / "password").write_text("token")
    with ExitStack() as stack:
        yield Forge(tmp_path / "private", stack, "token"), Forge(tmp_path / "public", stack)


def check_out(tmp_path, url, task="worker-0", **values):
    pod = pod_for(tmp_path / "shared", repositories=[checkout(url, secret=str(tmp_path), **values)])
    Stage(pod).run(task)
    found = contents(pod.folder / "data/code")
    return {name: content for name, content in found.items() if ".git" not in name and name != ".lfsconfig"}


def test_nested_submodules_and_their_lfs_files_arrive_and_only_their_own_host_gets_the_password(forges, tmp_path):
    private, public = forges
    private.lfs.store, public.lfs.objects = public.address, private.lfs.objects
    top, library, inner = private.repository("top"), private.repository("library"), public.repository("inner")
    deepest = inner.commit({**TRACKED, "table.bin": public.lfs.add(b"table")})
    inner.commit({"later": "not the commit that is linked"})
    library.commit({"lib.py": "code"})
    middle = link(library, "third party/inner", f"{public.url}/inner", deepest)
    weights = private.lfs.add(bytes(range(256)) * 9000)
    top.commit({**TRACKED, "a.bin": weights, "models/same.bin": weights, "fixture.txt": weights})
    link(top, "vendor/library", "../library", middle)
    expected = {
        **dict.fromkeys(["a.bin", "models/same.bin"], bytes(range(256)) * 9000),
        "fixture.txt": weights.encode(),
        "vendor/library/lib.py": b"code",
        "vendor/library/third party/inner/table.bin": b"table",
    }
    assert check_out(tmp_path, f"{private.url}/top") == expected
    assert not any(login.startswith("Basic") for login in filter(None, public.logins))
    private.front.faults = [404] * 9
    assert check_out(tmp_path, f"{private.url}/top", "worker-1") == expected


def test_all_that_is_missing_is_named_and_can_be_left_out(forges, tmp_path):
    private, _ = forges
    top = private.repository("top")
    pointers = {name: private.lfs.add(name.encode()) for name in ("lost.bin", "damaged.bin")}
    lost, damaged = private.lfs.objects
    private.lfs.objects = {damaged: b"other bytes"}
    commit = top.commit(TRACKED | pointers)
    links = {"gone": "../gone", "local": str(top.folder), "unlisted": None}
    for path, url in links.items():
        link(top, path, url, commit)
    link(top, "optional", "../gone", commit, "\tupdate = none\n")
    with pytest.raises(HookError) as error:
        check_out(tmp_path, f"{private.url}/top")
    assert all(f"/data/code/{path}" in str(error.value) for path in [*pointers, *links])
    assert not any(word in str(error.value) for word in ("optional", "hush", "token"))
    assert lost in check_out(tmp_path, f"{private.url}/top", submodules=False, lfs=False)["lost.bin"].decode()


def test_lfsconfig_names_another_server_which_gets_no_password(forges, tmp_path):
    private, public = forges
    files = {f"data/{index}.dat": public.lfs.add(b"%d" % index) for index in range(101)}
    rules = {".lfsconfig": f"[lfs]\nurl = {public.url}/x.git/info/lfs", "data/.gitattributes": "*.dat filter=lfs"}
    private.repository("top").commit(files | rules)
    public.front.faults, public.front.where = [503, 429], "lfs-objects"
    assert check_out(tmp_path, f"{private.url}/top") == {f"data/{index}.dat": b"%d" % index for index in range(101)}
    assert not any(login.startswith("Basic") for login in filter(None, public.logins))


def test_a_repository_that_has_moved_to_another_host_does_not_take_the_password_along(forges, tmp_path):
    private, public = forges
    public.repository("top").commit({**TRACKED, "a.bin": public.lfs.add(b"weights")})
    private.front = lambda request: Reply(301, headers={"Location": public.url + request.target})
    assert check_out(tmp_path, f"{private.url}/top") == {"a.bin": b"weights"}
    assert not any(login.startswith("Basic") for login in filter(None, public.logins))


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_what_git_lfs_has_pushed_arrives(forges, tmp_path):
    _, public = forges
    top, files = public.repository("top"), {"my model.bin": "x" * 5000, "sub/deep/t.npy": "y", "empty.bin": ""}
    top.git("lfs", "install", "--local")
    top.git("lfs", "track", "my model.bin", "empty.bin", "sub/**/*.npy")
    top.commit(files)
    top.git("remote", "add", "origin", f"{public.url}/top")
    top.git("lfs", "push", "--all", "origin")
    assert len(public.lfs.objects) == 2
    assert check_out(tmp_path, f"{public.url}/top") == {name: text.encode() for name, text in files.items()}


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ("git@a.example:ml/lib.git", "http://a.example:8080/ml/lib.git"),
        ("ssh://git@b.example:2222/ml/lib.git", "https://b.example/ml/lib.git"),
        ("https://b.example/lib", "https://b.example/lib"),
    ],
)
def test_a_submodule_over_ssh_is_asked_for_over_the_web(given, url):
    from hooks.setup.git.checkouts import submodule_url

    assert submodule_url("http://a.example:8080/ml/top.git", given) == url


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    origin = GitOrigin(tmp_path_factory.mktemp("git") / "parent")
    link(origin, "sub", "./sub", origin.commit({"file": ""}))
    return origin


@settings(max_examples=12)
@given(st.sampled_from(["./", "../", "../../", "./../"]), st.sampled_from(["b.git", "c/d"]), st.sampled_from(["", "/"]))
def test_a_relative_url_is_resolved_as_git_resolves_it(parent, start, name, end):
    from hooks.setup.git.checkouts import submodule_url

    url = f"https://a.example/org/team/top.git{end}"
    subprocess.run(["git", "config", "--remove-section", "submodule.sub"], cwd=parent.folder, capture_output=True)
    parent.git("config", "--file=.gitmodules", "submodule.sub.url", start + name)
    parent.git("-c", f"remote.origin.url={url}", "submodule", "--quiet", "init")
    assert submodule_url(url, start + name) == parent.git("config", "submodule.sub.url")


def test_a_submodule_that_the_values_check_out_themselves_is_left_to_them(forges, tmp_path):
    _, public = forges
    top, library = public.repository("top"), public.repository("library")
    link(top, "library", "../library", library.commit({"version": "linked"}))
    library.commit({"version": "main"})
    repositories = [checkout(f"{public.url}/top"), checkout(f"{public.url}/library", path="code/library")]
    for task in ("worker-0", "worker-1"):
        Stage(pod := pod_for(tmp_path / "shared", repositories=repositories)).run(task)
        assert (pod.folder / "data/code/library/version").read_text() == "main"
