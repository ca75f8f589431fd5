"""All that the hooks know of each framework. The launcher reads this file, and so does every Python of the program.

So it imports nothing at the top that Python has not loaded anyway, and never a framework that the program did not.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

SAVED_AND_STOPPED = 42
PROFILER_PORT = "TF_DISTRIBUTED_PROFILER_PORT"
GPUS = "TF_DISTRIBUTED_GPUS"  # in a pod that asked for one, the chart sets it to the name of the run's framework


class Position:
    """Where a task stands in a round. The workers meet at the first one, on a port that nothing else uses."""

    def __init__(self, index: int, count: int, meeting: str, port: int) -> None:
        self.index, self.count, self.meeting, self.port = str(index), str(count), meeting, str(port)
        host, _, self.meeting_port = meeting.rpartition(":")
        self.host = host.strip("[]")


class Framework:
    title: str
    module: str
    distributions: str  # a pattern for the names that pip installs it under
    later: tuple[str, ...] = ()  # slow modules that a program may import after it, which a standby then imports too
    sign = ""  # a variable of its rounds, where it needs adapting
    catchers: tuple[str, ...] = ()  # words in the name of the compiled library in which it swallows SIGTERM
    catches_after = ""
    for_gpus: str  # what to install
    gpus_found: int | None = None
    waits_in: str  # a pattern for the folders that a thread is in while it waits for other tasks
    # The module with its TraceMe, that class, and what says that a profile is being taken, where the class does not.
    tracer: tuple[str, str, str] | None = None

    def variables(self, position: Position, env: dict[str, str]) -> dict[str, str]:
        """What a program needs, besides TF_CONFIG and what is in `env` already."""
        return {}

    def adapt(self) -> None:
        """Supply what variables cannot. This runs in the program, just after the import."""

    def try_to_adapt(self) -> None:
        try:
            self.adapt()
        except Exception as error:
            print(f"[launcher] this version of {self.title} is not set up for you: {error!r}", file=sys.stderr)

    def gpus(self) -> int | None:
        """How many it has found, or None if it has not looked yet. Asking must start nothing: the program may fork."""

    def may_pass_sigterm_on(self) -> bool:
        """False only if it is certain that the program will not learn of the signal from the framework."""
        return True

    def marker(self, step: int) -> Any:
        """A context manager that marks the step, or None if no profile is being taken."""


class TensorFlow(Framework):
    title, module, distributions = "TensorFlow", "tensorflow", "(tensorflow|tf_nightly)(_[cgt]pu|_aarch64)?"
    catchers, catches_after = ("tensorflow",), "making its strategy"
    for_gpus = "tensorflow[and-cuda]"
    waits_in = "/tensorflow/python/(eager|distribute)/"
    tracer = ("tensorflow.python.profiler.internal._pywrap_traceme", "TraceMe", "traceme_enabled")

    def gpus(self) -> int | None:
        devices = getattr(sys.modules["tensorflow.python.eager.context"].context_safe(), "_physical_devices", None)
        return sum(device.device_type == "GPU" for device in devices) if devices else None

    def may_pass_sigterm_on(self) -> bool:
        import gc

        kinds = set(map(type, gc.get_objects()))  # in one step: no other thread may run while this holds every object
        names = {base.__name__ for kind in kinds for base in kind.__mro__}
        return bool(gc.get_freeze_count() or names & {"PreemptionCheckpointHandler", "PreemptionWatcher"})

    def marker(self, step: int) -> Any:
        return sys.modules["tensorflow.python.profiler.trace"].Trace("train", step_num=step, _r=1)


class Jax(Framework):
    title, module, distributions = "JAX", "jax", "jax"
    catchers, catches_after = ("jax", "xla_extension"), "jax.distributed.initialize()"
    later, sign = ("keras",), PROFILER_PORT
    waits_in, tracer = "/jax/_src/", ("jax._src.profiler", "TraceAnnotation", "")
    for_gpus, has_compiled = "jax[cuda12]", False

    def variables(self, position: Position, env: dict[str, str]) -> dict[str, str]:
        found = {
            "JAX_COORDINATOR_ADDRESS": position.meeting,
            "JAX_NUM_PROCESSES": position.count,
            "JAX_PROCESS_ID": position.index,
            "KERAS_DISTRIBUTION_JOB_ADDRESSES": position.meeting,
            "KERAS_DISTRIBUTION_NUM_PROCESSES": position.count,
            "KERAS_DISTRIBUTION_PROCESS_ID": position.index,
            PROFILER_PORT: position.port,
        }
        if env.keys() & {"grpc_proxy", "https_proxy", "http_proxy"}:  # gRPC would ask it for the coordinator
            found["no_grpc_proxy"] = f"{position.host},{env.get('no_grpc_proxy', env.get('no_proxy', ''))}".strip(",")
        return found

    def adapt(self) -> None:
        import atexit

        base = sys.modules["jax._src.clusters"].ClusterEnv

        class Round(base):  # type: ignore[misc,valid-type]
            """JAX takes from this what the program leaves out of initialize(). It reads no variable for these."""

            name = "tf-distributed"
            is_env_present = staticmethod(lambda: "JAX_PROCESS_ID" in os.environ)
            get_process_count = staticmethod(lambda: int(os.environ["JAX_NUM_PROCESSES"]))
            get_process_id = staticmethod(self.index_once_expected)

        base._cluster_types.insert(0, base._cluster_types.pop())  # its own would ask Kubernetes or the cloud
        atexit.register(self.leave_after_a_crash)
        if GPUS in os.environ:
            atexit.register(self.gpus)  # before JAX's own function, which forgets them
        sys.modules["jax.monitoring"].register_event_duration_secs_listener(self.serve_profiles)

    def gpus(self) -> int | None:
        if default := sys.modules["jax._src.xla_bridge"]._default_backend:
            self.gpus_found = 0 if default.platform == "cpu" else default.local_device_count()
        return self.gpus_found

    def index_once_expected(self) -> int:
        """gRPC would try again only after a second, which is most of a warm restart."""
        import socket
        import time

        index, deadline = int(os.environ["JAX_PROCESS_ID"]), time.monotonic() + 1
        host, _, port = os.environ.get("JAX_COORDINATOR_ADDRESS", "").rpartition(":")
        while index and port.isdigit() and time.monotonic() < deadline:
            try:
                socket.create_connection((host.strip("[]"), int(port)), 1).close()
                break
            except OSError:
                time.sleep(0.02)
        return index

    def leave_after_a_crash(self) -> None:
        """JAX would wait 5 minutes for the other workers to exit too, while they wait for this one's next step."""
        trace = getattr(sys, "last_traceback", None)
        if trace and not trace.tb_frame.f_back and trace.tb_frame.f_globals["__name__"] in ("__main__", "runpy"):
            try:
                sys.modules["logging"].shutdown()
                sys.stdout.flush()
            finally:
                os._exit(130 if sys.last_type is KeyboardInterrupt else 1)

    def serve_profiles(self, event: str, *_: object, **__: object) -> None:
        """From the first compilation on. By then the program has set up its devices, and taken the port if it wants."""
        if self.has_compiled or "backend_compile" not in event:
            return
        import socket

        self.has_compiled = True
        profiler: Any = sys.modules.get("jax._src.profiler")
        processes = sys.modules.get("multiprocessing")
        try:
            if processes and processes.parent_process() and not sys.modules["jax._src.distributed"].global_state.client:
                return  # it only prepares data
            port = int(os.environ[PROFILER_PORT])
            socket.create_server(("", port)).close()  # gRPC would share a port that is taken
            # JAX allows the program one server, and this one must not count.
            own, profiler._profiler_server = profiler._profiler_server, None
            try:
                self.server = profiler.start_server(port)
            finally:
                profiler._profiler_server = own
        except Exception:  # a capture will say that nothing answers
            pass

    def may_pass_sigterm_on(self) -> bool:
        """It does so only to code that calls reached_preemption_sync_point, as Orbax does."""
        others = (module for name, module in loaded_modules() if name.partition(".")[0] not in ("jax", "jaxlib"))
        for path in {"/proc/self/cmdline", *map(file_of, others)} - {"", __file__}:
            if not path.endswith(".so") and (os.path.isabs(path) or os.path.exists(path)):
                with open(path, "rb") as file:
                    if b"reached_preemption_sync_point" in (text := file.read()) or b"reached_sync_point" in text:
                        return True
        return False

    def marker(self, step: int) -> Any:
        return sys.modules["jax.profiler"].StepTraceAnnotation("train", step_num=step)


