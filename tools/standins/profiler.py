"""A worker's profiler service, as xla/tsl/profiler/rpc/profiler_service_impl.cc has it, which saves a given profile."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet


def fields(message: bytes) -> dict[int, Any]:
    return {found.field_number: found.data for found in UnknownFieldSet(Empty.FromString(message))}


def save_on_disk(path: str, content: bytes) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)


@dataclass
class Profiler:
    profile: bytes
    save: Callable[[str, bytes], None] = save_on_disk
    busy: bool = False
    options: list[dict[int, Any]] = field(default_factory=list)  # of each request, by field number

    def __call__(self, message: bytes, context: Any) -> bytes:
        request = fields(message)
        self.options.append(options := fields(request[4]))
        if self.busy:
            context.abort(grpc.StatusCode.INTERNAL, "Another profiling session active.")
        time.sleep(max(options[8] / 1e9 - time.time(), 0) + options[9] / 1000)
        root, session, host = (request[number].decode() for number in (5, 6, 7))
        try:
            self.save(f"{root}/{session}/{host.replace(':', '_')}.xplane.pb", self.profile)
        except OSError as error:
            context.abort(grpc.StatusCode.INTERNAL, str(error))
        return b"" if self.profile else bytes([7 << 3, 1])


@contextmanager
def serving_profiles(profiler: Profiler) -> Iterator[str]:
    """Serve on loopback, and yield `host:port`."""
    methods = {"Profile": grpc.unary_unary_rpc_method_handler(profiler)}
    handler = grpc.method_handlers_generic_handler("tensorflow.ProfilerService", methods)
    server = grpc.server(ThreadPoolExecutor(2), [handler])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(0).wait()
