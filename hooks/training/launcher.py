"""Run one task's program, in step with the other tasks of its run."""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import os
import resource
import shutil
import signal
from pathlib import Path

from hooks.errors import EXIT_FAILED, EXIT_STOPPED, HookError, report
from hooks.plan import EVALUATOR, Plan
from hooks.pod import Pod
from hooks.training import facts
from hooks.training.environment import base_environment, outside_tpu_hosts
from hooks.training.follower import Follower
from hooks.training.leader import Leader
from hooks.training.summary import Summary
from hooks.training.wire import LINE_LIMIT, Message, Wire, log


def why_it_cannot_start(plan: Plan, pod: Pod, command: str) -> str | None:
    if failure := pod.get("failure"):
        return str(failure)
    path = base_environment(pod).get("PATH")
    if not shutil.which(command, path=path):
        return f"there is no command {command!r} in PATH ({path}). `command` is a list, with one word an item"
    try:
        outside_tpu_hosts(plan, pod)
    except HookError as error:
        return str(error)
    return None


async def failure_of_the_run(plan: Plan, pod: Pod, hello: Message) -> Message:
    """For the evaluator, which outlives a run that succeeds but would wait for ever on one that fails."""
    with contextlib.suppress(HookError):
        verdict = await Follower(plan, pod, hello, []).follow()
        if verdict["code"] == EXIT_FAILED:
            return verdict
    return await asyncio.Future()


async def listen(leader: Leader | None, host: str | None, port: int) -> None:
    async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        wire = Wire(reader, writer)
        with contextlib.closing(wire), contextlib.suppress(asyncio.CancelledError):
            if leader:
                await leader.serve(wire)
            else:
                async for _ in wire.messages():  # only the liveness probe calls here
                    break

    if leader:  # a connection for each task, and containerd allows a process 1,024 files unless it asks
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError):  # macOS refuses its own hard limit
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    await asyncio.start_server(accept, host, port, limit=LINE_LIMIT, backlog=1024)


async def launch(options: argparse.Namespace) -> Message | None:
    """Return the run's verdict, or None if the pod was told to stop first."""
    task, pod, run = options.task, options.pod, options.pod.plan()
    plan = run.alone(task) if task == EVALUATOR else run
    hello = {"task": task, "address": options.address, "facts": facts.collect(pod)}
    hello["failure"] = why_it_cannot_start(plan, pod, options.command[0])
    follower, leader = Follower(plan, pod, hello, options.command), None
    if task == plan.leader:
        folder = Path(plan.run_dir)
        metrics = Path(os.environ.get("METRICS_FILE", folder / "metrics.json"))
        leader = Leader(plan, Summary(plan, pod.get("launch", ""), None if task == EVALUATOR else folder, metrics))
    await listen(leader, options.listen, plan.control_port)

    terminated = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminated.set)
    leading = asyncio.create_task(leader.run()) if leader else None
    verdicts = [asyncio.create_task(follower.follow())]
    if task == EVALUATOR:
        verdicts.append(asyncio.create_task(failure_of_the_run(run, pod, hello)))
    await asyncio.wait([asyncio.create_task(terminated.wait()), *verdicts], return_when=asyncio.FIRST_COMPLETED)
    verdict = next((waiter.result() for waiter in verdicts if waiter.done()), None)
    for waiter in verdicts:
        waiter.cancel()

    if verdict is None:
        await follower.leave()
        if leader:
            leader.summary.end("stopped", "the leader's pod was shut down")
        return None
    await follower.finish(gently=verdict["ok"] and not options.server)
    if leading and leader and leader.verdict:
        await leading
    return verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    Pod.add_argument(parser)
    parser.add_argument("--task", required=True, help="role and index, such as worker-0")
    parser.add_argument("--address", required=True, help="this pod's IP address")
    parser.add_argument("--listen", help="the address to listen on (default: all)")
    parser.add_argument("--server", action="store_true", help="the program never ends by itself")
    parser.add_argument("command", nargs="+", help="the program and its arguments, after --")
    options = parser.parse_args()

    verdict = options.pod.get("verdict") or asyncio.run(launch(options))
    if verdict is None:
        return EXIT_STOPPED
    (log if verdict["ok"] else report)(verdict["reason"])
    return int(verdict["code"])
