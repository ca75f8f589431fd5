"""Helm, through pyhelm3, with the charts that come with tfd."""

import json
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from hooks.cli.cluster import Cluster
from hooks.cli.output import TfdError, say

Values = dict[str, Any]
TRAINER, VIEWER = "tf-distributed", "xprofiler"
HERE = Path(__file__).parent
CHARTS = HERE / "charts" if (HERE / "charts").is_dir() else HERE.parent.parent / "charts"  # a wheel, or a checkout
TIMEOUT = "--timeout=30m"  # an upgrade's hook tries new images and packages first


class NoReleaseError(TfdError):
    pass


class Revision(NamedTuple):
    number: int
    version: str  # of its chart


def numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


class Helm:
    def __init__(self, cluster: Cluster) -> None:
        if not shutil.which("helm"):
            raise TfdError("there is no `helm` in PATH. Install Helm 3.18 or later: https://helm.sh/docs/intro/install")
        self.cluster = cluster

    def run(self, *arguments: str | Path) -> str:
        import asyncio

        import pyhelm3

        logging.getLogger("pyhelm3").setLevel(logging.ERROR)  # it logs the arguments of a failure, --set included
        words = [*map(str, arguments), f"--namespace={self.cluster.namespace}"]
        try:
            output: bytes = asyncio.run(pyhelm3.Command(kubecontext=self.cluster.context).run(words))
        except pyhelm3.errors.Error as error:
            kind = NoReleaseError if isinstance(error, pyhelm3.errors.ReleaseNotFoundError) else TfdError
            text = re.sub(r"execution error at \(.*?\): *|^Error: (UPGRADE FAILED: )?", "", str(error), flags=re.M)
            if "another operation" in text:
                text = f"{text.strip()}. If that was killed, `helm rollback` or `tfd delete` frees the release."
            raise kind(f"Helm says: {text.strip()}") from None
        return output.decode()

    def revision_of(self, release: str, chart: str) -> Revision | None:
        """The one that an upgrade builds on, which is not one that failed since. None if there is no such release."""
        try:
            history = json.loads(self.run("history", release, "--output=json"))
        except NoReleaseError:
            return None
        found = max(history, key=lambda each: (each["status"] == "deployed", each["revision"]))
        name, version = re.split(r"-(?=v?\d+\.\d)", found["chart"], maxsplit=1)
        if name != chart:
            raise TfdError(f"the release {release} is of the chart {name}, not {chart}. Use another --name.")
        return Revision(found["revision"], version)

    def revision_to_upgrade(self, release: str) -> Revision | None:
        """None if there is no such run."""
        if not (theirs := self.revision_of(release, TRAINER)):
            return None
        ours = yaml.safe_load((CHARTS / TRAINER / "Chart.yaml").read_text("utf-8"))["version"]
        if numbers(theirs.version) > numbers(ours):
            raise TfdError(f"{release} has the chart {theirs.version}, and this tfd only {ours}. Upgrade tfd.")
        if theirs.version != ours:
            say(f"This also upgrades {release}'s chart from {theirs.version} to {ours}, which may replace its pods.")
        return theirs

    def values(self, release: str, revision: Revision | None = None) -> Values:
        """Those that were given, without the chart's defaults."""
        flags = [f"--revision={revision.number}"] if revision else []
        return json.loads(self.run("get", "values", release, "--output=json", *flags)) or {}

    def apply(
        self, release: str, chart: str, layers: Sequence[Values | Path], settings: Sequence[str] = (), *more: str
    ) -> str:
        """Install, or upgrade. A layer wins over the release's values and earlier layers, and `settings` over all."""
        with tempfile.TemporaryDirectory() as folder:
            flags = [TIMEOUT, *more]
            for number, layer in enumerate(layers):
                path = layer if isinstance(layer, Path) else Path(folder, f"{number}.yaml")
                if not isinstance(layer, Path):
                    path.write_text(json.dumps(layer, ensure_ascii=False), "utf-8")
                flags += ["--values", os.fspath(path)]
            flags += [f"--set={setting}" for setting in settings]
            return self.run("upgrade", "--install", "--reset-then-reuse-values", release, CHARTS / chart, *flags)
