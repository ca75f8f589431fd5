"""Keep a run's status in a ConfigMap, until the run has ended or is suspended.

This has a pod of its own, so that no task needs the right to write anything. While the run trains, it lists the
release's Jobs and patches the ConfigMap once in RENEW_SECONDS, and reads no pod. It also watches the leader's Job for
the rules that an upgrade applies.
"""

from __future__ import annotations

import argparse
import json
import signal
import threading
import time

from hooks.common.errors import EXIT_FAILED_TOGETHER, EXIT_STOPPED
from hooks.common.kube import ApiError, Cluster, Object, condition, now
from hooks.control import applied_rules, history, job_status, status_text
from hooks.control.capture_switch import CaptureSwitch
from hooks.control.job_status import INDEX, ROLE
from hooks.control.listener import Listener
from hooks.run import fields
from hooks.run.plan import EVALUATOR, LONE_LEADER, role_of
from hooks.run.states import Outcome
from hooks.run.status import RENEW_SECONDS, ShortBrief, Status

TICK_SECONDS = 0.5
QUEUE = "kueue.x-k8s.io/queue-name"


class Reporter:
    def __init__(self, options: argparse.Namespace, cluster: Cluster, listener: Listener) -> None:
        self.options, self.cluster, self.listener = options, cluster, listener
        self.status = Status()  # as last written
        self.keys: list[str] | None = None  # of the ConfigMap, once it has been read
        self.is_stopping = False
        self.switch: CaptureSwitch | None = None
        self.replacer = ""  # a Deployment that is yet to be started: see replacer.py

    def read(self) -> bool:
        """Take over what the last reporter knew. False if the ConfigMap has gone, or is another generation's."""
        data = (self.cluster.get("configmaps", self.options.config_map) or {}).get("data", {})
        if data.get("key") != self.options.key:
            return False
        self.keys = list(data)
        if not self.status.state:
            self.status = fields.read(Status, json.loads(data.get("status.json", "{}")))
        return True

    def write(self, status: Status) -> None:
        status.written_at = now()
        data: dict[str, str | None] = {key: None for key in self.keys or [] if key.startswith("text-")}
        data |= {self.options.key: status_text.text(self.options.name, status), "status.json": fields.to_json(status)}
        self.cluster.patch("configmaps", self.options.config_map, {"data": data})
        if status.state != self.status.state:
            print(f"The run is {status.state}", flush=True)
        self.status = status

    def ending_of(self, job: Object) -> tuple[Outcome, str]:
        """From the pods' messages or else the Job's, for when the leader's last brief never came."""
        ended = job_status.ending(job)
        outcome = Outcome.FAILED if ended["type"].startswith("Fail") else Outcome.SUCCEEDED
        pods = job_status.pods_of(self.cluster, job, f"{INDEX}=0")
        pods += job_status.pods_of(self.cluster, job, fields="status.phase=Failed")
        reasons = (each.reason for each in map(history.ending_of, pods) if each and each.outcome == outcome)
        # As in the summary, the program's output stays out: reading this needs no right to read logs.
        reason = next(reasons, ended.get("message", "")).partition("\n")[0].removesuffix(" Its last output:")
        return outcome, reason

    def brief(self, tasks: list[Object], leading: Object | None) -> tuple[ShortBrief, bool]:
        heard, live = self.listener.heard
        brief, launch = heard or self.status.brief, leading and leading["metadata"]["uid"]
        if brief.has_ended and brief.launch != launch:  # the run has started again
            brief, live = ShortBrief(), False
        if not live and leading and not brief.has_ended:
            failed = [job for job in tasks if condition(job, "FailureTarget", "Failed")]
            deciding = (job for job in [leading, *failed] if job["metadata"]["labels"][ROLE] != role_of(EVALUATOR))
            if ended := next(filter(job_status.ending, deciding), None):
                outcome, reason = self.ending_of(ended)
                brief = fields.changed(brief, outcome=outcome, reason=reason, launch=launch)
        return brief, live

    def standing(self, brief: ShortBrief, live: bool, leading: Object | None, is_suspended: bool) -> tuple[str, str]:
        """The state, and its reason."""
        if brief.has_ended:
            return brief.state, brief.reason
        if not leading:
            return "pending", f"there is no Job {self.options.jobs[0]}"
        if leading["spec"].get("suspend"):
            if (queue := leading["metadata"]["labels"].get(QUEUE)) and not is_suspended:
                return "pending", f"the queue {queue} has not admitted the run: see `kubectl describe workloads`"
            return "suspended", "run.suspend is set" if is_suspended else "its Job is suspended"
        if not live or brief.outcome is Outcome.STOPPED:
            return "pending", "the leader does not answer" if leading["status"].get("ready") else "no leader is running"
        if (state := brief.state) == "pending":
            return state, f"the leader is waiting for {', '.join(brief.waiting_for or ['the tasks'])}"
        return state, brief.stall.text if brief.stall and state == "stalled" else ""

    def report(self) -> int | None:
        """Write the status once. Return an exit code if that was the last time."""
        is_stopping = self.is_stopping
        if is_stopping:
            self.free_the_namespace()
        if (is_stopping or self.keys is None) and not self.read():
            return EXIT_STOPPED if is_stopping else None
        jobs = {job["metadata"]["name"]: job for job in self.cluster.find("jobs", self.options.selector)}
        own, leading = jobs.pop(self.options.job, None), jobs.get(self.options.jobs[0])
        tasks = [jobs[name] for name in self.options.jobs if name in jobs]
        is_suspended = bool(own and own["spec"].get("suspend"))
        brief, live = self.brief(tasks, leading)
        if self.switch:
            self.switch.follow(brief, live and not is_stopping, jobs.values())
        state, reason = self.standing(brief, live, leading, is_suspended)
        size = brief.cluster or {job["metadata"]["labels"][ROLE]: job["spec"]["parallelism"] for job in tasks}
        size = {role: count for role, count in size.items() if role != role_of(LONE_LEADER)}
        waiting: list[str] = []
        status = Status(state, reason, waiting, size, brief)

        gives_way = False
        if own and not brief.has_ended and not is_stopping:
            resources = own["spec"]["template"]["spec"]["containers"][0]["resources"]
            for name, job in jobs.items():  # a capture, a copy or the upgrade hook may need the room too
                if job is not leading and job["spec"].get("suspend") and QUEUE in job["metadata"]["labels"]:
                    waiting.append(f"{name}: the queue {job['metadata']['labels'][QUEUE]} has not admitted it")
                if refused := job_status.refusal(self.cluster, job):
                    waiting.append(f"{name}: {refused}")
                    gives_way |= job_status.would_make_room(refused, resources)
            waiting += [line for job in tasks for line in job_status.of_pods(self.cluster, job)]

        code: int | None = None
        if brief.has_ended and not live:
            note, code = "The run has ended.", EXIT_FAILED_TOGETHER if state == "failed" else 0
        elif is_stopping and state == "suspended" and not live:
            note, code = "This stands until the run is resumed.", EXIT_STOPPED
        elif gives_way or (is_stopping and not (is_suspended and live)):  # a suspended leader saves first
            why = "has left its share of the quota to the run" if gives_way else "was shut down"
            note, code = f"The pod that writes this {why}. Until it is back, ask `kubectl get jobs`.", EXIT_STOPPED
            if gives_way:
                note += " While the tasks alone fill the quota, upgrade with --no-hooks, or Helm will time out."
            if not brief.has_ended:
                status.state, status.reason = "unknown", f"it was {state} when this was written"
        else:
            note = f"Renewed every {RENEW_SECONDS}s: if that time is long past, this is out of date."
        if not live and brief.updated_at and brief.updated_at[:16] != now()[:16]:
            note += f" The figures are those of {status_text.moment(brief.updated_at)}."
        status.note = note
        self.write(status)
        return code

    def free_the_namespace(self) -> None:
        """Kubernetes deletes a namespace's pods first, and its Jobs only when those have gone. But a Job that counts
        failures by index holds on to a pod until it has made the next one, which that namespace no longer allows."""
        if self.cluster.is_being_deleted():
            for job in self.options.jobs:
                self.cluster.delete("jobs", job)

    def run(self) -> int:
        pause = 1.0
        while True:
            news, before = (self.listener.news(), self.is_stopping), self.status.state
            try:
                if (code := self.report()) is not None:
                    return code
                if self.replacer and not self.status.brief.has_ended:
                    self.cluster.scale(self.replacer, 1)
                    self.replacer = ""
            except ApiError as error:  # a new RoleBinding takes a moment, and an uninstall takes it away
                print(error, flush=True)
                if self.is_stopping:
                    return EXIT_STOPPED
            # What has just changed is likely to change again.
            pause = min(pause * 1.5, RENEW_SECONDS) if self.status.state == before else 1
            due = time.monotonic() + pause
            time.sleep(TICK_SECONDS)
            while time.monotonic() < due and news == (self.listener.news(), self.is_stopping):
                time.sleep(TICK_SECONDS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--name", required=True, help="the full name")
    parser.add_argument("--generation", required=True)
    parser.add_argument("--leader", required=True, help="HOST:PORT")
    parser.add_argument("--selector", required=True, help="the labels of the release's Jobs")
    parser.add_argument("--job", required=True, help="the name of this pod's Job")
    parser.add_argument("--on-slowdown", help="the CronJob that is to capture a slowdown")
    parser.add_argument("--replacer", help="the replacer's Deployment")
    parser.add_argument("jobs", nargs="+", help="the generation's Jobs, the leader's first")
    options = parser.parse_args()
    options.config_map, options.key = f"{options.name}-status", f"text-{options.generation}"
    listener = Listener(options.leader, options.generation)
    reporter = Reporter(options, Cluster(), listener)
    reporter.switch = options.on_slowdown and CaptureSwitch(reporter.cluster, options.on_slowdown)
    reporter.replacer = options.replacer
    signal.signal(signal.SIGTERM, lambda *_: setattr(reporter, "is_stopping", True))
    run = options.selector, options.jobs[0], options.leader, options.generation
    threading.Thread(target=applied_rules.pass_on, args=(reporter.cluster, *run), daemon=True).start()
    with listener.listening():
        return reporter.run()
