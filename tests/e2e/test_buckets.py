"""S3 against a real server. Cloud Storage against a stand-in, as far as the preflight and the list of runs."""

from contextlib import ExitStack

import pytest
import requests

from tools.helm import HelmError
from tools.kube import wait_for
from tools.node import NODE_IP, node_network, serving_on_node
from tools.profiles import write_session
from tools.standins.gcs import OBJECT_USER, Gcs
from tools.standins.metadata import Metadata
from tools.standins.s3 import KEY, POWERLESS_KEY, s3_server

pytestmark = pytest.mark.xdist_group("buckets")

AWKWARD = 'mes données "$(HOME)" {{x}}'
QUICK = {"pollSeconds": 2, "readyCheck": {"enabled": False}}


@pytest.fixture(scope="module")
def s3(tmp_path_factory, kube_cluster):
    with ExitStack() as stack:
        with node_network():
            server = stack.enter_context(s3_server(tmp_path_factory.mktemp("s3"), "profiles", NODE_IP))
        yield server


def upload(s3, folder):
    with node_network():
        s3.rclone("sync", folder, f":s3:profiles/{AWKWARD}")


def s3_values(namespace, s3, name, key):
    namespace.kubectl("create", "secret", "generic", name, *(f"--from-literal={k}={v}" for k, v in key.items()))
    return {
        "logdir": f"S3://profiles/{AWKWARD}/",
        "s3": {"endpoint": s3.endpoint, "region": "us-east-1"},
        "credentials": {"secretName": name},
    }


def test_a_denied_key_fails_the_install_before_any_viewer_starts(namespace, s3):
    with pytest.raises(HelmError, match="Grant s3:ListBucket"):
        namespace.install("xprofiler", "xprofiler", QUICK, s3_values(namespace, s3, "guest", POWERLESS_KEY))
    assert not namespace.find("deployments", instance="xprofiler")


def test_profiles_on_s3_open_and_new_ones_are_warmed(namespace, s3, tmp_path):
    write_session(tmp_path, "a/1")
    upload(s3, tmp_path)
    file = "[default]\n" + "".join(f"{name.lower()} = {value}\n" for name, value in KEY.items())
    values = s3_values(namespace, s3, "owner", {"credentials": file})
    namespace.install("xprofiler", "xprofiler", QUICK, values, flags=("--wait",))
    with namespace.port_forward("service/xprofiler") as url:

        def page(run, tag):
            query = {"run": run, "tag": tag, "host": "worker0"}
            return requests.get(f"{url}/data/plugin/profile/data", query, timeout=240)

        assert float(page("a/1", "overview_page").json()[1]["p"]["steptime_ms_average"]) > 0
        assert len(page("a/1", "trace_viewer@").json()["traceEvents"]) > 1000

        write_session(tmp_path, "a/2")
        upload(s3, tmp_path)
        companion = "deployment/xprofiler-gateway", "--container=companion"
        wait_for("pre-warming", lambda: "Warmed a/2" in namespace.logs(*companion))
        wait_for("the viewer's own mirror", lambda: page("a/2", "hlo_stats").ok)
        assert page("a/2", "overview_page").headers["X-Cache"] == "HIT"


def test_on_cloud_storage_the_preflight_names_a_missing_bucket_and_an_upgrade_mends_it(namespace):
    bucket = Gcs("profiles", {Metadata.account: OBJECT_USER})
    bucket.put("logs/a/plugins/profile/1/host.xplane.pb", 0)
    with serving_on_node(Metadata()) as metadata, serving_on_node(bucket) as storage:
        env = {"GCE_METADATA_HOST": metadata, "GCE_METADATA_IP": metadata, "STORAGE_EMULATOR_HOST": f"http://{storage}"}
        values = {**QUICK, "env": env, "prewarm": {"enabled": False}, "gateway": {"enabled": False}}
        with pytest.raises(HelmError, match="the bucket profile does not exist"):
            namespace.install("xprofiler", "xprofiler", values, {"logdir": "gs://profile/logs"}, flags=("--wait",))

        namespace.install("xprofiler", "xprofiler", values, {"logdir": "gs://profiles/logs"}, flags=("--wait",))
        wait_for("the old viewer to go", lambda: len(namespace.find("pods", component="viewer")) == 1)
        with namespace.port_forward("service/xprofiler") as url:
            runs = requests.get(f"{url}/data/plugin/profile/runs", timeout=240).json()
        assert runs == ["a/1", "a/1 (!) host.xplane.pb is empty"]
