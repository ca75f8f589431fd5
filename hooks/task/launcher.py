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
from pathlib import Path

from hooks.common.background import in_background, meanwhile
from hooks.common.errors import EXIT_REPLACE, EXIT_STOPPED, HookError, leave_message, report
from hooks.common.log import LOG_COPIES, log
from hooks.leader.elastic.fence import Fence
from hooks.leader.loop import Leader, open_record
from hooks.leader.record import prometheus
from hooks.leader.record.store import Store, stored_ending
from hooks.leader.record.writer import Writer
from hooks.leader.wire import LINE_LIMIT, Wire
from hooks.pod.folder import Pod
from hooks.program.frameworks import FRAMEWORKS
from hooks.run.endings import Ending
from hooks.run.exit_codes import OUT_OF_MEMORY
from hooks.run.messages import Hello
from hooks.run.plan import EVALUATOR, LONE_LEADER, Plan, role_of
from hooks.run.states import Outcome
from hooks.task import caches, defaults, working_folder
from hooks.task.edits.offers import Offers
from hooks.task.edits.switch import Switch
from hooks.task.environment import SAVES, SWITCH, base_environment, may_enter_the_program, outside_tpu_hosts
from hooks.task.facts.collect import collect, program
from hooks.task.follower import Equipment, Follower
from hooks.task.leftovers import Leftovers
from hooks.task.metrics_port import serve_metrics
from hooks.task.processes.family import adopt_orphans
from hooks.task.processes.frozen import end_the_launcher_if_it_hangs
from hooks.task.profiles.port import serve_profiles
from hooks.task.progress import checkpoints
from hooks.task.progress.kept_log import KeptLog
from hooks.task.warm import Starter


def make_ready(options: argparse.Namespace, plan: Plan, equipment: Equipment) -> str | None:
    """Return why the program cannot start, if it cannot."""
    pod, command, run_dir = options.pod, options.command[0], Path(plan.run_dir)
    for folder in (run_dir, Path(os.environ.get("RUN_DIR", ""))):
        with contextlib.suppress(OSError):  # the program may never use it
            folder.mkdir(parents=True, exist_ok=True) if folder.is_absolute() else None
    if options.task == plan.leader != EVALUATOR and (plan.has_shared_storage or plan.is_elastic):
        try:
            pod.put("leader_number", Fence(run_dir).take_the_lead())
        except OSError as error:
            if plan.is_elastic:
                return f"a run with worker.minReplicas must be able to write in {run_dir}: {error}"
    if failure := pod.get("failure"):
        return str(failure)
    path = base_environment(pod).get("PATH")
    is_in_the_pod = shutil.which(command, path=path)  # the kept folder gets an edit's files only with its first round
    try:
        if os.access(run_dir, os.W_OK):
            equipment.image_folder = working_folder.enter(pod, run_dir, options.scratch, equipment.switch.files.version)
        else:
            log(f"WARNING: {run_dir} cannot be written, so nothing that the program saves in {Path.cwd()} is kept")
        outside_tpu_hosts(plan, pod)
    except HookError as error:
        return str(error)
    if not (is_in_the_pod or shutil.which(command, path=path)):
        return f"there is no command {command!r} in PATH ({path}). `command` is a list, with one word an item"
    return None


def introduce(options: argparse.Namespace, plan: Plan, equipment: Equipment) -> Hello:
    failure, serves = make_ready(options, plan, equipment), options.server or role_of(options.task) == "ps"
    defaults.set_variables(plan, options.task, options.command)
    if not (failure or serves or options.task == LONE_LEADER):
        keeper = "worker-0" if plan.is_elastic else plan.leader
        caches.set_up(plan, os.environ, leads=options.task == keeper != EVALUATOR)
    known = collect(options.pod) | {"working_folder": str(Path.cwd())}
    if options.task == plan.leader:  # once is enough, at any size
        known["program"] = program(options.pod, options.command)
    return Hello(plan.generation, options.task, options.address, serves, known, options.pod.get("last_pod"), failure)


def objection_to_a_standby(pod: Pod) -> str:
    if not may_enter_the_program():
        return f"{SWITCH} is off"
    return "this task's last pod ran out of memory" if OUT_OF_MEMORY in pod.get("last_pod", {}).get("how", "") else ""


async def failure_of_the_run(onlooker: Follower) -> Ending:
    """For the evaluator, which outlives a run that succeeds but would wait for ever on one that fails."""
    ending = await onlooker.follow()
    if ending and ending.outcome is Outcome.FAILED and not onlooker.has_timed_out:
        return ending
    return await asyncio.Future()


def end_the_launcher_if_it_broke(leading: asyncio.Task[Ending | None]) -> None:
    """Otherwise the programs would train on with nobody to restart, resize or end them."""
    if not leading.cancelled() and (error := leading.exception()):
        traceback.print_exception(type(error), error, error.__traceback__)
        report(f"the leader broke down: {error!r}")
        os._exit(EXIT_REPLACE)


