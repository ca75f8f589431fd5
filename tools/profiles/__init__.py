"""Real profiles, and claims to put them on, for tests that need no training run.

worker-0 and worker-1 are one capture of tf-distributed's example program. In jax-setup and keras-setup, a program makes
layers of one shape, one after another. In tensorflow-eager, one trains with no tf.function and no markers.
served-worker and served-ps are one capture of a run whose steps mostly wait for its parameter server.
"""

import lzma
from pathlib import Path

from tools.kube import Namespace, wait_for


def stored(name: str) -> bytes:
    return lzma.decompress(Path(__file__).with_name(f"{name}.xplane.pb.xz").read_bytes())


def profile(worker: int = 0) -> bytes:
    return stored(f"worker-{worker}")


def write_session(logdir: Path, run: str, **hosts: bytes) -> Path:
    """Write what the plugin will list as `run`, with one file for each host. The default is one real profile."""
    parent, _, session = run.rpartition("/")
    folder = logdir / parent / "plugins/profile" / session
    folder.mkdir(parents=True, exist_ok=True)
    for host, content in (hosts or {"worker0": profile()}).items():
        (folder / f"{host}.xplane.pb").write_bytes(content)
    return folder


def new_claim(namespace: Namespace, name: str, mode: str = "ReadWriteOnce") -> Path:
    """Make a claim on the embedded cluster, and return its folder on this machine."""
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
    namespace.apply({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec})
    folder = namespace.claim_folder(name)
    wait_for(f"the folder of claim {name}", folder.exists)
    return folder
