"""From the stock trainer image and values alone to a finished run and its summary."""

import hashlib
import json
import os
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import pytest

from tests.hooks.setup.stages import tar_of
from tools.kube import wait_for
from tools.node import NODE_IP, node_network, serving_on_node
from tools.origins import GitOrigin, WebOrigin, index_files
from tools.runs import Run
from tools.standins.gcs_xml import Bucket
from tools.standins.metadata import Metadata
from tools.standins.s3 import KEY, s3_server

BIG = os.urandom(8 * 2**20)
PROGRAM = """
import hashlib, json, os, pathlib, greeting, helper
def sha(path): return hashlib.sha256(pathlib.Path(path).read_bytes()).hexdigest()
seen = {
    "package": greeting.VERSION,
    "code": helper.VERSION,
    "big": sha("/shared/in puts/big.bin"),
    "shards": sorted(os.listdir("/shared/shards")),
    "s3": pathlib.Path("/data/s3/sub/a b.txt").read_text(),
    "archive": pathlib.Path("/data/labels/x.txt").read_text(),
    "has_key": "AWS_SECRET_ACCESS_KEY" in os.environ,
}
print("seen", json.dumps(seen))
if os.environ["HOSTNAME"].endswith("-0"):
    import tensorflow as tf
    pathlib.Path(os.environ["METRICS_FILE"]).write_text(json.dumps({"sum": int(tf.reduce_sum([40, 2]))}))
"""


def secret(name, data):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}


@pytest.fixture
def web():
    with node_network():
        origin = WebOrigin(NODE_IP)
    with origin.running():
        yield origin


@pytest.fixture
def world(tmp_path):
    git, bucket = GitOrigin(tmp_path / "code", "git-token"), Bucket({f"shards/{i}": b"x" for i in range(5)})
    (tmp_path / "upload/sub").mkdir(parents=True)
    (tmp_path / "upload/sub/a b.txt").write_text("from s3")
    with ExitStack() as stack:
        with node_network():
            s3 = stack.enter_context(s3_server(tmp_path, "inputs", NODE_IP))
            s3.rclone("copy", tmp_path / "upload", ":s3:inputs/set")
        git.url, gcs, metadata = (stack.enter_context(serving_on_node(app)) for app in (git, bucket, Metadata()))
        env = {"STORAGE_EMULATOR_HOST": f"http://{gcs}", "GCE_METADATA_HOST": metadata, "GCE_METADATA_IP": metadata}
        yield SimpleNamespace(git=git, bucket=bucket, s3=s3, env=env)


def test_a_run_sets_itself_up_through_a_kill_and_reports_on_itself(namespace, world, web):
    commit = world.git.commit({"main.py": PROGRAM, "lib/helper.py": "VERSION = 1"})
    web.files = {
        "big.bin": BIG,
        "labels.tgz": tar_of(("labels/x.txt", b"cat")),
        **index_files("greeting", "1.0", "2.0"),
    }
    namespace.apply(secret("s3", KEY), secret("git", {"password": "git-token"}))
    checksum = hashlib.sha256(BIG).hexdigest()
    setup = {
        "scratch": {"type": "claim", "size": "1Gi"},
        "credentials": {"secretName": "s3", "type": "aws"},
        "s3": {"endpoint": world.s3.endpoint},
        "downloads": [
            {"url": f"{web.url}/big.bin", "path": "/shared/in puts", "sha256": checksum},
            {"url": "gs://data/shards", "path": "/shared/shards"},
            {"url": "s3://inputs/set/", "path": "s3"},
            {"url": f"{web.url}/labels.tgz", "unpack": True},
        ],
        "repositories": [
            {"url": f"http://{world.git.url}/code", "ref": "main", "secretName": "git", "pythonPath": ["lib"]}
        ],
        "packages": ["greeting<2", "tensorflow-cpu>=2.20"],
        "bounds": {"sum": {"min": 42}},
    }
    values = {"setup": setup, "command": ["python3", "/data/code/main.py"], "worker": {"replicas": 3}}
    web.faults["big.bin"] = ["stall"]
    run = Run(namespace)
    run.install(
        values, {"hooks": {"env": {**world.env, "PIP_INDEX_URL": f"{web.url}/simple", "PIP_TRUSTED_HOST": NODE_IP}}}
    )

    def has_half():
        with suppress(FileNotFoundError):  # the other download moves its files and removes its folders
            return any(path.stat().st_size > 2**20 for path in run.shared.rglob("*.partial"))

    wait_for("half of the download", has_half)
    wait_for("the other shared download", lambda: list(run.shared.glob(".setup/*.json")))
    namespace.kubectl("delete", "pod", run.pod_name("worker-0"), "--grace-period=1")
    world.git.commit({"lib/helper.py": "VERSION = 2"})
    assert run.outcome() == "Complete"

    expected = {
        "package": "1.0",
        "code": 1,
        "big": checksum,
        "shards": list("01234"),
        "s3": "from s3",
        "archive": "cat",
    }
    for index in range(3):
        assert json.loads(run.wait_for_log(r"seen (\{.*?\})", f"worker-{index}")[1]) == {**expected, "has_key": True}
    assert web.hits["big.bin"] == 2  # the half, and the whole
    assert list(world.bucket.reads.values()) == [1] * 5

    summary = run.summary()
    assert (summary["outcome"], summary["metrics"], summary["cluster"]) == ("succeeded", {"sum": 42}, {"worker": 3})
    assert (summary["commits"], summary["tensorflow"]) == ({"/data/code": commit}, "2.22.0")
    assert summary["peak_memory_bytes"] > 2**27
    assert {step["step"] for step in summary["tasks"]["worker-0"]["setup"]} == {"download", "checkout", "packages"}
    assert '"outcome": "succeeded"' in run.log()
    everything = json.dumps(summary) + namespace.logs(run.pod_name("worker-0"), "--all-containers")
    assert "git-token" not in everything
    assert KEY["AWS_SECRET_ACCESS_KEY"] not in everything


@pytest.mark.slow
def test_a_full_scratch_drive_fails_the_run_with_the_step_in_the_termination_message(namespace, web):
    web.files = {"big.bin": BIG}
    run = Run(namespace)
    run.install({"setup": {"scratch": {"type": "memory", "size": "2Mi"}, "downloads": [{"url": f"{web.url}/big.bin"}]}})
    assert run.outcome() == "Failed"
    assert f"set-up step download ({web.url}/big.bin) failed: it needs more than setup.scratch.size" in run.messages()


@pytest.mark.slow
def test_a_scheduled_capture_is_listed_in_the_summary(namespace):
    run = Run(namespace)
    capture = {"schedule": "@every 15s", "durationMs": 500}
    run.install({"capture": capture, "worker": {"replicas": 1}, "chief": {"enabled": True}, "args": ["--pause=0.2"]})
    wait_for("a capture", lambda: list(run.shared.glob("train/captures/*.json")))
    run.set("run.suspend=true")
    session = wait_for("the summary to list it", lambda: run.summary()["captures"])[0]
    assert len(list((run.shared / session.removeprefix("/shared/")).glob("*.xplane.pb"))) == 2
