"""A program's packages against its GPU or TPU. Small packages take the frameworks' places; tests/e2e has real ones."""

import pytest

from hooks.pod.folder import Pod
from hooks.task import devices
from tests.hooks.plans import plan

TORCH = {
    "torch/__init__.py": "from . import _C, version",
    "torch/version.py": "cuda, hip = '12.8', None",
    "torch/_C.py": "import os\ndef _cuda_getDeviceCount(): return int(os.environ['FOUND'])",
}


@pytest.mark.parametrize("found", [0, 1])
def test_a_gpu_that_the_framework_does_not_find_is_in_every_log_and_the_summary(cluster, monkeypatch, found):
    for name, text in TORCH.items():
        (cluster.folder / name).parent.mkdir(exist_ok=True)
        (cluster.folder / name).write_text(text)
    monkeypatch.setenv("TF_DISTRIBUTED_GPUS", "pytorch")
    monkeypatch.setenv("FOUND", str(found))
    cluster.configure(framework="pytorch", success_rule="all")
    cluster.start(f"import torch; assert torch._C._cuda_getDeviceCount() == {found}")
    assert cluster.codes() == [0, 0]
    for task in cluster.plan.tasks:
        assert (f"WARNING: {task}: NO GPU" in cluster.text(f"{task}.log")) == (not found)
    assert ("NO GPU" in str(cluster.summary()["warnings"])) == (not found)


@pytest.mark.parametrize(
    ("runtime", "client", "differs"),
    [
        ("tpu-vm-tf-2.17.1-pod-pjrt", "2.17.0", False),
        ("tpu-vm-tf-2.17.1-pod-pjrt", "2.22.0", True),
        ("2.2", "2.22.0", True),
        ("tpu-ubuntu2204-base", "2.22.0", False),
        ("v2-alpha-tpuv5-lite", "2.22.0", False),
        ("2.12.0", None, False),
    ],
)
def test_a_tpus_runtime_is_checked_against_the_clients_version(tmp_path, runtime, client, differs):
    (pod := Pod(tmp_path)).put("tpu_runtime", runtime)
    assert bool(devices.doubts(plan(), pod, {"tensorflow": client})) == differs


def test_libtpu_is_found_where_pip_puts_it_unless_the_user_names_one(tmp_path):
    (tmp_path / "libtpu").mkdir()
    (tmp_path / "libtpu/libtpu.so").touch()
    env = {"PYTHONPATH": f"/nonexistent:{tmp_path}", devices.LIBRARY: devices.ON_A_TPU_VM}
    assert devices.tpu_library(env) == {devices.LIBRARY: str(tmp_path / "libtpu/libtpu.so")}
    assert devices.tpu_library(env | {devices.LIBRARY: "/mine.so"}) == {}
