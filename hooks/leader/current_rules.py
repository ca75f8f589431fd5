"""The run's size and rules, which an upgrade changes under a running leader."""

from __future__ import annotations

import time
from typing import Any

from hooks.pod.folder import Pod
from hooks.run.plan import Plan

# The kubelet can take two minutes to show a changed ConfigMap, and may show one in between first. If it does not
# show the same by then, the upgrade has failed halfway.
TRUST_SECONDS = 180
LOOK_SECONDS = 1


class CurrentRules:
    """rules.json has the last word. The reporter tells of the next one ahead of it."""

    def __init__(self, plan: Plan, pod: Pod) -> None:
        self.plan, self.pod = plan, pod
        self.rules: dict[str, Any] = pod.rules()
        self.next_look = 0.0

    def tell(self, generation: str, rules: dict[str, Any]) -> None:
        if generation != self.plan.generation:  # these tasks are about to be replaced, and will need the new grace
            rules = {**self.rules, "stop_grace_seconds": rules["stop_grace_seconds"]}
        self.adopt(rules)
        self.next_look = time.monotonic() + TRUST_SECONDS

    def has_changed(self) -> bool:
        if time.monotonic() < self.next_look:
            return False
        self.next_look = time.monotonic() + LOOK_SECONDS
        mounted = self.pod.rules()
        if changed := bool(mounted) and mounted != self.rules:
            self.adopt(mounted)
        return changed

    def adopt(self, rules: dict[str, Any]) -> None:
        self.rules = rules
        self.plan.adopt(rules)
