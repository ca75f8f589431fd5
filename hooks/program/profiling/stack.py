"""Put a thread's stack into words: what it does, and the innermost place in the user's code, or else a library's."""

from __future__ import annotations

import os
from types import FunctionType

from .looks import outwards as outwards

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import CodeType, FrameType

FRAMEWORK = ("tensorflow/", "keras/", "tf_keras/", "jax/", "jaxlib/", "torch/")
WAITING = ("/threading.py", "/queue.py", "/queues.py", "/selectors.py", "/multiprocessing/connection.py")
TRACING = ("func_graph_from_py_func", "trace_to_jaxpr", "lower_jaxpr_to_module", "compile_or_get_cached")
TORCH_TRACING = ("compile_inner", "compile_fx")
SYNCING = ("block_until_ready", "device_get", "_value", "_numpy", "synchronize")  # each returns when a result is there
# The libraries in which a function whose name begins with `save` or `_save` writes a checkpoint.
SAVING = (
    *("torch/serialization", "torch/distributed/checkpoint/", "safetensors/", "transformers/", "accelerate/"),
    *("deepspeed/", "lightning", "pytorch_lightning/", "orbax/", "flax/training/", "keras/", "tf_keras/"),
    *("tensorflow/python/checkpoint/", "tensorflow/python/saved_model/"),
)
DATA_LOADER = "torch/utils/data/"
OURS = __file__.rsplit("/", 2)[0]
STANDARD = (os.__file__.rpartition("/")[0], OURS, "<frozen ")
GENERATOR = 0x20  # in a code object's flags

blocking_calls: dict[CodeType, set[int]] = {}


def is_standard(path: str) -> bool:
    return path.startswith(STANDARD) and "-packages/" not in path


def is_a_save(package: str, name: str) -> bool:
    is_named_so = name.startswith(("save", "_save")) and not name.startswith(("save_for_", "saved_"))
    return is_named_so and package.startswith(SAVING)


def place_of(frame: FrameType) -> str:
    code = frame.f_code
    place = f"{code.co_name} ({code.co_filename.rpartition('/')[2]}:{frame.f_lineno or code.co_firstlineno})"
    return place.replace("#", "_").replace("\n", " ")  # TraceMe takes what follows a # for arguments


def best_place(frames: Iterable[FrameType]) -> str | None:
    """The innermost in the user's code, or else in a library's, or else in the framework's."""
    library = framework = None
    for frame in frames:
        _, is_installed, package = frame.f_code.co_filename.rpartition("-packages/")
        if frame.f_code.co_name.endswith(("comp>", "genexpr>")):
            continue
        if is_installed and package.startswith(FRAMEWORK):
            framework = framework or frame
        elif is_installed:
            library = library or frame
        elif not package.startswith(STANDARD):
            return place_of(frame)
    return place_of(found) if (found := library or framework) else None


def is_blocked(frame: FrameType) -> bool:
    """`array.block_until_ready()` is native code and has no frame, so only the caller's instruction shows it."""
    code = frame.f_code
    if SYNCING[0] not in code.co_names:
        return False
    if code not in blocking_calls:
        import dis

        offsets, is_loaded = set(), False
        for instruction in dis.get_instructions(code):
            is_call = instruction.opname.startswith(("CALL", "PRECALL"))
            if is_loaded and is_call:
                offsets.add(instruction.offset)
            is_loaded = instruction.argval == SYNCING[0] or (is_loaded and instruction.opname == "PRECALL")
        blocking_calls[code] = offsets
    return frame.f_lasti in blocking_calls[code]


def names_a_jit(code: CodeType, names: dict[str, object], helpers: int = 2) -> bool:
    """By itself, or through that many of the user's functions.

    Only globals are looked at, since reading a frame's locals would keep its arrays alive.
    """
    for value in map(names.get, code.co_names):
        if type(value).__name__ == "PjitFunction":
            return True
        if helpers and type(value) is FunctionType and "-packages/" not in value.__code__.co_filename:  # noqa: SIM102
            if names_a_jit(value.__code__, value.__globals__, helpers - 1):
                return True
    return False


def describe(innermost: FrameType, is_main: bool) -> str | None:
    """A bar's name, in TraceMe's form.

    What else is known goes into arguments: a viewer drops a sample with a word that it lacks, and misjudges the rest.
    `blocked` marks a wait for a result or for another's loading. `depth` counts the iterators that the thread is in.
    `jits` marks an innermost iterator that may be the training loop, since it reaches a function under jax.jit.
    """
    doing = "syncs" if is_blocked(innermost) else "runs"
    is_waiting = innermost.f_code.co_filename.endswith(WAITING)
    library, place, depth, jits = None, None, 0, False
    starts_in_framework = is_saving = is_in_a_loader = False
    for frame in outwards(innermost):
        code, path = frame.f_code, frame.f_code.co_filename
        _, is_installed, package = path.rpartition("-packages/")
        is_framework = bool(is_installed) and package.startswith(FRAMEWORK)
        starts_in_framework = is_framework and not package.startswith("torch/")  # whose own threads run backward()
        is_saving = is_saving or bool(is_installed and is_a_save(package, code.co_name))
        if is_framework:
            is_in_a_loader = is_in_a_loader or (package.startswith(DATA_LOADER) and code.co_name.endswith("__"))
            if code.co_name.startswith(TRACING + TORCH_TRACING):
                doing = "compiles"
            elif not place and doing not in ("compiles", "syncs"):
                doing = "syncs" if code.co_name in SYNCING else "calls"
        elif not is_installed and path.startswith(STANDARD):
            depth = 0 if path.endswith("/contextlib.py") else depth
            doing = "waits" if doing == "runs" and not place and path.endswith(WAITING) else doing
        elif not code.co_name.endswith(("comp>", "genexpr>")):
            if not place:
                here = place_of(frame)
                library, place = library or here, None if is_installed else here
            jits = jits or (not depth and names_a_jit(code, frame.f_globals))
            depth += bool(code.co_flags & GENERATOR) or code.co_name in ("__next__", "__getitem__")
    is_loading = depth and (doing == "runs" or (doing == "waits" and is_main))
    # A thread that starts in the framework is tf.data's, in a generator or a py_function.
    if is_loading or ((starts_in_framework or is_in_a_loader) and doing != "compiles"):
        doing = "loads"
    if is_saving and is_main and doing != "compiles":
        doing = "saves"
    if not (found := place or library):
        return None
    is_held = doing == "syncs" or (doing == "loads" and is_waiting)
    arguments = ["blocked=1"] * is_held + [f"depth={depth}", *["jits=1"] * jits] * (is_main and depth > 0)
    thread = "Main" if is_main else "Thread"
    return f"{thread} {doing.replace('syncs', 'calls')} {found}#{','.join([*arguments, 'bar=1'])}#"


def describe_loader(innermost: FrameType) -> str | None:
    """Nothing while it waits for an order. Beyond the worker's loop stand the frames of the parent that forked it."""
    frames = outwards(innermost)
    names = [frame.f_code.co_name for frame in frames]
    inside = frames[: names.index("_worker_loop")] if "_worker_loop" in names else []
    if not inside or inside[-1].f_code.co_filename.endswith(WAITING):
        return None
    return f"Loader runs {place}#bar=1#" if (place := best_place(inside)) else None
