"""Before an upgrade stops a run: on the new image, see that its packages install and its command is there."""

from __future__ import annotations

import argparse
import os
import shutil
from pathlib import Path

from hooks.common.errors import HookError
from hooks.install import built_files, code, packages, requirements, stored_code, try_requirements
from hooks.pod import input_copies, setup_steps
from hooks.pod.folder import Pod
from hooks.pod.trial_checks import Checks, retrier

SCRIPT = "/opt/chart/run/script.py"  # where a task has the value `script`


def try_packages(checks: Checks, pod: Pod) -> None:
    """Those that the run already has are installed only to look for a command among them."""
    is_due, specs = checks.is_due("packages"), checks.setup["packages"]
    lacks_command = any("/" not in command and not shutil.which(command) for command in checks.commands)
    is_needed = is_due or (checks.is_due("program") and lacks_command)
    if not is_needed or checks.lacks_settings():
        return
    (named, listed), folder = requirements.split(specs), pod.state / "packages"
    seen, lasting = [spec for spec in named if not checks.names_unseen(spec)], None
    if (project := try_requirements.project_of(checks, pod, listed) if listed else None) and listed:
        os.chdir(project)
        seen.append(requirements.MARK + listed)
        lasting = try_requirements.lasting_path(checks, project, listed) if seen == specs else None
    if not seen:
        return
    if seen != specs:  # the others may be what these depend on
        os.environ["PIP_NO_DEPS"] = "1"
    try:
        with setup_steps.step(pod, "packages", packages.subject_of(seen)):
            if lasting and lasting.exists():
                input_copies.restore(lasting, folder)
            else:
                with built_files.keeping(project, folder):
                    packages.install(folder, seen, retrier())
                if lasting:
                    try_requirements.keep(checks, folder, lasting)
    except HookError:
        if is_due:
            raise
    else:
        pod.put("has_every_package", seen == specs)


def try_script(path: Path, what: str) -> None:
    try:
        compile(path.read_bytes(), path, "exec", dont_inherit=True)
    except (OSError, SyntaxError, ValueError) as error:
        raise HookError(f"Python cannot run {what}: {error}") from None


def try_command(checks: Checks, pod: Pod) -> None:
    if SCRIPT in checks.scripts:
        try_script(pod.folder / "hooks/script.py", "`script`")
    if (packed := pod.folder / "hooks/code.b64").exists() and stored_code.version_in(packed.read_bytes()):
        checks.unseen.append(str(pod.folder / "code"))  # it is on the claim
    elif packed.exists():
        with setup_steps.step(pod, "code", str(folder := pod.folder / "code")):
            code.unpack(packed.read_bytes(), folder)
        if Path(checks.working_dir).is_relative_to(folder) and not Path(checks.working_dir).is_dir():
            raise HookError(f"workingDir: there is no folder {checks.working_dir} in `code`")
        for script in (Path(os.path.normpath(Path(checks.working_dir, name))) for name in checks.scripts):
            if script.is_relative_to(folder) and not checks.names_unseen(str(script)):
                try_script(script, f"{script.name} of `code`")
    path = os.pathsep.join([str(pod.state / "packages/bin"), os.environ.get("PATH", os.defpath)])
    sees_path = not checks.names_unseen(path) and (not checks.setup["packages"] or pod.get("has_every_package"))
    for command in checks.commands:
        place = os.path.normpath(Path(checks.working_dir, command).absolute()) if "/" in command else command
        is_seen = not checks.names_unseen(os.path.realpath(place)) if "/" in command else sees_path
        if is_seen and not shutil.which(place, path=path):
            where = f"at {place} that may be run" if "/" in command else f"in PATH ({path})"
            raise HookError(f"there is no command {command!r} {where}. `command` is a list, with one word an item")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Pod.add_argument(parser)
    Checks.add_argument(parser)
    parser.add_argument(
        "part", choices=["packages", "command"], help="each has the variables of a container of its own"
    )
    options = parser.parse_args()
    checks = Checks.load(options.checks)
    if options.part == "packages":
        try_packages(checks, options.pod)
    elif checks.is_due("program"):
        try_command(checks, options.pod)
