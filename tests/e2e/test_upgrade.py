"""The promise that `helm upgrade` from a release succeeds, and that what users have survives it.

It starts from UPGRADE_FROM, or else from charts 1.1.0.
"""

import os
import re

import pytest

from tests.e2e.journey import SMALL_RUN, capture, clone, step_time
from tests.e2e.test_proxy import FILES, site  # noqa: F401
from tools.kube import wait_for
from tools.paths import ROOT
from tools.runs import Run

pytestmark = pytest.mark.xdist_group("proxy")
RELEASE = os.environ.get("UPGRADE_FROM") or "0493bc5"
# With no checkpoint on the way, only the save at the stop can keep the steps.
EVERY_STEP = {"args": ["--pause=0.2", "--log-every=1", "--checkpoint-every=1000000"]}


def test_the_url_the_data_and_a_running_job_survive_an_upgrade(module_namespace, site, tmp_path):  # noqa: F811
    namespace, old, run = module_namespace, clone(tmp_path, RELEASE), Run(module_namespace)
    namespace.kubectl("delete", "quota", "team")  # which admits no task without limits
    namespace.enforce("privileged")  # for the proxy of values/prod.yaml
    values = old / "values/local/tf-distributed.yaml", SMALL_RUN, EVERY_STEP
    namespace.helm.install("train", old / "charts/tf-distributed", *values)
    session = capture(run)
    viewer = {"logdir": "pvc://train-shared"}
    old_files = (old / path.relative_to(ROOT) for path in FILES)
    namespace.helm.install("xprofiler", old / "charts/xprofiler", *old_files, site.values, viewer)
    url, before = site.url("xprofiler"), run.summary()

    # --reuse-values keeps the old chart's defaults too, which is the harder case. The resize makes sure that the
    # new code has to take the run over, even if it is the same as the old.
    namespace.helm.install("xprofiler", "xprofiler", flags=["--reuse-values"])
    with run.recovering(), run.recording() as old_log:
        run.set("worker.replicas=2")

    last_step = int(re.findall(r"step (\d+) loss", old_log.getvalue())[-1])
    assert int(run.wait_for_log(r"starting at step (\d+) on 2 workers")[1]) == last_step + 1
    assert run.summary()["started_at"] == before["started_at"]
    assert len(run.summary()["captures"]) == 1
    assert wait_for("the URL", lambda: site.url("xprofiler")) == url
    assert step_time(namespace, "xprofiler", session) > 0
    assert session in site.runs("xprofiler")
