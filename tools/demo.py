"""Train on two workers, capture a profile from both, and print the URL that shows it."""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import urllib.parse
from pathlib import Path

from tools.helm import HelmError
from tools.kube import KubectlError, Namespace, forwarded_url, wait_for
from tools.paths import BIN, KUBECONFIG, LOCAL, VALUES
from tools.ports import free_port
from tools.progress import step
from tools.runs import Run

STATE = LOCAL / "demo"
# kubectl's port-forward ends with the pod that it picked, so it runs in a loop.
FORWARD = 'while :; do "$@"; sleep 1; done'


def kubeconfig_of(context: str) -> Path:
    """A kubeconfig with the named context alone, so that no command can reach any other."""
    command = [str(BIN / "kubectl"), "config", "view", "--minify", "--flatten", f"--context={context}"]
    result = subprocess.run(command, capture_output=True, check=False)
    if result.returncode:
        sys.exit(f"KUBE_CONTEXT={context}: {result.stderr.decode().strip()}")
    path = STATE / "kubeconfig"
    path.touch(mode=0o600)
    path.write_bytes(result.stdout)
    return path


def stop_forwarding() -> None:
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        pid = (STATE / "pid").read_text()
        # The number may have passed to another process since.
        command = subprocess.run(["ps", "-ww", "-o", "args=", "-p", pid], capture_output=True, text=True, check=False)
        if FORWARD in command.stdout:
            os.killpg(int(pid), signal.SIGTERM)
    for name in ("pid", "kubeconfig"):
        (STATE / name).unlink(missing_ok=True)


def start_forwarding(namespace: Namespace) -> str:
    port = free_port()
    forward = [*namespace.command, "port-forward", "--address=127.0.0.1", "service/xprofiler", f"{port}:80"]
    with (STATE / "forward.log").open("w") as log:
        loop = subprocess.Popen(
            ["sh", "-c", FORWARD, "-", *forward],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    (STATE / "pid").write_text(str(loop.pid))
    return wait_for("the port-forward", lambda: forwarded_url(STATE / "forward.log"))


def demo(namespace: Namespace, embedded: bool) -> str:
    def local(chart: str) -> list[Path]:
        return [VALUES / "local" / f"{chart}.yaml"] if embedded else []

    run = Run(namespace)
    with step("Training on two workers"):
        namespace.create()
        # The last demo's run may have finished, and its viewer holds the claim on one node. The claim stays, with
        # its profiles; a new folder gives this run a fresh start.
        namespace.helm.run("uninstall", "train", "xprofiler", "--ignore-not-found", "--wait", "--cascade=foreground")
        values = {"args": ["--steps=5000"], "env": {"RUN_DIR": f"/shared/train/{os.urandom(4).hex()}"}}
        namespace.helm.install("train", "tf-distributed", *local("tf-distributed"), values)
        print("    " + run.wait_for_log(r"step 100 loss \S+", timeout=900)[0])
    with step("Capturing a profile"):
        outcome, log = run.capture()
        if outcome != "Complete":
            sys.exit(log)
        session = log.strip().rpartition("/")[2]
    with step("Starting the viewer"):
        logdir = {"logdir": "pvc://train-shared", "followClaim": True}
        namespace.helm.install("xprofiler", "xprofiler", *local("xprofiler"), logdir, flags=["--wait", "--timeout=15m"])
        namespace.helm.run("test", "xprofiler")
        url = start_forwarding(namespace)
    query = urllib.parse.urlencode({"run": f"train/logs/{session}", "tag": "overview_page"})
    return f"{url}/?{query}#profile"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--context", help="a context of your kubeconfig (default: the embedded cluster)")
    parser.add_argument("--stop", action="store_true", help="only close the URL")
    options = parser.parse_args()
    stop_forwarding()
    if options.stop:
        return
    STATE.mkdir(exist_ok=True)
    namespace = Namespace("demo", kubeconfig_of(options.context) if options.context else KUBECONFIG)
    try:
        url = demo(namespace, embedded=not options.context)
    except (HelmError, KubectlError, TimeoutError) as error:
        sys.exit(f"{namespace.describe()}\nThe demo failed: {error}")
    print(f"The profile is here until `make cluster-down`:\n{url}")


if __name__ == "__main__":
    main()
