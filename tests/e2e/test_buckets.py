"""S3 against a real server, and Cloud Storage against a stand-in."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
import requests
import yaml

from tools.helm import HelmError
from tools.kube import wait_for
from tools.node import NODE_IP, node_network, serving_on_node
from tools.paths import VALUES
from tools.profiles import profile, write_session
from tools.standins.gcs import BUCKET_VIEWER, HOSTS, OBJECT_USER, Gcs, google_tls
from tools.standins.metadata import Metadata
from tools.standins.s3 import KEY, POWERLESS_KEY, s3_server
from tools.standins.web import listen

pytestmark = pytest.mark.xdist_group("buckets")

AWKWARD = 'mes données "$(HOME)" {{x}}'
QUICK = {"pollSeconds": 2, "readyCheck": {"enabled": False}}
NO_GRPC = {"GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false"}  # the stand-in speaks only HTTP
ALONE = {"prewarm": {"enabled": False}, "gateway": {"enabled": False}}


def on_google_cloud(metadata, **env):
    """TensorBoard's data server stays off: no variable can lead it to a stand-in."""
    variables = dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_IP", "GCE_METADATA_ROOT"), metadata)
    return {**QUICK, **ALONE, "env": {**variables, **NO_GRPC, **env}, "extraArgs": ["--load_fast=false"]}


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
        values = on_google_cloud(metadata, STORAGE_EMULATOR_HOST=f"http://{storage}")
        with pytest.raises(HelmError, match="the bucket profile does not exist"):
            namespace.install("xprofiler", "xprofiler", values, {"logdir": "gs://profile/logs"}, flags=("--wait",))

        namespace.install("xprofiler", "xprofiler", values, {"logdir": "gs://profiles/logs"}, flags=("--wait",))
        wait_for("the old viewer to go", lambda: len(namespace.find("pods", component="viewer")) == 1)
        with namespace.port_forward("service/xprofiler") as url:
            runs = requests.get(f"{url}/data/plugin/profile/runs", timeout=240).json()
        assert runs == ["a/1", "a/1 (!) host.xplane.pb is empty"]


@contextmanager
def serving_as_google(bucket, folder):
    """Yields the certificate to trust."""
    tls, certificate = google_tls(folder)
    with node_network():
        server = listen(bucket, NODE_IP, 443, tls)
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield certificate
        finally:
            server.shutdown()


def start_two_viewers(namespace, metadata, certificate, image):
    """Google's names lead to the stand-in, which no value of the chart can arrange. Returns the pods' names."""
    namespace.kubectl("create", "configmap", "trusted", f"--from-file=ca-certificates.crt={certificate}")
    bundles = dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), "/etc/ssl/certs/ca-certificates.crt")
    values = {
        "logdir": "gs://profiles/logs",
        "image": {"repository": f"localhost/{image}"},
        "autoscaling": {"enabled": False},
        "replicaCount": 2,
        "volumes": [{"name": "trusted", "configMap": {"name": "trusted"}}],
        "volumeMounts": [{"name": "trusted", "mountPath": "/etc/ssl/certs"}],
    }
    layers = VALUES / "local/xprofiler.yaml", on_google_cloud(metadata, **bundles), values
    text = namespace.helm.template("xprofiler", "xprofiler", *layers, flags=["--no-hooks"])
    objects = list(filter(None, yaml.load_all(text, yaml.CSafeLoader)))
    (deployment,) = (each for each in objects if each["kind"] == "Deployment")
    deployment["spec"]["template"]["spec"]["hostAliases"] = [{"ip": NODE_IP, "hostnames": HOSTS}]
    namespace.apply(*objects)
    namespace.kubectl("rollout", "status", "deployment/xprofiler", "--timeout=240s")
    return [pod["metadata"]["name"] for pod in namespace.find("pods", component="viewer")]


@pytest.mark.parametrize(
    ("image", "misread"), [("viewer-2.21.1", "a*"), pytest.param("viewer", "a:b", marks=pytest.mark.slow)]
)
def test_xprof_opens_profiles_on_cloud_storage_and_replicas_never_mix_up_hosts(namespace, tmp_path, image, misread):
    bucket = Gcs("profiles", {Metadata.account: OBJECT_USER | BUCKET_VIEWER})

    def upload(folder, *workers):
        for worker in workers:
            bucket.write(f"logs/{folder}/plugins/profile/1/w{worker}.xplane.pb", profile(worker))

    upload("a", 0, 1)
    upload(misread, 0)
    with ExitStack() as stack:
        metadata = stack.enter_context(serving_on_node(Metadata()))
        certificate = stack.enter_context(serving_as_google(bucket, tmp_path))
        pods = start_two_viewers(namespace, metadata, certificate, image)
        one, other = (stack.enter_context(namespace.port_forward(pod, 8080)) for pod in pods)

        def get(viewer, endpoint, run="a/1", **query):
            return requests.get(f"{viewer}/data/plugin/profile/{endpoint}", {"run": run, **query}, timeout=240)

        def operations(viewer, host):
            return get(viewer, "data", tag="framework_op_stats", host=host).json()

        def hosts_in_overview(run):
            overview = get(one, "data", run, tag="overview_page", host="ALL_HOSTS").json()
            return next(part["p"]["host_count"] for part in overview if "host_count" in part.get("p", {}))

        assert hosts_in_overview("a/1") == "2"
        assert len(get(one, "data", tag="trace_viewer@", host="w0").json()["traceEvents"]) > 1000
        first, second = operations(one, "w0"), operations(other, "w1")
        assert first != second
        assert operations(one, "w0") == first
        with ThreadPoolExecutor() as pool:
            assert list(pool.map(operations, (one, other), ("w1", "w0"))) == [second, first]

        upload("new", 0)
        assert "overview_page" in get(one, "run_tools", "new/1").json()
        assert hosts_in_overview("new/1") == "1"
        upload("new", 1)
        wait_for("the late host", lambda: hosts_in_overview("new/1") == "2", 60)

        refusal = get(one, "run_tools", f"{misread}/1")
        assert (refusal.status_code, "Rename the folder" in refusal.text) == (422, True)
