"""Install pip packages over those of the image, which the pod's user cannot change.

The leader lets pip choose the versions. Every other pod of the run gets a copy of what it installed.
"""

from __future__ import annotations

import argparse
import importlib.metadata
import platform
import re
import site
import sysconfig
import venv
from collections.abc import Mapping
from pathlib import Path

from hooks.common.files import read_json, write_json
from hooks.common.libraries import pip_install
from hooks.common.retry import Retrier, without_secrets
from hooks.pod import input_copies, setup_steps
from hooks.pod.folder import Pod
from hooks.pod.inputs import Inputs, Kind, mix_error


def site_packages(folder: Path) -> Path:
    return Path(sysconfig.get_path("purelib", "posix_prefix", {"base": str(folder)}))


def install(folder: Path, specs: list[str], retrier: Retrier, versions: Mapping[str, str] | None = None) -> Path:
    """Return the new site-packages. It sees the image's, so pip fetches only what is missing or different."""
    venv.create(folder, clear=True, symlinks=True)
    packages = site_packages(folder)
    # system_site_packages would miss the packages of an image whose Python is itself a virtual environment.
    (packages / "image.pth").write_text(
        "".join(f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages())
    )
    python, arguments = str(folder / "bin" / "python3"), ["--", *specs]
    if versions:
        constraints = folder / "constraints.txt"
        constraints.write_text("".join(f"{name}=={version.split()[0]}\n" for name, version in versions.items()))
        arguments.insert(0, f"--constraint={constraints}")
    # pip has its own few tries.
    retrier.retrying("packages", subject_of(specs), lambda: pip_install(python, arguments), few_tries=1)
    for note in packages.glob("*.dist-info/direct_url.json"):  # pip keeps a URL's query there
        origin = read_json(note)
        write_json(note, {**origin, "url": without_secrets(origin["url"])})
    return packages


def subject_of(specs: list[str]) -> str:
    return ", ".join(without_secrets(spec.partition("?")[0]) for spec in specs)


def versions_in(packages: Path) -> dict[str, str]:
    """A package from a URL may change under one version number, so its commit or checksum follows that."""
    versions = {}
    for info in packages.glob("*.dist-info"):
        metadata, origin = importlib.metadata.PathDistribution(info).metadata, read_json(info / "direct_url.json", {})
        content = origin.get("vcs_info", {}).get("commit_id") or origin.get("archive_info", {}).get("hash", "")
        versions[re.sub(r"[-_.]+", "-", metadata["Name"]).lower()] = f"{metadata['Version']} {content}".strip()
    return dict(sorted(versions.items()))


def set_up(pod: Pod, inputs: Inputs) -> None:
    specs, folder, kind = pod.setup()["packages"], pod.state / "packages", Kind.PACKAGES
    inputs.wait_until_ready(kind)
    # What is missing or different depends on the image, so another image has packages of its own.
    image = next(iter(inputs.record.versions.get(Kind.IMAGE.value, {}).values()), "")
    key = input_copies.digest(specs, image.rpartition("@")[2])
    with setup_steps.step(pod, "packages", subject_of(specs)):
        pinned, copy = inputs.version(kind, key), inputs.copy(kind, key)
        if copy and pinned["machine"] == platform.machine():
            input_copies.restore(copy, folder)
        else:
            install(folder, specs, pod.retrier(), pinned and pinned["packages"])
        versions = versions_in(site_packages(folder))
        for name, version in pinned["packages"].items() if pinned else ():
            if versions.get(name, version) != version:
                raise mix_error(f"it has {name} {version}, and this pod got {versions[name]}")
        pinned = pinned or {"machine": platform.machine(), "packages": versions}

        def keep(copy: Path) -> None:
            if pinned["machine"] == platform.machine():
                input_copies.keep(folder, list(input_copies.names_in(folder)), copy)

        inputs.pin(kind, key, pinned, keep)
        inputs.finish(kind, [key])
        inputs.note({f"the package {name}": version for name, version in versions.items()})
        pod.add_search_paths("PYTHONPATH", [str(site_packages(folder))])
        pod.add_search_paths("PATH", [str(folder / "bin")])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Pod.add_argument(parser)
    pod = parser.parse_args().pod
    if pod.needs_setup():
        inputs = Inputs(pod, pod.get("task") == pod.plan().leader, bool(pod.setup()["shared"]))
        with pod.deferring_failure(), inputs.setting_up():
            set_up(pod, inputs)
