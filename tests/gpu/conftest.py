"""Real launchers around ordinary programs on a real GPU. `make test-gpu` runs these, and CI does not."""

import importlib.util
import subprocess
import sys

import pytest

from tests.gpu.runs import Run

LIBRARIES = ["torch", "jax", "orbax", "transformers", "accelerate", "lightning", "grpc"]
PROBE = "import jax, torch; torch.cuda.init(); jax.devices('gpu')"


def pytest_sessionstart(session):
    if hasattr(session.config, "workerinput"):
        return
    if missing := [name for name in LIBRARIES if not importlib.util.find_spec(name)]:
        pytest.exit(f"{sys.executable} lacks {', '.join(missing)}. These tests need them, and an NVIDIA GPU.", 1)
    if (probe := subprocess.run([sys.executable, "-c", PROBE], capture_output=True, text=True)).returncode:
        pytest.exit(f"These tests need an NVIDIA GPU that PyTorch and JAX can use: {probe.stderr[-300:]}", 1)


def pytest_terminal_summary(terminalreporter):
    """Times are shown, and never asserted."""
    terminalreporter.section("figures")
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        for name, value in report.user_properties:
            terminalreporter.line(f"{name}: {value}")


@pytest.fixture
def run(tmp_path, monkeypatch):
    run = Run(tmp_path, monkeypatch)
    yield run
    run.close()
