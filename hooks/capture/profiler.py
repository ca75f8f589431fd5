"""The profiler's one gRPC call, which TensorFlow and JAX both serve. Each worker writes its own file.

The fields are those of tsl/profiler/protobuf/profiler_service.proto and profiler_options.proto. They are written by
hand, since generated code would tie the capture to one version of protobuf, and the run's image may have any.
"""

from __future__ import annotations

import contextlib
import os
import time

from hooks.common.protowire import message

METHOD = "/tensorflow.ProfilerService/Profile"
NO_EVENTS = b"\x38\x01"  # a whole reply: empty_trace, field 7, is true
CONNECT_SECONDS = 20
WRITE_SECONDS = 300  # at least, for a worker to collect and write its profile
ATTEMPTS = 3


def request(target: str, session: str, start_ns: int, duration_ms: int) -> bytes:
    options: dict[int, int | str | bytes] = {
        1: True,  # include_dataset_ops
        2: 2,  # host_tracer_level
        3: 1,  # device_tracer_level
        4: 0,  # python_tracer_level: tracing every call would distort the step
        5: 1,  # version: without it, the server takes its own defaults for all of these
        7: True,  # enable_hlo_proto
        8: start_ns,
        9: duration_ms,
    }
    root, _, name = session.rpartition("/")
    return message({1: duration_ms, 3: "xplane.pb", 4: message(options), 5: root, 6: name, 7: target})


def record(targets: list[str], session: str, duration_ms: int) -> dict[str, str]:
    """Have every target write its profile of the same window into that folder. Return each refusal, by target."""
    os.environ.setdefault("GRPC_DNS_RESOLVER", "native")  # the one that has just found them
    import grpc

    seconds = duration_ms / 1000
    with contextlib.ExitStack() as stack:
        direct = [("grpc.enable_http_proxy", 0)]
        channels = {target: stack.enter_context(grpc.insecure_channel(target, direct)) for target in targets}
        deadline = time.monotonic() + CONNECT_SECONDS
        for ready in [grpc.channel_ready_future(channel) for channel in channels.values()]:
            with contextlib.suppress(grpc.FutureTimeoutError):  # the call will say why
                ready.result(max(deadline - time.monotonic(), 0))

        for _ in range(ATTEMPTS):
            # Every connection is open, so this is time enough for the request to reach all before the window opens.
            start_ns = time.time_ns() + (100 + 2 * len(targets)) * 10**6
            calls = {
                target: channel.unary_unary(METHOD).future(
                    request(target, session, start_ns, duration_ms), timeout=seconds + max(seconds, WRITE_SECONDS)
                )
                for target, channel in channels.items()
            }
            refusals = {
                target: " ".join(f"{call.code().name}: {call.details()}".split())[:300]
                for target, call in calls.items()
                if call.exception()
            }
            has_events = any(call.result() != NO_EVENTS for target, call in calls.items() if target not in refusals)
            if has_events or refusals:
                break
            print("No worker ran an operation in the window.", flush=True)
    return refusals
