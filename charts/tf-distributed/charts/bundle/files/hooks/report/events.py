"""Read one profile in one pass, and keep the times of the events that bear on a verdict."""

from __future__ import annotations

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from hooks.report.messages import parse

# What an event means, by the start of its name. The first match counts. Anything else is an operation, or is dropped.
MEANINGS = {
    "sample": r"(Main|Thread) (runs|loads|waits|calls|compiles) .+\)$",  # from hooks/program/sampler.py
    "traced": r"\$\S+:\d+ ",  # from Python's tracer
    "input": r"IteratorGetNext\w*Op::DoCompute",
    "compile": r"backend_compile|lower_sharding_comp|trace_to_jaxpr|PJRT_Client_Compile|\w+Client::Compile"
    r"|tf_function-graph_building|XlaCompiler::Compile",
    "function": r"EagerLocalExecute: __inference_",
    "call": r"PjitFunction\(|EagerExecute|TFE_Py_(FastPath)?Execute|SessionRun",
    "running": r"ExecutorState::Process$|ThunkExecutor::Execute|\w+CpuExecutable::Execute|[HD]2[HD] Dispatch",
}
# What an operation means, by its type. The rest compute.
TYPES = {
    "communication": r"Collective(?!Assign|Init)|[nr]ccl|Nccl|Horovod|all[-_](reduce|gather|to)|reduce[-_]scatter"
    r"|collective-|ragged-all|p(sum|mean|max|min|permute)|(send|recv)(-done)?$",
    "input": r"IteratorGetNext|infeed",
    "python": r"(Eager)?PyFunc",
    "running": r"(while|call|cond|conditional|(Stateless)?(While|If|Case)|\w*PartitionedCall|_?Xla(Run|Launch))$",
    "": r"MultiDeviceIterator|RemoteCall|_(Host)?(Send|Recv)$",
}
MEANING, TYPE = (
    re.compile("|".join(f"(?P<_{kind}>{pattern})" for kind, pattern in table.items())) for table in (MEANINGS, TYPES)
)
TENSORFLOW_OPERATION = re.compile(r"[\w./>-]*:[A-Z_]\w*$")
LONGEST_NAME = 200

if TYPE_CHECKING:
    Times = array[float]  # start, duration, start, duration and so on, in picoseconds
    Track = dict[tuple[str, str], Times]  # by meaning and name


def words(raw: bytes) -> str:
    return raw[:LONGEST_NAME].decode(errors="replace")


def kind_of(pattern: re.Pattern[str], name: str) -> str | None:
    match = pattern.match(name)
    return str(match.lastgroup)[1:] if match else None


def operation(name: str, origin: str = "compute") -> tuple[str, str]:
    """TensorFlow's are named `dense/MatMul:MatMul`, and XLA's `all-reduce.3`."""
    node, _, kind = name.rpartition(":") if TENSORFLOW_OPERATION.match(name) else ("", "", name.partition(".")[0])
    meaning = kind_of(TYPE, kind)
    return origin if meaning is None else meaning, (node or kind) if name.endswith(f":{kind}") else name


class Plane:
    def __init__(self, data: bytes) -> None:
        self.message = parse("Plane", data)
        self.name = words(self.message.name)
        self.names = {entry.key: entry.value for entry in self.message.event_names}
        self.stat_names = {entry.key: words(entry.value.name) for entry in self.message.stat_names}

    def lines(self) -> Iterator[Any]:
        return (parse("Line", data) for data in self.message.lines)

    def name_of(self, event: Any) -> str:
        return words(self.names[event.key].name) if event.key in self.names else ""

    def stats(self, event: Any) -> dict[str, str]:
        stats = (parse("Stat", data) for data in event.stats)
        names = self.stat_names
        return {names.get(s.key, ""): names.get(s.reference, "") if s.reference else words(s.text) for s in stats}


