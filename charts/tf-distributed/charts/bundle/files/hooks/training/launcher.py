"""Run one task's program, in step with the other tasks of its run."""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import os
import resource
import shutil
import signal
import traceback
from functools import partial
from pathlib import Path

from hooks.errors import EXIT_REPLACE, EXIT_STOPPED, HookError, leave_message, report
from hooks.plan import EVALUATOR, Plan, role_of
from hooks.pod import Pod
from hooks.training import facts
from hooks.training.environment import SWITCH, base_environment, may_enter_the_program, outside_tpu_hosts
from hooks.training.exits import OUT_OF_MEMORY
from hooks.training.follower import Follower
from hooks.training.frozen import end_the_launcher_if_it_hangs
from hooks.training.leader import Leader
from hooks.training.logbook import Logbook
from hooks.training.processes import adopt_orphans
from hooks.training.summary import Summary, stored_verdict
from hooks.training.verdicts import Verdict
from hooks.training.warm import Starter
from hooks.training.wire import LINE_LIMIT, LOG_COPIES, Message, Wire, log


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


def objection_to_a_standby(pod: Pod) -> str:
    if not may_enter_the_program():
        return f"{SWITCH} is off"
    return "this task's last pod ran out of memory" if OUT_OF_MEMORY in pod.get("last_pod", {}).get("how", "") else ""


def make_run_dir() -> None:
    if (folder := Path(os.environ.get("RUN_DIR", ""))).is_absolute():
        with contextlib.suppress(OSError):  # the program may never use it
            folder.mkdir(parents=True, exist_ok=True)


async def failure_of_the_run(onlooker: Follower) -> Verdict:
    """For the evaluator, which outlives a run that succeeds but would wait for ever on one that fails."""
    verdict = await onlooker.follow()
    if verdict and verdict.outcome == "failed" and not onlooker.has_timed_out:
        return verdict
    return await asyncio.Future()


def end_the_launcher_if_it_broke(leading: asyncio.Task[None]) -> None:
    """Otherwise the programs would train on with nobody to restart, resize or end them."""
    if not leading.cancelled() and (error := leading.exception()):
        traceback.print_exception(type(error), error, error.__traceback__)
        report(f"the leader broke down: {error!r}")
        os._exit(EXIT_REPLACE)


async def listen(leader: Leader | None, host: str | None, port: int) -> None:
    async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        wire = Wire(reader, writer)
        with contextlib.closing(wire), contextlib.suppress(asyncio.CancelledError):
            if leader:
                await leader.serve(wire)
            else:
                async for _ in wire.messages():  # only probes call here
                    return wire.answer()

    if leader:  # a connection for each task, and containerd allows a process 1,024 files unless it asks
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    await asyncio.start_server(accept, host, port, limit=LINE_LIMIT, backlog=1024)


def introduce(options: argparse.Namespace, plan: Plan) -> Message:
    return {
        "task": options.task,
        "address": options.address,
        "serves": options.server or role_of(options.task) == "ps",
        "facts": facts.collect(options.pod),
        "last_pod": options.pod.get("last_pod"),
        "failure": why_it_cannot_start(plan, options.pod, options.command[0]),
    }


async def launch(options: argparse.Namespace, run: Plan, starter: Starter, logbook: Logbook) -> Verdict | None:
    """Return the run's verdict, or None if the pod was told to stop first."""
    task, pod = options.task, options.pod
    launch_id, is_evaluator = pod.get("launch", ""), task == EVALUATOR
    plan, folder = starter.plan, None if is_evaluator else Path(run.run_dir)
    metrics = Path(os.environ.get("METRICS_FILE", Path(run.run_dir, "metrics.json")))
    open_summary = partial(Summary, plan, launch_id, folder, metrics, pod.get("job_started_at"))
    stored = partial(stored_verdict, launch_id)
    if task == plan.leader and (verdict := stored(folder)):
        return verdict

    hello = introduce(options, plan)
    follower = Follower(plan, pod, hello, starter, logbook, partial(stored, folder))
    leader = Leader(plan, pod, open_summary()) if task == plan.leader else None
    await listen(leader, options.listen, plan.control_port)
    _watchdog = asyncio.create_task(end_the_launcher_if_it_hangs(plan))  # noqa: RUF006
    terminated = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminated.set)
    leading = asyncio.create_task(leader.run()) if leader else None
    if leading:
        leading.add_done_callback(end_the_launcher_if_it_broke)
    endings = [asyncio.create_task(follower.follow())]
    if is_evaluator:
        onlooker = Follower(run, pod, hello, starter, logbook, partial(stored, Path(run.run_dir)))
        endings.append(asyncio.create_task(failure_of_the_run(onlooker)))
    await asyncio.wait([asyncio.create_task(terminated.wait()), *endings], return_when=asyncio.FIRST_COMPLETED)

    led = follower.wire is not None
    if verdict := next((ending.result() for ending in endings if ending.done()), None):
        follower.stop(save=False)
        await follower.idle()
    else:
        if not led:
            endings[0].cancel()
        await follower.leave()
        if leading and led:
            await leading
        verdict = leader.verdict if leader else None
    if verdict and verdict.outcome == "failed" and not led and not stored(folder):
        open_summary().end(verdict)  # no leader is there to do it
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

    adopt_orphans()
    make_run_dir()
    earlier = options.pod.get("verdict")
    run = options.pod.plan()
    plan = run.alone(EVALUATOR) if options.task == EVALUATOR else run
    starter, logbook = Starter(options.command, plan, objection_to_a_standby(options.pod)), Logbook(plan, options.task)
    LOG_COPIES.append(logbook.add)
    verdict = Verdict(*earlier) if earlier else asyncio.run(launch(options, run, starter, logbook))
    starter.close()
    if verdict and verdict.code:
        report(verdict.message)
        logbook.add(f"ERROR: {verdict.reason}\n".encode(errors="replace"))
    elif verdict:
        log(verdict.message)
        leave_message(verdict.message)
    logbook.close()
    return verdict.code if verdict else EXIT_STOPPED
