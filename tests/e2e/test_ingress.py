"""The Ingress, served by a real controller on the node."""

import os
import subprocess
from contextlib import contextmanager, suppress

import requests

from tools.kube import wait_for
from tools.node import node_network
from tools.paths import BIN, LOCAL
from tools.ports import free_port
from tools.profiles import new_claim, write_session


@contextmanager
def traefik(namespace):
    """Yield its HTTPS origin. Call it, and that origin, from the node's network."""
    port = free_port()
    flags = [f"--entrypoints.https.address=127.0.0.1:{port}", "--entrypoints.https.http.tls"]
    flags += [f"--providers.kubernetesingress.namespaces={namespace.name}", "--global.checknewversion=false"]
    env = {**os.environ, "KUBECONFIG": str(LOCAL / "cluster/state/super-admin.conf")}
    with subprocess.Popen([BIN / "traefik", *flags], env=env) as process:
        try:
            yield f"https://localhost:{port}"
        finally:
            process.kill()


def test_a_profile_opens_over_tls_under_a_prefix_and_only_with_the_password(namespace, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    namespace.kubectl("create", "secret", "tls", "tls", f"--key={key}", f"--cert={certificate}")
    password = subprocess.check_output(["openssl", "passwd", "-apr1", "secret"], text=True)
    namespace.kubectl("create", "secret", "generic", "users", "--from-file=auth=/dev/stdin", stdin=f"ada:{password}")
    write_session(new_claim(namespace, "logs"), "run/session")
    values = {
        "logdir": "pvc://logs",
        "pathPrefix": "/team/profiles",
        "auth": {"secretName": "users"},
        "ingress": {
            "enabled": True,
            "hosts": [{"host": "localhost"}],
            "tls": [{"secretName": "tls", "hosts": ["localhost"]}],
        },
        "preflight": {"enabled": False},
        "prewarm": {"enabled": False},
    }
    namespace.install("xprofiler", "xprofiler", values)

    with node_network(), traefik(namespace) as origin:

        def get(path, auth=("ada", "secret")):
            return requests.get(origin + path, auth=auth, headers={"Origin": origin}, verify=certificate, timeout=240)

        def is_routed():
            with suppress(requests.ConnectionError):
                return get("/team/profiles/healthz", auth=None).ok

        wait_for("the controller to take up the Ingress", is_routed, 120)
        overview = "/team/profiles/data/plugin/profile/data?run=run/session&host=worker0&tag=overview_page"
        assert float(get(overview).json()[1]["p"]["steptime_ms_average"]) > 0
        assert "TensorBoard" in get("/team/profiles").text
        assert "of each step" in get("/team/profiles/report?run=run/session").text
        assert get("/team/profiles/report/", None).status_code == 401
        assert [get(overview, auth).status_code for auth in (None, ("ada", "wrong"))] == [401, 401]
        assert get("/data/plugin/profile/runs").status_code == 404