class Profile:
    def __init__(self, data: bytes) -> None:
        self.host: Track = defaultdict(lambda: array("d"))
        self.devices: list[Track] = []
        self.device, self.framework = "CPU", ""
        self.origin: int | None = None
        for part in parse("Space", data).planes:
            plane = Plane(part)
            if re.match(r"/device:(GPU|TPU):\d+( \(.*\))?$", plane.name):
                self.read_device(plane)
            elif plane.name.startswith("/host:"):
                for line in plane.lines():
                    self.read_thread(plane, line)

    def start_of(self, line: Any) -> int:
        """From the first line's, since picoseconds from 1970 do not fit a float."""
        self.origin = line.timestamp_ns if self.origin is None else self.origin
        return int(line.timestamp_ns - self.origin) * 1000

    def meaning(self, plane: Plane, event: Any) -> tuple[str, str]:
        name = plane.name_of(event)
        if kind := kind_of(MEANING, name):
            if kind in ("call", "function"):
                self.framework = "jax" if name.startswith("Pjit") else self.framework or "tensorflow"
            return kind, name.rstrip("0123456789") if kind == "function" else name
        if TENSORFLOW_OPERATION.match(name):
            self.framework = self.framework or "tensorflow"
            return operation(name, "operation")
        stats = plane.stats(event)
        if "hlo_op" in stats and "correlation_id" not in stats:  # the latter only launches it on a GPU
            return operation(name)
        return "marker" if "step_num" in stats else "tf.function" if "tf_function_call" in stats else "", ""

    def read_thread(self, plane: Plane, line: Any) -> None:
        origin, is_pipeline = self.start_of(line), line.name.startswith(b"tf_data")
        places: dict[int, Times | None] = {}
        traced: Track = {}
        functions, is_main = set(), False
        for event in line.events:
            key = event.key
            if key not in places:
                kind, name = self.meaning(plane, event)
                is_main = is_main or (kind == "call" and not is_pipeline)
                if kind == "tf.function":
                    functions.add(key)
                    places[key] = self.host["compile", plane.name_of(event)]
                elif kind == "traced":
                    places[key] = traced.setdefault((kind, name), array("d"))
                else:  # tf.data works in the background: only a wait for it counts
                    places[key] = self.host[kind, name] if kind and (kind == "input" or not is_pipeline) else None
            times = places[key]
            if times is None or (key in functions and plane.stats(event).get("tf_function_call", "")[:1] != "t"):
                continue
            times.append(origin + event.offset_ps)
            times.append(event.duration_ps)
        for (_, name), times in traced.items() if is_main or is_pipeline else ():
            self.host["traced Main" if is_main else "traced Thread", name].extend(times)

    def read_device(self, plane: Plane) -> None:
        track: Track = defaultdict(lambda: array("d"))
        for line in plane.lines():
            origin, title = self.start_of(line), words(line.name)
            known: dict[int, tuple[str, str]] = {}
            for event in line.events:
                if title.startswith("Stream"):
                    meaning = self.kernel(plane, event)
                elif title == "XLA Ops" and "TPU" in plane.name:
                    if event.key not in known:
                        known[event.key] = operation(plane.name_of(event).partition(" = ")[0].lstrip("%"))
                    meaning = known[event.key]
                elif title == "XLA Modules" and "TPU" in plane.name:
                    meaning = "module", plane.name_of(event)
                elif title == "Steps":
                    meaning = "marker", ""
                else:
                    break
                track[meaning].extend((origin + event.offset_ps, event.duration_ps))
        if any(kind in ("compute", "communication") for kind, _ in track):
            self.device = plane.name.split(":")[1]
            self.devices.append(track)

    def kernel(self, plane: Plane, event: Any) -> tuple[str, str]:
        """A GPU's kernel goes by the name of the operation that launched it."""
        name, stats = plane.name_of(event), plane.stats(event)
        launcher = stats.get("hlo_op") or stats.get("tf_op") or stats.get("annotation", "").partition("#")[0]
        kind, title = operation(launcher or name)
        is_shared = "communication" in (kind, operation(name)[0])
        return "communication" if is_shared else "compute", title
