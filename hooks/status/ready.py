"""Wait until the viewer is ready and print its URL, or fail with the reason."""

from __future__ import annotations

import argparse
import time

from hooks.common import service
from hooks.common.errors import HookError
from hooks.common.kube import Cluster, now
from hooks.status.diagnosis import Problem, is_rolled_out, workload_problem
from hooks.status.events import recording_failure

POLL_SECONDS = 2


def problems(cluster: Cluster, options: argparse.Namespace, since: str) -> list[Problem]:
    workloads = cluster.find("deployments", options.selector) + cluster.find("statefulsets", options.selector)
    if late := [workload for workload in workloads if not is_rolled_out(workload)]:
        pods, warnings = cluster.find("pods", options.selector), cluster.find("events", fields="type=Warning")
        return [workload_problem(workload, pods, warnings, since) for workload in late]
    if not service.answers(options.health_url):
        mesh = "If a mesh demands mutual TLS, which this check's pod lacks, set readyCheck.enabled=false."
        return [Problem("network", f"{options.health_url} does not answer with 200. {mesh}")]
    if options.proxy and not service.read_url(cluster, options.service):
        return [Problem("registration", f"Service {options.service} has no {service.URL_KEY} annotation")]
    return []


def wait(cluster: Cluster, options: argparse.Namespace) -> None:
    since, deadline = now(), time.monotonic() + options.timeout
    before: list[Problem] = []
    while found := problems(cluster, options, since):
        # Twice, because the first look may come before a controller has replaced the last revision's pod.
        if final := [problem for problem in found if problem.final and problem in before]:
            raise HookError("the viewer cannot start.\n" + "\n".join(map(str, final)))
        if time.monotonic() >= deadline:
            raise HookError(f"the viewer is not ready after {options.timeout} s.\n" + "\n".join(map(str, found)))
        for problem in found:
            if problem not in before and problem.area != "starting":
                print(f"Waiting. {problem}")
        before = found
        time.sleep(POLL_SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--namespace", required=True)
    parser.add_argument("--service", required=True)
    parser.add_argument("--selector", required=True, help="the labels of the release's workloads")
    parser.add_argument("--health-url", required=True, help="answers 200 when a viewer does")
    parser.add_argument("--timeout", type=int, required=True, metavar="SECONDS")
    parser.add_argument("--proxy", action="store_true", help="also wait for the inverting proxy's URL")
    parser.add_argument("--open", action="append", default=[], metavar="TEXT", help="another way in, to print")
    options = parser.parse_args()

    cluster = Cluster(options.namespace, manager=service.FIELD_MANAGER)
    with recording_failure(cluster, options.service, "ViewerNotReady"):
        if not options.proxy:
            service.write_url(cluster, options.service, None)  # left by an agent that has since been turned off
        wait(cluster, options)
    ways_in = [*options.open, service.read_url(cluster, options.service)]
    print("The viewer is ready:", *filter(None, ways_in), sep="\n  ")
