"""parameterServer and servers modes."""

import json
import re

import pytest

from tools.kube import wait_for
from tools.runs import Run


def test_parameter_servers_survive_losses_and_exit_with_the_chief(namespace):
    run = Run(namespace)
    # Until the test says so, the example's last step is out of reach.
    wrapper = "test -e /shared/finish && steps=1\n"
    wrapper += 'exec python3 /opt/chart/run/parameter_server.py "$@" --steps=${steps:-99999}'
    chief = {"command": ["sh", "-c", wrapper, "-", "--log-every=5", "--checkpoint-every=5", "--pause=0.1"]}
    run.install({"mode": "parameterServer", "chief": chief})
    run.wait_for_log("step 10 loss", "chief-0")

    def step():
        return int(re.findall(r"step (\d+) loss", run.log("chief-0"))[-1])

    before = run.log("chief-0")
    namespace.kubectl("delete", "pod", run.pod_name("worker-1"))
    reached = step()
    wait_for("more steps without a restart", lambda: step() > reached + 10)
    since = run.log("chief-0").removeprefix(before)
    assert "worker-1's pod was deleted or evicted; the others go on" in since
    assert "stopping all tasks" not in since

    with run.recovering("chief-0"):
        namespace.kubectl("delete", "pod", run.pod_name("ps-0"))
    assert int(re.findall(r"starting at step (\d+)", run.log("chief-0"))[-1]) > reached

    (run.shared / "finish").touch()
    run.signal("chief-0", 15)  # it saves, and is started again with nothing left to do
    assert [run.outcome(role) for role in ("chief", "ps", "worker")] == ["Complete"] * 3


CLIENT = """
import tensorflow as tf
tf.compat.v1.disable_eager_execution()
with tf.device("/job:ps/task:0"):
    six = tf.Variable(6)
with tf.device("/job:worker/task:0"):
    product = six * 7
with tf.compat.v1.Session("grpc://%s:2222") as session:
    session.run(six.initializer)
    print("product", session.run(product))
"""

# The server of an image that was written for k8s_tensorflow.py.
LEGACY_SERVER = """
import argparse, tensorflow as tf
parser = argparse.ArgumentParser()
for flag in "--cluster_spec", "--job_name", "--task_id":
    parser.add_argument(flag, required=True)
flags = parser.parse_args()
print(flags.cluster_spec)
cluster = {job.split("|")[0]: job.split("|")[1].split(";") for job in flags.cluster_spec.split(",")}
tf.distribute.Server(cluster, job_name=flags.job_name, task_index=int(flags.task_id)).join()
"""


@pytest.mark.slow
def test_a_client_computes_on_servers_that_take_the_old_flags_and_names(namespace):
    servers = {"legacyFlags": True, "taskServices": True, "namePrefix": "tf"}
    values = {"mode": "servers", "worker": {"replicas": 1}, "servers": servers, "script": LEGACY_SERVER}
    namespace.install("train", "tf-distributed", values, flags=("--wait",))
    assert "worker|tf-worker0:2222,ps|tf-ps0:2222" in namespace.logs("train-ps-0")
    assert "product 42" in namespace.kubectl("exec", "train-ps-0", "--", "python3", "-c", CLIENT % "tf-worker0")
    config = json.loads(namespace.kubectl("exec", "train-ps-0", "--", "printenv", "TF_CONFIG"))
    assert config["task"] == {"type": "ps", "index": 0}
