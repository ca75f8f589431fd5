"""All that the hooks know of each framework. The launcher reads this file, and so does every Python of the program.

So it imports nothing at the top that Python has not loaded anyway, and never a framework that the program did not.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Place:
    """Where a task stands in a round. The workers meet at the first one, on a port that nothing else uses."""

    def __init__(self, index: int, count: int, meeting: str, port: int) -> None:
        self.index, self.count, self.meeting, self.port = str(index), str(count), meeting, str(port)
        host, _, self.meeting_port = meeting.rpartition(":")
        self.host = host.strip("[]")


class Framework:
    title: str
    module: str
    distributions: str  # a pattern for the names that pip installs it under
    catcher = "\0"  # a pattern for the compiled library in which it catches SIGTERM
    listeners: tuple[str, ...] = ()  # the classes and functions through which a program then learns of the signal
    replaced_by = ""  # what installs that handler, over any of the program's
    deferred: tuple[str, ...] = ()  # slow modules that it imports only when the program first needs them

    def variables(self, place: Place, env: dict[str, str]) -> dict[str, str]:
        """What a program needs, besides TF_CONFIG and what is in `env` already."""
        return {}

    def adapt(self) -> None:
        """Supply what variables cannot. This runs in the program, just after the import."""

    def marker(self, step: int) -> Any:
        """A context manager that marks the step, or None if no profile is being taken."""


class TensorFlow(Framework):
    title, module, distributions = "TensorFlow", "tensorflow", "(tensorflow|tf_nightly)(_[cgt]pu|_aarch64)?"
    catcher, replaced_by = "tensorflow", "making its strategy"
    listeners = ("PreemptionCheckpointHandler", "PreemptionWatcher")

    def marker(self, step: int) -> Any:
        return sys.modules["tensorflow.python.profiler.trace"].Trace("train", step_num=step, _r=1)


class Jax(Framework):
    title, module, distributions = "JAX", "jax", "jax"
    catcher, replaced_by = r"jax|xla_extension", "jax.distributed.initialize()"
    listeners = ("reached_preemption_sync_point", "reached_sync_point")

    def variables(self, place: Place, env: dict[str, str]) -> dict[str, str]:
        found = {
            "JAX_COORDINATOR_ADDRESS": place.meeting,
            "JAX_NUM_PROCESSES": place.count,
            "JAX_PROCESS_ID": place.index,
            "KERAS_DISTRIBUTION_JOB_ADDRESSES": place.meeting,
            "KERAS_DISTRIBUTION_NUM_PROCESSES": place.count,
            "KERAS_DISTRIBUTION_PROCESS_ID": place.index,
            "TF_DISTRIBUTED_PROFILER_PORT": place.port,
        }
        if env.keys() & {"grpc_proxy", "https_proxy", "http_proxy"}:  # gRPC would ask it for the coordinator
            found["no_grpc_proxy"] = f"{place.host},{env.get('no_grpc_proxy', env.get('no_proxy', ''))}".strip(",")
        return found

    def marker(self, step: int) -> Any:
        return sys.modules["jax.profiler"].StepTraceAnnotation("train", step_num=step)


class PyTorch(Framework):
    title, module, distributions = "PyTorch", "torch", "torch"
    deferred = ("torch._dynamo",)

    def variables(self, place: Place, env: dict[str, str]) -> dict[str, str]:
        meeting = {"MASTER_ADDR": place.host, "MASTER_PORT": place.meeting_port}
        for_torchrun = {**meeting, "NNODES": place.count, "NODE_RANK": place.index}
        return {
            **meeting,
            **{f"PET_{name}": value for name, value in for_torchrun.items()},
            "WORLD_SIZE": place.count,
            "RANK": place.index,
            "NODE_RANK": place.index,
            "LOCAL_WORLD_SIZE": "1",
            "LOCAL_RANK": "0",
            # torchrun would kill a saving worker after 30 s. The launcher enforces run.stopGraceSeconds.
            "TORCH_ELASTIC_SHUTDOWN_TIMEOUT": env.get("TORCH_ELASTIC_SHUTDOWN_TIMEOUT", "86400"),
        }

    def marker(self, step: int) -> Any:
        profiler = sys.modules["torch.autograd.profiler"]
        return profiler.record_function(f"train {step}") if profiler._is_profiler_enabled else None


FRAMEWORKS: dict[str, Framework] = {"tensorflow": TensorFlow(), "jax": Jax(), "pytorch": PyTorch()}
IMPORTS = (*(framework.module for framework in FRAMEWORKS.values()), "keras", "tf_keras")


class Markers(list["Any"]):
    def __enter__(self) -> None:
        for marker in self:
            marker.__enter__()

    def __exit__(self, *_: object) -> None:
        for marker in self:
            marker.__exit__(None, None, None)


def step_marker(step: int) -> Markers:
    """Marks a step for the profiler of each framework that is imported, since one may be there only to read data."""
    markers = Markers()
    for framework in FRAMEWORKS.values():
        if framework.module in sys.modules:
            try:
                if (marker := framework.marker(step)) is not None:
                    markers.append(marker)
            except (KeyError, AttributeError):  # another version, or its import has not finished
                pass
    return markers
