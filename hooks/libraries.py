"""Install a hash-locked list of libraries, on images that lack them."""

import importlib
import importlib.metadata
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from hooks.errors import HookError


def is_installed(distribution: str) -> bool:
    try:
        importlib.metadata.distribution(distribution)
    except importlib.metadata.PackageNotFoundError:
        return False
    return True


def ensure(name: str) -> None:
    """Make the libraries in requirements/NAME.txt importable. pip's own variables choose the index."""
    lock = Path(__file__).parent / "requirements" / f"{name}.txt"
    target = Path(tempfile.gettempdir()) / f"hook-libraries-{name}"
    wanted = re.findall(r"^[\w.-]+", lock.with_suffix(".in").read_text(), re.MULTILINE)
    if all(map(is_installed, wanted)):
        return
    done = target / "done"  # a restarted container finds what the last one installed
    if not done.exists():
        print(f"This image lacks {', '.join(wanted)}: installing them", flush=True)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-cache-dir", "--no-compile", "--upgrade"]
        pip += ["--retries=2", "--require-hashes", f"--target={target}", f"--requirement={lock}"]
        result = subprocess.run(pip, capture_output=True, text=True, check=False)
        if result.returncode:
            cause = re.sub(r"://[^/\s]*@", "://", result.stderr.strip()[-1500:])  # an index URL may hold a password
            raise HookError(
                f"could not install {', '.join(wanted)}. Set hooks.image to an image built from images/hooks, "
                f"or PIP_INDEX_URL in hooks.env to an index that this pod can reach. pip said:\n{cause}"
            )
        done.touch()
    sys.path.insert(0, str(target))
    importlib.invalidate_caches()
