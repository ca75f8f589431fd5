"""The part of an upgrade's set-up trial that setup.requirements adds: its folder, and keeping what pip has built."""

from __future__ import annotations

from pathlib import Path

from hooks.install import built_files, code, environments, packages, requirements, stored_code
from hooks.pod import input_copies, setup_steps
from hooks.pod.folder import Pod
from hooks.pod.trial_checks import Checks


def project_of(checks: Checks, pod: Pod, listed: str) -> Path | None:
    """The new `code`, laid out where a task has it. None if pip would need something that the trial lacks."""
    text, folder = (pod.folder / "hooks/code.b64").read_bytes(), pod.folder / "code"
    version, run_dir = stored_code.version_in(text), Path(checks.storage.get("run_dir", ""))
    if version and not (checks.storage and stored_code.find_manifest(run_dir, version)):
        return None  # tfd sends it after the upgrade
    with setup_steps.step(pod, "code", str(folder)):
        code.fill(folder, text, lambda: str(run_dir))
    files = requirements.files_read(folder / listed, folder.resolve(), set())
    lists = (requirements.text_of(path) for path in files if path.suffix in (".txt", ".in", ".toml") and path.is_file())
    return None if any(map(checks.names_unseen, lists)) else folder


def lasting_path(checks: Checks, project: Path, listed: str) -> Path | None:
    """Where the new pods will look for their environment."""
    if not (image := checks.storage.get("image")):
        return None
    key = environments.key_of(checks.setup["packages"], image, requirements.fingerprint(project / listed, project))
    return environments.path_of(checks.setup["shared"], checks.storage["run_dir"], checks.storage["install"], key)


def has_compiled_here(folder: Path) -> bool:
    """An index gives a wheel the platform `manylinux`, and a build gives it `linux`."""
    notes = packages.site_packages(folder).glob("*.dist-info/WHEEL")
    return any("-linux_" in note.read_text() for note in notes) or any((folder / built_files.BUILT).rglob("*.so"))


def keep(checks: Checks, folder: Path, path: Path) -> None:
    if checks.storage["has_gpus"] and has_compiled_here(folder):
        print("The new pods will install again, since a build may look for a GPU, and this pod has none", flush=True)
        return
    input_copies.keep(folder, list(input_copies.names_in(folder)), path)
    environments.make_newest(path)
