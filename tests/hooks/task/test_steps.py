"""`tf_distributed.step`, under real launchers and outside them."""

import json
import subprocess
import sys
import zipfile

import pytest

from tools.paths import ROOT

# No collective keeps these in step, and each goes at its own pace.
TRAIN = """
import tf_distributed
name = task + os.environ.get("CHILD", "")
for n in range(1, 10**6):
    if tf_distributed.step(n):
        break
    if n == 5:
        touch(f"{name}.training")
    time.sleep(0.01 * (1 + config["task"]["index"]))
pathlib.Path(f"{name}.stopped").write_text(str(n))
"""


def test_every_process_is_told_to_stop_at_the_same_step_and_gets_no_sigterm(cluster):
    cluster.configure(replicas={"worker": 3}, stop_grace_seconds=600)
    cluster.start(TRAIN, shell="CHILD=a $TRAIN & CHILD=b $TRAIN; wait")
    names = [f"{task}{child}" for task in cluster.plan.tasks for child in "ab"]
    for name in names:
        cluster.wait_for_file(f"{name}.training")
    cluster.launchers["worker-1"].terminate()
    assert cluster.launchers["worker-1"].wait(60) == 143
    (step,) = {cluster.text(f"{name}.stopped") for name in names}
    assert int(step) > 5


def test_no_process_exits_while_another_is_saving(cluster):
    saver = """
if task == "worker-0":
    wait_until("worker-1.stopped")
    time.sleep(0.5)
    os.kill(int(pathlib.Path("worker-1.starts").read_text()), 0)
    touch("saved")
"""
    cluster.start(TRAIN + saver)
    for task in cluster.plan.tasks:
        cluster.wait_for_file(f"{task}.training")
    cluster.launchers["worker-1"].terminate()
    assert cluster.launchers["worker-1"].wait(60) == 143
    assert (cluster.folder / "saved").exists()


def test_a_program_that_ignores_the_answer_gets_sigterm_instead(cluster):
    cluster.configure(stop_grace_seconds=600)
    cluster.start("""
        import tf_distributed
        signal.signal(signal.SIGTERM, lambda *_: (touch(f"{task}.saved"), sys.exit(42)))
        for n in range(10**6):
            tf_distributed.step(n)
            touch(f"{task}.training")
            time.sleep(0.01)
    """)
    for task in cluster.plan.tasks:
        cluster.wait_for_file(f"{task}.training")
    cluster.launchers["worker-1"].terminate()
    for task in cluster.plan.tasks:
        cluster.wait_for_file(f"{task}.saved")


DRIVER = "import pathlib, subprocess, sys; subprocess.run(sys.argv[1:]); pathlib.Path('went-on').touch()"


@pytest.mark.parametrize("shell", ["$TRAIN; >went-on", "$TRAIN | tee log; >went-on", f'python3 -c "{DRIVER}" $TRAIN'])
def test_a_wrapper_does_not_go_on_to_its_next_stage(cluster, shell):
    cluster.configure(stop_grace_seconds=600)
    cluster.start(TRAIN, shell=shell)
    for task in cluster.plan.tasks:
        cluster.wait_for_file(f"{task}.training")
    cluster.launchers["worker-1"].terminate()
    assert cluster.launchers["worker-1"].wait(60) == 143
    assert (bool(cluster.text("worker-1.stopped")), (cluster.folder / "went-on").exists()) == (True, False)


def test_a_stop_before_all_have_made_a_first_call_waits_for_no_save(cluster):
    cluster.configure(stop_grace_seconds=600)
    cluster.start("""
        import tf_distributed
        if task == "worker-1":
            tf_distributed.step(1)
            touch("in a collective")
        time.sleep(600)
    """)
    cluster.wait_for_file("in a collective")
    cluster.launchers["worker-1"].terminate()
    assert cluster.launchers["worker-1"].wait(60) == 143


@pytest.mark.parametrize("switch", ["on", "off"])
def test_the_module_is_in_every_pod_and_loads_no_library(cluster, monkeypatch, switch):
    monkeypatch.setenv("TF_DISTRIBUTED_SITECUSTOMIZE", switch)
    cluster.start("""
        before = set(sys.modules)
        import tf_distributed
        assert tf_distributed.step(1) is False
        loaded = {name.split(".")[0] for name in sys.modules.keys() - before}
        assert loaded <= {"tf_distributed", *sys.stdlib_module_names}
    """)
    assert cluster.codes() == [0, 0]


def test_a_module_of_the_users_with_that_name_comes_first(cluster):
    (cluster.folder / "tf_distributed.py").write_text("own = True")
    cluster.start("from tf_distributed import own")
    assert cluster.codes() == [0, 0]


def test_the_wheel_holds_the_module_and_it_is_harmless_on_a_laptop(tmp_path):
    subprocess.run([sys.executable, "-m", "tools.package", tmp_path], cwd=ROOT, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    (tmp_path / "work").mkdir()
    program = "import json, tf_distributed; print(json.dumps([tf_distributed.step(n) for n in range(3)]))"
    env = {"PYTHONPATH": str(tmp_path / "site")}
    output = subprocess.check_output([sys.executable, "-S", "-c", program], cwd=tmp_path / "work", env=env)
    assert json.loads(output) == [False] * 3
    assert not list((tmp_path / "work").iterdir())


STAGE = """
import tf_distributed
for n in range(1, int(sys.argv[1])):
    if tf_distributed.step(n):
        touch(f"{task}.saved")
        sys.exit(42)
    if n == 5 and pace:
        touch(f"{task}.training")
    time.sleep(pace)
"""


def test_a_second_stage_is_asked_although_the_first_made_more_calls(cluster):
    cluster.configure(stop_grace_seconds=600)
    cluster.start(f"pace = float(sys.argv[2]){STAGE}", shell="$TRAIN 50000 0 && $TRAIN 50000 0.1")
    for task in cluster.plan.tasks:
        cluster.wait_for_file(f"{task}.training")
    cluster.launchers["worker-0"].terminate()
    assert cluster.launchers["worker-0"].wait(60) == 143
    assert len(list(cluster.folder.glob("*.saved"))) == 2


def test_a_worker_that_is_far_behind_is_asked_where_it_stands(cluster):
    cluster.configure(stop_grace_seconds=4, success_rule="all")
    cluster.start(f"pace = 0.2 if task == 'worker-1' else 0.0001{STAGE}", shell="$TRAIN 100000000")
    for task in cluster.plan.tasks:
        cluster.wait_for_file(f"{task}.training")
    cluster.launchers["worker-0"].terminate()
    assert cluster.launchers["worker-0"].wait(60) == 143
    assert len(list(cluster.folder.glob("*.saved"))) == 2
    assert cluster.summary()["warnings"] == []


def test_asking_needs_no_room_in_the_pods_state_folder(cluster):
    if subprocess.run(["unshare", "-rm", "true"], check=False).returncode:
        pytest.skip("a small disk needs user namespaces")
    cluster.configure(replicas={"worker": 1})
    small_disk = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=16k none worker-0.pod/state && exec "$@"', "-"]
    fill = "attempt == 1 and (os.system('cd worker-0.pod/state; rm -r steps; cat /dev/zero > full'), sys.exit(42))"
    cluster.start(f"{fill}\npace = 0.01{STAGE}", shell="$TRAIN 100000000", within=small_disk)
    cluster.wait_for_file("worker-0.training")
    cluster.launchers["worker-0"].terminate()
    assert cluster.codes() == [143]
    assert (cluster.folder / "worker-0.saved").exists()
