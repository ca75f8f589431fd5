"""Folders as people have them, in the real TensorBoard and XProf, under a quota and with a proxy set."""

import contextlib
import json
import subprocess
import sys

import pytest
import requests

from tools.kube import wait_for
from tools.node import serving_on_node
from tools.paths import ROOT
from tools.profiles import new_claim, profile, write_session
from tools.standins.web import Reply

pytestmark = pytest.mark.xdist_group("folders")

ALONE = {
    "logdir": "pvc://logs",
    "pollSeconds": 1,
    **{part: {"enabled": False} for part in ("gateway", "autoscaling", "readyCheck", "preflight")},
}
ODD = ["sweep[0]/1", "a*/1", "a:b/1", "back\\slash/1"]
EVENTS = """
import json, pathlib, tempfile
from tensorboard.summary import Writer
def events(*steps):
    writer = Writer(folder := tempfile.mkdtemp())
    for step in steps:
        writer.add_scalar("loss", 1.0, step)
    writer.close()
    return next(pathlib.Path(folder).iterdir()).read_bytes().hex()
print(json.dumps([events(1), events(3), events(3, 4), events(1, 2)]))
"""


def limit(namespace):
    """As many teams get their namespace. The LimitRange's default lies below what the viewer requests."""
    hard = {"cpu": "4", "memory": "8Gi", "ephemeral-storage": "10Gi"}
    quota = {f"{kind}.{name}": amount for kind in ("requests", "limits") for name, amount in hard.items()}
    ranges = [{"type": "Container", "default": {"ephemeral-storage": "100Mi"}}]
    namespace.apply(
        {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": {"hard": quota}},
        {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "team"}, "spec": {"limits": ranges}},
    )


@contextlib.contextmanager
def viewer(namespace, values):
    namespace.install("xprofiler", "xprofiler", ALONE, values, flags=("--wait",))
    with namespace.port_forward("service/xprofiler") as url:
        yield lambda path, **query: requests.get(f"{url}/{path}", query, timeout=240)


def profiles_open(get, hosts):
    runs = get("data/plugin/profile/runs").json()
    assert [run for run in runs if "(!)" not in run] == sorted(hosts, reverse=True)
    for run, host in hosts.items():
        assert get("data/plugin/profile/hosts", run=run, tag="trace_viewer@").json() == [{"hostname": host}], run
        overview = get("data/plugin/profile/data", run=run, tag="overview_page", host=host).json()
        assert float(overview[1]["p"]["steptime_ms_average"]) > 0, run
    assert runs[-1].startswith("(!) json-only has only a trace.json")


def replaced_event_files_are_followed(get, namespace, folder):
    def shows(*steps):
        answer = get("data/plugin/scalars/scalars", run=folder.name, tag="loss")
        return answer.ok and tuple(step for _, step, _ in answer.json()) == steps

    files = json.loads(namespace.kubectl("exec", "deployment/xprofiler", "--", "python", "-c", EVENTS))
    for content, number, steps in zip(files, "1221", [(1,), (1, 3), (1, 3, 4), (1, 2, 3, 4)], strict=True):
        copy = folder / f".events.out.tfevents.{number}.x7Yz"  # as rsync does it
        copy.write_bytes(bytes.fromhex(content))
        copy.rename(folder / f"events.out.tfevents.{number}")
        wait_for(f"steps {steps}", lambda steps=steps: shows(*steps), 60)


@pytest.mark.parametrize("image", ["viewer", pytest.param("viewer-2.21.1", marks=pytest.mark.slow)])
def test_every_folder_shows_its_own_profiles_scalars_and_embeddings(namespace, image):
    limit(namespace)
    logdir = new_claim(namespace, "logs")
    hosts = {run: f"host{index}" for index, run in enumerate([*ODD, "ab/1"])}
    for run, host in hosts.items():
        write_session(logdir, run, **{host: profile()})
    files = {
        "top.xplane.pb": profile(),
        "json-only/host.trace.json.gz": b"",
        "ab/projector_config.pbtxt": b'embeddings { tensor_name: "e" tensor_path: "t.tsv" metadata_path: "m.tsv" }',
        "ab/t.tsv": b"1\t2\n3\t4\n",
        "ab/m.tsv": b"cat\ndog\n",
    }
    for path, content in files.items():
        (logdir / path).parent.mkdir(exist_ok=True)
        (logdir / path).write_bytes(content)
    (logdir / "latest").symlink_to("ab")
    (logdir / "ab/self").symlink_to("self")
    values = {
        "image": {"repository": f"localhost/{image}"},
        "env": {"https_proxy": "http://127.0.0.1:9"},
        "extraArgs": ["--window_title", "mes $(HOME)", "--load_fast=true"],  # which fails without the data server
    }
    with viewer(namespace, values) as get:
        assert get("data/environment").json()["window_title"] == "mes $(HOME)"
        profiles_open(get, {**hosts, "latest/1": hosts["ab/1"], "logdir": "top"})
        replaced_event_files_are_followed(get, namespace, logdir / "ab")
        assert get("data/plugin/projector/metadata", run="ab", name="e").text == "cat\ndog\n"
        assert len(get("data/plugin/projector/tensor", run="ab", name="e").content) == 4 * 4


@pytest.mark.slow
def test_on_the_python_image_the_viewer_installs_the_locked_xprof(namespace, tmp_path):
    lock = ROOT / "images/viewer/requirements.txt"
    subprocess.run([sys.executable, "-m", "pip", "download", "--quiet", "-r", lock, "-d", tmp_path], check=True)

    def wheels(request):
        if request.path != "/":
            return Reply(200, (tmp_path / request.path[1:]).read_bytes())
        links = "".join(f'<a href="{path.name}">{path.name}</a>' for path in tmp_path.iterdir())
        return Reply(200, links.encode(), {"Content-Type": "text/html"})

    limit(namespace)
    write_session(new_claim(namespace, "logs"), "a/1")
    with serving_on_node(wheels) as address:
        env = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": f"http://{address}/", "PIP_TRUSTED_HOST": address}
        with viewer(namespace, {"image": {"repository": "localhost/python"}, "env": env}) as get:
            assert f"\nxprof=={get('data/plugin/profile/version').text} " in lock.read_text()
            trace = get("data/plugin/profile/data", run="a/1", tag="trace_viewer@", host="worker0")
            assert len(trace.json()["traceEvents"]) > 1000
            assert "of each step" in get("report/verdict.json", run="a/1").json()["sentence"]
    (pod,) = namespace.find("pods", component="viewer")
    assert {status["restartCount"] for status in pod["status"]["containerStatuses"]} == {0}