class PyTorch(Framework):
    title, module, distributions = "PyTorch", "torch", "torch"
    later, sign = ("torch._dynamo", "keras"), "PET_NODE_RANK"
    supervisor = "torch.distributed.elastic.multiprocessing.api"
    waits_in = "/torch/(distributed|autograd)/"
    for_gpus = "a build of torch for the CUDA that the node's driver supports"

    def variables(self, position: Position, env: dict[str, str]) -> dict[str, str]:
        meeting = {"MASTER_ADDR": position.host, "MASTER_PORT": position.meeting_port}
        for_torchrun = {**meeting, "NNODES": position.count, "NODE_RANK": position.index}
        return {
            **meeting,
            **{f"PET_{name}": value for name, value in for_torchrun.items()},
            "WORLD_SIZE": position.count,
            "RANK": position.index,
            "NODE_RANK": position.index,
            "LOCAL_WORLD_SIZE": "1",
            "LOCAL_RANK": "0",
            # torchrun would kill a saving worker after 30 s. The launcher enforces run.stopGraceSeconds.
            "TORCH_ELASTIC_SHUTDOWN_TIMEOUT": env.get("TORCH_ELASTIC_SHUTDOWN_TIMEOUT", "86400"),
        }

    def adapt(self) -> None:
        """torchrun ends with a traceback and code 1 even when its workers have saved and stopped."""
        usual = sys.excepthook

        def explain(kind: type[BaseException], error: Any, trace: Any) -> None:
            if kind.__module__.startswith("torch.distributed.elastic"):
                codes = {failure.exitcode for failure in getattr(error, "failures", {}).values()}
                if codes - {-15} == {SAVED_AND_STOPPED}:  # it sends SIGTERM to those that are slower to exit
                    sys.exit(SAVED_AND_STOPPED)
                if getattr(error, "sigval", 0) == 15:
                    sys.exit(128 + 15)
            usual(kind, error, trace)

        sys.excepthook = explain
        if os.path.basename(sys.argv[0]) in ("torchrun", "-m"):
            sys.meta_path.insert(0, AfterImport(self.supervisor, self.wait_for_saves))
        if GPUS in os.environ and hasattr(sys.modules.get("torch._C"), "_cuda_getDeviceCount"):
            self.note_gpus_found()

    def wait_for_saves(self) -> None:
        """An older torchrun reads no TORCH_ELASTIC_SHUTDOWN_TIMEOUT, and has its 30 s as an argument's default."""
        close: Any = getattr(getattr(sys.modules[self.supervisor], "PContext", None), "close", None)
        if getattr(close, "__defaults__", None) == (None, 30):
            close.__defaults__ = (None, 86400)

    def gpus(self) -> int | None:
        torch = sys.modules["torch"]
        return self.gpus_found if torch.version.cuda or torch.version.hip else 0

    def note_gpus_found(self) -> None:
        """PyTorch looks only when the program asks, and keeps no answer."""
        native = sys.modules["torch._C"]
        count = native._cuda_getDeviceCount

        def counting() -> int:
            self.gpus_found = found = int(count())
            return found

        native._cuda_getDeviceCount = counting  # type: ignore[attr-defined]

    def marker(self, step: int) -> Any:
        profiler = sys.modules["torch.autograd.profiler"]
        return profiler.record_function(f"train {step}") if profiler._is_profiler_enabled else None


