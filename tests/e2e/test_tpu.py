"""The real TPUClusterResolver, against CPU servers that play the TPU's hosts. No chip is involved."""

import json
import re

import pytest

from tools.helm import HelmError
from tools.kube import wait_for
from tools.node import serving_on_node
from tools.runs import Run
from tools.standins.metadata import Metadata
from tools.standins.tpu import TpuApi, ready

pytestmark = pytest.mark.xdist_group("tpu")


@pytest.fixture(scope="module")
def hosts(module_namespace):
    """Two bundled servers, which also shows `servers` mode at work."""
    module_namespace.install("hosts", "tf-distributed", {"mode": "servers", "ps": {"replicas": 0}}, flags=("--wait",))
    return [f"{pod['status']['podIP']}:2222" for pod in module_namespace.find("pods", instance="hosts")]


@pytest.fixture
def cloud():
    api = TpuApi()
    with serving_on_node(api) as address, serving_on_node(Metadata()) as metadata:
        tpu = {"name": "my-tpu", "project": "my-project", "zone": "us-central1-b", "apiUrl": f"http://{address}"}
        yield api, {"mode": "tpu", "tpu": tpu, "env": {"GCE_METADATA_HOST": metadata, "GCE_METADATA_IP": metadata}}


def devices_that_computed(run):
    assert run.outcome("chief") == "Complete"
    return set(re.findall(r"5050 from /job:(\w+)/replica:0/task:(\d)", run.log("chief-0"))) - {("localhost", "0")}


def test_a_cloud_tpu_is_found_by_name_and_serves_with_a_local_coordinator_job(module_namespace, hosts, cloud):
    api, values = cloud
    api.answers = [{"state": "CREATING"}, 503, ready(*hosts) | {"runtimeVersion": "tpu-vm-tf-2.17.1-pjrt"}]
    run = Run(module_namespace, "cloud")
    run.install(values, {"tpu": {"coordinator": {"name": "coordinator"}}})
    assert devices_that_computed(run) == {("worker", "0"), ("worker", "1"), ("coordinator", "0")}
    assert f"the resolver finds { ({'worker': hosts}) }" in run.log("chief-0")
    assert "WARNING: chief-0: the TPU's runtime is tpu-vm-tf-2.17.1-pjrt, but the program has" in run.log("chief-0")


@pytest.mark.slow
def test_every_endpoint_that_gke_injects_is_used(module_namespace, hosts):
    run = Run(module_namespace, "injected")
    run.install({"mode": "tpu", "env": {"KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS": ", ".join(f"grpc://{h}" for h in hosts)}})
    assert devices_that_computed(run) == {("worker", "0"), ("worker", "1")}


def test_a_local_tpu_gives_an_empty_cluster(module_namespace):
    run = Run(module_namespace, "local")
    run.install({"mode": "tpu", "tpu": {"name": "local"}})
    assert devices_that_computed(run) == set()
    assert "the resolver finds {}" in run.log("chief-0")


@pytest.mark.slow
def test_a_restarted_coordinator_looks_the_tpu_up_again(module_namespace, cloud):
    api, values = cloud
    api.answers = [ready("10.244.0.250:8470")]
    run = Run(module_namespace, "moved")
    run.install(values, {"script": "import os, time; print(os.environ['TPU_NAME']); time.sleep(1000)"})
    run.wait_for_log("grpc://10.244.0.250:8470", "chief-0")
    api.answers = [ready("10.244.0.251:8470")]
    run.signal("chief-0", 9)
    wait_for("the new address", lambda: "grpc://10.244.0.251:8470" in run.log("chief-0"))


def test_a_preempted_tpu_fails_the_install_with_the_cause(module_namespace, cloud):
    api, values = cloud
    api.answers = [{"state": "PREEMPTED"}]
    with pytest.raises(HelmError, match="it is PREEMPTED"):
        Run(module_namespace, "preempted").install(values)


@pytest.mark.slow
def test_a_slice_gets_its_hosts_on_a_node_that_offers_chips(module_namespace):
    labels = {"cloud.google.com/gke-tpu-accelerator": "tpu-v6e-slice", "cloud.google.com/gke-tpu-topology": "2x4"}
    labels["cloud.google.com/gke-nodepool"] = "slice-1"
    module_namespace.kubectl("patch", "node/node1", "--patch", json.dumps({"metadata": {"labels": labels}}))
    chips = {"status": {"capacity": {"google.com/tpu": "64"}}}
    module_namespace.kubectl("patch", "node/node1", "--subresource=status", "--patch", json.dumps(chips))
    run = Run(module_namespace, "slice")
    no_library = {"env": {"TF_PLUGGABLE_DEVICE_LIBRARY_PATH": None, "NEXT_PLUGGABLE_DEVICE_USE_C_API": "false"}}
    tpu = {"slice": {"accelerator": "tpu-v6e-slice", "topology": "2x4"}}
    values = {"mode": "tpu", "tpu": tpu, "storage": {"enabled": False}, "worker": no_library}
    other = Run(module_namespace, "other")
    other.install(values, {"worker": {"command": ["sleep", "999"]}, "command": ["sleep", "999"]})
    wait_for("the other run's hosts", lambda: (other.pod("worker-1") or {}).get("spec", {}).get("nodeName"))
    run.install(values)
    wait_for("the pool to be taken", lambda: "anti-affinity" in str((run.pod("worker-0") or {}).get("status")))
    module_namespace.helm.run("uninstall", "other")
    assert devices_that_computed(run) == {("worker", "0"), ("worker", "1")}
    assert run.outcome("worker") == "Complete"
