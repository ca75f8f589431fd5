"""Give the leader notice of an upgrade from here, where that is all that the chart's hook would do.

The hook's objects and pods take half of an edit's time, and a full quota has no room for them.
"""

import argparse
import contextlib
import json

import yaml

from hooks.cli.cluster import Object
from hooks.cli.forward import tunnel
from hooks.cli.output import TfdError
from hooks.cli.release import Release
from hooks.control import upgrade
from hooks.control.applied_rules import ANSWER_SECONDS
from hooks.control.setup_trial import value_in
from hooks.run.messages import Welcome
from hooks.run.protocol import Notice, read


def hook_options(draft: Object) -> argparse.Namespace | None:
    """What hooks/control/upgrade.py would be given."""
    for hook in draft.get("hooks", []):
        if hook["kind"] == "Job":
            (container,) = yaml.safe_load(hook["manifest"])["spec"]["template"]["spec"]["containers"]
            upgrade.add_arguments(parser := argparse.ArgumentParser())
            return parser.parse_args(container["args"])
    return None


def has_the_same_set_up(release: Release, draft: Object, name: str) -> bool:
    applied = release.cluster.get("configmaps", name := f"{name}-fingerprints")
    return bool(applied and applied["data"]["fingerprints"] == value_in(draft["manifest"], name, "fingerprints"))


def give_notice(release: Release, draft: Object) -> bool:
    """Whether a leader has taken it, so that Helm needs no hook. `draft` is the release that Helm is about to make.

    The leader then keeps its run from ending just before an edit. Any other answer, or none, is left to the hook.
    """
    options = hook_options(draft)
    job = options and not options.tolerations and release.cluster.get("jobs", options.jobs[0])
    if not (options and job and has_the_same_set_up(release, draft, options.name)):
        return False
    for pod in release.pods_of(job, 0)[-1:]:
        with (
            contextlib.suppress(TfdError, OSError, ValueError),
            tunnel(release.cluster, pod["metadata"]["name"], int(options.leader.rpartition(":")[2])) as leader,
        ):
            leader.settimeout(ANSWER_SECONDS)
            leader.sendall(Notice(options.generation, options.rules, options.suspend).line())
            return isinstance(read(json.loads(leader.makefile().readline())), Welcome)
    return False
