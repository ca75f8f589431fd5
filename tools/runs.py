"""Watch and drive a tf-distributed release."""

import io
import re
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tools.kube import KubectlError, Namespace, Object, wait_for


@dataclass
class Run:
    namespace: Namespace
    release: str = "train"

    def jobs(self) -> dict[str, Object]:
        """The training Jobs, by role."""
        jobs = self.namespace.find("jobs", instance=self.release)
        indexed = [job for job in jobs if job["spec"].get("completionMode") == "Indexed"]
        return {job["metadata"]["labels"]["app.kubernetes.io/component"]: job for job in indexed}

    def pod(self, task: str) -> Object | None:
        """The newest pod of a task such as `worker-1`, unless it is being deleted."""
        role, _, index = task.rpartition("-")
        pods = [
            pod
            for pod in self.namespace.find("pods", instance=self.release, component=role)
            if pod["metadata"]["labels"].get("batch.kubernetes.io/job-completion-index") == index
            and "deletionTimestamp" not in pod["metadata"]
        ]
        return max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], default=None)

    def pod_name(self, task: str) -> str:
        return str(wait_for(f"a pod for {task}", lambda: self.pod(task))["metadata"]["name"])

    def log(self, task: str = "worker-0", *flags: str) -> str:
        pod = self.pod(task)
        return self.namespace.logs(pod["metadata"]["name"], "--container=tensorflow", *flags) if pod else ""

    def wait_for_log(self, pattern: str, task: str = "worker-0", timeout: float = 240) -> re.Match[str]:
        def match() -> re.Match[str] | None:
            log = self.log(task)
            found = re.search(pattern, log, re.DOTALL)
            if not found and "\nERROR: " in f"\n{log}":
                raise KubectlError(f"{task} failed before it said {pattern!r}")
            return found

        return wait_for(f"{pattern!r} from {task}", match, timeout)

    @contextmanager
    def recording(self, task: str = "worker-0") -> Iterator[io.StringIO]:
        """Keep the log of a pod that the block ends. It is whole after the block."""
        command = [*self.namespace.command, "logs", "--follow", "--container=tensorflow", self.pod_name(task)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            assert process.stdout
            log = io.StringIO()
            log.write(process.stdout.readline())  # now it is attached
            try:
                yield log
                log.write(process.stdout.read())
            finally:
                process.terminate()

    def outcome(self, role: str = "worker", timeout: float = 240) -> str:
        return self.namespace.job_outcome(self.jobs()[role]["metadata"]["name"], timeout)

    def capture(self) -> tuple[str, str]:
        """Start a capture as a user would, and return its outcome and log."""
        name = f"capture-{uuid.uuid4().hex[:6]}"
        self.namespace.kubectl("create", "job", f"--from=cronjob/{self.release}-capture", name)
        return self.namespace.job_outcome(name, 900), self.namespace.logs(f"job/{name}")
