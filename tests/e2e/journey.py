"""Train, capture, view: for tests of how the charts get to a cluster."""

import re
import subprocess

import requests

from tools.kube import wait_for
from tools.paths import ROOT

# As little as still makes a profile on a busy machine.
SMALL_RUN = {
    "worker": {"replicas": 1},
    "args": ["--pause=0.2", "--checkpoint-every=5"],
    "capture": {"durationMs": 2000},
}


def clone(folder, commit="HEAD"):
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    subprocess.run(["git", "fetch", "--quiet", f"file://{ROOT}", "HEAD"], cwd=folder, check=True)
    revision = subprocess.check_output(["git", "rev-parse", commit], cwd=ROOT, text=True).strip()
    subprocess.run(["git", "checkout", "--quiet", revision], cwd=folder, check=True)
    return folder


def capture(run):
    """Return the session's name in the viewer."""
    run.wait_for_log("step 1 loss")
    outcome, log = run.capture()
    assert outcome == "Complete", log
    return re.search(r"^Captured \d+ workers? into /shared/(.+)$", log, re.MULTILINE)[1].replace("/plugins/profile", "")


def step_time(namespace, service, session):
    """The average step time on a session's overview page, through the Service."""
    namespace.kubectl("wait", "--for=condition=Available", "deployments", "--all", "--timeout=240s")
    with namespace.port_forward(f"service/{service}") as url:

        def get(path, **query):
            response = requests.get(f"{url}/data/plugin/profile/{path}", query, timeout=240)
            return response.json() if response.ok else []

        wait_for(f"{session} to be listed", lambda: session in get("runs"))
        host = get("hosts", run=session, tag="overview_page")[0]["hostname"]
        return float(get("data", run=session, tag="overview_page", host=host)[1]["p"]["steptime_ms_average"])
