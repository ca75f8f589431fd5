import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hooks.common.errors import HookError
from hooks.pod.folder import Pod
from hooks.task.environment import parse_endpoints, program_environment
from tests.hooks.plans import plan
from tools.paths import ROOT
from tools.standins.metadata import Metadata
from tools.standins.tpu import TpuApi, ready
from tools.standins.web import serving


def discover(answers, *flags):
    with serving(TpuApi(answers)) as api, serving(Metadata()) as metadata:
        command = [sys.executable, ROOT / "hooks", "tpu.discover", f"--api-url=http://{api}", "--name=my-tpu"]
        command += ["--project=my-project", "--zone=us-central1-b", *flags]
        env = {**os.environ, "GCE_METADATA_HOST": metadata, "GCE_METADATA_IP": metadata}
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


def test_discovery_waits_through_passing_states_and_errors_and_keeps_the_order():
    result = discover([429, {"state": "REPAIRING"}, 503, ready("10.0.0.9:8470", "10.0.0.2:8471")])
    assert result.stdout.endswith("ready at grpc://10.0.0.9:8470,grpc://10.0.0.2:8471\n")
    assert "ya29" not in result.stdout + result.stderr


def test_the_old_single_address_reply_is_read():
    assert "grpc://10.0.0.2:8475" in discover([{"state": "READY", "ipAddress": "10.0.0.2", "port": "8475"}]).stdout


@pytest.mark.parametrize(
    ("answer", "flag", "message"),
    [
        ({"state": "PREEMPTED"}, "--name=my-tpu", "it is PREEMPTED"),
        (
            {"state": "READY", "health": "TIMEOUT", "healthDescription": "slow"},
            "--name=my-tpu",
            "unhealthy: TIMEOUT slow",
        ),
        ({"state": "CREATING"}, "--timeout-seconds=0", "after tpu.timeoutSeconds (0 s), it is CREATING"),
        ({}, "--name=other", "Check tpu.name"),
        ({}, "--project=other", "roles/tpu.viewer"),
    ],
)
def test_a_tpu_that_cannot_be_used_fails_with_the_cause(answer, flag, message):
    result = discover([answer], flag)
    assert result.returncode == 3
    assert message in result.stderr


@given(
    st.lists(
        st.tuples(st.from_regex(r"[a-z][a-z0-9.-]{0,9}", fullmatch=True), st.none() | st.integers(1, 65535)), min_size=1
    ),
    st.sampled_from([",", ", ", " ,\n"]),
)
def test_every_endpoint_is_kept_in_order_however_it_is_spaced(endpoints, separator):
    text = separator.join(f"grpc://{host}" + (f":{port}" if port else "") for host, port in endpoints)
    assert parse_endpoints(text + separator) == [f"{host}:{port or 8470}" for host, port in endpoints]


def coordinator_env(tmp_path, **tpu):
    tpu = {"kind": "endpoints", "endpoints": [], "coordinator": "", "coordinator_address": ""} | tpu
    run = plan(mode="tpu", replicas={"chief": 1}, leader="chief-0", tpu=tpu)
    return program_environment(run, Pod(str(tmp_path)), "chief-0", {"chief": ["10.1.0.1:2222"]})


@pytest.mark.parametrize(
    ("job", "more"),
    [
        ({}, {}),
        ({"coordinator": "input"}, {"input": ["10.1.0.1:2222"]}),
        ({"coordinator": "input", "coordinator_address": "there:1"}, {"input": ["there:1"]}),
    ],
)
def test_the_cluster_spec_comes_with_or_without_a_coordinator_job(tmp_path, monkeypatch, job, more):
    monkeypatch.setenv("KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS", "")
    env = coordinator_env(tmp_path, endpoints=["grpc://a", "b:1"], **job)
    assert json.loads(env["TF_CONFIG"])["cluster"] == {"worker": ["a:8470", "b:1"], **more}
    assert env["TPU_NAME"] == "grpc://a:8470,grpc://b:1"
    assert "KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS" not in env


def test_no_tpu_at_all_is_an_error(tmp_path):
    with pytest.raises(HookError, match="no TPU: set"):
        coordinator_env(tmp_path)
