"""What `python3 /opt/chart/hooks AREA.NAME` starts in a pod: it is __main__.py in the hooks' ConfigMaps.

An upgrade changes those under running pods. So a pod's first container copies one version of them into state/,
and every hook in that pod runs from the copy. In a key, "--" stands for a slash.
"""

from __future__ import annotations

import contextlib
import runpy
import shutil
import tempfile
import time
from pathlib import Path


def read_one_version(mount: Path) -> dict[str, bytes]:
    """The kubelet writes a version into a new folder, points ..data at it, and only then empties the old folder."""
    link = mount / "..data"
    while True:
        version = link.readlink()
        with contextlib.suppress(FileNotFoundError):
            files = {path.name: path.read_bytes() for path in (mount / version).iterdir()}
            if link.readlink() == version:
                return files


def read_when_all_parts_agree(mount: Path) -> dict[str, bytes]:
    """An upgrade changes the ConfigMaps one by one. Each has a key that names its version."""
    while True:
        files = read_one_version(mount)
        if len({content for key, content in files.items() if key.endswith(".version")}) <= 1:
            return files
        print("Waiting for an upgrade to reach all of the hooks' ConfigMaps", flush=True)
        time.sleep(1)


def write_whole(files: dict[str, bytes], snapshot: Path) -> None:
    draft = Path(tempfile.mkdtemp(dir=snapshot.parent))
    draft.chmod(0o755)  # the pod's images may run as different users
    for key, content in files.items():
        path = draft / key.replace("--", "/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    try:
        draft.rename(snapshot)
    except OSError:
        if not snapshot.exists():
            raise
        shutil.rmtree(draft)  # another process was first


def main() -> None:
    mount = Path(__file__).parent
    snapshot = mount.parent / "state" / "code"
    if not snapshot.exists():
        write_whole(read_when_all_parts_agree(mount), snapshot)
    runpy.run_path(str(snapshot / "hooks" / "__main__.py"), run_name="__main__")


if __name__ == "__main__":
    main()
