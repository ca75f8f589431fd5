"""The real HPA controller, on the kubelet's real readings. Only the relay between them is a stand-in."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import requests

from tests.e2e import objects
from tools.kube import wait_for
from tools.profiles import new_claim, write_session

RBAC = "rbac.authorization.k8s.io"
OFF = {"enabled": False}


@contextmanager
def metrics_api(namespace):
    """An APIService that is down breaks discovery for the whole cluster, so it comes last and goes first."""
    name, service = f"metrics-{namespace.name}", "v1beta1.metrics.k8s.io"
    role = {"rules": [{"apiGroups": [""], "resources": ["pods", "nodes/proxy"], "verbs": ["get", "list"]}]}
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": namespace.name}],
    }
    spec = {
        "group": "metrics.k8s.io",
        "version": "v1beta1",
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
        "insecureSkipTLSVerify": True,
        "service": {"namespace": namespace.name, "name": "metrics", "port": 8443},
    }
    try:
        namespace.apply(
            {"apiVersion": f"{RBAC}/v1", "kind": "ClusterRole", "metadata": {"name": name}, **role},
            {"apiVersion": f"{RBAC}/v1", "kind": "ClusterRoleBinding", "metadata": {"name": name}, **binding},
            objects.pod("metrics", "standins", "python3", "-m", "tools.standins.metrics", port=8443),
            objects.service("metrics", 8443),
        )
        namespace.kubectl("wait", "--for=condition=Ready", "pod/metrics", "--timeout=240s")
        namespace.apply(
            {
                "apiVersion": "apiregistration.k8s.io/v1",
                "kind": "APIService",
                "metadata": {"name": service},
                "spec": spec,
            }
        )
        yield
    finally:
        namespace.kubectl(
            "delete", "--ignore-not-found", f"apiservice/{service}", f"clusterrolebinding/{name}", f"clusterrole/{name}"
        )


@contextmanager
def load(url):
    done = threading.Event()

    def browse():
        with requests.Session() as session:
            while not done.wait(0.5):  # enough to pass the target, and to leave the machine to other tests
                session.get(url, timeout=120).raise_for_status()

    with ThreadPoolExecutor(1) as pool:
        browser = pool.submit(browse)
        try:
            yield
        finally:
            done.set()
        browser.result()


@pytest.mark.slow
def test_load_adds_a_replica_and_upgrades_keep_it(namespace):
    values = {"logdir": "pvc://logs", "autoscaling": {"maxReplicas": 2}, "preflight": OFF, "prewarm": OFF}
    write_session(new_claim(namespace, "logs"), "run/session")
    namespace.install("xprofiler", "xprofiler", values)

    def viewers():
        return namespace.get("deployment", "xprofiler")["spec"]["replicas"]

    def measured():
        metrics = namespace.get("hpa", "xprofiler")["status"].get("currentMetrics") or [{}]
        return metrics[0].get("resource", {}).get("current")

    with metrics_api(namespace), namespace.port_forward("service/xprofiler") as url:
        idle = wait_for("the HPA's first reading", measured)
        assert (idle["averageUtilization"] < 60, viewers()) == (True, 1), idle
        with load(
            f"{url}/data/plugin/profile/data?run=run/session&host=worker0&tag=overview_page&use_saved_result=false"
        ):
            wait_for("the HPA to add a viewer", lambda: viewers() == 2)

    # With no metrics now, the HPA could not put back a count that an upgrade had reset.
    for helm in (4, 3):
        namespace.install(
            "xprofiler",
            "xprofiler",
            values,
            {"podAnnotations": {"helm": helm}, "readyCheck": {"enabled": helm == 3}},
            helm=helm,
        )
        assert viewers() == 2
