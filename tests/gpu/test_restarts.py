"""A standby leaves the GPU alone, and the next start finds it free."""

import os
import signal
from pathlib import Path

import pytest

from hooks.task.processes.family import is_alive

# Each takes more than half of the memory. The forked loaders have the GPU's files open too.
PYTORCH = """
pace.wait_for_the_test()
held = torch.zeros(int(0.6 * torch.cuda.mem_get_info()[1]), dtype=torch.uint8, device="cuda")
batches = iter(torch.utils.data.DataLoader(range(99), num_workers=2))
"""
JAX = """
pace.wait_for_the_test()
held = [jax.numpy.zeros(jax.devices("gpu")[0].memory_stats()["bytes_limit"] // 100, "uint8") for _ in range(80)][-1]
"""
END = """
held[0].item()
with open("worker-0.starts", "a") as file:
    print(os.getpid(), file=file)
time.sleep(600)
"""
PROGRAMS = {
    "pytorch": "import torch" + PYTORCH,
    "pytorch asks first": "import torch\nassert torch.cuda.is_available()\nimport transformers" + PYTORCH,
    "pytorch trainers": "import lightning, torch\nfrom transformers import Trainer" + PYTORCH,
    "jax": "import jax" + JAX,
}


def children(pid):
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
        except OSError:
            continue
    return {child for child, parent in parents.items() if parent == pid and is_alive(child)}


def has_the_gpu_open(pid):
    """Without that, a process can have no context and no memory there."""
    return any(str(link.readlink()).startswith("/dev/nvidia") for link in Path(f"/proc/{pid}/fd").iterdir())


@pytest.mark.parametrize(
    ("name", "ending"), [*((name, "kill") for name in PROGRAMS), ("pytorch", "stop"), ("jax", "stop")]
)
def test_a_warm_start_gets_the_gpu_and_its_memory(run, name, ending):
    (run.folder / "train.py").write_text(f"import os, time, pace\n{PROGRAMS[name]}{END}")
    run.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "true")
    run.configure(warm_restart=True, backoff_limit=1, replicas={"worker": 2})
    run.begin(name.split()[0], "train.py")
    run.start("time.sleep(600)", "worker-1")
    run.until("a standby", lambda: "will be warm" in run.log() or "will be cold" in run.log(), 120)
    assert "will be cold" not in run.log()
    run.go(alone=True)
    (first,) = run.until("the first start", lambda: run.starts("worker-0"))
    (standby,) = children(run.launchers["worker-0"].pid) - {first}
    assert (has_the_gpu_open(first), has_the_gpu_open(standby)) == (True, False)
    if ending == "kill":
        os.kill(first, signal.SIGKILL)
    else:
        run.launchers["worker-1"].terminate()
        run.launchers["worker-1"].wait(60)
        run.start("time.sleep(600)", "worker-1")
    assert run.until("the second start", lambda: run.starts("worker-0")[1:]) == [standby]
    assert "cold" not in run.log()
    assert "OUT_OF_MEMORY" not in run.log()


@pytest.mark.parametrize("trainer", ["huggingface", "lightning"])
def test_a_trainer_saves_at_a_stop_and_loses_no_step(run, trainer):
    run.begin("pytorch", "loops.py", trainer)
    run.go(alone=False)
    run.until("some steps", lambda: len(run.steps()) > 30)
    run.launchers["worker-0"].terminate()
    assert run.codes() == [143], run.log()
    stopped_at = len(run.steps())
    run.begin("pytorch", "loops.py", trainer)
    run.until("more steps", lambda: len(run.steps()) > stopped_at + 30, 120)
    run.finish()
    assert [number for number, _ in run.steps()] == list(range(1, len(run.steps()) + 1))
