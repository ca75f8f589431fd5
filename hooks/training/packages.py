"""Install pip packages over those of the image, which the pod's user cannot change."""

from __future__ import annotations

import argparse
import re
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from hooks.errors import HookError
from hooks.pod import Pod
from hooks.steps import step


def install(folder: Path, specs: list[str]) -> Path:
    """Return the new site-packages. It sees the image's, so pip fetches only what is missing or different."""
    venv.create(folder, clear=True, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": str(folder)}))
    # system_site_packages would miss the packages of an image whose Python is itself a virtual environment.
    (packages / "image.pth").write_text(
        "".join(f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages())
    )
    pip = [str(folder / "bin" / "python3"), "-m", "pip", "install", "--no-cache-dir", "--disable-pip-version-check"]
    errors = []
    with subprocess.Popen([*pip, "--", *specs], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        assert process.stdout
        for line in map(without_passwords, process.stdout):
            sys.stdout.write(line)
            errors += [line.strip()] if line.lower().startswith("error") else []
    if process.returncode:
        raise HookError(" ".join(errors)[-1500:] or f"pip exited with code {process.returncode}")
    return packages


def without_passwords(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Pod.add_argument(parser)
    pod = parser.parse_args().pod
    specs, folder = pod.setup()["packages"], pod.state / "packages"
    if pod.needs_setup():
        with pod.deferring_failure(), step(pod, "packages", without_passwords(", ".join(specs))):
            pod.add_search_paths("PYTHONPATH", [str(install(folder, specs))])
            pod.add_search_paths("PATH", [str(folder / "bin")])
