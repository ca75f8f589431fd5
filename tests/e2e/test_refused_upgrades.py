"""An upgrade whose pods could not start is refused before anything stops, and no other is."""

import threading

import pytest

from tests.e2e.test_run_status import ONE, STEPS
from tools.helm import HelmError
from tools.kube import wait_for
from tools.node import serving_on_node
from tools.runs import Run
from tools.standins.web import Reply

SMALL = ONE | {"image": {"repository": "localhost/python"}, "script": STEPS}
ROLL_BACK = {3: ("--atomic",), 4: ("--rollback-on-failure",)}
NO_HOOKS_IMAGE = {"hooks": {"image": {"tag": "absent"}}}


def started(namespace, *values, helm=4):
    run = Run(namespace)
    run.install(SMALL, *values, helm=helm)
    run.wait_for_log("step 1\n")
    return run


def refusal(run, setting, helm=4, flags=()):
    before = run.pod("worker-0")["metadata"]["uid"], run.jobs()["worker"]["metadata"]["uid"]
    with pytest.raises(HelmError) as error:
        run.set(setting, helm, flags)
    assert (run.pod("worker-0")["metadata"]["uid"], run.jobs()["worker"]["metadata"]["uid"]) == before
    assert run.starts() == 0
    assert "shutting down" not in run.log()
    assert not run.namespace.find("replicasets,jobs,roles,configmaps", component="upgrade")
    return str(error.value).replace('\\"', '"')  # Helm 4 quotes each line of a log


def assert_replaced_by(run, setting, helm=4):
    before = run.jobs()["worker"]["metadata"]["name"]
    run.set(setting, helm)
    assert run.jobs()["worker"]["metadata"]["name"] != before


@pytest.mark.parametrize("helm", [3, pytest.param(4, marks=pytest.mark.slow)])
def test_two_refusals_in_a_row_with_automatic_rollback_leave_the_run_alone(namespace, helm):
    run = started(namespace, helm=helm)
    assert 'ErrImageNeverPull: Container image "localhost/python:typo"' in refusal(
        run, "image.tag=typo", helm, ROLL_BACK[helm]
    )
    assert 'secret "keys" not found' in refusal(run, "envFrom[0].secretRef.name=keys", helm, ROLL_BACK[helm])
    run.set("env.MENDED=1", helm, ROLL_BACK[helm])
    wait_for("the new pod", lambda: "MENDED" in str(run.pod("worker-0")))
    run.wait_for_log("step 1\n")
    namespace.helm.run("uninstall", "train")
    wait_for("nothing to be left", lambda: "train" not in namespace.kubectl("get", "serviceaccounts,configmaps,jobs"))


@pytest.mark.slow
def test_whatever_is_missing_is_named_and_what_is_optional_or_there_is_not(namespace):
    run = started(namespace)
    claim = "storage.existingClaim=data"
    assert 'persistentvolumeclaim "data" not found' in refusal(run, claim)
    assert 'secret "key" not found' in refusal(run, "setup.credentials.secretName=key")
    namespace.kubectl("create", "secret", "generic", "key")
    variable = "worker.env.A.valueFrom.secretKeyRef"
    assert "couldn't find key token" in refusal(run, f"{variable}.name=key,{variable}.key=token")
    with serving_on_node(lambda _: Reply(404), "127.0.0.1") as registry:
        assert "not found" in refusal(run, f"image.repository={registry}/python,image.pullPolicy=IfNotPresent")
    optional = "envFrom[0].secretRef.name=absent,envFrom[0].secretRef.optional=true"
    assert_replaced_by(run, f"setup.credentials.secretName=key,{optional}")


@pytest.mark.slow
def test_a_slow_pull_is_no_reason_to_refuse(namespace):
    run, done = started(namespace), threading.Event()
    with serving_on_node(lambda _: done.wait() and Reply(404), "127.0.0.1") as registry:
        try:
            assert_replaced_by(run, f"image.repository={registry}/python,image.pullPolicy=IfNotPresent")
        finally:
            done.set()


@pytest.mark.slow
def test_a_suspended_run_takes_any_upgrade(namespace):
    run = Run(namespace)
    run.install(SMALL, {"run": {"suspend": True}})
    assert_replaced_by(run, "image.tag=pushed-later")


@pytest.mark.slow
@pytest.mark.parametrize("helm", [3, 4])
def test_a_full_quota_is_no_reason_to_refuse(namespace, helm):
    run = started(namespace, helm=helm)
    namespace.kubectl("create", "quota", "full", "--hard=pods=2")
    namespace.kubectl("wait", "quota/full", "--for=jsonpath={.status.used.pods}=2")
    assert_replaced_by(run, "env.NEW=1", helm)
    wait_for("the new pod", lambda: "NEW" in str(run.pod("worker-0")))
    run.wait_for_log("step 1\n")


@pytest.mark.slow
@pytest.mark.parametrize("helm", [3, 4])
def test_a_closed_network_without_the_hooks_image_still_resizes_and_refuses(namespace, helm):
    run = started(namespace, NO_HOOKS_IMAGE, helm=helm)
    refusal(run, "storage.existingClaim=data", helm)
    refusal(run, "setup.downloads[0].url=http://files/data", helm)
    events = namespace.kubectl("get", "events", "--field-selector=reason=UpgradeRefused")
    assert 'persistentvolumeclaim "data" not found' in events
    assert "localhost/hooks:absent" in events
    run.set("worker.replicas=2", helm)
    run.wait_for_log("step 1\n", "worker-1")
