"""xprofiler in a namespace that is not its own: a quota, a LimitRange, Istio's sidecars and OpenShift's user ids."""

import pytest
import requests

from tests.e2e.policies import istio, limit_range, mutating_pods, openshift, quota
from tools.helm import HelmError
from tools.profiles import new_claim, write_session

OFF = {"enabled": False}
VALUES = {"logdir": "pvc://logs", "prewarm": OFF, "podSecurityContext": {"runAsUser": None, "runAsGroup": None}}


def test_the_check_names_the_limit_that_a_quota_misses_and_the_mended_release_runs(namespace, tmp_path):
    write_session(new_claim(namespace, "logs"), "run/session")
    namespace.apply(quota(cpu="12", memory="16Gi"))
    with mutating_pods(namespace, tmp_path, istio, openshift):
        with pytest.raises(HelmError, match=r"must specify limits.cpu for: viewer.* set resources for viewer"):
            namespace.install("xprofiler", "xprofiler", VALUES, {"resources": {"limits": {"cpu": 0}}, "preflight": OFF})

        defaults = {"cpu": "100m", "memory": "128Mi", "ephemeral-storage": "100Mi"}
        namespace.apply(limit_range(default=defaults, min={"cpu": "10m"}, max={"cpu": "4", "memory": "8Gi"}))
        namespace.install("xprofiler", "xprofiler", VALUES)
        assert "Succeeded" in namespace.helm.run("test", "xprofiler")

    for pod in namespace.find("pods", component="viewer") + namespace.find("pods", component="gateway"):
        assert pod["spec"]["containers"][-1]["name"] == "istio-proxy"
    assert namespace.kubectl("exec", "deployment/xprofiler-gateway", "--", "id", "-u") == "1000680000\n"
    with namespace.port_forward("service/xprofiler") as url:
        assert "of each step" in requests.get(f"{url}/report/?run=run/session", timeout=240).text
        trace = f"{url}/data/plugin/profile/data?run=run/session&tag=trace_viewer@&host=worker0"
        assert requests.get(trace, timeout=240).json()["traceEvents"]
        counters = f"{url}/data/plugin/profile/data?run=&tag=perf_counters&host=&names_only=1&device_type=v6e"
        assert requests.get(counters, timeout=240).json()[0]["name"]