async def lead(leader: Leader, host: str | None) -> asyncio.Task[Ending | None]:
    async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(Wire(reader, writer)) as wire, contextlib.suppress(asyncio.CancelledError):
            await leader.serve(wire)

    # A connection for each task, and containerd allows a process 1,024 files unless it asks.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    await asyncio.start_server(accept, host, leader.plan.control_port, limit=LINE_LIMIT, backlog=1024)
    leading = asyncio.create_task(leader.run())
    leading.add_done_callback(end_the_launcher_if_it_broke)
    return leading


async def launch(options: argparse.Namespace, run: Plan, equipment: Equipment) -> Ending | None:
    """Return the run's ending, or None if the pod was told to stop first."""
    task, pod, plan, offers = options.task, options.pod, equipment.starter.plan, equipment.switch.offers
    launch_id, run_dir = pod.get("launch", ""), None if task == EVALUATOR else Path(run.run_dir)
    metrics_file = Path(os.environ.get("METRICS_FILE", f"{run.run_dir}/metrics.json"))
    store = Store(run_dir, metrics_file) if run_dir else None
    leader: Leader | None = None
    await serve_metrics(
        options.listen,
        plan.metrics_port,
        lambda: prometheus.text(leader.recorder.brief()) if leader else "",
        offers.is_ready,
    )
    if not FRAMEWORKS[plan.framework].tracer and role_of(task) == "worker":
        serve_profiles(options.listen, plan, pod.state)
    _watchdog = asyncio.create_task(end_the_launcher_if_it_hangs(plan))  # noqa: RUF006
    if task == plan.leader and (ending := await in_background(stored_ending, run_dir, launch_id)):
        return ending

    hello = await in_background(introduce, options, plan, equipment)
    await offers.look()  # an edit may have come during the set-up
    follower = Follower(plan, hello, equipment, run_dir)
    if equipment.switch.files.version:
        meanwhile(offers.watch(follower.send))
    if task == plan.leader:
        leader = Leader(pod, await open_record(plan, pod, store), store)
    terminated = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminated.set)
    leading = await lead(leader, options.listen) if leader else None
    following = [asyncio.create_task(follower.follow())]
    if task == EVALUATOR:
        following.append(asyncio.create_task(failure_of_the_run(Follower(run, hello, equipment, Path(run.run_dir)))))
    await asyncio.wait([asyncio.create_task(terminated.wait()), *following], return_when=asyncio.FIRST_COMPLETED)

    was_led = follower.wire is not None
    if ending := next((each.result() for each in following if each.done()), None):
        follower.stop(save=False)
        await follower.idle()
    else:
        if not was_led:
            following[0].cancel()
        await follower.leave()
    if leading and was_led and (following[0].done() or not ending):
        ending_of_the_leader = await leading
        ending = ending or ending_of_the_leader
    if store and ending and ending.outcome is Outcome.FAILED and not was_led:
        await record_without_a_leader(ending, plan, pod, store)
    if leader and run_dir and ending:
        await in_background(checkpoints.end, run_dir / SAVES, ending.outcome is Outcome.SUCCEEDED)
    return ending


async def record_without_a_leader(ending: Ending, plan: Plan, pod: Pod, store: Store) -> None:
    if not await in_background(stored_ending, store.folder, pod.get("launch", "")):
        recorder = await open_record(plan, pod, store)
        recorder.ending = ending
        await Writer(recorder, store).close()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    Pod.add_argument(parser)
    parser.add_argument("--task", required=True, help="role and index, such as worker-0")
    parser.add_argument("--address", required=True, help="this pod's IP address")
    parser.add_argument("--listen", help="the address to listen on (default: all)")
    parser.add_argument("--server", action="store_true", help="the program never ends by itself")
    parser.add_argument("--scratch", type=Path, help="the pod's scratch drive, which is lost with it")
    parser.add_argument("--shm", type=Path, help="the pod's own /dev/shm, to clear between two starts")
    parser.add_argument("--tmp", type=Path, default="/tmp", help="with --shm, the folder to clear of locks and sockets")
    parser.add_argument(
        "command", nargs="*", help="the program and its arguments, after --, if no program.json has them"
    )
    options = parser.parse_args()

    adopt_orphans()
    pod, run = options.pod, options.pod.plan()
    plan = run.alone(EVALUATOR) if options.task == EVALUATOR else run
    switch = Switch(Offers(pod, options.task))
    options.command = options.command or switch.command
    starter, kept_log = Starter(options.command, plan, objection_to_a_standby(pod)), KeptLog(plan, options.task)
    equipment = Equipment(pod, starter, kept_log, options.shm and Leftovers(options.shm, options.tmp), switch)
    LOG_COPIES.append(kept_log.add)
    earlier = pod.get("ending")
    ending = Ending(*earlier) if earlier else asyncio.run(launch(options, run, equipment))
    starter.close()
    if ending and ending.code:
        report(ending.message)
        kept_log.add(f"ERROR: {ending.reason}\n".encode(errors="replace"))
    elif ending:
        log(ending.message)
        leave_message(ending.message)
    kept_log.close()
    return ending.code if ending else EXIT_STOPPED
