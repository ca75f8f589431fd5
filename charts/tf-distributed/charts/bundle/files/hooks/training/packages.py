"""Install pip packages over those of the image, which the pod's user cannot change."""

from __future__ import annotations

import argparse
import site
import sysconfig
import venv
from pathlib import Path

from hooks.libraries import pip_install
from hooks.patience import Patience, without_secrets
from hooks.pod import Pod
from hooks.steps import step


def install(folder: Path, specs: list[str], patience: Patience) -> Path:
    """Return the new site-packages. It sees the image's, so pip fetches only what is missing or different."""
    venv.create(folder, clear=True, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": str(folder)}))
    # system_site_packages would miss the packages of an image whose Python is itself a virtual environment.
    (packages / "image.pth").write_text(
        "".join(f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages())
    )
    python = str(folder / "bin" / "python3")
    # pip has its own few tries.
    patience.retrying("packages", ", ".join(specs), lambda: pip_install(python, ["--", *specs]), few_tries=1)
    return packages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Pod.add_argument(parser)
    pod = parser.parse_args().pod
    specs, folder = pod.setup()["packages"], pod.state / "packages"
    if pod.needs_setup():
        with pod.deferring_failure(), step(pod, "packages", without_secrets(", ".join(specs))):
            pod.add_search_paths("PYTHONPATH", [str(install(folder, specs, Patience.of(pod)))])
            pod.add_search_paths("PATH", [str(folder / "bin")])
