"""Several processes of the program in one pod, with no launcher in the command."""

import pytest

ASK = """
ranks = [os.environ[name] for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")]
rank = int(ranks[0])
os.write(1, " ".join(["ranks:", *ranks, os.linesep]).encode())  # in one piece, since they share the pipe
"""


@pytest.fixture(autouse=True)
def three_processes(cluster):
    cluster.configure(framework="pytorch", processes=3)


def printed(cluster, name):
    return sorted(line.strip() for line in cluster.text(name).splitlines() if line.startswith("ranks:"))


def test_a_program_that_asks_for_its_rank_runs_once_for_each_gpu(cluster):
    cluster.start(ASK)
    assert cluster.codes() == [0, 0]
    assert printed(cluster, "worker-0.log") == ["ranks: 0 6 0 3", "ranks: 1 6 1 3", "ranks: 2 6 2 3"]
    assert printed(cluster, "worker-1.log") == ["ranks: 3 6 0 3", "ranks: 4 6 1 3", "ranks: 5 6 2 3"]


def test_a_wrapper_runs_once_with_the_ranks_of_its_pod_and_gets_all_the_output(cluster):
    cluster.start(ASK, shell='echo "pod $RANK of $WORLD_SIZE, $PET_NPROC_PER_NODE each"; $TRAIN | cat > $RANK.out')
    assert cluster.codes() == [0, 0]
    assert cluster.text("worker-1.log").count("pod 1 of 2, 3 each") == 1
    assert len(printed(cluster, "1.out")) == 3


@pytest.mark.parametrize(
    "program",
    [
        "pass",
        "dict(os.environ), os.environ.copy(), {**os.environ}, repr(os.environ), list(os.environ.items())",
        "os.environ['RANK'] = '0'; os.environ['RANK']",
        "os.environ['WORLD_SIZE']; 'torch.multiprocessing.spawn(train)'",
        "subprocess.run([sys.executable, '-c', 'import os; os.environ[\"RANK\"]'], check=True)",
    ],
    ids=["never asks", "copies all", "sets its own", "spawns its own", "a child asks"],
)
def test_any_other_program_runs_once(cluster, program):
    cluster.start(program)
    assert cluster.codes() == [0, 0]
    assert len(cluster.starts("worker-1")) == 1
    assert "processes of it" not in cluster.text("worker-1.log")


def test_the_run_waits_for_the_last_process(cluster):
    cluster.start(ASK + "if rank == 2: wait_for_log('worker-1 has finished'); touch('last')")
    assert cluster.codes() == [0, 0]
    assert (cluster.folder / "last").exists()


@pytest.mark.parametrize("others", ["time.sleep(600)", "pass"], ids=["at work", "finished"])
def test_any_process_that_fails_fails_its_task(cluster, others):
    cluster.configure(backoff_limit=0)
    cluster.start(ASK + f"if rank == 4: sys.exit('the fifth has failed')\n{others}")
    assert 0 not in cluster.codes()
    assert "worker-1 (rank 4) exited with code 1" in cluster.summary()["reason"]
    assert "the fifth has failed" in cluster.text("worker-1.message")


def test_all_get_sigterm_together_and_may_finish_their_saves(cluster):
    saver = """
def save(*_):
    touch(f"{rank}.asked")
    for other in range(6):
        wait_until(f"{other}.asked")
    touch(f"{rank}.saved")
    sys.exit(42)
signal.signal(signal.SIGTERM, save)
touch(f"{rank}.training")
time.sleep(600)
"""
    cluster.start(ASK + saver)
    for rank in range(6):
        cluster.wait_for_file(f"{rank}.training")
    cluster.launchers["worker-1"].terminate()
    for rank in range(6):
        cluster.wait_for_file(f"{rank}.saved")
    assert cluster.launchers["worker-1"].wait(60) == 143
    cluster.launchers["worker-0"].terminate()
    cluster.launchers["worker-0"].wait(60)
    assert cluster.summary()["warnings"] == []
