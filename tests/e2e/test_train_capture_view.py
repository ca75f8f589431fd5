"""The main job, with default security settings in a namespace that enforces `restricted`."""

import json
import re

import pytest
import requests
from pytest_helm_charts.k8s.deployment import wait_for_deployments_to_run

from hooks.report import verdict
from tools.browser import host_step_time, new_page
from tools.kube import wait_for
from tools.runs import Run

pytestmark = pytest.mark.xdist_group("train-capture-view")

LABEL = 'née <b>"$(HOME)"</b>, a=b: {{x}} ../'


@pytest.fixture(scope="module")
def run(module_namespace):
    module_namespace.install("train", "tf-distributed")
    run = Run(module_namespace)
    run.wait_for_log(r"step 100 loss")
    return run


@pytest.fixture(scope="module")
def log(module_namespace, run):
    """Of a capture with a label and a length, made as docs/how-to/capture.md says."""
    kubectl = module_namespace.kubectl
    job = kubectl("create", "job", "labelled", "--from=cronjob/train-capture", "--dry-run=client", "--output=yaml")
    variables = f"CAPTURE_LABEL={LABEL}", "CAPTURE_DURATION_MS=4000"
    job = kubectl("set", "env", "--local", "--filename=-", "--output=yaml", *variables, stdin=job)
    kubectl("create", "--filename=-", stdin=job)
    outcome, log = module_namespace.job_outcome("labelled"), module_namespace.logs("job/labelled")
    assert outcome == "Complete", log
    return log


@pytest.fixture(scope="module")
def session(log):
    return "train/logs/" + re.search(r"^Captured 2 workers into /shared/train/logs/plugins/profile/(.+)", log, re.M)[1]


@pytest.fixture(scope="module")
def viewer(module_namespace, kube_cluster, session):
    module_namespace.install("xprofiler", "xprofiler", flags=("--wait",))
    wait_for_deployments_to_run(kube_cluster.kube_client, ["xprofiler"], module_namespace.name, 240)
    with module_namespace.port_forward("service/xprofiler") as url:
        yield url


@pytest.mark.parametrize("task", ["worker-0", "worker-1"])
def test_the_loss_falls_on_both_workers(run, task):
    log = run.wait_for_log(r"starting at step 1 on 2 workers.*step 100 loss \S+", task)[0]
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", log)]
    assert losses[-1] < losses[0] / 2


def test_the_log_ends_with_the_verdict_and_the_record_keeps_it_with_the_label(run, log, session):
    record = json.loads((run.shared / f"train/captures/{session.rpartition('/')[2]}.json").read_text())
    assert (record["label"], record["verdict"]["sentence"]) == (LABEL, log.splitlines()[-1])
    found = verdict.make_verdict(verdict.files_in(run.shared / record["session"].removeprefix("/shared/")))
    assert [worker["task"] for worker in found["workers"]] == ["worker-0", "worker-1"]
    assert all(worker["profile_ms"] > 2500 for worker in found["workers"])  # by default it would be 2000


def test_the_service_shows_the_overview_and_trace_of_both_workers(viewer, session):
    def get(path, **query):
        response = requests.get(f"{viewer}/data/plugin/profile/{path}", {"run": session, **query}, timeout=240)
        response.raise_for_status()
        return response

    hosts = [host["hostname"] for host in get("hosts", tag="trace_viewer@").json()]
    assert sorted(re.search(r"-(\d)\.train", host)[1] for host in hosts) == ["0", "1"]
    for host in hosts:
        overview = get("data", tag="overview_page", host=host).json()
        assert float(overview[1]["p"]["steptime_ms_average"]) > 0
        events = get("data", tag="trace_viewer@", host=host, resolution=8000).json()["traceEvents"]
        assert any("Collective" in event.get("name", "") for event in events)


def test_a_browser_finds_the_step_time(viewer, session):
    with new_page() as page:
        assert host_step_time(page, f"{viewer}/?run={session}&tag=overview_page#profile") > 0


def test_the_runs_page_has_its_curve_its_verdict_and_its_logs(viewer, session):
    def page():
        text = requests.get(f"{viewer}/report/runs?run=train", timeout=60).text
        return all(part in text for part in ("The loss from step 1 to", "task=worker-1", f'href="./?run={session}"'))

    wait_for("the run's page", page)
    assert 'href="runs?run=train"' in requests.get(f"{viewer}/report/runs", timeout=60).text
    assert "step 100 loss" in requests.get(f"{viewer}/report/log.txt?run=train&task=worker-1", timeout=60).text


def test_helm_test_checks_the_tool_list(module_namespace, viewer):
    assert "Succeeded" in module_namespace.helm.run("test", "xprofiler")


def test_three_workers_train_on_from_the_step_at_which_two_stopped(module_namespace, run, viewer):
    pods = [run.pod_name(f"worker-{index}") for index in range(2)]
    run.set("worker.replicas=3,capture.waitSeconds=10")  # the next test waits for all of that
    starts = [run.wait_for_log(r"starting at step (\d+) on 3 workers.*loss", f"worker-{i}") for i in range(3)]
    assert [run.pod_name(f"worker-{index}") for index in range(2)] == pods
    last_step = int(re.findall(r"step (\d+) loss", run.log().partition(" on 3 workers")[0])[-1])
    assert last_step >= 100
    assert [int(start[1]) for start in starts] == [last_step + 1] * 3


def test_a_capture_that_misses_a_worker_fails_and_names_it(module_namespace, run):
    module_namespace.kubectl("delete", "job", run.jobs()["worker"]["metadata"]["name"], "--cascade=foreground")
    outcome, log = run.capture()
    assert outcome == "Failed"
    assert re.search(r"no answer from train-worker-\w+-0\.train:2222", log)
