"""An upgrade whose pods could not start is refused before anything stops, and no other is."""

import base64
import threading

import pytest

from tests.e2e import policies
from tests.e2e.test_run_status import ONE, STEPS
from tests.e2e.test_setup import web  # noqa: F401
from tests.hooks.setup.stages import tar_of
from tools.helm import HelmError
from tools.kube import wait_for
from tools.node import NODE_IP, serving_on_node
from tools.origins import GitOrigin, index_files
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
    assert not run.namespace.find("replicasets,jobs,roles,configmaps,secrets", component="upgrade")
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
    run.wait_for_log("changed the program.*step 1\n")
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
def test_the_run_trains_on_for_as_long_as_the_new_image_has_not_come(namespace):
    run, done = started(namespace), threading.Event()
    with serving_on_node(lambda _: done.wait() and Reply(404), "127.0.0.1") as registry:
        try:
            image = f"image.repository={registry}/python,image.pullPolicy=IfNotPresent"
            assert "not ready in 5 s" in refusal(run, f"{image},run.startDeadlineSeconds=5")
        finally:
            done.set()


def with_an_index(web):  # noqa: F811
    web.files = {"rows": b"1", **index_files("greeting", "1.0")}
    return {"hooks": {"env": {"PIP_INDEX_URL": f"{web.url}/simple", "PIP_TRUSTED_HOST": NODE_IP}}}


def test_a_typo_in_a_package_leaves_the_old_tasks_training(namespace, web):  # noqa: F811
    run = started(namespace, with_an_index(web))
    assert "No matching distribution found for greting" in refusal(run, "setup.packages={greting}")


def test_a_syntax_error_and_an_empty_claim_leave_the_old_tasks_training(namespace):
    run = started(namespace)
    assert "Python cannot run `script`" in refusal(run, "script=print(1")
    assert "lose its files on the claim train-shared," in refusal(run, "storage.accessMode=ReadWriteMany")
    assert_replaced_by(run, "storage.accessMode=ReadWriteMany,run.name=afresh,script=print(1)")


@pytest.mark.slow
@pytest.mark.parametrize("helm", [3, 4])
def test_a_set_up_that_would_fail_is_refused_and_one_that_works_is_taken(namespace, web, tmp_path, helm):  # noqa: F811
    run, git = started(namespace, with_an_index(web), helm=helm), GitOrigin(tmp_path / "models")
    git.commit({"model.py": ""})
    packed = tar_of(("helper.py", b""))
    cut, whole = (base64.b64encode(content).decode() for content in (packed[:-20], packed))
    with serving_on_node(git) as address:
        repository = f"setup.repositories[0].url=http://{address}/models,setup.repositories[0].ref="
        message = refusal(run, f"setup.downloads[0].url={web.url}/rws?key=private", helm)
        assert "404" in message
        assert "private" not in message
        assert "no branch or tag 'mian'" in refusal(run, f"{repository}mian", helm)
        assert "damaged or cut short" in refusal(run, f"code={cut}", helm)
        assert "no command 'pyhton3'" in refusal(run, "command={pyhton3,/opt/chart/run/script.py}", helm)
        good = f"setup.downloads[0].url={web.url}/rows,{repository}main,code={whole},setup.packages={{greeting}}"
        assert_replaced_by(run, good, helm)
        wait_for("the new pod", lambda: "packages" in str(run.pod("worker-0")))
        run.wait_for_log("step 1\n")


@pytest.mark.slow
@pytest.mark.parametrize("helm", [3, 4])
def test_the_rules_of_an_upgrade_that_fails_after_its_hook_never_hold_and_applied_ones_do_at_once(namespace, helm):
    run = started(namespace, {"networkPolicy": {"enabled": False}}, helm=helm)
    # The first object that Helm would make, so that it applies nothing.
    namespace.kubectl("create", "quota", "none", "--hard=count/networkpolicies.networking.k8s.io=0")
    assert "quota" in refusal(run, "run.deadlineSeconds=1,networkPolicy.enabled=true", helm)
    step = int(run.wait_for_log(r".*step (\d+)\n")[1])
    run.wait_for_log(f"step {step + 30}\n")
    run.set("run.deadlineSeconds=1", helm, ("--no-hooks",))
    assert run.outcome(timeout=30) == "Failed"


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
    assert_replaced_by(run, "podLabels.NEW=1", helm)
    wait_for("the new pod", lambda: "NEW" in str(run.pod("worker-0")))
    run.wait_for_log("step 1\n")


@pytest.mark.slow
@pytest.mark.parametrize("helm", [3, 4])
def test_an_upgrade_is_checked_and_applied_where_the_tasks_alone_fill_a_quota(namespace, helm):
    limits = {"cpu": "1", "memory": "1Gi"}
    namespace.apply(policies.quota(**limits))
    namespace.kubectl("wait", "quota/team", "--for=jsonpath={.status.used}")
    resources = {"requests": limits | {"cpu": "20m"}, "limits": limits}
    run = started(namespace, {"status": {"enabled": False}, "resources": resources}, helm=helm)
    refusal(run, "storage.existingClaim=data", helm)
    assert_replaced_by(run, "podLabels.NEW=1", helm)


@pytest.mark.slow
def test_the_image_is_tried_where_a_limit_range_wants_resources(namespace):
    run = started(namespace)
    namespace.apply(policies.limit_range(min={"cpu": "1m"}))
    assert "localhost/python:absent" in refusal(run, "image.tag=absent")


@pytest.mark.slow
def test_tasks_that_fill_a_quota_on_lasting_pods_leave_room_for_the_hook(namespace):
    namespace.kubectl("create", "quota", "full", "--hard=pods=1", "--scopes=NotTerminating")
    namespace.kubectl("wait", "quota/full", "--for=jsonpath={.status.used.pods}=0")
    run = started(namespace, {"status": {"enabled": False}})
    assert_replaced_by(run, "env.NEW=1")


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
