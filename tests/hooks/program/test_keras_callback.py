"""What KerasCallback does before it meets a Keras. tests/e2e/test_keras.py has the rest."""

import subprocess

import pytest

from hooks.program import STATE
from hooks.program.keras_fit.fit import KerasCallback
from tools.paths import BIN, ROOT


def test_it_is_made_with_the_standard_library_of_the_oldest_python():
    program = "from hooks.program import KerasCallback; KerasCallback('folder')"
    assert subprocess.run([BIN / "python3.9", "-S", "-c", program], cwd=ROOT, check=False).returncode == 0


def test_outside_a_pod_it_writes_nothing_even_with_a_run_dir(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RUN_DIR", str(tmp_path))
    monkeypatch.delenv(STATE, raising=False)
    callback = KerasCallback()
    callback.on_train_begin()
    callback.on_epoch_begin(0)
    callback.on_train_batch_begin(0)
    callback.on_train_end()
    assert not list(tmp_path.iterdir())


def test_a_loop_of_ones_own_is_pointed_to_step(tmp_path):
    with pytest.raises(RuntimeError, match=r"use step\(n\)"):
        KerasCallback(tmp_path).on_train_begin()


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), "60", None])
def test_a_bad_interval_is_refused(seconds):
    with pytest.raises(ValueError, match="seconds must be a number above 0"):
        KerasCallback(seconds=seconds)
