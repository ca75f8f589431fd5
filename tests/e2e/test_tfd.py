"""tfd, as a user types it, on programs that import no framework."""

import json
import signal

import pytest

from hooks.control.job_status import INDEX, ROLE
from tests.e2e.journey import clone
from tests.hooks.cli.folders import write
from tools.kube import wait_for
from tools.origins import wheel
from tools.paths import BIN, VALUES
from tools.runs import Run
from tools.tfd import Tfd

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("tfd_cache")]  # test_tutorial.py has the usual way
LOCAL = ["-f", VALUES / "local/tf-distributed.yaml", "--image=localhost/hooks:dev"]
SAVES = """
import pathlib, sys
print("trained with", sys.argv[1:])
pathlib.Path("modèle final.txt").write_text("first")
"""
COUNTS = """
import itertools, os, sys, time, greeting, tf_distributed
for step in itertools.takewhile(lambda _: not os.path.exists("/shared/train/enough"), itertools.count()):
    if tf_distributed.step(step):
        sys.exit(42)
    print("worker", os.environ["HOSTNAME"].rpartition("-")[2], "is at", step)
    time.sleep(0.2)
"""
TRAINS = """
import itertools, sys, time, greeting, tf_distributed, words
print("this is", words.WORD)
for step in itertools.count(1):
    if tf_distributed.step(step):
        sys.exit(42)
    time.sleep(0.2)
"""


@pytest.fixture
def tfd(namespace, tmp_path):
    return Tfd(namespace, tmp_path / "mon projet d'été")


def test_results_outlast_the_jobs_and_the_release_and_no_other_project_gets_them(tfd, namespace, tmp_path):
    write(tfd.folder, {"train.py": SAVES, ".gitignore": "*.log", "old.log": ""})
    command = ["--", "python3", "train.py", "--name", "a,b é"]
    output = tfd("run", *LOCAL, *command)
    assert "trained with ['--name', 'a,b é']" in output
    assert "Not sent, as .gitignore says: old.log" in output
    write(tfd.folder, {"train.py": SAVES.replace("first", "second")})
    assert "Sending 1 file" in tfd("run", *command)
    assert "Nothing has changed" in tfd("run", *command)
    wait_for("the last report", lambda: "The run has ended" in tfd("status"))

    def check(state):
        assert json.loads(tfd("status", "--json"))["state"] == state
        assert "trained with" in tfd("logs")
        tfd("get")
        model = tfd.folder / "train-results/working-folder/modèle final.txt"
        assert model.read_text() == "second"
        model.unlink()

    namespace.kubectl("delete", "jobs", "--all", "--cascade=foreground")
    check("succeeded")
    assert "train/ on the claim train-shared" in tfd("delete")
    assert namespace.helm.run("list", "--short") == ""
    check("deleted")

    other = Tfd(namespace, write(tmp_path / "other", {"train.py": "print(open('modèle final.txt').read())"}))
    assert f"another folder, {tfd.folder}." in other("run", *LOCAL, *command, code=1)
    assert "\nsecond\n" in other("run", *LOCAL, "--take-over", *command)


