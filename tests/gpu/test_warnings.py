"""What a run says of a GPU that is missing, idle, full or stuck."""

import pytest

from hooks.program.groups import LONG_SECONDS

SUMS = {
    "pytorch": "import torch\ntorch.ones(9, device='cuda' if torch.cuda.is_available() else 'cpu').sum().item()",
    "jax": "import jax\njax.numpy.ones(9).sum().item()",
}
TRAINS = """
import time, torch
torch.cuda.init()
model = torch.nn.Linear(9, 1, device="{device}")
optimizer, end = torch.optim.SGD(model.parameters()), time.monotonic() + {seconds}
while time.monotonic() < end:
    model(model.weight).backward()
    optimizer.step()
    time.sleep(0.05)
"""
STALLS = """
import time, torch
def read_loss():
    return loss.item()
loss = torch.ones(1, device="cuda")
for step in range(1, 99):
    torch.cuda._sleep(10**11 if step == 30 else 1)
    print(f"step {step} loss {read_loss()}", flush=True)
    time.sleep(0.1)
"""


def ending(run, framework, program):
    (run.folder / "train.py").write_text(program)
    run.touch("ready")
    run.go(alone=False)
    run.begin(framework, "train.py")
    return run.launchers["worker-0"].wait(120)


@pytest.mark.parametrize("framework", SUMS)
@pytest.mark.parametrize("is_hidden", [False, True])
def test_no_gpu_is_said_only_if_the_framework_finds_none(run, framework, is_hidden):
    if is_hidden:
        run.setenv("CUDA_VISIBLE_DEVICES", "")
    assert ending(run, framework, SUMS[framework]) == 0, run.log()
    assert ("NO GPU" in str(run.summary()["warnings"])) == is_hidden


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_idle_gpu_is_said_only_of_a_program_that_trains_beside_it(run, device):
    assert ending(run, "pytorch", TRAINS.format(device=device, seconds=LONG_SECONDS + 8)) == 0, run.log()
    assert ("IDLE GPU" in str(run.summary()["warnings"])) == (device == "cpu")


@pytest.mark.parametrize(
    ("framework", "line", "said"),
    [
        ("pytorch", "torch.ones(2**40, device='cuda')", "ran out of GPU memory"),
        ("jax", "jax.numpy.ones((2**18, 2**18)).block_until_ready()", "ran out of its device's memory"),
        (
            "jax",
            "jax.jit(lambda x: jax.numpy.outer(x, x).sort()[0])(jax.numpy.ones(2**18)).tolist()",
            "device's memory",
        ),
        ("pytorch", "torch.ones(9).cuda()[torch.tensor([99]).cuda()].item()", "device-side assert triggered"),
    ],
    ids=["pytorch", "jax", "jit", "assert"],
)
def test_a_gpus_error_is_given_its_cause_and_its_function(run, framework, line, said):
    assert ending(run, framework, f"import {framework.removeprefix('py')}\ndef fail():\n    {line}\nfail()") != 0
    assert said in run.text("worker-0.message"), run.log()
    assert "`fail` (train.py:3)" in run.text("worker-0.message")


def test_a_stall_names_the_line_that_waits_for_the_gpu(run):
    run.configure(stall_seconds=5)
    assert ending(run, "pytorch", STALLS) != 0
    assert "read_loss" in run.text("worker-0.message"), run.log()