FRAMEWORKS: dict[str, Framework] = {"tensorflow": TensorFlow(), "jax": Jax(), "pytorch": PyTorch()}
IMPORTS = (*(framework.module for framework in FRAMEWORKS.values()), "keras", "tf_keras")
OF_A_ROUND = {
    "TF_CONFIG",
    "TPU_NAME",
    *(name for each in FRAMEWORKS.values() for name in each.variables(Position(0, 0, "", 0), {"http_proxy": ""})),
}


def loaded_modules() -> list[tuple[str, object]]:
    return [(name, module) for name, module in sys.modules.copy().items() if issubclass(type(module), type(sys))]


def file_of(module: object) -> str:
    """Without waking a module that loads lazily."""
    file = object.__getattribute__(module, "__dict__").get("__file__")
    return file if isinstance(file, str) else ""


class AfterImport:
    """A finder that lets the others find a module, and calls a function when its import has finished."""

    def __init__(self, module: str, then: Callable[[], None]) -> None:
        self.module, self.then, self.is_done = module, then, False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != self.module or self not in sys.meta_path:
            return None
        return self.wrapped_spec(sys.meta_path[sys.meta_path.index(self) + 1 :], path, target)

    def wrapped_spec(self, finders: list[Any], path: Any, target: Any) -> Any:
        specs = (finder.find_spec(self.module, path, target) for finder in finders if hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if execute := spec and getattr(spec.loader, "exec_module", None):

            def exec_module(module: Any) -> None:
                execute(module)
                if module.__name__ == self.module and not self.is_done:
                    self.is_done = True
                    remove_finder(self)
                    self.then()

            spec.loader.exec_module = exec_module
        return spec


def remove_finder(finder: object) -> None:
    sys.meta_path = [each for each in sys.meta_path if each is not finder]  # Python may be looping over the old one


def adapt_on_import() -> None:
    signed = [framework for framework in FRAMEWORKS.values() if framework.sign in os.environ]
    sys.meta_path[:0] = [AfterImport(framework.module, framework.try_to_adapt) for framework in signed]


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
