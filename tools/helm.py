"""Helm, synchronously, through pyhelm3."""

import asyncio
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyhelm3

from tools.paths import BIN, CHARTS

HelmError = pyhelm3.errors.Error
Values = Mapping[str, Any] | Path


class Helm:
    """`version` is 4 or 3. With no kubeconfig it reaches no cluster, whatever the environment says."""

    def __init__(self, version: int = 4, kubeconfig: Path = Path("/dev/null"), namespace: str = "default") -> None:
        executable = BIN / {4: "helm", 3: "helm3"}[version]
        self.command = pyhelm3.Command(executable=str(executable), kubeconfig=kubeconfig)
        self.namespace = namespace

    def run(self, *arguments: str | Path, stdin: bytes | None = None) -> str:
        words = [*map(str, arguments), "--namespace", self.namespace]
        output: bytes = asyncio.run(self.command.run(words, stdin))
        return output.decode()

    def with_values(self, arguments: Iterable[str | Path], values: Iterable[Values]) -> str:
        """Files apply in order, and then the mappings, merged in order."""
        files, merged = [], dict[str, Any]()
        for layer in values:
            if isinstance(layer, Path):
                files += ["--values", str(layer)]
            else:
                merged = merge(merged, layer)
        return self.run(*arguments, *files, "--values", "-", stdin=json.dumps(merged, ensure_ascii=False).encode())

    def template(self, release: str, chart: str | Path, *values: Values, flags: Iterable[str] = ()) -> str:
        return self.with_values(["template", release, CHARTS / chart, *flags], values)

    def install(self, release: str, chart: str | Path, *values: Values, flags: Iterable[str] = ()) -> str:
        """Install or upgrade. `chart` is a name in charts/, or an absolute path."""
        return self.with_values(["upgrade", "--install", release, CHARTS / chart, *flags], values)


def merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both_maps = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both_maps else value
    return merged
