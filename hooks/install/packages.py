"""Install pip packages over those of the image, which the pod's user cannot change.

The leader lets pip choose the versions. Every other pod of the run gets a copy of what it installed.
"""

from __future__ import annotations

import argparse
import functools
import importlib.metadata
import os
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
from hooks.install import built_files, code, environments, requirements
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
    python, (named, listed) = str(folder / "bin" / "python3"), requirements.split(specs)
    # Two calls, because a list with hashes allows no package beside it that has none.
    calls = [["--", *named]] if named else []
    if listed and (arguments := requirements.pip_arguments(Path(listed).absolute())):
        calls.append(arguments)
    if versions and calls:
        constraints = folder / "constraints.txt"
        constraints.write_text("".join(f"{name}=={version.split()[0]}\n" for name, version in versions.items()))
        calls[-1].insert(0, f"--constraint={constraints}")
    for arguments in calls:  # pip has its own few tries
        retrier.retrying("packages", subject_of(specs), functools.partial(pip_install, python, arguments), few_tries=1)
    for note in packages.glob("*.dist-info/direct_url.json"):  # pip keeps a URL's query there
        origin = read_json(note)
        write_json(note, {**origin, "url": without_secrets(origin["url"])})
    return packages


def subject_of(specs: list[str]) -> str:
    return ", ".join(without_secrets(spec.removeprefix(requirements.MARK).partition("?")[0]) for spec in specs)


def versions_in(packages: Path) -> dict[str, str]:
    """A package from a URL may change under one version number, so its commit or checksum follows that."""
    versions = {}
    for info in packages.glob("*.dist-info"):
        metadata, origin = importlib.metadata.PathDistribution(info).metadata, read_json(info / "direct_url.json", {})
        content = origin.get("vcs_info", {}).get("commit_id") or origin.get("archive_info", {}).get("hash", "")
        versions[re.sub(r"[-_.]+", "-", metadata["Name"]).lower()] = f"{metadata['Version']} {content}".strip()
    return dict(sorted(versions.items()))


def editable_folders(packages: Path, project: Path) -> list[str]:
    """Only the environment's own Python reads its .pth files, and the image's `torchrun` starts the image's."""
    lines = (line for path in sorted(packages.glob("*.pth")) for line in path.read_text(errors="replace").splitlines())
    return [line for line in lines if Path(line).is_relative_to(project) and Path(line) != project]


def set_up(pod: Pod, inputs: Inputs) -> None:
    specs, folder, kind = pod.setup()["packages"], pod.state / "packages", Kind.PACKAGES
    project, contents = None, []
    if listed := requirements.split(specs)[1]:
        os.chdir(project := code.put_in_place(pod))  # from where pip reads `-e .`
        contents = [requirements.fingerprint(project / listed, project)]
    inputs.wait_until_ready(kind)
    image = next(iter(inputs.record.versions.get(Kind.IMAGE.value, {}).values()), "")
    key = environments.key_of(specs, image, *contents)
    place = pod.setup()["shared"], inputs.plan.run_dir, pod.get("install", {}).get("uid")
    lasting = environments.path_of(*place, key) if project and image and inputs.leads else None
    with setup_steps.step(pod, "packages", subject_of(specs)):
        pinned, copy = inputs.version(kind, key), inputs.copy(kind, key)
        earlier = lasting if lasting and not pinned and lasting.exists() else None
        if source := copy if copy and pinned["machine"] == platform.machine() else earlier:
            input_copies.restore(source, folder)
            if project:
                built_files.restore(project, folder)
        else:
            with built_files.keeping(project, folder):
                install(folder, specs, pod.retrier(), pinned and pinned["packages"])
        versions = versions_in(site_packages(folder))
        for name, version in pinned["packages"].items() if pinned else ():
            if versions.get(name, version) != version:
                raise mix_error(f"it has {name} {version}, and this pod got {versions[name]}")
        pinned = pinned or {"machine": platform.machine(), "packages": versions}

        def keep(copy: Path) -> None:
            if earlier:
                environments.share(earlier, copy)
            elif pinned["machine"] == platform.machine():
                input_copies.keep(folder, list(input_copies.names_in(folder)), copy)
            if lasting:
                environments.keep(copy, lasting)

        inputs.pin(kind, key, pinned, keep)
        inputs.finish(kind, [key])
        inputs.note({f"the package {name}": version for name, version in versions.items()})
        editable = editable_folders(site_packages(folder), project) if project else []
        pod.add_search_paths("PYTHONPATH", [*editable, str(site_packages(folder))])
        pod.add_search_paths("PATH", [str(folder / "bin")])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Pod.add_argument(parser)
    pod = parser.parse_args().pod
    if pod.needs_setup():
        inputs = Inputs(pod, pod.get("task") == pod.plan().leader, bool(pod.setup()["shared"]))
        with pod.deferring_failure(), inputs.setting_up():
            set_up(pod, inputs)