def test_a_run_is_left_edited_rolled_back_resized_and_suspended(tfd, namespace):
    files = {"train.py": TRAINS, "words.py": "WORD = 'one'", "requirements.txt": "./greeting-1-py3-none-any.whl\r\n"}
    write(tfd.folder, files | {"greeting-1-py3-none-any.whl": wheel("greeting", "1")})
    flags, run = [*LOCAL, "--set=hooks.env.PIP_NO_INDEX=1", "--", "python3", "train.py"], Run(namespace)
    with tfd.start("run", *flags, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        assert "Successfully installed greeting-1\n" in iter(process.stdout.readline, "this is one\n")
        assert "this is one\n" in iter(process.stdout.readline, "")
        process.send_signal(signal.SIGINT)
        assert "`tfd logs -f --namespace=" in process.stdout.read()
    assert process.returncode == 130
    shell = ["python3", "/opt/chart/hooks", "install.shell", "python3", "-c"]
    namespace.kubectl(
        "exec", run.pod_name("worker-0"), "--", *shell, "import greeting, tf_distributed; open('words.py')"
    )

    write(tfd.folder, {"train.py": "def"})
    assert "the run is untouched" in tfd("run", *flags, code=1)
    write(tfd.folder, {"train.py": TRAINS, "words.py": "WORD = 'two'"})
    pod = run.pod_name("worker-0")
    assert "requirements: requirements.txt" in tfd("run", "--detach", "--print-values", *flags)
    run.wait_for_log("this is two")
    assert "train-upgrade" not in namespace.kubectl("get", "events")  # tfd has told the leader itself
    namespace.helm.run("rollback", "train", "1")
    run.wait_for_log("this is two.*this is one")
    assert run.pod_name("worker-0") == pod

    tfd("scale", "2")
    run.wait_for_log("this is one", "worker-1")
    tfd("suspend")
    assert "train: suspended" in tfd("status", "--watch")
    wait_for("the pods to go", lambda: not namespace.find("pods", component="worker"))
    assert "this is two" in tfd("logs")
    tfd("get", "words.py", "--to", tfd.folder.parent / "got")
    assert (tfd.folder.parent / "got/words.py").read_text() == "WORD = 'one'"
    assert tfd("ls").split()[5:8] == ["train", "suspended", "2"]
    tfd("resume")
    run.wait_for_log("this is one")


def test_an_edit_runs_even_if_the_program_ends_as_helm_applies_it(namespace, tmp_path):
    ends = "import os, time\nprint('the first')\nwhile not os.path.exists('/shared/train/enough'): time.sleep(0.1)"
    tfd, run = Tfd(namespace, write(tmp_path / "p", {"train.py": ends})), Run(namespace)
    tfd("run", *LOCAL, "--detach", "python3", "train.py")
    run.wait_for_log("the first")
    wait_for("a ready pod", lambda: run.jobs()["worker"]["status"].get("ready"))
    log = f"{' '.join(map(str, namespace.command))} logs {run.pod_name('worker-0')}"
    slow_helm = f"""#!/bin/sh
        case "$*" in *--no-hooks*)
            touch {namespace.claim_folder("train-shared")}/train/enough
            until {log} | grep -q "exited with code 0"; do sleep 0.1; done
        esac
        exec {BIN}/helm "$@"
    """
    tfd.programs = write(tmp_path / "bin", {"helm": slow_helm})
    (tfd.programs / "helm").chmod(0o755)
    write(tfd.folder, {"train.py": "print('the second')"})
    assert "the second\n" in tfd("run", "python3", "train.py")
    assert (namespace.claim_folder("train-shared") / "train/enough").exists()


@pytest.mark.slow
def test_a_typo_in_the_requirements_is_refused_and_the_new_pod_reuses_what_the_trial_installed(tfd, namespace):
    wheels = {f"{name}-1-py3-none-any.whl": wheel(name, "1") for name in ("greeting", "more")}
    files = {"train.py": TRAINS, "words.py": "WORD = 'one'", "requirements.txt": "greeting\n"}
    write(tfd.folder, files | wheels)
    pip = "--set=hooks.env.PIP_NO_INDEX=1,hooks.env.PIP_FIND_LINKS=/opt/chart/code"
    flags, run = [*LOCAL, "--detach", pip, "--", "python3", "train.py"], Run(namespace)
    tfd("run", *flags)
    run.wait_for_log("this is one")
    write(tfd.folder, {"requirements.txt": "greeting\nmroe\n"})
    assert "No matching distribution found for mroe" in tfd("run", *flags, code=1)
    assert (run.starts(), "shutting down" in run.log()) == (0, False)

    write(tfd.folder, {"requirements.txt": "greeting\nmore\n", "words.py": "import more; WORD = 'two'"})
    tfd("run", *flags)
    run.wait_for_log("this is two")
    assert "Successfully" not in namespace.container_log(run.pod_name("worker-0"), "packages")


def test_a_failure_has_its_cause_and_the_claim_goes_only_when_asked(tfd, namespace):
    write(tfd.folder, {"train.py": "print(end='x', file=open('tries', 'a'), flush=True); raise ValueError('a typo')"})
    assert "there is no run train" in tfd("status", code=1)
    assert "Helm says" in tfd("run", *LOCAL, "--set=mode=servers", "true", code=1)
    for attempt in (1, 2):
        assert "train has failed" in tfd("run", *LOCAL, "--set=run.backoffLimit=0", "python3", "train.py", code=1)
        assert (namespace.claim_folder("train-shared") / "train/working-folder/tries").read_text() == "x" * attempt
    assert "ValueError: a typo" in tfd("why")
    assert "Beside it are" in tfd("get", "nothing", code=1)
    assert "Add --yes" in tfd("delete", "--results", code=1)
    tfd("delete")
    tfd("delete", "--results", "--yes")
    wait_for("the claim to go", lambda: not namespace.get("pvc")["items"])


def test_a_run_that_no_node_takes_is_sent_all_the_same_and_keeps_the_claim_that_it_shares(tfd, namespace):
    write(tfd.folder, {"train.py": SAVES})
    tfd("run", *LOCAL, "python3", "train.py")
    flags = ["--name=second", "--set=storage.existingClaim=train-shared", "--gpus=1", "--detach"]
    assert "Sending 1 file" in tfd("run", *LOCAL, *flags, "python3", "train.py")
    assert "nvidia.com/gpu" in tfd("why", "--name=second")
    assert "the run second keeps its files on the claim" in tfd("delete", "--results", "--yes", code=1)


def test_an_elastic_run_is_shown_through_its_first_worker_that_is_present(tfd, namespace):
    files = {"train.py": COUNTS, "requirements.txt": "./greeting-1-py3-none-any.whl"}
    write(tfd.folder, files | {"greeting-1-py3-none-any.whl": wheel("greeting", "1")})
    settings = "--set=worker.minReplicas=1,hooks.env.PIP_NO_INDEX=1,scheduling.schedulerName=by-hand"
    run = Run(namespace)

    def bind_all_but_worker_0():
        for pod in namespace.find("pods"):
            labels = pod["metadata"]["labels"]
            if not pod["spec"].get("nodeName") and (labels[ROLE], labels.get(INDEX)) != ("worker", "0"):
                run.bind_pod(pod["metadata"]["name"])
        return run.log("worker-1")

    with tfd.start("run", *LOCAL, settings, "--workers=2", "--framework=jax", "python3", "train.py") as process:
        try:
            wait_for("worker-1", bind_all_but_worker_0)
            assert "Showing worker-1, since worker-0 is absent\n" in iter(process.stdout.readline, "")
            assert "worker 1 is at 0\n" in iter(process.stdout.readline, "")
            assert "worker 1 is at 0" in tfd("logs")
            run.bind("worker-0")
            assert "worker 0 is at 0\n" in iter(process.stdout.readline, "")
            run.python("worker-0", "open('/shared/train/enough', 'w')")
            assert "train has succeeded" in process.communicate(timeout=240)[0]
        finally:
            process.kill()
    wait_for("the last report", lambda: "The run has ended" in tfd("status"))


def test_a_release_of_charts_1_1_0_is_read_and_then_taken_over_with_helm_3(namespace, tmp_path):
    (programs := tmp_path / "bin").mkdir()
    (programs / "helm").symlink_to(BIN / "helm3")
    old, tfd = clone(tmp_path / "old", "0493bc5"), Tfd(namespace, write(tmp_path / "p", {"train.py": SAVES}), programs)
    script = "import os, time; open(os.environ['RUN_DIR'] + '/old', 'w'); print('the old one'); time.sleep(999)"
    values = {"script": script, "image": {"repository": "localhost/hooks"}, "worker": {"replicas": 1}}
    namespace.helm3.install("train", old / "charts/tf-distributed", old / "values/local/tf-distributed.yaml", values)
    wait_for("a report", lambda: "train: running" in tfd("status") and "the old one" in tfd("logs"))
    assert tfd("ls").split()[5:8] == ["train", "running", "1"]
    tfd("get", "old")
    assert (tfd.folder / "train-results/old").exists()

    write(tfd.folder, {"requirements.txt": ""})
    assert "Helm says" in tfd("run", "--image=localhost/missing", "python3", "train.py", code=1)
    output = tfd("run", "--print-values", "python3", "train.py")
    assert "from 1.1.0 to" in output
    assert "requirements: requirements.txt" in output  # which only the refused revision had
    assert "trained with" in output
    tfd("delete", "--results", "--yes")
