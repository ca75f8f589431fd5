"""Set-up outlasts a passing fault, gives up on a lasting one, and stops when it is asked to."""

import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys

import pytest

from hooks.common.errors import EXIT_FAILED, EXIT_STOPPED, HookError
from hooks.common.files import read_json
from hooks.setup.git import repositories
from hooks.setup.stage import Stage
from tests.hooks.setup.stages import checkout, end, pod_for, set_up
from tools.kube import wait_for
from tools.origins import index_files
from tools.paths import ROOT

OUTAGE = [503, 429, 408, 500, 502, 504] * 4


@pytest.fixture
def closed():
    """An address at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def index(web, monkeypatch):
    web.files = index_files("greeting", "1.0")
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    for name, value in {"CONFIG_FILE": os.devnull, "INDEX_URL": f"{web.url}/simple", "RETRIES": "0"}.items():
        monkeypatch.setenv(f"PIP_{name}", value)
    return web


def repository(root, url):
    return [checkout(url, path=str(root / "code"))]


def command(pod, hook):
    return [sys.executable, ROOT / "hooks", hook, f"--pod={pod.folder}", *["--task=worker-0"] * ("stage" in hook)]


def test_a_web_download_outlasts_an_outage(web, tmp_path, capsys):
    web.files, web.faults = {"x": b"data"}, {"x": [*OUTAGE, "cut"]}
    assert set_up(tmp_path, f"{web.url}/x") == web.files
    assert capsys.readouterr().out.count("trying again") == len(OUTAGE) + 1
    assert not list(tmp_path.glob("train/.waiting/*"))


@pytest.mark.parametrize(("scheme", "where"), [("gs", "continuation-token=set%2F50"), ("s3", "set/40")])
def test_a_bucket_outlasts_an_outage_and_fetches_nothing_twice(bucket, tmp_path, scheme, where):
    bucket.objects = {f"set/{index:02}": b"1" for index in range(70)}
    front = bucket.fronts[scheme]
    front.faults, front.where = list(OUTAGE), where
    assert len(set_up(tmp_path, f"{scheme}://data/set/")) == 70
    assert (front.faults, set(bucket.reads.values())) == ([], {1})


@pytest.mark.parametrize(("faults", "where"), [(OUTAGE, ""), (OUTAGE, "/git-upload-pack"), (["stall"] * 5, "")])
def test_a_checkout_outlasts_an_outage(git, tmp_path, monkeypatch, faults, where):
    if "stall" in faults:
        monkeypatch.setattr(repositories, "STALL_SECONDS", 0.3, raising=False)
    git.front.faults, git.front.where = list(faults), where
    Stage(pod_for(tmp_path, repositories=repository(tmp_path, git.url))).run("worker-0")
    assert ((tmp_path / "code/version").read_text(), git.front.faults) == ("4", [])


@pytest.mark.parametrize(
    ("file", "fault"), [("simple/greeting/", 503), ("simple/greeting/", 429), ("greeting-1.0-py3-none-any.whl", 502)]
)
def test_pip_outlasts_an_outage(index, tmp_path, file, fault):
    index.faults[file] = [fault]
    subprocess.run(command(pod := pod_for(tmp_path, packages=["greeting"]), "install.packages"), check=True)
    assert (pod.get("failure"), index.hits[file]) == (None, 2)


def test_pip_outlasts_a_cut_connection(index, tmp_path):
    index.faults["greeting-1.0-py3-none-any.whl"] = ["cut"]
    subprocess.run(command(pod := pod_for(tmp_path, packages=["greeting"]), "install.packages"), check=True)
    assert pod.get("failure") is None


def test_a_package_that_does_not_exist_fails_at_once(index, tmp_path):
    pod = pod_for(tmp_path, packages=["timeout"], state={"replacement": True})
    subprocess.run(command(pod, "install.packages"), check=True)
    assert "No matching distribution" in pod.get("failure")
    assert index.hits.total() == 1


def test_at_the_deadline_the_cause_is_in_the_error_and_where_the_leader_looks(web, tmp_path):
    web.faults = {"x": [503] * 10_000}
    with pytest.raises(HookError, match=r"503.*run\.startDeadlineSeconds"):
        set_up(tmp_path, f"{web.url}/x?signature=hush", deadline=0.2, state={"task": "worker-1"})
    obstacle = f"set-up step download ({web.url}/x): the server answers 503 Service Unavailable"
    assert read_json(tmp_path / "train/.waiting/worker-1.json") == {"launch": "first", "obstacle": obstacle}


@pytest.mark.parametrize("history", ["new", "never formed", "replacement", "trained"])
@pytest.mark.parametrize("scheme", ["http", "s3", "git over http", "git"])
def test_a_host_that_is_not_there_is_waited_for_only_if_the_run_has_trained(
    bucket, closed, tmp_path, monkeypatch, scheme, history
):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{closed}")
    if history in ("never formed", "trained"):
        end(tmp_path / "train", "running", cluster={"worker": 2} if history == "trained" else None)
    waits, url = (
        history in ("replacement", "trained"),
        f"{scheme.split()[-1]}://{'data' if scheme == 's3' else closed}/x",
    )
    setup = (
        {"repositories": repository(tmp_path, url)}
        if "git" in scheme
        else {"downloads": [{"url": url, "path": str(tmp_path)}]}
    )
    pod = pod_for(tmp_path, deadline=3 if waits else 600, state={"replacement": history == "replacement"}, **setup)
    with pytest.raises(HookError) as error:
        Stage(pod).run("worker-0")
    assert ("startDeadlineSeconds" in str(error.value)) == waits


@pytest.mark.parametrize("source", ["web", "gs", "s3", "git", "pip", "pause"])
def test_a_stalled_step_stops_on_sigterm(index, bucket, git, tmp_path, source):
    """The server stalls for longer than this test waits."""
    bucket.objects, index.files["x"] = {"x": b"1"}, bytes(2**22)
    index.faults = {"x": [503] * 99 if source == "pause" else ["stall"], "simple/greeting/": ["stall"]}
    front = bucket.fronts.get(source, git.front)
    front.faults = ["stall"]
    url = f"{source}://data/x" if source in bucket.fronts else f"{index.url}/x"
    setup = {"repositories": repository(tmp_path, git.url)} if source == "git" else {}
    pod = pod_for(tmp_path, packages=["greeting"], downloads=[{"url": url, "path": str(tmp_path)}], **setup)
    is_stalled = {
        "web": lambda: any(path.stat().st_size == 2**21 for path in tmp_path.rglob("*.partial")),
        "pip": lambda: index.hits,
        "pause": lambda: index.hits,
    }.get(source, front.stalled.is_set)
    hook = "install.packages" if source == "pip" else "setup.stage"
    with subprocess.Popen(command(pod, hook), env={**os.environ, "PIP_TIMEOUT": "60"}) as process:
        try:
            wait_for("the stall", is_stalled)
            process.send_signal(signal.SIGTERM)
            assert process.wait(20) == EXIT_STOPPED
        finally:
            process.kill()
    assert pod.get("failure") is None


@pytest.fixture
def hook_with_libraries(index, tmp_path):
    """Runs a hook whose libraries are on the index alone."""
    hooks = shutil.copytree(ROOT / "hooks", tmp_path / "chart/hooks")
    (hooks / "demo").mkdir()
    (hooks / "demo/__init__.py").write_text('REQUIRES = "demo"')
    (hooks / "demo/greet.py").write_text('"""Greet."""\ndef main():\n    import greeting; print("greeted")')
    checksum = hashlib.sha256(index.files["greeting-1.0-py3-none-any.whl"]).hexdigest()
    (hooks / "requirements/demo.in").write_text("greeting")
    (hooks / "requirements/demo.txt").write_text(f"greeting==1.0 --hash=sha256:{checksum}")

    def run(pod=None):
        env = {**os.environ, "TMPDIR": str(tmp_path), **({"TASK_POD": str(pod.folder)} if pod else {})}
        if not pod:  # as in the viewer's chart
            shutil.rmtree(hooks / "pod")
        return subprocess.run([sys.executable, hooks, "demo.greet"], env=env, capture_output=True, text=True)

    return run


def test_a_tasks_libraries_outlast_an_outage(index, hook_with_libraries, tmp_path):
    index.faults["simple/greeting/"] = [502]
    assert "greeted" in hook_with_libraries(pod_for(tmp_path)).stdout


def test_outside_a_task_libraries_get_one_try(index, hook_with_libraries):
    index.faults["simple/greeting/"] = [502]
    result = hook_with_libraries()
    assert result.returncode == EXIT_FAILED
    assert "could not install greeting" in result.stderr


@pytest.mark.parametrize("fault", ["checksum", "typo"])
def test_a_failure_in_a_tasks_pod_is_left_to_the_launcher_and_skips_the_later_hooks(
    index, hook_with_libraries, closed, tmp_path, monkeypatch, fault
):
    index.files |= {"greeting-1.0-py3-none-any.whl": b"other"}
    if fault == "typo":
        monkeypatch.setenv("PIP_INDEX_URL", f"http://me:hush@{closed}/simple")
    result = hook_with_libraries(pod := pod_for(tmp_path))
    assert result.returncode == 0
    assert "could not install greeting" in pod.get("failure")
    assert "trying again" not in result.stdout
    assert "hush" not in result.stdout + result.stderr
    later = hook_with_libraries(pod)
    assert (later.returncode, later.stdout) == (0, "")
